import dataclasses

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import log_softmax, softmax

from shiftax import losses
from shiftax.deep import OBJECTIVES, Batch, Training, named_settings
from shiftax.errors import ShiftaxError

_random = np.random.default_rng(0)
SOURCE, TARGET = (
    {
        "fc7": np.float32(_random.normal(mean, size=(8, 4))),
        "logits": np.float32(_random.normal(mean, size=(8, 3))),
    }
    for mean in (0, 1)
)
SOURCE["hidden"], TARGET["hidden"] = SOURCE["fc7"], TARGET["fc7"]
LABELS = np.arange(8) % 3
TEACHER = np.float32(softmax(3 * _random.normal(size=(8, 3)), axis=1))
BATCH = Batch(SOURCE, TARGET, LABELS, TEACHER, np.float32(0.25))
RAMP = 2 / (1 + np.exp(-2.5)) - 1


def random_heads(objective):
    shapes = jax.eval_shape(objective.init_heads, jax.random.key(0), BATCH)
    random = np.random.default_rng(1)
    return jax.tree.map(lambda leaf: np.float32(random.normal(size=leaf.shape)), shapes)


def terms_of(objective):
    state = objective.init_state(jax.random.key(0), BATCH)
    return jax.jit(objective.terms)(random_heads(objective) | state, BATCH)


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


def test_the_share_of_confident_rows_is_a_metric():
    share = OBJECTIVES["rrevgrad_cat"]().metrics({}, BATCH)["confident_share"]
    assert 0 < share == (TEACHER.max(1) > 0.9).mean() < 1


def test_jan_follows_its_equation():
    kernel = 1
    for name, link in (("hidden", np.float64), ("logits", lambda x: softmax(x, axis=1))):
        both = link(np.concatenate([SOURCE[name], TARGET[name]]))
        kernel *= np.exp(-cdist(both, both, "sqeuclidean") / pdist(both, "sqeuclidean").mean())
    mmd = (kernel[:8, :8].sum() + kernel[8:, 8:].sum() - 16) / 56 - 2 * kernel[:8, 8:].mean()
    term = terms_of(OBJECTIVES["jan"](joint_weight=2.0))["joint_mmd"]
    np.testing.assert_allclose(term, (2 * RAMP, mmd), rtol=1e-4)


@pytest.mark.parametrize("width", [12, 5], ids=["whole", "projected"])
def test_cdan_follows_its_equation_and_trains_no_logits(width):
    objective = OBJECTIVES["cdan"](projection_width=width, discriminator_width=4)
    heads = random_heads(objective) | objective.init_state(jax.random.key(0), BATCH)
    first, second, last = heads["conditional_discriminator"]["params"].values()
    expected = 0
    for domain, sign in ((SOURCE, -1), (TARGET, 1)):
        features, classes = np.float64(domain["hidden"]), softmax(domain["logits"], axis=1)
        x = np.array([np.kron(f, p) for f, p in zip(features, classes, strict=True)])
        if width < 12:
            of_features, of_classes = map(np.float64, heads["projections"])
            x = (features @ of_features) * (classes @ of_classes) / np.sqrt(width)
        logits = dense(last, dense(second, dense(first, x).clip(0)).clip(0))[:, 0]
        weights = 1 + np.exp((classes * np.log(classes)).sum(1))
        expected += np.average(np.logaddexp(0, sign * logits), weights=weights)

    def loss(target):
        return objective.terms(heads, BATCH._replace(target=target))["conditional_adversarial"][1]

    value, gradient = jax.jit(jax.value_and_grad(loss))(TARGET)
    assert value == pytest.approx(expected, rel=1e-4)
    assert gradient["hidden"].any() and not gradient["logits"].any()


def test_mcc_reads_the_targets_logits():
    term = terms_of(OBJECTIVES["mcc"](mcc_weight=2.0, temperature=1.5))["class_confusion"]
    expected = losses.minimum_class_confusion(TARGET["logits"], temperature=1.5)
    np.testing.assert_allclose(term, (2 * RAMP, expected), rtol=1e-5)


@pytest.mark.parametrize(("share", "weights"), [(0.25, [0, 1, 0.3]), (0.5, [1, 0, 0])])
def test_shot_follows_its_equation_once_the_source_has_had_its_share(share, weights):
    features = TARGET["hidden"] / np.linalg.norm(TARGET["hidden"], axis=1, keepdims=True)
    memberships = np.exp(log_softmax(TARGET["logits"], axis=1))
    for _ in range(2):
        labels = np.nanargmin(cdist(features, memberships.T @ features, "cosine"), axis=1)
        memberships = np.eye(3)[labels]
    objective = OBJECTIVES["shot"](source_share=share)
    state = objective.after_target_pass(objective.init_state(None, BATCH), TARGET, 0)
    terms, after = objective.terms(state, BATCH), objective.next_state(state, BATCH)
    assert np.array_equal(after["centroids"], state["centroids"]) == weights[1]
    names = ("classification", "information", "pseudo_labels")
    np.testing.assert_allclose([terms[name].weight for name in names], weights)
    expected = -log_softmax(TARGET["logits"], axis=1)[range(8), labels].mean()
    assert terms["pseudo_labels"].value == pytest.approx(expected, rel=1e-5)
    assert objective.held_layers(BATCH) == {"fc8": weights[1]}


def test_a_sum_has_each_term_once_and_numbers_those_of_one_name():
    dan = OBJECTIVES["dan"](mmd_layers=("fc7",))
    total = (
        dan + OBJECTIVES["cat"]().without("alignment") + dataclasses.replace(dan, mmd_weight=2.0)
    )
    terms = terms_of(total)
    clustering = {"source_clustering", "target_clustering"}
    assert terms.keys() == {"classification", "mmd_fc7", "mmd_fc7_2", *clustering}
    assert terms["mmd_fc7_2"].weight == 2 * terms["mmd_fc7"].weight

    values = {name: one.default for name, one in named_settings.declared(total).items()}
    assert (values["mmd_weight"], values["mmd_weight_2"], values["steps"]) == (1, 2, 1500)
    assert named_settings.build(total, values) == (total, Training())
    changed, _ = named_settings.build(total, values | {"mmd_weight_2": 0.0})
    assert terms_of(changed)["mmd_fc7_2"].weight == 0
    with pytest.raises(ShiftaxError, match="Did you mean 'alignment'"):
        terms_of(OBJECTIVES["cat"]().without("align"))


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
    with pytest.raises(ShiftaxError, match=r"'fc6'.* fc7, hidden, logits"):
        terms_of(OBJECTIVES["dan"]())
