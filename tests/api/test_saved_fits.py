import io
from pathlib import Path

import pandas as pd
import pytest

from shiftax.cli.main import main

# Written by `shiftax fit --ignore=id,"site, town"`, each with what `shiftax predict` printed then:
# `format_3_*` by 0.2.0, `format_2_*` by 0.1.0, and `auto` and `coral` in format 1.
# Add to them, but never write them again.
SAVED = sorted(Path(__file__).parent.glob("saved_fits/*"))


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.name)
def test_a_released_fit_remembers_its_flags_and_prints_what_it_did(saved, capsys):
    main(["predict", f"--model={saved / 'model'}", f"--input={saved / 'new.csv'}"])
    printed = capsys.readouterr()
    now, then = (
        pd.read_csv(file, dtype={"id": str}, na_filter=False)
        for file in (io.StringIO(printed.out), saved / "printed.csv")
    )
    assert all(name.startswith("probability_") for name in now.columns[then.shape[1] :])
    now = now.iloc[:, : then.shape[1]]
    pd.testing.assert_frame_equal(now, then, atol=1e-5, rtol=1e-4)
    assert "site, town,id" in ",".join(now)
    # The rows for format 3 have a code and a category that the fit never met.
    assert printed.err.count("Warning") == (2 if saved.name.startswith("format_3") else 0)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_file_of_labels_is_learned_from(release, tmp_path):
    folder = Path(__file__).with_name("filled_in") / release
    files = {"source": "source.csv", "target": "target.csv", "target_labels": "to_label.csv"}
    flags = [f"--{flag}={folder / name}" for flag, name in files.items()]
    flags += ["--label=kind", '--ignore=id,"site, town"', "--method=source_only"]
    main(["fit", *flags, f"--workdir={tmp_path}"])
    given = pd.read_csv(folder / "to_label.csv").dropna(subset="kind")
    kept = pd.read_csv(tmp_path / "predictions.csv").iloc[given.target_row - 1]
    assert len(kept) == 12 and (kept.confidence == 1).all()
    assert kept.prediction.tolist() == given.kind.tolist()
