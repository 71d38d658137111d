import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import stop_gradient
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax

from losses.equations import batches, finite_differences, padded
from shiftax.losses import adversarial, domain_classification, domain_confusion, reverse_gradient

FEATURES, _ = batches(features=2)
DOMAINS = np.arange(9.0) % 2
PARAMS = {"encoder": np.float32([[1, 0.5], [-1, 2]]), "head": np.float32([[0.3, -1], [1, 0.2]])}


@pytest.mark.parametrize(("logit", "expected"), [(0, 0.693147), (np.log(3), 0.836988), (2e4, 1e4)])
def test_confusion_worked_by_hand(logit, expected):
    assert domain_confusion(np.float32([[logit, 0]])) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("loss", "equation"),
    [
        (
            lambda z, w: domain_classification(z, padded(DOMAINS)[0], weights=w),
            lambda z: -log_softmax(z, 1)[range(9), DOMAINS.astype(int)].mean(),
        ),
        (lambda z, w: domain_confusion(z, weights=w), lambda z: -log_softmax(z, 1).mean()),
        (
            lambda z, w: adversarial(*z.T, source_weights=w, target_weights=w),
            lambda z: -np.log(expit(z[:, 0])).mean() - np.log(1 - expit(z[:, 1])).mean(),
        ),
    ],
    ids=["classification", "confusion", "adversarial"],
)
def test_losses_follow_their_equations_and_ignore_padding(loss, equation):
    logits, weights = padded(FEATURES)
    value, gradient = jax.device_get(jax.jit(jax.value_and_grad(loss))(logits, weights))
    assert value == pytest.approx(equation(np.float64(FEATURES)), rel=1e-5)
    assert_allclose(gradient[weights > 0], finite_differences(equation, FEATURES), atol=1e-6)
    assert not np.any(gradient[weights == 0])


def test_an_unknown_domain_is_not_taken_for_a_known_one():
    assert np.isnan(domain_classification(FEATURES, 2 * DOMAINS))


@pytest.mark.parametrize(("threshold", "confident"), [(0.25, [0, 1]), (0.5, [0]), (0.9, [])])
def test_only_confident_target_rows_count(threshold, confident):
    source, target, confidence = np.float32([[1, -2], [3, -1], [0.75, 0.5]])
    value, gradient = jax.value_and_grad(adversarial, 1)(
        source, target, target_confidence=confidence, threshold=threshold
    )
    target_term = np.logaddexp(0, target[confident]).mean() if confident else 0
    assert value == pytest.approx(np.logaddexp(0, -source).mean() + target_term, rel=1e-6)
    assert list(np.flatnonzero(gradient)) == confident


def reached_by(loss):
    return {name for name, gradient in jax.jit(jax.grad(loss))(PARAMS).items() if np.any(gradient)}


def test_classification_trains_the_head_and_confusion_the_encoder():
    def classification(p):
        return domain_classification(stop_gradient(FEATURES @ p["encoder"]) @ p["head"], DOMAINS)

    def confusion(p):
        return domain_confusion(FEATURES @ p["encoder"] @ stop_gradient(p["head"]))

    assert reached_by(classification) == {"head"}
    assert reached_by(confusion) == {"encoder"}


def test_the_teachers_confidence_gets_no_gradient():
    def loss(p):
        logits, confidence = FEATURES @ p["head"], jax.nn.sigmoid(FEATURES @ p["encoder"][0])
        return adversarial(*logits.T, target_confidence=confidence, threshold=0.5)

    assert reached_by(loss) == {"head"}


def test_reversal_turns_the_encoder_against_the_head():
    def loss(p, bridge):
        return adversarial(*(bridge(FEATURES @ p["encoder"]) @ p["head"]).T)

    plain = jax.grad(loss)(PARAMS, lambda x: x)
    turned = jax.grad(loss)(PARAMS, lambda x: reverse_gradient(x, 0.25))
    assert_allclose(turned["head"], plain["head"], rtol=1e-6)
    assert_allclose(turned["encoder"], -0.25 * plain["encoder"], rtol=1e-6)


def test_reversal_keeps_types_and_sweeps_its_scale():
    def loss(x, scale):
        tree = reverse_gradient({"x": x, "count": 3}, scale)
        return tree["count"] * tree["x"]

    sweep = jax.jit(jax.vmap(jax.value_and_grad(loss, (0, 1)), (None, 0)))
    values, (gradients, scale_gradients) = sweep(jnp.bfloat16(2), np.float32([0, 2]))
    assert values.dtype == gradients.dtype == jnp.bfloat16
    assert (values.tolist(), gradients.tolist()) == ([6, 6], [0, -6])
    assert not np.any(scale_gradients)
