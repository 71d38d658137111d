"""Ensembles that a user builds."""

import numpy as np
import pytest

import shiftax
from shallow_reference import blobs
from shiftax import ShiftaxError, methods
from shiftax.ensemble import Member, combine
from shiftax.methods import registry

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

SOURCE, LABELS, TARGET, TRUTH = blobs(rows=(150, 150), columns=12, classes=4, noise=1.1, shift=0)
MOVED = TARGET + np.random.default_rng(0).normal(0, 4, 12)


def names(model):
    return sorted(row["candidate"].split()[0] for row in model.ranking)


def test_named_members_are_weighted_beside_the_baseline_and_saved(tmp_path):
    mine = combine("mine", ["coral", Member("source_only", alignment="domain")])
    model = shiftax.adapt(SOURCE, LABELS, MOVED, method=mine)
    plain = shiftax.adapt(SOURCE, LABELS, MOVED, method="source_only")
    assert names(model) == ["coral", "source_only", "source_only"]
    assert np.mean(model.predict(MOVED) == TRUTH) > np.mean(plain.predict(MOVED) == TRUTH) + 0.15
    model.save(tmp_path)
    loaded = shiftax.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(MOVED), model.predict_proba(MOVED))


def test_an_ensemble_can_be_a_member_of_another():
    outer = combine("outer", [combine("inner", ["coral"])])
    model = shiftax.adapt(SOURCE, LABELS, MOVED, method=outer)
    assert names(model) == ["inner", "source_only"]
    assert np.mean(model.predict(MOVED) == TRUTH) > 0.7


def test_in_regression_members_that_need_classes_are_left_out():
    model = shiftax.adapt(SOURCE, SOURCE[:, 0], MOVED, method=combine("mine", ["jda", "coral"]))
    assert names(model) == ["coral", "source_only"] and "Left out" in " ".join(model.reasons)
    with pytest.raises(ShiftaxError, match="No member"):
        shiftax.adapt(SOURCE, SOURCE[:, 0], MOVED, method=combine("mine", lambda *_: ["jda"]))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "one method or more"),
        ("coral", "a list"),
        (["corral"], "coral"),
        (registry.get("coral"), "a list"),
        ([Member("coral", proxy="pca")], "proxy must be a Member"),
        ([Member("coral", alignment="domian")], "Did you mean 'domain'"),
        ([Member("auto", alignment="domain")], "not for an ensemble"),
        ([Member("jda", {"d": 1})], "dim"),
    ],
)
def test_a_mistake_is_named_before_any_fit(members, message):
    with pytest.raises(ShiftaxError, match=message):
        combine("mine", members)


def test_auto_is_a_method_like_any_other():
    assert isinstance(registry.get("auto"), methods.Method) and "auto" in registry.names()
