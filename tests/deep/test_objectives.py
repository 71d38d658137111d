import dataclasses

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import log_softmax, softmax

from shiftax import losses
from shiftax.deep import OBJECTIVES, Batch, Training
from shiftax.errors import ShiftaxError

_random = np.random.default_rng(0)
SOURCE, TARGET = (
    {
        "fc7": np.float32(_random.normal(mean, size=(8, 4))),
        "logits": np.float32(_random.normal(mean, size=(8, 3))),
    }
    for mean in (0, 1)
)
LABELS = np.arange(8) % 3
TEACHER = np.float32(softmax(3 * _random.normal(size=(8, 3)), axis=1))
BATCH = Batch(SOURCE, TARGET, LABELS, TEACHER, np.float32(0.25))
RAMP = 2 / (1 + np.exp(-2.5)) - 1


def random_heads(objective):
    shapes = jax.eval_shape(objective.init_heads, jax.random.key(0), BATCH)
    random = np.random.default_rng(1)
    return jax.tree.map(lambda leaf: np.float32(random.normal(size=leaf.shape)), shapes)


def terms_of(objective):
    return jax.jit(objective.terms)(random_heads(objective), BATCH)


def dense(layer, x):
    return np.float64(x) @ layer["kernel"] + layer["bias"]


def test_dan_with_confusion_follows_its_equation():
    objective = OBJECTIVES["dan_dc"](mmd_weight=0.7, mmd_layers=("fc7",))
    both = np.float64(np.concatenate([SOURCE["fc7"], TARGET["fc7"]]))
    scaled = cdist(both, both, "sqeuclidean") / pdist(both, "sqeuclidean").mean()
    signs = np.repeat([1, -1], 8) / 8
    mmd = signs @ sum(np.exp(-scaled / 2.0**j) for j in range(-2, 3)) @ signs
    domain = log_softmax(dense(random_heads(objective)["classifier"]["params"], both), axis=1)
    expected = {
        "classification": (1, -log_softmax(SOURCE["logits"], axis=1)[range(8), LABELS].mean()),
        "mmd_fc7": (0.7 * RAMP, mmd),
        "domain": (0.1, -domain[range(16), np.repeat([0, 1], 8)].mean()),
        "confusion": (0.1 * RAMP, -domain.mean()),
    }
    terms = terms_of(objective)
    assert terms.keys() == expected.keys()
    for name, term in terms.items():
        np.testing.assert_allclose(term, expected[name], rtol=1e-4, err_msg=name)


def test_learned_kernel_weights_reach_the_mmd(monkeypatch):
    narrowest = np.eye(5)[0]
    monkeypatch.setattr(losses, "learn_kernel_weights", lambda x, y: narrowest)
    terms = terms_of(OBJECTIVES["dan"](mmd_layers=("fc7",), learn_kernels=True))
    expected = 5 * losses.mk_mmd(SOURCE["fc7"], TARGET["fc7"], kernel_weights=narrowest)
    np.testing.assert_allclose(terms["mmd_fc7"].value, expected, rtol=1e-5)


@pytest.mark.parametrize(("term", "trains"), [("domain", 0), ("confusion", 1)])
def test_the_classifier_and_the_features_each_learn_from_their_own_loss(term, trains):
    objective = OBJECTIVES["dan_dc"](mmd_layers=())

    def value(heads, source):
        return objective.terms(heads, BATCH._replace(source=source))[term].value

    gradients = jax.jit(jax.grad(value, (0, 1)))(random_heads(objective), SOURCE)
    moved = [any(np.any(leaf) for leaf in jax.tree.leaves(part)) for part in gradients]
    assert moved == [trains == 0, trains == 1]


@pytest.mark.parametrize(("name", "threshold"), [("revgrad_cat", 0), ("rrevgrad_cat", 0.9)])
def test_adversarial_cat_follows_its_equation(name, threshold):
    objective = OBJECTIVES[name](cluster_weight=2.0, discriminator_width=4)
    source, target, guesses = SOURCE["logits"], TARGET["logits"], TEACHER.argmax(1)
    first, second, last = random_heads(objective)["discriminator"]["params"].values()

    def discriminator(x):
        return dense(last, dense(second, dense(first, x).clip(0)).clip(0))[:, 0]

    def clustering(x, labels):
        distances = cdist(x, x, "sqeuclidean") / 3
        return np.where(labels[:, None] == labels, distances, (3 - distances).clip(0)).mean()

    gaps = [source[k == LABELS].mean(0) - target[guesses == k].mean(0) for k in set(guesses)]
    confident = TEACHER.max(1) > threshold
    assert confident.any() and confident.all() == (threshold == 0)
    adversarial = np.logaddexp(0, -discriminator(source)).mean()
    adversarial += np.logaddexp(0, discriminator(target[confident])).mean()
    alpha = 2 * np.exp(-5)  # half-way up the ramp
    expected = {
        "source_clustering": (alpha, clustering(source, LABELS)),
        "target_clustering": (alpha, clustering(target, guesses)),
        "alignment": (alpha, np.square(gaps).mean()),
        "adversarial": (1, adversarial),
    }
    terms = terms_of(objective)
    assert terms.keys() == {"classification", *expected}
    for term, values in expected.items():
        np.testing.assert_allclose(terms[term], values, rtol=1e-4, err_msg=term)


def test_the_features_climb_the_discriminators_loss():
    objective = OBJECTIVES["revgrad"](discriminator_width=4)

    @jax.jit
    @jax.value_and_grad
    def loss(shift):
        batch = BATCH._replace(target={"logits": TARGET["logits"] + shift})
        return objective.terms(random_heads(objective), batch)["adversarial"].value

    slope = (loss(1e-3)[0] - loss(-1e-3)[0]) / 2e-3
    assert abs(slope) > 0.05
    np.testing.assert_allclose(loss(0.0)[1], -0.1 * RAMP * slope, rtol=0.02)


@pytest.mark.parametrize("settings", [Training, *OBJECTIVES.values()])
def test_floats_are_traced_and_all_else_is_static(settings):
    floats = [value for value in vars(settings()).values() if isinstance(value, float)]
    assert jax.tree.leaves(settings()) == floats


def test_one_flat_dict_can_hold_every_setting():
    defaults = dataclasses.asdict(Training())
    for objective in OBJECTIVES.values():
        assert not vars(objective()).keys() & vars(Training()).keys()
        for name, value in vars(objective()).items():
            assert defaults.setdefault(name, value) == value


def test_mistakes_are_named():
    with pytest.raises(ShiftaxError, match="self, pi, temporal, average"):
        OBJECTIVES["rrevgrad_cat"](teacher="mean")
    with pytest.raises(ShiftaxError, match=r"'fc6'.* fc7, logits"):
        terms_of(OBJECTIVES["dan"]())
