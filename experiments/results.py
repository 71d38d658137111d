"""Makes the tables of docs/results.md and of the README from the figures in docs/results/.

    python experiments/results.py                       # only writes the tables
    python experiments/results.py --measure=jda,speed   # first measures those again

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, with the commands that measured
it. Runs resume from `runs/`, so empty that after a change to the code. Time things on a quiet
machine.
"""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from shiftax.benchmarks import published

ROOT = Path(__file__).parents[1]
STORED = ROOT / "docs/results"
PAGES = (ROOT / "docs/results.md", ROOT / "README.md")


def _run(config: str, **keys: str) -> str:
    overrides = (f"--config.{key}={shlex.quote(value)}" for key, value in keys.items())
    return " ".join([f"shiftax run --config={config}", *overrides])


def _script(*lines: str) -> tuple[str, ...]:
    return tuple(f"python experiments/{line}" for line in lines)


COMMANDS: dict[str, tuple[str, ...]] = {
    "jda": (_run("jda_surf"), _run("jda_digits"), _run("jda_coil")),
    "score": (
        _run("score_surf", methods="source_only,tca,gfk,score,score_plain,random_selection"),
        _run("score_polluted"),
    ),
    "digits": (
        _run(
            "digits_all",
            tasks="svhn->mnist,mnist->mnistm",
            seeds="0,1,2",
            methods="source_only,rrevgrad_cat",
        ),
    ),
    "office31": (
        _run("dan_office31", methods="source_only,dan,dan_dc"),
        _run("cat_office31", methods="source_only,cat,rrevgrad_cat"),
    ),
    "auto": _script("auto_study.py --labels=20"),
    "regression": _script("auto_study.py --labels=20 --task=regression"),
    "groups": _script("group_study.py", "group_study.py --control"),
    "signals": _script("signal_study.py"),
    "recordings": _script("recording_study.py"),
    "new_files": _script("drift_study.py"),
    "speed": _script(
        "benchmark_first_fit.py",
        "benchmark_fit.py --features=20 --categories=10",
        "benchmark_predict.py",
        "recording_study.py --timing",
        *(f"benchmark_shallow.py --measure={one}" for one in ("jda_cold", "jda", "tca")),
        *(f"benchmark_shallow.py --measure={one}_memory" for one in ("jda", "score")),
        "benchmark_mmd.py",
        "benchmark_mmd.py --measure=memory",
        "benchmark_step.py --rounds=3",
        *(f"benchmark_tuning.py --measure={one}_sweep" for one in ("jda", "deep")),
        *(f"benchmark_front_ends.py --measure={one}" for one in ("signals", "text")),
    ),
}


def measure(command: str) -> None:
    program, *arguments = shlex.split(command)
    if program == "python":
        subprocess.run([sys.executable, *arguments, f"--results={STORED}"], cwd=ROOT, check=True)
        return
    config = arguments[1].removeprefix("--config=")
    subprocess.run([sys.executable, "-m", "shiftax", *arguments], cwd=ROOT, check=True)
    shutil.copy(ROOT / "runs" / config / "results.csv", STORED / f"{config}.csv")


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(STORED / f"{name}.csv")


def _spread(rows: pd.DataFrame, column: str = "accuracy", *, is_error: bool = False) -> str:
    """The mean over tasks and then suites, with its standard deviation over seeds if they differ.

    The mean of errors over suites is geometric.
    """
    by_suite = rows.groupby(["seed", "suite"])[column].mean()
    if is_error:
        by_seed, digits = np.exp(np.log(by_suite).groupby("seed").mean()), 3
    else:
        by_seed, digits = by_suite.groupby("seed").mean(), 1
    mean = f"{by_seed.mean():.{digits}f}"
    return mean if by_seed.nunique() == 1 else f"{mean} ± {by_seed.std():.{digits}f}"


def _by_method(rows: pd.DataFrame) -> dict[str, str]:
    return {f"`{name}`": _spread(own) for name, own in rows.groupby("method", sort=False)}


