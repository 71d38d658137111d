"""The objectives in docs/examples, as a user would run them."""

import dataclasses
import re
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

from marks import slow_to_compile
from shiftax import deep
from shiftax.benchmarks.monitor import TrainingMonitor
from tiny_training import TARGET_X, TARGET_Y, fit, flat

FOLDER = Path(__file__).parents[2] / "docs" / "examples"


def test_each_example_is_short_and_imports_only_public_names():
    sources = [path.read_text("utf-8") for path in FOLDER.glob("*.py")]
    assert len(sources) == 4 and max(source.count("\n") for source in sources) < 50
    imported = {*re.findall(r"^(?:from|import) (shiftax\S*)", "".join(sources), re.MULTILINE)}
    assert imported == {"shiftax", "shiftax.pytrees"}


@slow_to_compile
@pytest.mark.parametrize(
    ("name", "swept", "settings"),
    [
        ("AaD", "aad_weight", {"target_pass_every": 7}),
        ("Sdat", "rho", {"discriminator_width": 4}),
        ("DeepJdot", "transport_weight", {}),
    ],
)
def test_an_example_trains_resumes_and_sweeps(name, swept, settings, tmp_path):
    objective = runpy.run_path(str(FOLDER / f"{name.lower()}.py"))[name](**settings)
    whole = fit(objective=objective)
    assert (deep.predict(whole, TARGET_X) == TARGET_Y).all()

    def stop(step, steps):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        monitor = TrainingMonitor(tmp_path, progress=stop, checkpoint_every=0)
        fit(objective=objective, monitor=monitor)
    resumed = fit(objective=objective, monitor=TrainingMonitor(tmp_path))
    np.testing.assert_array_equal(flat(resumed), flat(whole))

    def run(value):
        return fit(objective=dataclasses.replace(objective, **{swept: value})).params

    both = jax.vmap(run)(np.float32([0, getattr(objective, swept)]))
    without, same = (flat(jax.tree.map(lambda x, at=at: x[at], both)) for at in range(2))
    np.testing.assert_allclose(same, flat(whole.params), atol=1e-3)
    assert not np.allclose(without, same, atol=1e-3)
