"""The eigenproblem of JDA and TCA, in a form that needs no rows × rows matrix.

The docstring of `shallow.jda` derives it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import matmul, mean_row
from shiftax.problem import Problem
from shiftax.shallow.linalg import spectral


class Basis(NamedTuple):
    """All that the iterations and the members of a λ sweep share.

    In the scatter's axes, the kernel is the inner product P = diag(metric) + shift·shiftᵀ: the
    identity in the primal form, and XᵀX in the linear form.
    """

    features: jax.Array
    weights: jax.Array
    scatter: spectral.Scatter
    metric: jax.Array
    shift: jax.Array

    def apply_metric(self, vectors: jax.Array) -> jax.Array:
        return self.metric[:, None] * vectors + matmul(self.shift, matmul(self.shift.T, vectors))


def prepare(features: jax.Array, weights: jax.Array, *, linear_kernel: bool) -> Basis:
    scatter = spectral.decompose_scatter(features, weights)
    mean = matmul(mean_row(features, weights), scatter.axes)[:, None]
    if linear_kernel:
        return Basis(features, weights, scatter, scatter.values, jnp.sqrt(weights.sum()) * mean)
    return Basis(features, weights, scatter, jnp.ones_like(scatter.values), mean[:, :0])


def mean_contrasts(problem: Problem, target_y: jax.Array) -> jax.Array:
    """The columns e₀, e₁ … e_C. Times the weights, each takes rows to a gap between two means.

    Target labels of −1 mean none yet, which leaves e₀ alone. So does a problem without classes.
    """
    labels = jnp.concatenate([problem.source_y, target_y])[:, None]
    weights = problem.pooled()[1]
    classes = jnp.arange(-1, problem.num_classes or 1)  # −1 stands for e₀, which takes all rows.
    has_labels = jnp.any(target_y >= 0) & bool(problem.num_classes)
    members = ((classes < 0) | (has_labels & (labels == classes))).astype(weights.dtype)
    is_target = jnp.arange(len(labels)) >= len(problem.source_y)
    sizes = matmul(weights * (is_target == jnp.arange(2)[:, None]), members)
    sizes = jnp.where(sizes > 0, sizes, jnp.inf)
    return members / jnp.where(is_target[:, None], -sizes[1], sizes[0])


def _mean_gaps(features: jax.Array, weights: jax.Array, contrasts: jax.Array) -> jax.Array:
    """G [1 + C, d], where GᵀG is the paper's XMXᵀ with M at unit Frobenius norm."""
    contrasts = contrasts.at[:, 0].multiply((contrasts.shape[1] - 1) ** 0.5)
    weighted = contrasts.T * weights
    return matmul(weighted * jax.lax.rsqrt(jnp.linalg.norm(matmul(weighted, contrasts))), features)


def projection(
    basis: Basis, contrasts: jax.Array, dim: int, regularization: ArrayLike
) -> jax.Array:
    """The projection [d, dim] of one iteration: unit eigenvectors, zero past the rank."""
    values, axes = basis.scatter
    terms = contrasts.shape[1]
    gaps = matmul(_mean_gaps(basis.features, basis.weights, contrasts), axes).T

    # An eigendecomposition, not Cholesky: the gaps are dependent, and λ may be below rounding.
    overlaps, rotation = jnp.linalg.eigh(matmul(gaps.T, basis.apply_metric(gaps)))
    floor = jnp.finfo(values.dtype).eps * overlaps[-1]
    whitening = jax.lax.rsqrt(jnp.maximum(overlaps, floor) + regularization)
    gaps = matmul(gaps, rotation) * whitening.astype(values.dtype)
    metric_gaps = basis.apply_metric(gaps)

    roots = jnp.sqrt(values)[:, None]
    vectors = roots * spectral.leading_eigenvectors(
        values * basis.metric,
        roots * jnp.concatenate([basis.shift, metric_gaps], axis=1),
        jnp.array([1] * basis.shift.shape[1] + [-1] * terms, values.dtype),
        dim,
    )
    vectors = vectors - matmul(gaps, matmul(metric_gaps.T, vectors))
    directions = basis.apply_metric(vectors)
    lengths = jnp.sum(vectors * directions, axis=0)
    kept = (values[:dim] > 0) & (lengths > 0)
    return matmul(axes, directions * jnp.where(kept, jax.lax.rsqrt(lengths), 0))


def perturbed(
    matrix: jax.Array,
    features: jax.Array,
    weights: jax.Array,
    contrasts: jax.Array,
    regularization: ArrayLike,
) -> jax.Array:
    """A `projection` of the primal form, which has its value and its first derivative too.

    For S·a = μ·B·a, with eigenvectors vⱼ that are orthonormal under B, perturbation theory gives
    da = Σⱼ vⱼ·vⱼᵀ(dS − μ·dB)·a / (μ − μⱼ). JAX's own rule divides by the gaps between all the
    eigenvalues, and is NaN for those that are 0 together. This costs one dense eigenproblem.
    """
    centred, gaps = features - mean_row(features, weights), _mean_gaps(features, weights, contrasts)
    scatter = matmul(centred.T * weights, centred)
    penalty = matmul(gaps.T, gaps) + regularization * jnp.eye(len(scatter), dtype=scatter.dtype)
    fixed_scatter, fixed_penalty, matrix = jax.lax.stop_gradient((scatter, penalty, matrix))
    whitening = jnp.linalg.inv(jnp.linalg.cholesky(fixed_penalty)).T
    values, vectors = jnp.linalg.eigh(matmul(whitening.T, matmul(fixed_scatter, whitening)))
    values, vectors = values[::-1], matmul(whitening, vectors[:, ::-1])
    own = values[: matrix.shape[1]]
    residuals = (
        matmul(scatter - fixed_scatter, matrix) - matmul(penalty - fixed_penalty, matrix) * own
    )
    distances = own - values[:, None]
    is_apart = jnp.abs(distances) > spectral.ROUNDING * jnp.finfo(own.dtype).eps * values[0]
    change = matmul(vectors, matmul(vectors.T, residuals) / jnp.where(is_apart, distances, jnp.inf))
    return matrix + change - matrix * jnp.sum(matrix * change, axis=0)  # The length stays 1.
