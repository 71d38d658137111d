import numpy as np
import pandas as pd
import pytest

from encoded_frames import encoded
from shiftax.data.encoding import outliers
from table_files import read_text

CLEAN = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=[*"abcd"])


def test_wild_and_empty_rows_get_no_weight():
    target = CLEAN.copy()
    target.loc[[3, 8], "b"] = [1e12, -4321]
    result = encoded(CLEAN, target)
    assert np.flatnonzero(result.target_weights == 0).tolist() == [3, 8]
    assert "target, row 3, column 'b': 1e+12 is far" in result.warnings[0]
    assert "likewise row 8" in result.warnings[0]
    result = encoded(CLEAN.reindex(range(301)), CLEAN)
    assert result.source_weights[300] == 0 and "1 row of the source with no" in result.notes[-1]


def test_a_long_tail_is_not_wild():
    assert encoded(np.random.default_rng(0).lognormal(0, 2, (50_000, 2))).source_weights.all()


def test_a_small_source_far_from_the_others_is_not_wild():
    source = pd.concat([CLEAN] * 4 + [CLEAN[:20] + 1000])
    assert encoded(source, CLEAN, domains=np.arange(1220) // 1200).source_weights.all()


@pytest.mark.parametrize("last", ["Total,7.25,9", "Total,,9", "all,7.25,9", ",7.25,9"])
def test_a_row_of_totals(tmp_path, last):
    rows = "label,a,b\ncat,1.5,2\ndog,2.25,3\ncat,3.5,4\n"
    table = outliers.without_totals(read_text(tmp_path, rows + last))
    assert len(table) == 3 and "row 5 (" in table.warnings[0]
    assert len(outliers.without_totals(read_text(tmp_path, rows + "dog,7.25,1"))) == 4
