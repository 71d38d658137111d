"""Sphinx's settings, for `make docs`."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shiftax
from shiftax import deep

project = html_title = "shiftax"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3

default_role = "code"  # Docstrings mark code with single backticks.
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give shapes, which say more.
napoleon_use_ivar = True
napoleon_attr_annotations = False

# These load on first use, so Sphinx would pass over them.
vars(shiftax).update({name: getattr(shiftax, name) for name in shiftax.__all__})


PACKAGE = Path(shiftax.__file__).parent
RULES = {
    "Reading files": ("data/reading",),
    "From columns to numbers": ("data/encoding",),
    "The ensemble": ("ensemble",),
    "Estimates and checks": ("diagnostics",),
    "Models, labels and reports": ("model", "api", "report"),
    "Training and heads": ("deep", "models", "shallow/heads", "preprocessing"),
    "Experiments": ("tuning", "benchmarks"),
}


def _name(path: Path) -> str:
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def _public_modules() -> list[str]:
    paths = PACKAGE.rglob("*.py")
    return sorted(_name(path) for path in paths if "__all__" in path.read_text("utf-8"))


def _modules_with_rules(folder: str) -> Iterator[str]:
    for path in sorted((PACKAGE / folder).rglob("*.py")):
        docstring = ast.get_docstring(ast.parse(path.read_text("utf-8"))) or ""
        if "\n\n" in docstring:
            yield _name(path)


def _sections() -> Iterator[tuple[str, str]]:
    for module in _public_modules():
        yield module, f"automodule:: {module}\n   :members:"
    for name, kind in deep.OBJECTIVES.items():
        yield f'OBJECTIVES["{name}"]', f"autoclass:: {kind.__module__}.{kind.__name__}"


def _fill_reference(_app: Any, page: str, source: list[str]) -> None:
    if page == "reference":
        for title, directive in _sections():
            source[0] += f"\n{title}\n{'-' * len(title)}\n\n.. {directive}\n"
    if page == "rules":
        for title, folders in RULES.items():
            source[0] += f"\n{title}\n{'-' * len(title)}\n"
            for module in (one for folder in folders for one in _modules_with_rules(folder)):
                name = module.removeprefix("shiftax.")
                source[0] += f"\n{name}\n{'~' * len(name)}\n"
                source[0] += f"\n.. automodule:: {module}\n   :no-index:\n"


def _skip_routing(_app: Any, _kind: str, name: str, *_: Any) -> bool | None:
    """scikit-learn adds set_fit_request and the like, whose docstrings link into its own site."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _skip_routing)
    app.connect("source-read", _fill_reference)
