"""An experiment's runs as tables: means, their spread over seeds, and gains on a baseline.

Each method is compared with the baseline in pairs. The pairs are tasks, or suites in the table of
suites, or seeds if there is only one task. A table gives the mean difference, its 95% confidence
interval by a paired t-test, and the pairs won, tied and lost. Tasks that share a domain are not
independent, so the interval tends to be too narrow. For a percentage, it is cut to the gains that
keep the score between 0 and 100. Over suites, the mean of errors is geometric, and a gain is a
ratio.

A run whose outputs are not finite is shown as `diverged`, and so is every mean that it would be
part of. In a sweep, the best member is marked as an oracle's pick. If the baseline is swept too,
each member is compared with the baseline at the same values.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy

from shiftax.benchmarks.tables import Figures

_TITLES = {
    "accuracy": "accuracy (%)",
    "balanced_accuracy": "balanced accuracy (%)",
    "h_score": "H-score (%)",
    "relative_rmse": "RMSE over the target's spread",
    "rmse": "RMSE",
    "r2": "R²",
}
_LOWER_IS_BETTER = ("relative_rmse", "rmse", "seconds", "mmd_before", "mmd_after")
_NO_COMPARISON = ["", "", ""]


@dataclasses.dataclass(frozen=True)
class _Measure:
    """Its values come as a frame of tasks or suites by seeds, with NaN where a run diverged."""

    name: str
    is_geometric: bool = False

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.replace("_", " "))

    @property
    def sign(self) -> int:
        return -1 if self.name in _LOWER_IS_BETTER else 1

    def text(self, value: float, flag: str = "") -> str:
        form = {"relative_rmse": ".3f", "r2": ".3f", "rmse": ".4g"}.get(self.name, ".2f")
        return format(value, flag + form)

    def spread(self, by_seed: np.ndarray) -> str:
        if np.isnan(by_seed).any():
            return "diverged"
        deviation = f" ± {self.text(by_seed.std(ddof=1))}" if len(by_seed) > 1 else ""
        return self.text(by_seed.mean()) + deviation

    def mean(self, values: pd.DataFrame) -> np.ndarray:
        """For each seed."""
        return (scipy.stats.gmean if self.is_geometric else np.mean)(values.to_numpy(), axis=0)

    def against(self, values: pd.DataFrame, baseline: pd.DataFrame) -> list[str]:
        """The mean gain, its 95% interval by a paired t-test, and the wins, ties and losses.

        The pairs are tasks or suites, or the seeds if there is only one.
        """
        if not values.index.equals(baseline.index):
            return _NO_COMPARISON
        with np.errstate(divide="ignore", invalid="ignore"):
            by_seed = np.log(values / baseline) if self.is_geometric else values - baseline
        gaps = by_seed.to_numpy().mean(axis=1) if len(by_seed) > 1 else by_seed.to_numpy()[0]
        if not np.isfinite(gaps).all():
            return _NO_COMPARISON

        def text(gap: float) -> str:
            return f"×{np.exp(gap):.3f}" if self.is_geometric else self.text(gap, "+")

        interval = ""
        if len(gaps) > 1:
            standard_error = (gaps.var(ddof=1) / len(gaps)) ** 0.5
            reach = scipy.special.stdtrit(len(gaps) - 1, 0.975) * standard_error
            ends = gaps.mean() + np.array([-reach, reach])
            if self.title.endswith("(%)"):  # No gain takes the baseline outside 0 to 100.
                level = baseline.to_numpy().mean()
                ends = ends.clip(0 - level, 100 - level)
            interval = " to ".join(map(text, ends))
        signs = np.sign(self.sign * gaps.round(9))
        return [text(gaps.mean()), interval, "/".join(str((signs == s).sum()) for s in (1, 0, -1))]


def by_task(
    runs: pd.DataFrame, measure: str, baseline: str, published: Mapping[str, Mapping[str, float]]
) -> Figures:
    """One suite's tasks by methods, beside any published figures."""
    chosen = _Measure(measure)
    title = f"{runs.suite.iloc[0]}: {chosen.title}"
    return _table(title, runs, "task", chosen, baseline, published if measure == "accuracy" else {})


def by_suite(runs: pd.DataFrame, measure: str, baseline: str, *, name: str) -> Figures:
    """Each suite's mean over its tasks. Errors are ratios, so their overall mean is geometric."""
    chosen = _Measure(measure, is_geometric=measure.endswith("rmse"))
    means = runs.groupby(["suite", "method", "seed"], sort=False)[measure]
    means = means.agg(lambda values: values.mean(skipna=False)).reset_index()
    return _table(f"{name}: {chosen.title}", means, "suite", chosen, baseline, {})


