"""Runs `fit` and `predict` in this process and in the current folder, on the toy tables."""

import csv
import html
import re
from pathlib import Path

import pytest

from shiftax.cli.main import main
from table_files import TOY_CSV

TARGET_CSV = "x,y\n1.05,0.05\n1.05,0.15\n0.05,1.05\n0.15,1.05\n"
FIT = ("fit", "--source=source.csv", "--target=target.csv", "--workdir=out", "--method=jda")
PREDICT = ("predict", "--model=out/model", "--input=new.csv")


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def with_column(text, name, values):
    lines = zip(text.splitlines(), [name, *values], strict=True)
    return "".join(f"{line},{value}\n" for line, value in lines)


def fit(*flags, source=TOY_CSV, target=TARGET_CSV):
    """Gives the columns of predictions.csv."""
    write("source.csv", source)
    write("target.csv", target)
    has_source = any(flag.startswith("--source=") for flag in flags)
    main([*(flag for flag in FIT if not (has_source and flag.startswith("--source="))), *flags])
    return columns("out/predictions.csv")


def predict(*flags, new=TARGET_CSV):
    write("new.csv", new)
    main([*PREDICT, "--output=new_predictions.csv", *flags])
    return columns("new_predictions.csv")


def refusal(command, *flags, **files):
    """The message with which a command exits."""
    with pytest.raises(SystemExit) as exit_info:
        command(*flags, **files)
    message = exit_info.value.code
    assert message.startswith("Error: ") and len(message.splitlines()) <= 2
    return message


def columns(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return {name: values for name, *values in zip(*csv.reader(file), strict=True)}


def report_text():
    page = Path("out/report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
