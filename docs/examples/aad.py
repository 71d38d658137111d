"""Attracting and dispersing (Yang et al. 2022), with a memory bank of the whole target."""

import jax
import jax.numpy as jnp

from shiftax import deep
from shiftax.pytrees import pytree, static


def entries(activations):
    hidden = jax.lax.stop_gradient(activations["hidden"])
    features = hidden / (jnp.linalg.norm(hidden, axis=1, keepdims=True) + 1e-6)
    return {"features": features, "probabilities": jax.nn.softmax(activations["logits"])}


@pytree
class AaD(deep.Objective):
    """A row's prediction is drawn to its neighbours', and pushed from the rest of the batch."""

    aad_weight: float = 0.3
    dispersion_decay: float = 1.0
    neighbours: int = static(default=3)
    target_pass_every: int = static(default=200)

    def init_state(self, key, batch):
        widths = {name: one.shape[1] for name, one in entries(batch.target).items()}
        return {name: jnp.zeros((batch.target_size, width)) for name, width in widths.items()}

    def after_target_pass(self, heads, target, step):
        return entries(target)

    def next_state(self, heads, batch):
        new = entries(batch.target)
        return {name: heads[name].at[batch.target_rows].set(new[name]) for name in new}

    def terms(self, heads, batch):
        own, count = entries(batch.target), len(batch.target_rows)
        cosines = own["features"] @ heads["features"].T
        cosines = cosines.at[jnp.arange(count), batch.target_rows].set(-jnp.inf)
        near = heads["probabilities"][jax.lax.top_k(cosines, self.neighbours)[1]]
        p = own["probabilities"]
        attraction = jnp.sum(p[:, None] * near) / count
        dispersion = jnp.sum((p @ p.T) * (1 - jnp.eye(count))) / count
        weight = self.aad_weight * batch.progress
        decay = (1 + 10 * batch.progress) ** -self.dispersion_decay
        return super().terms(heads, batch) | {
            "attraction": deep.Term(weight, -attraction),
            "dispersion": deep.Term(weight * decay, dispersion),
        }
