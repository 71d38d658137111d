import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import shallow_reference as reference
from marks import slow_to_compile
from shallow_reference import TOY, TOY_LABELS, blobs, unit
from shiftax import ShiftaxError
from shiftax.problem import Problem
from shiftax.shallow import jda, jda_means
from shiftax.shallow.classifiers import LogisticRegression
from shiftax.shallow.linalg import spectral
from shiftax.shallow.linalg.transfer_components import mean_contrasts, prepare, projection


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


@slow_to_compile
@pytest.mark.parametrize(
    ("kernel", "columns"), [("primal", 8), ("linear", 8), ("rbf", 8), ("linear", 150)]
)
def test_the_whole_loop_follows_the_dense_equations(float64, kernel, columns):
    source, y, target, _ = blobs(columns=columns, noise=columns**0.5 / 2)
    source, target = source + 1, target + 1  # The linear form depends on the uncentred mean.
    rows = unit(np.r_[source, target])
    features = {"primal": rows, "linear": rows @ rows.T, "rbf": reference.gaussian(rows, rows, 0.7)}
    expected = reference.jda(features[kernel], y, 3, dim=4, regularization=0.1, iterations=3)

    settings = {"dim": 4, "regularization": 0.1, "iterations": 3, "bandwidth": 0.7}
    fitted = jda.fit(source, y, target, num_classes=3, kernel=kernel, **settings)

    adapted, (wanted, labels) = jda.transform(fitted, np.r_[source, target]), expected[-1]
    np.testing.assert_allclose(adapted @ adapted.T, wanted @ wanted.T, atol=1e-4)
    np.testing.assert_array_equal(fitted.target_labels, labels)
    changed = [1, *(np.mean(expected[i][1] != expected[i + 1][1]) for i in range(2))]
    np.testing.assert_allclose(fitted.details.changed, changed)
    in_source, in_target = wanted[:60], wanted[60:]
    marginal = np.sum((in_source.mean(0) - in_target.mean(0)) ** 2)
    gaps = [in_source[y == c].mean(0) - in_target[labels == c].mean(0) for c in set(labels)]
    np.testing.assert_allclose(fitted.details.marginal[-1], marginal, atol=1e-5)
    np.testing.assert_allclose(fitted.details.conditional[-1], np.sum(np.square(gaps)), atol=1e-5)


@pytest.mark.parametrize("regularization", [1e-3, 1.0])
def test_the_fast_solver_has_small_residuals_in_float32(regularization):
    source, y, target, labels = blobs(rows=(300, 200), columns=160, noise=3)
    rows = unit(np.r_[source, target] / np.arange(1, 161) ** 0.5)
    gap, scatter = reference.jda_matrices(rows, y, labels, 3, regularization)

    @jax.jit
    def solve(rows, regularization):
        contrasts = mean_contrasts(Problem.of(source, y, target, num_classes=3).as_floats(), labels)
        basis = prepare(rows, jnp.ones(500), linear_kernel=False)
        return projection(basis, contrasts, 12, regularization)

    vectors = np.asarray(solve(rows, regularization), np.float64)
    values = scipy.linalg.eigvalsh(scatter, gap)[::-1][:12]
    residuals = np.linalg.solve(gap, scatter @ vectors) - values * vectors
    assert np.max(np.linalg.norm(residuals, axis=0) / values) < 2e-3
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, atol=1e-5)


def test_members_that_the_shortcut_cannot_solve_fall_back_under_vmap(float64):
    # So few resolvents cannot span the tails when the low-rank part moves every eigenvalue far.
    diagonal = np.geomspace(1, 1e-6, 200)
    factors = np.random.default_rng(0).normal(size=(2, 200, 2)) * [[[1e-3]], [[0.05]]]
    factors[1, :45] = 0
    signs = np.array([1.0, -1.0])
    tied = np.ones(200)
    solve = jax.jit(jax.vmap(lambda d, f: spectral.leading_eigenvectors(d, f, signs, 5)))
    for values in diagonal, tied, np.linspace(1, 0.5, 200):
        for vectors, low_rank in zip(solve(np.stack([values] * 2), factors), factors, strict=True):
            matrix = np.diag(values) + (low_rank * signs) @ low_rank.T
            leading = np.linalg.eigvalsh(matrix)[::-1][:5]
            residuals = np.linalg.norm(matrix @ vectors - leading * vectors, axis=0)
            assert np.max(residuals / leading) < 1.1e-3


