"""Convolution as matrix products, and pooling, for small images.

Images are [height, width, channels, n] unless a function says otherwise. On CPU these are several
times faster to differentiate than XLA's own operations, and stay so inside `scan` and `vmap`. No
reshape puts another axis before the batch's, so the batch can be split over devices.
"""

import jax
import jax.numpy as jnp
import numpy as np

from shiftax.kernels import matmul

_FEW_CHANNELS = 4


def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Unpadded cross-correlation with a kernel [k, k, inputs, outputs]. Off CPU it is XLA's own."""
    on_cpu = _convolve_patches if x.shape[2] <= _FEW_CHANNELS else _convolve_spectra
    return jax.lax.platform_dependent(x, kernel, cpu=on_cpu, default=_convolve_directly)


def _convolve_directly(x: jax.Array, kernel: jax.Array) -> jax.Array:
    layout = ("HWCN", "HWIO", "HWCN")
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "VALID", dimension_numbers=layout)


def _convolve_patches(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Convolves by one matrix product for each patch (im2col), which is best for few inputs."""
    size = len(kernel)
    rows, columns = (side - size + 1 for side in x.shape[:2])
    strips = jnp.concatenate([x[:, j : j + columns] for j in range(size)], axis=2)
    patches = jnp.concatenate([strips[i : i + rows] for i in range(size)], axis=2)
    matrix = kernel.reshape(-1, kernel.shape[-1]).T
    return jnp.broadcast_to(matrix, (rows, columns, *matrix.shape)) @ patches


def _convolve_spectra(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Convolves by a product of Fourier transforms, which is best for many inputs.

    For 12 × 12 images and a 5 × 5 kernel, a pair of channels takes 289 products instead of 1,600.
    """
    for_image, for_kernel, inverse = zip(
        *(_fourier_matrices(side, len(kernel)) for side in x.shape[:2]), strict=True
    )
    spectra = _product(_transform(*for_kernel, kernel.mT), _transform(*for_image, x))
    return _transform(*inverse, spectra)


def _fourier_matrices(side: int, size: int) -> tuple[np.ndarray, ...]:
    """Real B, G and A such that A((G·kernel) ∘ (B·x)) is the cross-correlation along one axis.

    Each complex product is written as three real ones (Gauss's trick).
    """
    terms = []
    for frequency in range(side // 2 + 1):
        angles = 2 * np.pi * frequency * np.arange(side) / side
        cos, sin = np.cos(angles), np.sin(angles)
        if 2 * frequency % side == 0:
            terms.append((cos, cos, cos))
        else:
            terms.append((cos, cos, 2 * (cos - sin)))
            terms.append((sin, sin, 2 * (cos + sin)))
            terms.append((cos + sin, sin - cos, -2 * sin))
    for_image, for_kernel, inverse = np.array(terms, np.float32).swapaxes(0, 1)
    return for_image, for_kernel[:, :size], inverse[:, : side - size + 1].T / side


def convolve_tiles(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Padded cross-correlation of [n, height, width, inputs] with a 3 × 3 kernel, for many inputs.

    By Winograd's method (Lavin and Gray 2016), a tile of 4 × 4 outputs takes 36 products, not 144.
    """
    for_image, for_kernel, inverse = zip(*map(_winograd_matrices, x.shape[1:3]), strict=True)
    down, across = (len(matrix) // 6 for matrix in for_image)
    tiles = _transform(*for_image, x.transpose(1, 2, 0, 3)).reshape(6, down, 6, across, len(x), -1)
    tiles = jax.lax.collapse(tiles.transpose(0, 2, 4, 1, 3, 5), 2, 5)
    tiles = _product(tiles, _transform(*for_kernel, kernel)).reshape(6, 6, len(x), down, across, -1)
    tiles = tiles.transpose(0, 3, 1, 4, 2, 5).reshape(6 * down, 6 * across, len(x), -1)
    return _transform(*inverse, tiles).transpose(2, 0, 1, 3)


def _winograd_matrices(side: int) -> tuple[np.ndarray, ...]:
    """Winograd's B, G and A (see `_fourier_matrices`), for the points 0, ±1, ±2 and infinity."""

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander([0, 1, -1, 2, -2], terms, increasing=True), np.eye(terms)[-1]])

    starts = range(0, side, 4)
    read = np.stack([np.eye(6, side, start - 1) for start in starts])
    write = np.stack([np.eye(4, side, start) for start in starts])
    for_image = (np.linalg.inv(values(6)).T @ read).swapaxes(0, 1).reshape(-1, side)
    inverse = (values(4) @ write).swapaxes(0, 1).reshape(-1, side).T
    return tuple(matrix.astype(np.float32) for matrix in (for_image, values(3), inverse))


# Sums of transformed terms cancel, so every product below asks for full precision.
# The two backward passes below are the usual ones, written so that no large array is transposed.
@jax.custom_vjp
def _transform(vertical: jax.Array, horizontal: jax.Array, x: jax.Array) -> jax.Array:
    """Applies a constant matrix along each of the first two axes."""
    x = jnp.tensordot(vertical, x, axes=1, precision="highest")
    horizontal = jnp.broadcast_to(horizontal, (len(x), *horizontal.shape))
    return jax.lax.dot_general(horizontal, x, (([2], [1]), ([0], [0])), precision="highest")


_transform.defvjp(
    lambda vertical, horizontal, x: (
        _transform(vertical, horizontal, x),
        (vertical.T, horizontal.T),
    ),
    lambda transposes, gradient: (None, None, _transform(*transposes, gradient)),
)


@jax.custom_vjp
def _product(small: jax.Array, large: jax.Array) -> jax.Array:
    return matmul(small, large)


def _product_backward(factors: tuple[jax.Array, jax.Array], gradient: jax.Array) -> tuple:
    small, large = factors
    # The barrier stops XLA from folding the transpose into a slower kind of product.
    return matmul(gradient, large.mT), matmul(jax.lax.optimization_barrier(small.mT), gradient)


_product.defvjp(lambda *factors: (_product(*factors), factors), _product_backward)


def max_pool(x: jax.Array) -> jax.Array:
    """The maximum of each 2 × 2 square. An odd last row or column is dropped."""
    rows, columns = (side // 2 for side in x.shape[:2])
    return _max_of_squares(x[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, *x.shape[2:]))


def _corners(squares: jax.Array) -> list[jax.Array]:
    return [squares[:, i, :, j] for i in (0, 1) for j in (0, 1)]


@jax.custom_jvp
def _max_of_squares(squares: jax.Array) -> jax.Array:
    a, b, c, d = _corners(squares)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


@_max_of_squares.defjvp
def _max_of_squares_jvp(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple:
    """Follows the first corner that holds the maximum, in one pass over the values."""
    (squares,), (tangent,) = primals, tangents
    top = _max_of_squares(squares)
    a, b, c, _ = _corners(squares)
    winner = jnp.where(a == top, 0, jnp.where(b == top, 1, jnp.where(c == top, 2, 3)))
    chosen = winner[:, None, :, None] == np.arange(4).reshape(2, 1, 2, 1, 1)
    return top, jnp.where(chosen, tangent, 0).sum(axis=(1, 3))
