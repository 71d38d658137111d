"""Parquet files, and folders of them as Spark, Dask and pandas write a partitioned table.

Every column is read with its type. A stored pandas index is taken for row names, and is no feature.
A folder's ``COLUMN=VALUE`` subfolders give columns too. Where its parts give a column different
types, the column is promoted to a type that holds them all, which is text if no other does. Delta
Lake, Hudi and Iceberg folders are refused, because their files also hold deleted rows.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shiftax.data.reading.tabular import limits
from shiftax.data.reading.tabular.sheet import Request, Sheet, tidy
from shiftax.errors import ShiftaxError

SUFFIXES = (".parquet", ".pq", ".parq")
# These formats keep deleted and replaced rows in their files, and list the live ones elsewhere.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@contextlib.contextmanager
def open_parquet(path: Path, request: Request) -> Iterator[Sheet]:
    try:
        with (_open_folder if path.is_dir() else _open_file)(path) as (schema, rows, batches):
            header = [tidy(name) for name in schema.names]
            limits.check_size(str(path), rows=0 if request.streaming else rows, columns=len(header))
            stored = (schema.pandas_metadata or {}).get("index_columns", ())
            index = [tidy(name) for name in stored if isinstance(name, str)]
            yield Sheet(str(path), header, _blocks(batches), index=index)
    except pa.ArrowNotImplementedError as error:
        raise ShiftaxError(
            f"{path} has a column of a type that cannot be read ({str(error)[:80]}). "
            "Save it as text or as 64-bit numbers."
        ) from error
    except pa.ArrowException as error:
        cause = "its parts' types do not go together" if path.is_dir() else "is not Parquet"
        raise ShiftaxError(f"{path} is damaged, or {cause} ({str(error)[:120]}).") from error


def parts(folder: Path) -> list[Path]:
    """The files of a partitioned table, with part 2 before part 10. Empty for any other folder.

    Such a folder holds only Parquet files, and subfolders that are named COLUMN=VALUE.
    """
    _check_has_no_log(folder.resolve())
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


def _check_has_no_log(folder: Path) -> None:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise ShiftaxError(
                f"{folder} is a table in the {kind} format, whose files also hold deleted rows.\n"
                f"Read it with a {kind} library, and save its rows as one Parquet file."
            )
    if "=" in folder.name or folder.name == "data":  # It may be a part of such a table.
        _check_has_no_log(folder.parent)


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
    import pyarrow.dataset  # It is slow to load.

    files = [part.as_posix() for part in parts(path)]
    stored = pyarrow.dataset.dataset(files).get_fragments()
    types = [{one.name: one.type for one in part.physical_schema} for part in stored]
    for file, own in zip(files, types, strict=True):
        # pandas stores a part's index only if that is no range.
        if any(not name.startswith("__index_level_") for name in own.keys() ^ types[0].keys()):
            raise ShiftaxError(f"{files[0]} and {file} differ in their columns. Give one table.")
    # polars keeps the subfolders' columns in the files too.
    keys = {folder.partition("=")[0] for folder in Path(files[0]).relative_to(path).parent.parts}
    partitioning = None if keys <= types[0].keys() else "hive"
    options = {"partitioning": partitioning, "partition_base_dir": path.as_posix()}
    table = pyarrow.dataset.dataset(files, **options)
    fields = [(one.name, _promoted(one, types)) for one in table.schema]
    table = pyarrow.dataset.dataset(files, pa.schema(fields, table.schema.metadata), **options)
    size = limits.rows_in_a_block(len(table.schema))
    yield table.schema, table.count_rows(), table.to_batches(batch_size=size, use_threads=False)


def _promoted(field: pa.Field, types: Iterable[dict[str, pa.DataType]]) -> pa.DataType:
    """The type that holds the column's values in all parts, which is text if no other does."""
    schemas = [pa.schema({"": kind}) for kind in {own.get(field.name, field.type) for own in types}]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowTypeError:
        return pa.large_string()


def _blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    first = 1
    for batch in batches:
        block = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        yield block.set_axis(range(first, first + len(block)))
        first += len(block)