def by_setting(runs: pd.DataFrame, measure: str, baseline: str, swept: Sequence[str]) -> Figures:
    """A line for each member of a sweep. The best is marked as an oracle's pick.

    Each is compared with the baseline's member that has the same values of its swept settings.
    """
    chosen, names = _Measure(measure), ["method", *swept]
    runs = runs.reindex(columns=runs.columns.union(swept))
    runs = runs.assign(task=runs.suite + " " + runs.task)
    groups = runs.groupby(names, sort=False, dropna=False)
    keys, values = zip(*((key, _values(one, "task", chosen)) for key, one in groups), strict=True)
    means = pd.Series([chosen.sign * chosen.mean(one).mean() for one in values])
    baselines = {key: one for key, one in zip(keys, values, strict=True) if key[0] == baseline}
    is_compared = 0 < len(baselines) < len(keys)

    def against(key: tuple, one: pd.DataFrame) -> list[str]:
        for other, its in baselines.items() if key[0] != baseline else ():
            if all(pd.isna(b) or a == b for a, b in zip(key[1:], other[1:], strict=True)):
                return chosen.against(one, its)
        return _NO_COMPARISON

    lines = []
    for key, one, mean in zip(keys, values, means, strict=True):
        line = ["" if pd.isna(value) else _setting(value) for value in key]
        line.append(chosen.spread(chosen.mean(one)))
        if is_compared:
            line += against(key, one)
        is_best = mean == means.max() and len(keys) > 1
        lines.append([*line, "oracle: picked with target labels" if is_best else ""])
    header = [*names, measure, *(_against(baseline, values[0], "task") if is_compared else ()), ""]
    title = f"{chosen.title[0].upper()}{chosen.title[1:]}, the mean over tasks{_seeds(runs)}"
    return Figures(title, header, lines)


def _table(
    title: str,
    runs: pd.DataFrame,
    unit: str,
    measure: _Measure,
    baseline: str,
    published: Mapping[str, Mapping[str, float]],
) -> Figures:
    units = list(runs[unit].unique())
    values = {name: _values(own, unit, measure) for name, own in runs.groupby("method", sort=False)}
    means = pd.DataFrame({name: one.mean(axis=1, skipna=False) for name, one in values.items()})
    is_best = (measure.sign * means).eq((measure.sign * means).max(axis=1), axis=0)
    mean = "geometric mean" if measure.is_geometric else "mean"
    header = [unit]
    columns = [[*units, mean, "best on", *_against(baseline, means, unit)]]
    for name, one in values.items():
        cells = [measure.spread(one.loc[at].to_numpy()) if at in one.index else "" for at in units]
        cells.append(measure.spread(measure.mean(one)) if len(one) == len(units) else "")
        is_compared = name != baseline and baseline in values
        gains = measure.against(one, values[baseline]) if is_compared else _NO_COMPARISON
        header.append(str(name))
        columns.append([*cells, str(is_best[name].sum()), *gains])
        paper = pd.Series(published.get(str(name), {}), dtype=float).reindex(units)
        if paper.notna().any():
            figures = [*paper, paper.mean(skipna=False), *[np.nan] * 4]
            header.append("(paper)")
            columns.append(["" if pd.isna(figure) else f"{figure:.2f}" for figure in figures])
    *lines, mean_line, best_line, gain, interval, wins = zip(*columns, strict=True)
    if len(units) > 1:
        lines += [mean_line, best_line] if len(values) > 1 else [mean_line]
    lines += [line for line in (gain, interval, wins) if any(line[1:])]
    return Figures(title + _seeds(runs), header, lines)


def _values(runs: pd.DataFrame, unit: str, measure: _Measure) -> pd.DataFrame:
    return runs.pivot(index=unit, columns="seed", values=measure.name).astype(float)


def _against(baseline: str, units: pd.DataFrame, unit: str) -> list[str]:
    pairs = f"{unit}s" if len(units) > 1 else "seeds"
    return [f"against {baseline}", "95% interval", f"{pairs} won/tied/lost"]


def _seeds(runs: pd.DataFrame) -> str:
    seeds = runs.seed.nunique()
    return f", mean ± standard deviation of {seeds} seeds" if seeds > 1 else ""


def _setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
