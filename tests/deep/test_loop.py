import dataclasses

import jax
import numpy as np
import pytest

from marks import slow_to_compile
from shiftax import deep, models
from shiftax.deep import sampling
from shiftax.errors import ShiftaxError
from shiftax.pytrees import pytree
from tiny_training import (
    OBJECTIVE,
    SOURCE_X,
    SOURCE_Y,
    TARGET_X,
    TARGET_Y,
    TRAINING,
    LazyRows,
    Tiny,
    fit,
    flat,
)

SOURCE_ONLY = deep.OBJECTIVES["source_only"]()


class Unmarked(deep.Objective):
    pass


@pytree
class Unfinished(deep.Objective):
    layer: str = "fc7"


@pytree
class Unweighted(deep.Objective):
    def terms(self, heads, batch):
        return {"gap": batch.progress}


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.fixture
def traces(monkeypatch):
    """Grows by one whenever a train step is traced."""
    seen, terms = [], deep.Objective.terms
    monkeypatch.setattr(deep.Objective, "terms", lambda *args: seen.append(1) or terms(*args))
    return seen


@slow_to_compile
def test_adapts_to_a_small_moved_target_from_a_source_sorted_by_class():
    fitted = fit()
    assert (deep.predict_proba(fitted, TARGET_X).argmax(1) == TARGET_Y).all()
    assert (deep.predict_proba(fitted, SOURCE_X, domain="source").argmax(1) == SOURCE_Y).all()


def test_source_only_never_reads_the_target():
    fitted = fit(objective=SOURCE_ONLY, target_x=TARGET_X * np.nan)
    np.testing.assert_array_equal(flat(fitted), flat(fit(objective=SOURCE_ONLY)))
    np.testing.assert_array_equal(flat(fitted.target_state), flat(fitted.source_state))


@slow_to_compile
def test_the_seed_decides_the_result():
    np.testing.assert_array_equal(flat(fit(seed=1)), flat(fit(seed=np.int64(1))))
    assert not np.allclose(flat(fit(seed=1)), flat(fit(seed=2)))


def test_other_values_of_the_same_shapes_do_not_trace_again(traces):
    fit()
    traces.clear()
    fit(
        np.float64(SOURCE_X + 1),
        seed=5,
        objective=dataclasses.replace(OBJECTIVE, margin=2, threshold=np.float64(0.5)),
        training=dataclasses.replace(TRAINING, learning_rate=0.02),
    )
    assert not traces


@pytest.mark.parametrize(
    "name",
    ["rrevgrad_cat", *slow("dan", "dan_dc", "revgrad", "cat", "revgrad_cat", "jan", "cdan", "mcc")],
)
def test_zero_weights_give_the_source_only_parameters(name):
    objective = OBJECTIVE if name == "rrevgrad_cat" else deep.OBJECTIVES[name]()
    zeros = {field: 0.0 for field in vars(objective) if field.endswith("_weight")}
    zeros.pop("discriminator_weight", None)
    expected = flat(fit(objective=SOURCE_ONLY).params)
    idle = fit(objective=dataclasses.replace(objective, **zeros))
    np.testing.assert_allclose(flat(idle.params), expected, atol=1e-5)
    assert not np.allclose(flat(fit(objective=objective).params), expected, atol=1e-4)


@slow_to_compile
def test_a_sweep_is_traced_once_and_equals_its_single_runs(traces):
    def run(seed, margin, rate):
        fitted = fit(
            seed=seed,
            objective=dataclasses.replace(OBJECTIVE, margin=margin),
            training=dataclasses.replace(TRAINING, learning_rate=rate),
        )
        return fitted.params, deep.predict_proba(fitted, TARGET_X)

    grid = np.array([0, 1, 1]), np.float32([3, 3, 1]), np.float32([0.05, 0.02, 0.05])
    swept = jax.jit(jax.vmap(run))(*grid)
    assert len(traces) <= 1
    for index, values in enumerate(zip(*grid, strict=True)):
        member = [leaf[index] for leaf in jax.tree.leaves(swept)]
        np.testing.assert_allclose(flat(member), flat(run(*values)), atol=1e-4)


@pytest.mark.parametrize("teacher", slow("self", "pi", "average"))
def test_every_teacher_trains(teacher):
    fitted = fit(objective=deep.OBJECTIVES["cat"](teacher=teacher, average_decay=0.5))
    assert (deep.predict_proba(fitted, TARGET_X).argmax(1) == TARGET_Y).all()


