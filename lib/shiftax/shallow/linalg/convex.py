"""The solver behind the linear SVM and logistic regression."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from shiftax.kernels import matmul

MAX_ITERATIONS = 2000
LINE_SEARCH_STEPS = 4


class _State(NamedTuple):
    """The point after a step, with the gradient and the direction that the step started from."""

    coefficients: jax.Array
    margins: jax.Array
    gradient: jax.Array
    direction: jax.Array
    squared_norm: jax.Array
    tolerance: jax.Array
    iteration: jax.Array


def _line_search(slope: Callable[[jax.Array], jax.Array], dtype: jnp.dtype) -> jax.Array:
    """The root of an increasing function that is negative at 0: Newton's steps in a bracket."""

    def refine(_: int, bracket: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        step, low, high = bracket
        value, curvature = jax.jvp(slope, (step,), (jnp.ones_like(step),))
        low, high = jnp.where(value < 0, step, low), jnp.where(value > 0, step, high)
        newton = step - value / jnp.maximum(curvature, jnp.finfo(dtype).tiny)
        # From far past the root, where the loss is flat, Newton's step leads back to the start.
        is_inside = (low + (step - low) / 100 <= newton) & (newton <= high)
        return jnp.where(is_inside, newton, (low + high) / 2), low, high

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
    iteration costs two. The margins have the rows on their last axis, since a few outputs do not
    fill a vector register.

    Args:
      loss_gradient: Takes margins [outputs, n] to the convex loss's gradient in them.
      x: Features [n, d].
      row_costs: Non-negative weights [n].
      outputs: The number of columns of W.
      penalise_bias: Whether ½‖b‖² is added.

    Returns:
      W [d, outputs] and b [outputs].
    """
    # Centring and scaling the columns changes only the conditioning, and is undone at the end.
    total = jnp.maximum(jnp.sum(row_costs), jnp.finfo(x.dtype).tiny)
    centre = matmul(row_costs, x) / total
    design = jnp.pad(x - centre, ((0, 0), (0, 1)), constant_values=1)
    scale = jax.lax.rsqrt(1 + matmul(row_costs, design**2) / 10)
    design = design * scale
    by_column = design.T
    to_weights, to_bias = jnp.append(scale[:-1], 0), jnp.append(-centre, 1) * scale
    eps = jnp.finfo(x.dtype).eps
    rounding = 10 * eps * total * scale[-1]  # About the error in the gradient of the bias.

    def penalty_gradient(coefficients: jax.Array) -> jax.Array:
        of_bias = jnp.outer(matmul(coefficients, to_bias), to_bias) if penalise_bias else 0
        return coefficients * to_weights**2 + of_bias

    def iterate(state: _State) -> _State:
        of_penalty = penalty_gradient(state.coefficients)
        gradient = of_penalty + matmul(row_costs * loss_gradient(state.margins), design)
        squared_norm = jnp.sum(gradient**2)
        polak_ribiere = jnp.sum(gradient * (gradient - state.gradient)) / state.squared_norm
        direction = jnp.maximum(polak_ribiere, 0) * state.direction - gradient
        direction = jnp.where(jnp.sum(direction * gradient) < 0, direction, -gradient)

        change = matmul(direction, by_column)
        penalty_slope = jnp.sum(of_penalty * direction)
        penalty_curvature = jnp.sum(penalty_gradient(direction) * direction)

        def slope(step: jax.Array) -> jax.Array:
            by_row = jnp.sum(loss_gradient(state.margins + step * change) * change, axis=0)
            return matmul(by_row, row_costs) + penalty_slope + step * penalty_curvature

        first_tolerance = jnp.maximum(eps / 100 * squared_norm, rounding**2)
        tolerance = jnp.where(state.iteration, state.tolerance, first_tolerance)
        # A converged gradient is rounding noise, along which the line search can overflow.
        step = jnp.where(squared_norm > tolerance, _line_search(slope, x.dtype), 0)
        return _State(
            coefficients=state.coefficients + step * direction,
            margins=state.margins + step * change,
            gradient=gradient,
            direction=direction,
            squared_norm=squared_norm,
            tolerance=tolerance,
            iteration=state.iteration + 1,
        )

    def is_far(state: _State) -> jax.Array:
        return (state.squared_norm > state.tolerance) & (state.iteration < MAX_ITERATIONS)

    zeros, one = jnp.zeros((outputs, design.shape[1]), x.dtype), jnp.ones((), x.dtype)
    margins = jnp.zeros((outputs, len(x)), x.dtype)
    start = _State(zeros, margins, zeros, zeros, one, 0 * one, jnp.zeros((), jnp.int32))
    solved = jax.lax.while_loop(is_far, iterate, start).coefficients
    return (solved * to_weights)[:, :-1].T, matmul(solved, to_bias)
