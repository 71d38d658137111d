"""Sphinx's settings, for `make docs`."""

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


def _public_modules() -> list[str]:
    package = Path(shiftax.__file__).parent
    return sorted(
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in package.rglob("*.py")
        if "__all__" in path.read_text("utf-8")
    )


def _sections() -> Iterator[tuple[str, str]]:
    for module in _public_modules():
        yield module, f"automodule:: {module}\n   :members:"
    for name, kind in deep.OBJECTIVES.items():
        yield f'OBJECTIVES["{name}"]', f"autoclass:: {kind.__module__}.{kind.__name__}"


def _fill_reference(_app: Any, page: str, source: list[str]) -> None:
    if page == "reference":
        for title, directive in _sections():
            source[0] += f"\n{title}\n{'-' * len(title)}\n\n.. {directive}\n"


def _skip_routing(_app: Any, _kind: str, name: str, *_: Any) -> bool | None:
    """scikit-learn adds set_fit_request and the like, whose docstrings link into its own site."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _skip_routing)
    app.connect("source-read", _fill_reference)
