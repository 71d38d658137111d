import io
from pathlib import Path

import pandas as pd
import pytest

from shiftax.cli.main import main

# Written in format 1 by `shiftax fit --label=kind --ignore=id,"site, town"`, each with what
# `shiftax predict` printed then. Add to them, but never write them again.
SAVED = sorted(Path(__file__).parent.glob("saved_fits/*"))


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.name)
def test_a_released_fit_remembers_its_flags_and_prints_what_it_did(saved, capsys):
    main(["predict", f"--model={saved / 'model'}", f"--input={saved / 'new.csv'}"])
    printed = capsys.readouterr()
    now, then = (
        pd.read_csv(file, dtype=str, na_filter=False).astype({"confidence": float})
        for file in (io.StringIO(printed.out), saved / "printed.csv")
    )
    pd.testing.assert_frame_equal(now, then, atol=1e-5)
    assert list(now) == ["prediction", "confidence", "site, town", "id"] and not printed.err
