import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from losses import equations
from losses.equations import batches, finite_differences, kernel_function, slow
from marks import slow_to_compile
from shiftax.losses import conditional_mmd, mk_mmd, mmd
from shiftax.losses.pair_sums import TILE_ROWS

# Neither batch fills its tiles, and they have different numbers of them.
TILED = {"n": 2 * TILE_ROWS + 7, "m": TILE_ROWS + 1}


def dense_mmd(x, y, bandwidth):
    def mean_kernel(u, v):
        return jnp.mean(jnp.exp(-jnp.sum((u[:, None] - v) ** 2, axis=2) / (2 * bandwidth**2)))

    return mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y)


def tiled_mmd(x, y, bandwidth):
    return mmd(x, y, bandwidth=bandwidth)


@slow_to_compile
def test_tiles_give_the_dense_value_and_gradients():
    tiled, dense = (
        jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(*batches(**TILED), 1.5)
        for loss in (tiled_mmd, dense_mmd)
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-9), tiled, dense)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [{}, TILED], ids=str)
@pytest.mark.parametrize("outer", ["forward", "reverse"])
def test_second_derivatives_hold_even_between_equal_rows(sizes, outer):
    x, y = batches(**sizes)
    x[1] = y[0] = x[0]
    direction, _ = batches(seed=1, **sizes)

    def hessian_product(loss, x):
        def gradient(x):
            return jax.grad(loss)(x, y, 1.5)

        if outer == "forward":
            return jax.jvp(gradient, (x,), (direction,))[1]
        return jax.grad(lambda x: jnp.vdot(gradient(x), direction))(x)

    tiled, dense = (
        jax.jit(hessian_product, static_argnums=0)(f, x) for f in (tiled_mmd, dense_mmd)
    )
    assert_allclose(tiled, dense, atol=1e-4 * np.abs(dense).max())


@pytest.mark.parametrize("derivative", [jax.grad, slow(jax.jacfwd)])
def test_derivatives_by_bandwidth_kernel_weights_and_row_weights(derivative):
    x, y = batches()
    settings = np.random.default_rng(0).uniform(0.5, 2, 15)

    def loss(s):
        options = {"bandwidth": s[0], "kernel_weights": s[1:6], "x_weights": s[6:]}
        return mk_mmd(x, y, estimator="unbiased", **options)

    def equation(s):
        return equations.mmd(kernel_function(2 * s[0] ** 2, beta=s[1:6]), x, y, "unbiased", s[6:])

    expected = finite_differences(equation, settings)
    assert_allclose(jax.jit(derivative(loss))(settings), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, y: mk_mmd(x, y, estimator="unbiased"),
        slow(lambda x, y: mk_mmd(x, y, bandwidth=x[0, 0])),
        slow(lambda x, y: mmd(x, y, bandwidth="median")),
        slow(lambda x, y: conditional_mmd(x, x[:, :10], y, y[:, :10], num_classes=10)),
    ],
    ids=["unbiased", "learned bandwidth", "median", "conditional"],
)
def test_the_compiled_gradient_holds_no_matrix_of_all_pairs(loss):
    rows = jax.ShapeDtypeStruct((30_000, 64), jnp.float32)
    compiled = jax.jit(jax.value_and_grad(loss, (0, 1))).lower(rows, rows).compile()
    one_matrix = 4 * 30_000**2
    assert compiled.memory_analysis().temp_size_in_bytes < one_matrix / 10


@pytest.mark.slow
def test_7207_zeros_against_93070_ones():
    value = mmd(np.zeros((7207, 1)), np.ones((93_070, 1)), bandwidth=1.0)
    assert value == pytest.approx(0.786939, abs=2e-6)
