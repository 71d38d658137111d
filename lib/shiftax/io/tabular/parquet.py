"""Parquet files, and folders of them as Spark, Dask and pandas write a partitioned table."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftax.errors import ShiftaxError
from shiftax.io.tabular import limits
from shiftax.io.tabular.sheet import Request, Sheet, tidy

SUFFIXES = (".parquet", ".pq", ".parq")


@contextlib.contextmanager
def open_parquet(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        with (_open_folder if path.is_dir() else _open_file)(path) as (schema, rows, batches):
            header = [tidy(name) for name in schema.names]
            limits.check_size(str(path), rows=0 if request.streaming else rows, columns=len(header))
            stored = (schema.pandas_metadata or {}).get("index_columns", ())
            index = [tidy(name) for name in stored if isinstance(name, str)]
            yield Sheet(str(path), header, _blocks(batches), index=index)
    except pa.ArrowException as error:
        raise ShiftaxError(f"{path} is damaged, or is not Parquet ({str(error)[:80]}).") from error


def parts(folder: Path) -> list[Path]:
    """The files of a partitioned table, with part 2 before part 10. Empty for any other folder.

    Such a folder holds only Parquet files, and subfolders that are named COLUMN=VALUE.
    """
    found = []
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir() and "=" in path.name:
            found += parts(path)
        elif path.suffix.lower() in SUFFIXES:
            found.append(path)
        elif path.is_dir():
            return []
    return found


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", path.name))]


@contextlib.contextmanager
def _open_file(path: Path) -> Iterator[tuple[pa.Schema, int, Iterable[pa.RecordBatch]]]:
    # With these options a large row group is read piece by piece.
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        size = limits.rows_in_a_block(file.metadata.num_columns)
        yield file.schema_arrow, file.metadata.num_rows, file.iter_batches(size)


@contextlib.contextmanager
def _open_folder(path: Path) -> Iterator[tuple[pa.Schema, int, Iterable[pa.RecordBatch]]]:
    import pyarrow.dataset

    files = [part.as_posix() for part in parts(path)]
    table = pyarrow.dataset.dataset(files, partitioning="hive", partition_base_dir=path.as_posix())
    names = [{*part.physical_schema.names} for part in table.get_fragments()]
    if other := next((file for file, own in zip(files, names, strict=True) if own != names[0]), ""):
        raise ShiftaxError(f"{files[0]} and {other} differ in their columns. Give one table.")
    size = limits.rows_in_a_block(len(table.schema))
    yield table.schema, table.count_rows(), table.to_batches(batch_size=size, use_threads=False)


def _blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    first = 1
    for batch in batches:
        block = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        yield block.set_axis(range(first, first + len(block)))
        first += len(block)
