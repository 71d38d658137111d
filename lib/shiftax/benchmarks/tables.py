"""Tables for the terminal, and the same as Markdown and LaTeX."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from shiftax.errors import printable

_IN_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"->": r"$\to$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"},
    **{"±": r"$\pm$", "×": r"$\times$", "²": "$^2$"},
}


class Figures(NamedTuple):
    """A table whose cells are already text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def show(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text: bool = False
) -> None:
    """Prints to standard output. Text is wrapped; figures are never cut to fit the terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        is_left = text or position == 0
        table.add_column(_one_line(name), justify="left" if is_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_one_line, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not (text and console.is_terminal):
        console.width = 1000
    console.print(_one_line(title), table, "")


def as_markdown(table: Figures) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\|*<`~$]|\b_|_\b|\](?=[(\[:])|&(?=#?\w+;)", r"\\\g<0>", _one_line(text))

    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in [table.header, *table.rows])
    rule = "|---|" + "---:|" * (len(table.header) - 1)
    return "\n".join([escaped(table.title), "", header, rule, *rows, ""])


def as_latex(table: Figures) -> str:
    """A `table` environment, which needs the package booktabs."""

    def escaped(text: str) -> str:
        text = _one_line(text)
        text = re.sub("|".join(map(re.escape, _IN_LATEX)), lambda found: _IN_LATEX[found[0]], text)
        return re.sub(r"(?<![\w)])-(?=\d)", "$-$", text)

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [table.header, *table.rows])
    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.title)}}}"),
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")
