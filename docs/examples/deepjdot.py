"""Deep joint distribution optimal transport (Damodaran et al. 2018), with ott-jax's solver."""

import jax
import jax.numpy as jnp
from ott.geometry.geometry import Geometry
from ott.solvers import linear

from shiftax import deep
from shiftax.pytrees import pytree


@pytree
class DeepJdot(deep.Objective):
    """Couples the two batches by their features and labels, and lowers the cost of that plan."""

    transport_weight: float = 0.3
    feature_weight: float = 1.0
    entropy: float = 0.05

    def terms(self, heads, batch):
        source, target = batch.layer("hidden")
        squares = (source**2).sum(axis=1)[:, None] + (target**2).sum(axis=1)
        distances = (squares - 2 * source @ target.T) / source.shape[1]
        errors = -jax.nn.log_softmax(batch.target["logits"])[:, batch.source_labels].T
        costs = self.feature_weight * distances + errors
        fixed = jax.lax.stop_gradient(costs)
        # The paper solves exactly. Sinkhorn's algorithm runs inside the compiled step.
        geometry = Geometry(fixed / fixed.mean(), epsilon=self.entropy)
        plan = linear.solve(geometry, min_iterations=20, max_iterations=20).matrix
        cost = jnp.sum(jax.lax.stop_gradient(plan) * costs)
        weight = self.transport_weight * batch.progress
        return super().terms(heads, batch) | {"transport": deep.Term(weight, cost)}
