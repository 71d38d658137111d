"""The geodesic flow kernel (Gong, Shi, Sha and Grauman, CVPR 2012)."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.kernels import as_float, matmul
from shiftax.problem import Problem
from shiftax.shallow import maps
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.linalg import geodesic, spectral
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["disagreement_dim", "fit", "predict_proba", "transform"]

FULL_DISAGREEMENT = 0.99


def kernel_factor(path: geodesic.Geodesic) -> jax.Array:
    """F [d, 2k] with FFᵀ = ∫₀¹ ΦΦᵀ dt, so that x·F has the geometry of x·G^½."""
    spread = jnp.sinc(2 * path.angles / jnp.pi) / 2
    cross = jnp.sin(path.angles) * jnp.sinc(path.angles / jnp.pi) / 2
    # The Cholesky factor of each angle's block, [[½ + spread, cross], [cross, ½ − spread]].
    first = jnp.sqrt(0.5 + spread)
    last = jnp.sqrt(jnp.maximum(0.5 - spread - (cross / first) ** 2, 0))
    return jnp.concatenate([path.start * first + path.turn * cross / first, path.turn * last], 1)


@functools.partial(jax.jit, static_argnames="max_dim")
def disagreement_dim(source_x: ArrayLike, target_x: ArrayLike, *, max_dim: int = 100) -> jax.Array:
    """The paper's label-free choice of dimension, by subspace disagreement.

    It is the first dimension at which both domains' principal subspaces hold a direction
    orthogonal to the pooled subspace: the mean sine of the largest angles reaches 0.99.
    """
    source, target = as_float(source_x), as_float(target_x)
    max_dim = min(max_dim, *source.shape, len(target))
    pooled, *bases = (
        spectral.decompose_scatter(x, jnp.ones_like(x[:, 0])).leading_axes(max_dim)
        for x in (jnp.concatenate([source, target]), source, target)
    )
    overlaps = jnp.stack([matmul(basis.T, pooled) for basis in bases])

    def disagreement(dim: jax.Array) -> jax.Array:
        inside = jnp.arange(max_dim) < dim
        leading = jnp.where(inside[:, None] & inside, overlaps, jnp.eye(max_dim))
        cosines = jnp.linalg.svd(leading, compute_uv=False)[:, -1]
        return jnp.mean(jnp.sqrt(jnp.maximum(1 - cosines**2, 0)))

    return jax.lax.while_loop(
        lambda dim: (dim < max_dim) & (disagreement(dim) < FULL_DISAGREEMENT),
        lambda dim: dim + 1,
        jnp.array(1),
    )


@on_arrays("dim", "unit_length")
def fit(
    problem: Problem,
    *,
    dim: int,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """The geodesic flow kernel (Gong et al. 2012): every subspace between the two domains'.

    Inner products of its features are the integral of those in the subspaces along the path.

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2, dim=1)
    >>> fitted.target_labels.tolist()
    [0, 0, 1, 1]

    The data is given as to `Problem.of`.

    Args:
      dim: The size of those subspaces. `int(disagreement_dim(...))` chooses it without labels.
      unit_length: Whether to scale the adapted rows to length 1.
      classifier: What is trained on the adapted source.
    """
    project = maps.Project(kernel_factor(geodesic.between_domains(problem, dim)))
    return Fit.train(problem, classifier, (project, *maps.unit_rows_if(unit_length)))
