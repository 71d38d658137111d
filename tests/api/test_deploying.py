"""A model in use: it holds no rows, is pure JAX, and notices new drift."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import shiftax
from marks import slow_to_compile
from shallow_reference import blobs
from shiftax import ShiftaxError, ShiftaxWarning, models
from shiftax.cli.main import main
from shiftax.data.reading.tabular import limits
from shiftax.methods import registry

pytestmark = pytest.mark.filterwarnings("ignore::shiftax.ShiftaxWarning")

X, LABELS, NEW, TRUTH = blobs(rows=(150, 150), columns=12, classes=4, noise=1.1, shift=1)
SOURCE, TARGET = (pd.DataFrame(x + np.arange(12) * 20).add_prefix("x") for x in (X, NEW))
SOME = [label if row < 20 else None for row, label in enumerate(TRUTH)]


@pytest.fixture(scope="module")
def model():
    return shiftax.adapt(SOURCE, LABELS, TARGET)


def arrays_in(value):
    """All arrays that pickling reaches."""
    found = []

    class Spy(pickle.Pickler):
        def reducer_override(self, one):
            found.extend([one] if isinstance(one, np.ndarray) else [])
            return NotImplemented

    Spy(io.BytesIO()).dump(value)
    return found


def rows_read_back(model, rows, domain):
    """How many rows some array holds, raw or as the model scales them."""
    views = [np.asarray(rows), model.transform(rows, domain=domain)]
    best = 0
    for held in arrays_in(model):
        for view in views:
            for matrix in (held, held.T) if held.ndim == 2 else ():
                if matrix.shape[1] == view.shape[1] and len(matrix):
                    distances = np.abs(view[:, None] - matrix).max(axis=2).min(axis=1)
                    best = max(best, np.sum(distances < 1e-3))
    return best


@slow_to_compile
@pytest.mark.parametrize(
    "given",
    [{}, {"target_y": SOME}, {"source_y": X[:, 0] + X[:, 1] ** 2}, {"target_x": SOURCE}],
    ids=["classes", "target labels", "regression", "no shift"],
)
def test_no_row_can_be_read_back_from_the_default_model(given, tmp_path):
    fitted = shiftax.adapt(SOURCE, **{"source_y": LABELS, "target_x": TARGET, **given})
    fitted.save(tmp_path)
    for one in fitted, shiftax.load(tmp_path):
        assert rows_read_back(one, SOURCE, "source") == rows_read_back(one, TARGET, "target") == 0
        assert max(max(held.shape, default=0) for held in arrays_in(one)) < len(SOURCE)


def test_rows_can_be_read_back_from_the_released_model():
    saved = Path(__file__).with_name("saved_fits") / "format_2_classes"
    released = shiftax.load(saved / "model")
    target = pd.read_csv(Path(__file__).with_name("filled_in") / "0.1.0/target.csv")
    assert rows_read_back(released, target[list(released.columns)], "target") > len(target) / 2


def test_no_piece_of_a_text_is_saved(tmp_path):
    notes = [f"the zqxj parcel {n} was {'late' if n % 2 else 'fine'} again" for n in range(60)]
    frame = pd.DataFrame({"note": notes})
    fitted = shiftax.adapt(frame, np.arange(60) % 2, frame, method="source_only", text="note")
    assert (fitted.predict(frame) == np.arange(60) % 2).all()
    for encoding in "utf-8", "utf-32-le":
        assert "zqx".encode(encoding) not in pickle.dumps(fitted)


@pytest.mark.parametrize("head", ["nearest_neighbour", "kernel_ridge", "trees"])
def test_a_method_that_is_its_rows_says_so_when_it_is_saved(head, tmp_path):
    fitted = shiftax.adapt(SOURCE, LABELS, TARGET, method="source_only", classifier=head)
    with pytest.warns(ShiftaxWarning, match="holds training rows"):
        fitted.save(tmp_path)


def assert_pure(fitted, frame=TARGET):
    rows = fitted.encode(frame)
    wanted = fitted.predict(frame) if fitted.classes is None else fitted.predict_proba(frame)
    np.testing.assert_allclose(jax.jit(fitted.apply)(rows), wanted, atol=2e-3, rtol=1e-3)
    np.testing.assert_allclose(jax.jit(jax.vmap(fitted.apply))(rows[:3]), wanted[:3], atol=2e-3)
    assert np.isfinite(jax.jit(jax.grad(lambda x: fitted.apply(x).ravel()[0]))(rows)).all()
    exported = jax.export.export(jax.jit(fitted.apply), platforms=("cpu", "cuda", "tpu"))(rows)
    assert exported.platforms == ("cpu", "cuda", "tpu")


@slow_to_compile
def test_the_default_model_is_pure(model):
    assert_pure(model)


@pytest.mark.slow
@pytest.mark.parametrize(
    "given",
    [
        *({"method": name} for name in (*registry.SHALLOW, "dan")),
        *({"method": "coral", "classifier": head} for head in ("trees", "kernel_svm", "elm")),
        {"method": "label_shift", "classifier": "trees", "target_shares": "equal"},
        {"method": "dan", "network": models.DenseHead(4, width=8)},
        {"source_y": X[:, 0] + X[:, 1] ** 2},
    ],
    ids=lambda given: " ".join(str(value)[:20] for value in given.values()),
)
def test_every_method_is_pure(given):
    steps = {"steps": 8} if registry.get(given.get("method", "auto")).is_deep else {}
    assert_pure(shiftax.adapt(SOURCE, target_x=TARGET, **{"source_y": LABELS, **given, **steps}))


def test_a_column_far_from_zero_keeps_its_variation_in_apply():
    far = [frame + 1e9 for frame in (SOURCE, TARGET)]
    assert_pure(shiftax.adapt(far[0], LABELS, far[1], method="source_only"), far[1])


@pytest.mark.slow
def test_an_exported_model_is_served_without_shiftax(model, tmp_path):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 13"), np.float32)
    (tmp_path / "model.bin").write_bytes(jax.export.export(jax.jit(model.apply))(shape).serialize())
    np.save(tmp_path / "rows.npy", model.encode(TARGET))
    script = (
        "import sys; sys.modules['shiftax'] = None; import jax, numpy as np\n"
        "served = jax.export.deserialize(open('model.bin', 'rb').read())\n"
        "np.save('out.npy', served.call(np.load('rows.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    served = np.load(tmp_path / "out.npy")
    np.testing.assert_allclose(served, model.predict_proba(TARGET), atol=1e-3)


@pytest.mark.parametrize(
    ("changed", "columns"),
    [
        (TARGET.assign(x5=TARGET.x5 * 1.8 + 32), ["x5"]),
        (TARGET.assign(x5=TARGET.x5 / 1000), ["x5"]),
        (TARGET.assign(x1=TARGET.x5, x5=TARGET.x1), ["x5", "x1"]),
    ],
)
def test_other_units_and_swapped_columns_are_refused(model, changed, columns):
    with pytest.raises(ShiftaxError, match=f"(?s)'{columns[0]}'.*other units.*allow_drift=True"):
        model.predict(changed)
    assert len(model.predict(changed, allow_drift=True)) == 150
    drift = model.drift(changed)
    assert drift.out_of_range == columns and drift.overall > 1
    assert [name for name, distance in drift.columns.items() if distance > 0.01] == sorted(columns)


def test_ordinary_batches_pass_even_of_a_class_that_the_target_lacked():
    fitted = shiftax.adapt(SOURCE, LABELS, TARGET[TRUTH > 0][:80], method="coral")
    batches = [TARGET[-1:], TARGET[-20:], *(TARGET[one == TRUTH] for one in range(4))]
    assert [len(fitted.predict(batch)) for batch in batches] == [*map(len, batches)]


@slow_to_compile
def test_a_far_out_row_is_marked_and_not_confident(model):
    rows = TARGET[:3] + [[0], [500], [0]] * np.ones(12)
    with pytest.warns(ShiftaxWarning, match="1 of 3 rows"):
        probabilities = model.predict_proba(rows)
    np.testing.assert_allclose(probabilities[1], 0.25, atol=0.1)
    np.testing.assert_allclose(model.apply(model.encode(rows)), probabilities, atol=1e-3)
    assert model.drift(rows).outliers.tolist() == [False, True, False]


def test_the_commands_give_one_answer_and_check_each_piece_of_a_stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = TARGET.copy()
    target.iloc[7] = 1e5
    SOURCE.assign(label=LABELS).to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)
    main(["fit", "--source=source.csv", "--target=target.csv", "--workdir=out"])
    predict = ["predict", "--model=out/model", "--output=again.csv"]
    main([*predict, "--input=target.csv"])
    written = pd.read_csv("out/predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), written, atol=1e-5)
    assert written.prediction.tolist() == shiftax.load("out/model").predict(target).tolist()
    assert np.flatnonzero(written.outlier).tolist() == [7] and written.confidence[7] < 0.4

    monkeypatch.setattr(limits, "rows_in_a_block", lambda columns: 50)
    pd.concat([TARGET, TARGET[:50].assign(x5=0.0)]).to_csv("later.csv", index=False)
    with pytest.raises(SystemExit):
        main([*predict, "--input=later.csv"])
    main([*predict, "--input=later.csv", "--allow_drift"])
    assert len(pd.read_csv("again.csv")) == 200