@slow_to_compile
def test_streamed_rows_give_the_same_result_and_are_read_only_a_little_ahead(monkeypatch):
    source, ahead = LazyRows(SOURCE_X), []
    monitor = deep.Monitor(progress=lambda step, _: ahead.append(len(source.reads) - step))
    np.testing.assert_allclose(flat(fit(source, monitor=monitor)), flat(fit()), atol=1e-5)
    assert source.reads == [TRAINING.batch_size] * TRAINING.steps
    assert max(ahead) <= 2
    assert not sampling.should_stream(SOURCE_X)
    monkeypatch.setattr(sampling, "_MAX_RESIDENT_BYTES", SOURCE_X.nbytes - 1)
    assert sampling.should_stream(SOURCE_X)


def test_a_row_that_cannot_be_read_stops_the_run_with_its_own_error():
    class Broken(LazyRows):
        def __getitem__(self, rows):
            raise ShiftaxError("cat.jpg is not an image")

    with pytest.raises(ShiftaxError, match=r"cat\.jpg"):
        fit(Broken(SOURCE_X))


def test_pretrained_frozen_layers_do_not_move():
    kernel = np.eye(5, 8, dtype=np.float32)
    network = models.from_linen(Tiny(), variables={"params": {"fc6": {"kernel": kernel}}})
    training = dataclasses.replace(TRAINING, frozen=("fc6",), weight_decay=0.1)
    fitted = fit(objective=SOURCE_ONLY, network=network, training=training)
    np.testing.assert_array_equal(fitted.params["fc6"]["kernel"], kernel)
    assert not fitted.params["fc6"]["bias"].any()
    assert fitted.params["fc8"]["bias"].all()
    assert not jax.tree.leaves(fitted.network)


@pytest.mark.slow
def test_the_default_head_trains_with_64_bit_mode_on(float64):
    fitted = fit(np.float64(SOURCE_X), network=None, objective=deep.OBJECTIVES["dan_dc"]())
    assert set(fitted.params) == {"fc6", "fc7", "fc8"}
    assert (deep.predict_proba(fitted, SOURCE_X).argmax(1) == SOURCE_Y).mean() > 0.9


def test_a_loss_that_is_not_finite_names_its_term_and_step():
    with pytest.raises(ShiftaxError, match=r"step 1: (?!.*classification).*target_clustering"):
        fit(target_x=TARGET_X * np.nan, monitor=deep.Monitor())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source_y": SOURCE_Y[1:]}, "60 rows, but its labels"),
        ({"target_x": TARGET_X[:0]}, "no rows"),
        ({"target_x": TARGET_X[:, :4]}, r"\(5,\) and a target row \(4,\)"),
        ({"source_y": SOURCE_Y + 1}, "the label 3, .* from 0 to 2"),
        ({"source_y": SOURCE_Y + 0.5}, "the label 0.5"),
        ({"source_y": np.full(60, "cat")}, "the label 'cat'"),
        ({"source_weights": np.zeros(60)}, "source_weights .* not all 0"),
        ({"target_weights": np.ones(60)}, "one weight for each row"),
        ({"num_classes": None}, "Use: source_only, dan, dan_dc, revgrad\\.$"),
        ({"num_classes": None, "objective": SOURCE_ONLY}, "3 outputs. For regression"),
        ({"objective": "dan"}, "must be a deep.Objective"),
        ({"objective": Unmarked()}, "Put @pytree.* above the class Unmarked"),
        ({"objective": Unfinished()}, r"Unfinished.layer .* static\(default='fc7'\)"),
        ({"objective": Unweighted()}, "'gap' must be a deep.Term"),
        ({"objective": dataclasses.replace(OBJECTIVE, threshold=90)}, "between 0 and 1, not 90"),
        ({"source_x": None}, "needs the source's rows"),
        ({"source_x": None, "objective": deep.OBJECTIVES["shot"]}, "must be trained already"),
        ({"objective": deep.OBJECTIVES["shot"](classifier_layer="top")}, "'top'.* fc6, fc8"),
        ({"network": Tiny}, "Pass an instance"),
        ({"network": "dense"}, "instance of a Linen or NNX module"),
        ({"num_classes": 4}, "3 logits, but there are 4"),
        ({"objective": deep.OBJECTIVES["dan_dc"](confusion_layer="fc9")}, "'fc9'.* fc6, fc7, fc8"),
        ({"training": deep.Training(frozen=("conv1",))}, "'conv1'.* fc6, fc8, norm"),
        ({"training": deep.Training(augmentation="scale_shift")}, "needs images"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ShiftaxError, match=message):
        fit(**options)


@pytest.mark.parametrize("options", [{"monitor": deep.Monitor()}, {"target_x": LazyRows(TARGET_X)}])
def test_what_is_impure_is_refused_in_a_trace(options):
    with pytest.raises(ShiftaxError, match="monitor=None"):
        jax.eval_shape(lambda seed: fit(seed=seed, **options), 0)