def _table(corner: str, rows: dict[str, dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows.values(), pd.Index(rows, name=corner)).fillna("")


def _percent(values: pd.Series) -> str:
    return f"{values.mean():.0f}%"


def jda() -> pd.DataFrame:
    def row(config: str) -> dict[str, str]:
        rows = _read(config)
        ours = rows.groupby("method").accuracy.mean()
        return {
            f"`{method}`": f"{ours[method]:.2f} ({np.mean([*theirs.values()]):.2f})"
            for method, theirs in published.figures(rows.suite[0]).items()
        }

    configs = {"SURF, 12 tasks": "surf", "USPS and MNIST, 2": "digits", "COIL-20, 2": "coil"}
    return _table("Suite", {title: row(f"jda_{name}") for title, name in configs.items()})


def score() -> pd.DataFrame:
    configs = {"SURF, 9 tasks": "score_surf", "Polluted": "score_polluted"}
    return _table("Source", {title: _by_method(_read(name)) for title, name in configs.items()})


def digits() -> pd.DataFrame:
    tasks = _read("digits_all").groupby("task", sort=False)
    return _table("Task", {task.replace("->", "→"): _by_method(rows) for task, rows in tasks})


def office31() -> pd.DataFrame:
    configs = ("dan_office31", "cat_office31")
    return _table("Config", {f"`{name}`": _by_method(_read(name)) for name in configs})


def _by_group(name: str, row: Callable[..., dict[str, str]]) -> pd.DataFrame:
    """`row` gets a group's runs without labels, and with them."""
    groups = _read(name).groupby("group", sort=False)
    made = {f"`{key}`": row(own[own.labels == 0], own[own.labels > 0]) for key, own in groups}
    return _table("Group", made)


def auto() -> pd.DataFrame:
    def row(alone: pd.DataFrame, taught: pd.DataFrame) -> dict[str, str]:
        return {
            "No adaptation": _spread(alone, "linear"),
            "`auto`": _spread(alone, "score"),
            "Runs harmed": f"{(alone.score < alone.linear - 2).sum()} of {len(alone)}",
            "20 labels: logistic regression": _spread(taught, "linear"),
            "20 labels: `auto`": _spread(taught, "score"),
        }

    return _by_group("auto_classification", row)


def _over_suites(rows: pd.DataFrame, column: str) -> float:
    return rows.groupby("suite")[column].mean().mean()


def estimates() -> pd.DataFrame:
    def row(*both: pd.DataFrame) -> dict[str, str]:
        def means(column: str, form: str) -> str:
            return "; ".join(form.format(_over_suites(rows, column)) for rows in both)

        verdicts = (f"{rows['said rightly'].sum()} of {rows.said.sum()}" for rows in both)
        return {
            "Error": means("its error", "{:.1f}"),
            "Interval holds": means("holds", "{:.0f}%"),
            "Its width": means("width", "{:.0f}"),
            "Calibration error": means("calibration error", "{:.1f}"),
            "Right about helping": "; ".join(verdicts),
        }

    return _by_group("auto_classification", row)


def regression() -> pd.DataFrame:
    def row(alone: pd.DataFrame, taught: pd.DataFrame) -> dict[str, str]:
        return {
            "Ridge": _spread(alone, "linear", is_error=True),
            "`auto`": _spread(alone, "score", is_error=True),
            "20 labels": _spread(taught, "score", is_error=True),
            "Rows in their interval": f"{_over_suites(alone, 'rows covered'):.0f}%",
            "The RMSE's interval holds": f"{_over_suites(alone, 'holds'):.0f}%",
        }

    return _by_group("auto_regression", row)


def groups() -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> dict[str, str]:
        covered = rows["rows in their interval (%)"].dropna()
        decimals = 2 if len(covered) else 1
        return {
            **{one.title(): f"{rows[one].mean():.{decimals}f}" for one in ("true", "estimate")},
            "Interval holds": _percent(rows["interval holds (%)"]),
            "Its width": f"{rows.width.mean():.{decimals}f}",
            "Shift declared": _percent(rows["shift declared (%)"]),
            "Rows in their interval": _percent(covered) if len(covered) else "",
        }

    made = {
        f"`{suite}`{remark}": row(rows)
        for name, remark in (("groups", ""), ("groups_ignored", ", groups ignored"))
        for suite, rows in _read(name).groupby("suite", sort=False)
    }
    return _table("Suite", made)


def signals() -> pd.DataFrame:
    titles = {"band powers": "Band powers", "flattened": "`auto`, flattened", "auto": "`auto`"}
    titles |= {"twenty labels": "20 labels"}
    made = {
        f"`{suite}`": {title: _spread(rows, column) for column, title in titles.items()}
        for suite, rows in _read("signals").groupby("suite", sort=False)
    }
    return _table("Suite", made)


def recordings() -> pd.DataFrame:
    rows = _read("recordings").assign(suite="")
    titles = {
        "window=2": "`window=2`",
        "cut by hand": "The same windows as arrays",
        "twice the rate": "The target at twice the rate",
        "twice the rate, at predict": "Only the new file at twice the rate",
        "twenty labels": "20 chosen labels",
        "forest with them": "A forest on band powers, with those labels",
        "its interval holds": "How often the estimate's interval holds, with no labels",
    }
    return _table("Fit", {title: {"%": _spread(rows, key)} for key, title in titles.items()})


def new_files() -> pd.DataFrame:
    made = {
        f"{task.capitalize()}, {kind}": {
            "Suites": str(rows.suite.nunique()),
            "Error": f"{_over_suites(rows, 'error'):.1f}",
            "Of the fit's estimate": "{:.1f}".format(
                _over_suites(rows, "error of the fit's estimate")
            ),
            "Interval holds": f"{_over_suites(rows, 'interval holds'):.0f}%",
            "Drift reported": f"{_over_suites(rows, 'said to have drifted'):.0f}%",
        }
        for (task, kind), rows in _read("expected").groupby(["task", "rows"])
    }
    return _table("Rows", made)


def faults() -> pd.DataFrame:
    made = {
        str(fault).capitalize() if fault.isalpha() else fault: {
            "Batches": str(len(rows)),
            "Refused": _percent(100 * rows.refused),
            "Refused, or most spoilt rows marked": _percent(100 * rows.caught),
        }
        for fault, rows in _read("faults").groupby("fault")
    }
    alarms = _read("false_alarms")
    refused = 100 * (alarms["refused batches of all"] > 0)
    made["None"] = {"Batches": str(len(alarms)), "Refused": _percent(refused)}
    return _table("Fault", made)


def _duration(seconds: float) -> str:
    if np.isnan(seconds):
        return ""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def speed() -> pd.DataFrame:
    def row(one: pd.Series) -> dict[str, str]:
        has_peer = pd.notna(one.peer)
        return {
            "shiftax": _duration(one.seconds),
            "Peer": f"{one.peer}, {_duration(one['peer seconds'])}" if has_peer else "",
            "Ratio": f"{one['peer seconds'] / one.seconds:.3g}" if has_peer else "",
            "Peak memory": f"{one.gigabytes:.1f} GB" if pd.notna(one.gigabytes) else "",
        }

    return _table("Job", {one.job: row(one) for _, one in _read("speed").iterrows()})


def headlines() -> pd.DataFrame:
    def paper(config: str, method: str, figure: str, task: str = "") -> dict[str, str]:
        rows = _read(config)
        scores = _by_method(rows[rows.task.str.contains(task)])
        before, after = scores["`source_only`"], scores[f"`{method}`"]
        return {"No adaptation": before, "Adapted": after, "Published": figure}

    def own(kinds: Sequence[str]) -> dict[str, str]:
        rows = _read("auto_classification").query("group in @kinds")
        alone, taught = rows[rows.labels == 0], rows[rows.labels > 0]
        scores = {"No adaptation": _spread(alone, "linear"), "Adapted": _spread(alone, "score")}
        return scores | {"With 20 labels": _spread(taught, "score")}

    made = {
        "JDA on SURF, with the paper's settings": paper("jda_surf", "jda", "46.3"),
        "Score-based selection on SURF: no gain": paper("score_surf", "score", ""),
        "DAN with domain confusion on Office-31, frozen ResNet-50": paper(
            "dan_office31", "dan_dc", "72.5, with AlexNet"
        ),
        "rRevGrad+CAT on the same": paper("cat_office31", "rrevgrad_cat", "87.6, fine-tuned"),
        "rRevGrad+CAT from SVHN to MNIST, with our augmentation": paper(
            "digits_all", "rrevgrad_cat", "98.8", "svhn->mnist"
        ),
        "`auto` on tables from another instrument or subject": own(["tables", "more_tables"]),
        "`auto` on tables from another population": own(["natural_shifts"]),
        "`auto` on images in another style, frozen DINOv2-small": own(["images"]),
    }
    return _table("Target accuracy (%)", made)


TABLES = {
    make.__name__: make
    for make in (
        *(jda, score, digits, office31, auto, estimates, regression, groups, signals, recordings),
        *(new_files, faults, speed, headlines),
    )
}


def _markdown(name: str) -> str:
    table = TABLES[name]().reset_index()
    header, *lines = (f"| {' | '.join(cells)} |\n" for cells in [table.columns, *table.to_numpy()])
    text = header + "|---" * table.shape[1] + "|\n" + "".join(lines)
    commands = "".join(f"{command}\n" for command in COMMANDS.get(name, ()))
    return f"```text\n{commands}```\n\n{text}" if commands else text


def with_tables(page: str) -> str:
    return re.sub(
        r"<!-- table: (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- table: {found[1]} -->\n\n{_markdown(found[1])}\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )


def main(_: list[str]) -> None:
    for name in flags.FLAGS.measure:
        for command in COMMANDS[name]:
            measure(command)
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    flags.DEFINE_list("measure", [], f"Any of {', '.join(COMMANDS)}.")
    flags.register_validator("measure", lambda names: {*names} <= COMMANDS.keys(), "See --help.")
    app.run(main)
