"""The steps that feature maps are made of."""

import jax
import jax.numpy as jnp

from shiftax.kernels import gaussian, in_blocks, matmul, unit_rows
from shiftax.pytrees import pytree


@pytree
class UnitRows:
    def __call__(self, x: jax.Array) -> jax.Array:
        return unit_rows(x)


@pytree
class Translate:
    """A step of a feature map, which adds an offset [d] to each row."""

    offset: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return x + self.offset


@pytree
class Project:
    """A step of a feature map, which multiplies rows by a matrix [d, k]."""

    matrix: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return matmul(x, self.matrix)


@pytree
class Rectify:
    def __call__(self, x: jax.Array) -> jax.Array:
        return jax.nn.relu(x)


@pytree
class Append:
    """Keeps the features, and adds their projection as further columns."""

    matrix: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return jnp.concatenate([x, matmul(x, self.matrix)], axis=1)


@pytree
class Stretch:
    """Multiplies by a factor along each orthonormal axis, and by 1 across them."""

    axes: jax.Array
    factors: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return x + matmul(matmul(x, self.axes) * (self.factors - 1), self.axes.T)


@pytree
class KernelProject:
    """Projects each row's Gaussian kernel values against the landmarks."""

    landmarks: jax.Array
    bandwidth: jax.Array
    matrix: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return in_blocks(
            lambda rows: matmul(gaussian(rows, self.landmarks, self.bandwidth), self.matrix), x
        )


FeatureMap = tuple[UnitRows | Translate | Project | Rectify | Append | Stretch | KernelProject, ...]


def unit_rows_if(wanted: bool) -> FeatureMap:
    return (UnitRows(),) if wanted else ()


def apply(feature_map: FeatureMap, x: jax.Array) -> jax.Array:
    for step in feature_map:
        x = step(x)
    return x
