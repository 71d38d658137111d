"""The solver behind the linear SVM and logistic regression."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul

MAX_ITERATIONS = 2000
LINE_SEARCH_STEPS = 4


class _State(NamedTuple):
    coefficients: jax.Array
    margins: jax.Array
    gradient: jax.Array
    direction: jax.Array
    iteration: jax.Array


def _line_search(slope: Callable[[jax.Array], jax.Array], dtype: jnp.dtype) -> jax.Array:
    """The root of an increasing function that is negative at 0: Newton's steps in a bracket."""

    def refine(_: int, bracket: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        step, low, high = bracket
        value, curvature = jax.jvp(slope, (step,), (jnp.ones_like(step),))
        low, high = jnp.where(value < 0, step, low), jnp.where(value > 0, step, high)
        newton = step - value / jnp.maximum(curvature, jnp.finfo(dtype).tiny)
        return jnp.where((low <= newton) & (newton <= high), newton, (low + high) / 2), low, high

    zero = jnp.zeros((), dtype)
    return jax.lax.fori_loop(0, LINE_SEARCH_STEPS, refine, (zero, zero, zero + jnp.inf))[0]


def minimise(
    loss_gradient: Callable[[jax.Array], jax.Array],
    x: jax.Array,
    row_costs: jax.Array,
    *,
    outputs: int,
    penalise_bias: bool,
) -> tuple[jax.Array, jax.Array]:
    """Minimises ½‖W‖² + Σᵢ row_costsᵢ · loss(xᵢW + b) by conjugate gradients.

    The margins are linear in the step, so the line search needs no product with x, and an
    iteration costs two.

    Args:
      loss_gradient: Takes margins [n, outputs] to the convex loss's gradient in them.
      x: Features [n, d].
      row_costs: Non-negative weights [n].
      outputs: The number of columns of W.
      penalise_bias: Whether ½‖b‖² is added.

    Returns:
      W [d, outputs] and b [outputs].
    """
    # Centring and scaling the columns changes only the conditioning: `unscale` undoes both.
    total = jnp.maximum(jnp.sum(row_costs), jnp.finfo(x.dtype).tiny)
    centre = matmul(row_costs, x) / total
    design = jnp.concatenate([x - centre, jnp.ones_like(x[:, :1])], axis=1)
    scale = jax.lax.rsqrt(1 + matmul(row_costs, design**2) / 10)
    design = design * scale
    by_column = design.T

    def unscale(coefficients: jax.Array) -> tuple[jax.Array, jax.Array]:
        raw = coefficients * scale[:, None]
        return raw[:-1], raw[-1] - matmul(centre, raw[:-1])

    @jax.grad
    def penalty_gradient(coefficients: jax.Array) -> jax.Array:
        weights, bias = unscale(coefficients)
        return (jnp.sum(weights**2) + penalise_bias * jnp.sum(bias**2)) / 2

    def margin_gradient(margins: jax.Array) -> jax.Array:
        return row_costs[:, None] * loss_gradient(margins)

    def gradient_at(coefficients: jax.Array, margins: jax.Array) -> jax.Array:
        return penalty_gradient(coefficients) + matmul(by_column, margin_gradient(margins))

    def iterate(state: _State) -> _State:
        change = matmul(design, state.direction)
        penalty_slope = jnp.sum(penalty_gradient(state.coefficients) * state.direction)
        penalty_curvature = jnp.sum(penalty_gradient(state.direction) * state.direction)

        def slope(step: jax.Array) -> jax.Array:
            loss_slope = jnp.sum(margin_gradient(state.margins + step * change) * change)
            return loss_slope + penalty_slope + step * penalty_curvature

        step = _line_search(slope, x.dtype)
        coefficients = state.coefficients + step * state.direction
        margins = state.margins + step * change
        gradient = gradient_at(coefficients, margins)
        polak_ribiere = jnp.sum(gradient * (gradient - state.gradient)) / jnp.sum(state.gradient**2)
        direction = jnp.maximum(polak_ribiere, 0) * state.direction - gradient
        direction = jnp.where(jnp.sum(direction * gradient) < 0, direction, -gradient)
        return _State(coefficients, margins, gradient, direction, state.iteration + 1)

    coefficients = jnp.zeros((design.shape[1], outputs), x.dtype)
    margins = jnp.zeros((len(x), outputs), x.dtype)
    gradient = gradient_at(coefficients, margins)
    tolerance = jnp.sqrt(jnp.finfo(x.dtype).eps) / 10 * jnp.linalg.norm(gradient)
    solved = jax.lax.while_loop(
        lambda state: (
            (jnp.linalg.norm(state.gradient) > tolerance) & (state.iteration < MAX_ITERATIONS)
        ),
        iterate,
        _State(coefficients, margins, gradient, -gradient, jnp.zeros((), jnp.int32)),
    )
    return unscale(solved.coefficients)
