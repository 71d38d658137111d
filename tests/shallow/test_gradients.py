import jax
import jax.numpy as jnp
import numpy as np
import pytest

from marks import slow_to_compile
from shallow_reference import blobs
from shiftax.shallow import jda, tca


@slow_to_compile
@pytest.mark.parametrize(
    ("method", "kernel", "columns"),
    [(jda, "primal", 6), (jda, "linear", 6), (jda, "rbf", 6), (tca, "primal", 60)],
)
def test_the_gradient_matches_finite_differences(method, kernel, columns):
    source, labels, target, _ = blobs(rows=(24, 18), columns=columns, noise=0.3, shift=0.2)
    random = np.random.default_rng(0)
    inputs = np.float64(source), np.float64(target), random.uniform(0.5, 2, 24), np.float64(0.3)
    wanted = random.normal(size=(18, 3))

    @jax.jit
    def loss(source, target, weights, regularization):
        fitted = method.fit(
            *(source, labels, target),
            **{"num_classes": 3, "dim": 3, "kernel": kernel},
            regularization=regularization,
            source_weights=weights,
        )
        return jnp.sum(wanted * method.transform(fitted, target) ** 2)

    with jax.enable_x64():
        for at, gradient in enumerate(jax.jit(jax.grad(loss, (0, 1, 2, 3)))(*inputs)):
            step = 1e-6 * random.normal(size=np.shape(gradient))
            up, down = (
                loss(*inputs[:at], inputs[at] + one, *inputs[at + 1 :]) for one in (step, -step)
            )
            assert float(np.sum(gradient * step)) == pytest.approx(float(up - down) / 2, rel=1e-4)
