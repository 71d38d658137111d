"""Smooth domain adversarial training (Rangwani et al. 2022), on top of CDAN."""

import jax
import optax

from shiftax import deep
from shiftax.pytrees import pytree


@pytree
class Sdat(deep.OBJECTIVES["cdan"]):
    """The source's loss is taken at the worst parameters nearby, and CDAN's at the present ones."""

    rho: float = 0.05

    def terms(self, heads, batch):
        def source_loss(params):
            logits = batch.forward(batch.source_inputs, batch.key, params=params)["logits"]
            errors = optax.softmax_cross_entropy_with_integer_labels(logits, batch.source_labels)
            return errors.mean()

        gradient = jax.grad(source_loss)(jax.lax.stop_gradient(batch.params))
        scale = self.rho / (optax.tree.norm(gradient) + 1e-12)
        moved = optax.tree.add_scale(batch.params, scale, gradient)
        return super().terms(heads, batch) | {"classification": deep.Term(1.0, source_loss(moved))}