@slow_to_compile
@pytest.mark.parametrize("kernel", jda.KERNELS)
def test_directions_past_the_rank_carry_nothing(kernel):
    source = np.tile(TOY, 2)
    fitted = jda.fit(
        source, TOY_LABELS, source + 0.05, num_classes=2, dim=4, regularization=1.0, kernel=kernel
    )
    adapted = jda.transform(fitted, source)
    assert fitted.target_labels.tolist() == [0, 0, 1, 1]
    assert np.isfinite(adapted).all()
    assert kernel == "rbf" or not adapted[:, 2:].any()


def test_classes_without_target_rows_or_any_rows():
    fitted = jda.fit(TOY, TOY_LABELS, TOY[:2] + 0.05, num_classes=3, dim=2, regularization=1.0)
    assert fitted.target_labels.tolist() == [0, 0]
    assert np.isfinite(fitted.details).all()
    assert not jda.predict_proba(fitted, TOY)[:, 2].any()


@slow_to_compile
def test_vmap_equals_single_fits_and_decomposes_the_scatter_once():
    source, y, target, _ = blobs()

    def fit(regularization, bandwidth=0.7):
        settings = {"regularization": regularization, "bandwidth": bandwidth, "kernel": "rbf"}
        fitted = jda.fit(source, y, target, num_classes=3, dim=4, **settings)
        return jda.predict_proba(fitted, target)

    values = jnp.array([0.1, 0.5, 2.0])
    singles = [fit(value, value) for value in values]
    np.testing.assert_allclose(jax.vmap(fit)(values, values), singles, atol=5e-3)
    traced = primitives(jax.make_jaxpr(jax.vmap(fit))(values).jaxpr)
    shapes = [step.invars[0].aval.shape for step in traced if step.primitive.name == "eigh"]
    assert shapes.count((105, 105)) == 1


@pytest.mark.parametrize("kernel", ["primal", "linear"])
def test_no_rows_by_rows_array_and_no_host_callback(kernel):
    x, y = jax.ShapeDtypeStruct((5000, 16), jnp.float32), jax.ShapeDtypeStruct((5000,), jnp.int32)
    traced = jda.fit.trace(x, y, x, num_classes=3, dim=4, regularization=1.0, kernel=kernel)
    steps = list(primitives(traced.jaxpr.jaxpr))
    assert max(out.aval.size for step in steps for out in step.outvars) <= 5000 * 256
    assert not any("callback" in step.primitive.name for step in steps)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": "rfb"}, "kernel cannot be 'rfb'"),
        ({"dim": 0}, "at least 1"),
        ({"source_x": TOY[0]}, "source_x must be"),
        ({"target_x": TOY[:, :1]}, "target_x has 1"),
        ({"source_y": TOY_LABELS * 1.0}, "source_y must hold 4 integers"),
    ],
)
def test_mistakes_name_the_argument(change, message):
    arguments = {"source_x": TOY, "source_y": TOY_LABELS, "target_x": TOY, "dim": 2} | change
    with pytest.raises(ShiftaxError, match=message):
        jda.fit(**arguments, num_classes=2, regularization=1.0)


def test_jda_means_adds_the_margins_of_class_means_to_those_of_logistic_regression():
    source, y, target, _ = reference.blobs()
    fitted = jda_means.fit(source, y, target, num_classes=3, dim=6, cost=2.0, sharpness=3.0)
    plain = jda.fit(source, y, target, num_classes=3, dim=6, regularization=1.0)
    x, queries = (np.float64(jda_means.transform(fitted, one)) for one in (source, target))
    np.testing.assert_allclose(np.abs(x), np.abs(jda.transform(plain, source)), atol=2e-3)

    means = np.array([x[y == label].mean(axis=0) for label in range(3)])
    distances = np.square(queries[:, None] - means).sum(axis=2) / x.var(axis=0).sum()
    logistic = LogisticRegression(2.0).fit(np.float32(x), y, num_classes=3, weights=np.ones(len(y)))
    expected = scipy.special.softmax(logistic.margins(queries) - 3 * distances, axis=1)
    np.testing.assert_allclose(jda_means.predict_proba(fitted, target), expected, atol=2e-3)
