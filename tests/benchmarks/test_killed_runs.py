"""Each format of work folder, as it was left by a run killed at step 21 of 40. Never rewrite one.

Commit 10715c9 wrote `format_1`, and the log of the same run unbroken. Commit 3060c78 wrote
`format_2`, and commit 8ae6e7a `format_2_by_0.2.0`.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from marks import slow_to_compile
from shiftax.cli.main import main
from shiftax.deep import Monitor

FROZEN = Path(__file__).with_name("killed_runs")


@slow_to_compile
@pytest.mark.parametrize("folder", sorted(FROZEN.glob("format_*")), ids=lambda path: path.name)
@pytest.mark.parametrize("by_its_own_config", [False, True])
def test_a_killed_run_resumes_and_ends_as_the_unbroken_one_did(
    folder, by_its_own_config, tmp_path, monkeypatch
):
    steps, after_step = [], Monitor.after_step
    monkeypatch.setattr(
        Monitor, "after_step", lambda *args: steps.append(args[1]) or after_step(*args)
    )
    out = shutil.copytree(folder, tmp_path / "out")
    config = out / "config.json" if by_its_own_config else FROZEN / "config.py"
    main(["run", f"--config={config}", f"--data_dir={FROZEN}", f"--workdir={out}"])

    assert steps == list(range(21, 41))
    expected = pd.read_json(FROZEN / "unbroken.jsonl", lines=True)
    logged = pd.read_json(next(out.rglob("metrics.jsonl")), lines=True)
    pd.testing.assert_frame_equal(logged[expected.columns], expected, rtol=1e-3)
    results, before = (pd.read_csv(one / "results.csv") for one in (out, folder))
    pd.testing.assert_frame_equal(results[before.columns][:1], before)
    assert results.accuracy[1] == expected.accuracy.iloc[-1]
