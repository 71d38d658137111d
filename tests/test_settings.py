import numpy as np
import pytest

from shiftax import ShiftaxError
from shiftax.methods import registry
from shiftax.methods.config import MethodConfig
from shiftax.problem import Problem


def check(name, rows, **given):
    source, target = (np.zeros((count, 20)) for count in rows)
    problem = Problem.of(source, np.zeros(len(source), int), target, num_classes=2)
    MethodConfig.of(registry.get(name), **given).suited_to(problem)


def test_values_take_the_type_of_the_default():
    given = {"mmd_weight": 1, "steps": 1e3, "mmd_layers": "fc7", "layer_rates": {"fc8": 10}}
    complete = MethodConfig.of(registry.get("dan"), **given, momentum=np.float32(0.5)).settings
    assert [type(complete[name]) for name in ("mmd_weight", "steps", "momentum")] == [
        float,
        int,
        float,
    ]
    assert (complete["mmd_layers"], complete["layer_rates"]) == (("fc7",), (("fc8", 10),))


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("jda", {"regularisation": 1}, "Did you mean 'regularization'"),
        ("jda", {"regularization": 0}, "above 0"),
        ("jda", {"regularization": float("nan")}, "finite number"),
        ("jda", {"dim": 2.5}, "whole number"),
        ("jda", {"dim": "many"}, "finite number"),
        ("jda", {"classifier": "forest"}, "classifier cannot be 'forest'"),
        ("pca", {"unit_length": "yes"}, "True or False"),
        ("score", {"budget": 0}, "budget must be above 0"),
        ("self_training", {"balance": 2}, "between 0 and 1"),
        ("rrevgrad_cat", {"threshold": 90}, "threshold must be between 0 and 1"),
        ("dan", {"mmd_weight": -1}, "0 or more"),
        ("dan", {"layer_rates": "fc8"}, "pairs of a layer and a factor"),
    ],
)
def test_a_bad_setting_is_named(method, given, message):
    with pytest.raises(ShiftaxError, match=message):
        MethodConfig.of(registry.get(method), **given)


@pytest.mark.parametrize("budget", [101, 1.5, 0.001])
def test_a_budget_that_the_source_cannot_meet(budget):
    with pytest.raises(ShiftaxError, match="of the source's 100 rows"):
        check("score", (100, 50), budget=budget)


def test_the_rbf_limit_names_the_alternative():
    check("jda", (5000, 5000), kernel="rbf")
    with pytest.raises(ShiftaxError, match=r"at most 10,000 rows.*kernel='primal'"):
        check("jda", (5000, 5001), kernel="rbf")
