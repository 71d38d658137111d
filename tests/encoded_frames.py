"""Short ways to encode DataFrames, as if they were files."""

import dataclasses

import pandas as pd

from shiftax.data.encoding.domains import encode
from shiftax.data.encoding.looks import Declared
from shiftax.data.reading.tables import from_frame


def table(cells, name="new"):
    return dataclasses.replace(from_frame(pd.DataFrame(cells), name=name), is_file=True)


def encoded(source, target=None, *, labels=None, domains=None, **declared):
    tables = table(source, "source"), table(source if target is None else target, "target")
    return encode(*tables, labels=labels, domains=domains, declared=Declared(**declared))
