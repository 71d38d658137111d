"""The docs and the layout say what is true of the code."""

import ast
import graphlib
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# .ci/install follows the tutorials, whose blocks depend on each other.
MANUAL = [page for page in PAGES if not page.name.startswith("tutorial")]
SOURCES = sorted((ROOT / "lib").rglob("*.py"))
# A package may import only from its own layer and from those before it.
LAYERS = {
    "support": ("errors", "pytrees", "runtime"),
    "research core": (
        *("kernels", "problem", "settings"),
        *("losses", "models", "deep", "shallow", "preprocessing", "methods", "tuning"),
    ),
    "applied": ("data", "ensemble", "diagnostics", "model", "report", "api"),
    "edges": ("benchmarks", "cli", "__main__"),
}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def module_name(path):
    return ".".join(path.relative_to(ROOT / "lib").with_suffix("").parts).removesuffix(".__init__")


def test_the_api_page_lists_exactly_the_public_names():
    listed = {}
    rows = re.findall(
        r"^\| (`shiftax[`.].*?) \| (`.*?) \|",
        (ROOT / "docs/api.md").read_text("utf-8"),
        re.MULTILINE,
    )
    for modules, names in rows:
        first, *siblings = re.findall("`(.*?)`", modules)
        for module in [first, *(first.rpartition(".")[0] + name for name in siblings)]:
            listed[module] = set(re.findall("`(.*?)`", names))
    public = [module_name(path) for path in SOURCES if "__all__" in path.read_text("utf-8")]
    assert listed == {name: set(importlib.import_module(name).__all__) for name in public}


def imported(source):
    """The modules of shiftax that the source imports anywhere, even inside a function."""
    modules, found = set(map(module_name, SOURCES)), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            names = (f"{node.module}.{one.name}" for one in node.names)
            found |= {name if name in modules else node.module for name in names}
        elif isinstance(node, ast.Import):
            found |= {one.name for one in node.names}
    return found & modules


def import_graph():
    graph = {module_name(path): imported(path.read_text("utf-8")) for path in SOURCES}
    del graph["shiftax"]  # It loads its names on first use.
    return graph


def test_every_form_of_import_is_seen():
    source = (
        "import shiftax.cli.main\nfrom shiftax import api\ndef f():\n from shiftax.deep import fit"
    )
    assert imported(source) == {"shiftax.cli.main", "shiftax.api", "shiftax.deep"}


def test_no_layer_imports_from_a_later_one():
    levels = {name: level for level, names in enumerate(LAYERS.values()) for name in names}
    for module, used in import_graph().items():
        own = levels[module.split(".")[1]]
        assert all(levels[other.split(".")[1]] <= own for other in used), module


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_there_is_no_circle_of_imports(depth):
    sorter = graphlib.TopologicalSorter()
    for module, used in import_graph().items():
        own, *others = (tuple(name.split(".")[:depth]) for name in (module, *used))
        sorter.add(own, *({*others} - {own}))
    assert len([*sorter.static_order()]) > len(LAYERS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


@pytest.mark.parametrize("name", ["README.md", "docs/results.md"])
def test_the_tables_of_figures_are_those_of_the_stored_results(name):
    with_tables = runpy.run_path(str(ROOT / "experiments/results.py"))["with_tables"]
    page = (ROOT / name).read_text("utf-8")
    assert with_tables(page) == page
    assert with_tables(page.replace("46.3", "64.3")) != page.replace("46.3", "64.3")


@pytest.mark.parametrize(("wanted", "status"), [(7, 0), (8, 1)])
def test_a_tutorial_is_followed_in_order_and_a_failing_block_fails_it(wanted, status, tmp_path):
    steps = [
        ("python", "# mine.py\nVALUE = 7"),
        ("text", "false"),
        ("python", "import mine"),
        ("python", "print(mine.VALUE, file=open('value', 'w'), flush=True)"),
        ("sh", f"grep {wanted} value\ntrue"),
    ]
    (tmp_path / "page.md").write_text("".join(f"```{kind}\n{code}\n```\n" for kind, code in steps))
    done = subprocess.run([sys.executable, ROOT / ".ci/tutorial.py", "page.md"], cwd=tmp_path)
    assert done.returncode == status


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in MANUAL if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_shiftax_commands_run(tmp_path, benchmark_data):
    """Each `shiftax ...` line of the docs, on sample files. Installing is left to .ci/install."""
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SHIFTAX_DATA_DIR": str(benchmark_data("office_caltech_surf")),
    }
    subprocess.run([sys.executable, ROOT / ".ci/sample_inputs.py"], cwd=tmp_path, check=True)
    lines = [line for page in MANUAL for block in blocks(page, "sh") for line in block.splitlines()]
    commands = dict.fromkeys(
        line.split("#")[0].strip() for line in lines if line.startswith("shiftax ")
    )
    assert len(commands) > 4
    for command in commands:
        subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)


def test_only_the_command_line_touches_the_warning_filters():
    """They belong to the whole process, so a fit returns its warnings as values."""
    pattern = r"catch_warnings|showwarning|simplefilter|filterwarnings|warnings\.warn\("
    users = [module_name(path) for path in SOURCES if re.search(pattern, path.read_text("utf-8"))]
    assert users == ["shiftax.cli.main", "shiftax.errors"]


@pytest.mark.slow
def test_the_export_recipe_pins_jax_and_serves_the_models_labels_and_intervals(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    names, recipe = {}, blocks(ROOT / "docs/deploying.md", "python")
    exec("\n".join(recipe), names)
    assert f"jax=={jax.__version__}\n" in Path("classifier/requirements.txt").read_text()
    served = jax.export.deserialize(Path("classifier/model.bin").read_bytes())
    labels = names["classes"][served.call(names["rows"]).argmax(axis=1)]
    assert labels.tolist() == names["model"].predict(names["drifted"]).tolist()
    low, high = names["regressor"].predict_interval(names["target"])
    assert (np.abs([names["low"] - low, names["high"] - high]) < 0.15 * (high - low)).all()
