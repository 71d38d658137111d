"""Parquet files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftax.data.tabular import limits
from shiftax.data.tabular.sheet import Request, Sheet, tidy
from shiftax.errors import ShiftaxError


@contextlib.contextmanager
def open_parquet(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        # With these options a large row group is read piece by piece.
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            header = [tidy(name) for name in file.schema_arrow.names]
            rows = 0 if request.streaming else file.metadata.num_rows
            limits.check_size(str(path), rows=rows, columns=len(header))
            stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            index = [tidy(name) for name in stored if isinstance(name, str)]
            yield Sheet(str(path), header, _blocks(file, len(header)), index=index)
    except pa.ArrowException as error:
        raise ShiftaxError(f"{path} is damaged, or is not a Parquet file.") from error


def _blocks(file: pq.ParquetFile, columns: int) -> Iterator[pd.DataFrame]:
    first = 1
    for batch in file.iter_batches(limits.rows_in_a_block(columns)):
        block = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        yield block.set_axis(range(first, first + len(block)))
        first += len(block)
