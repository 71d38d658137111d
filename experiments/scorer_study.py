"""How much accuracy each label-free scorer loses against an oracle, and how `auto` generalises.

    python experiments/scorer_study.py [--config.suites=surf] [--data_dir=DIR] [--workdir=DIR]

It fits `auto`'s candidates to every task of the config, plain and skewed, and keeps them in the
work folder. Then it prints each scorer's loss, and the accuracy of `auto` when its weights are
fitted with the target labels of all suites, and of all but the one that is scored.
"""

from collections.abc import Mapping
from typing import Any

from absl import flags

from shiftax.cli import run, script
from shiftax.cli.main import prepare_process

prepare_process()

import numpy as np
import pandas as pd
import scipy.optimize
import scipy.special

from shiftax.data.benchmarks import Domain
from shiftax.files import replacing
from shiftax.reporting import tables
from shiftax.reporting.progress import progress_bar
from shiftax.runner import plan, suites
from shiftax.runner.tasks import Origin, Task
from shiftax.tuning import auto, candidates, scorers

SCORERS = ("reverse", "importance weighted", "information", "source validation", "agreement")
Record = Mapping[str, np.ndarray]


def examine(task: Task) -> dict[str, Any]:
    """The candidates' probabilities and scores, with the labels to evaluate them by."""
    problem = task.problem
    source, target = (
        Domain(problem.source_x, problem.source_y),
        Domain(problem.target_x, task.truth),
    )
    bench = candidates.Workbench(source.x, source.y, target.x, problem.num_classes or 0, seed=0)
    found, rows, weighted = candidates.examine(bench, candidates.line_up(bench)), [], {}
    for recipe, pipeline, probabilities, evidence in found:
        _, source_x, target_x = bench.scaled(recipe)
        classifier = candidates.stand_in(recipe)
        if (key := (recipe.preprocessing, classifier.name)) not in weighted:
            weights = scorers.importance_weights(source_x, target_x)
            weighted[key] = scorers.source_validation(
                classifier, source_x, source.y, seed=0, weights=weights
            )
        source_x, target_x = (pipeline.transform_scaled(x, "target") for x in (source_x, target_x))
        pseudo_labels = probabilities.argmax(axis=1).astype(np.int32)
        reverse = scorers.reverse_validation(
            classifier, source_x, source.y, target_x, pseudo_labels
        )
        others = {"reverse": reverse, "information": scorers.information(probabilities)}
        rows.append(evidence | others | {"importance weighted": weighted[key]})
    probabilities = np.stack([candidate.probabilities for candidate in found])
    accuracy = 100 * np.mean(probabilities.argmax(axis=2) == target.y, axis=1)
    scores = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return scores | {"probabilities": probabilities, "accuracy": accuracy, "labels": target.y}


def gather(flag_values: flags.FlagValues) -> Mapping[tuple[str, str], Record]:
    experiment = run.experiment(flag_values)
    origin = Origin(run.data_dir(flag_values), experiment.backbone, experiment.weights)
    plain = dict.fromkeys((one.suite, one.task) for one in plan.runs(experiment))
    tasks = [*plain, *((f"{suite}_skewed", task) for suite, task in plain)]
    folder, records = run.workdir(flag_values), {}
    with progress_bar("Tasks") as report:
        for done, (suite, task) in enumerate(tasks, start=1):
            path = folder / suite / f"{task.replace('->', '_to_')}.npz"
            if not path.exists():
                with replacing(path) as draft:
                    np.savez(draft, **examine(suites.SUITES[suite].load(task, origin, seed=0)))
            records[suite, task] = dict(np.load(path))
            report(done, len(tasks))
    return records


def fit_weights(records: Mapping[tuple[str, str], Record]) -> dict[str, float]:
    """Maximises the expected gain over the baseline, in which a loss past 1 point counts twice."""
    names = list(auto.WEIGHTS)
    evidence = np.array([[record[name] for name in names] for record in records.values()])
    gains = np.array([record["accuracy"] - record["accuracy"][0] for record in records.values()])
    gains += np.minimum(gains + 1, 0)
    suite_of = pd.Series([suite for suite, _ in records])
    task_weights = suite_of.map(suite_of.value_counts() ** -0.5)

    def loss(weights: np.ndarray) -> float:
        scores = np.einsum("tfc,f->tc", evidence, np.r_[1, weights])
        shares = scipy.special.softmax(2 * scores / auto.TEMPERATURE, axis=1)
        expected = np.average(np.sum(shares * gains, axis=1), weights=task_weights)
        return weights @ weights / 4 - expected

    fitted = scipy.optimize.minimize(loss, np.zeros(len(names) - 1)).x
    return dict(zip(names, np.r_[1, fitted].tolist(), strict=True))


def vote_accuracy(record: Record, weights: Mapping[str, float]) -> float:
    evidence = pd.DataFrame({name: record[name] for name in weights}).to_dict("records")
    shares = auto.vote_weights(auto.score(evidence, weights))
    opinions = [
        scipy.special.softmax(auto.sharpness(one) * np.log(one.astype(float) + 1e-300), axis=1)
        for one in record["probabilities"]
    ]
    predicted = np.average(opinions, axis=0, weights=shares).argmax(axis=1)
    return 100 * float(np.mean(predicted == record["labels"]))


def show(title: str, rows: pd.DataFrame) -> None:
    lines = [[str(suite), *(f"{x:.1f}" for x in row)] for suite, row in rows.iterrows()]
    tables.show(title, ["suite", *rows.columns], lines)


def study(flag_values: flags.FlagValues) -> None:
    records = gather(flag_values)
    index = pd.Index([suite for suite, _ in records])
    picks = {
        name: [one["accuracy"][one[name].argmax()] for one in records.values()] for name in SCORERS
    }
    picks["no adaptation"] = [one["accuracy"][0] for one in records.values()]
    picks["auto"] = [vote_accuracy(one, auto.WEIGHTS) for one in records.values()]
    oracle = [one["accuracy"].max() for one in records.values()]
    losses = pd.DataFrame(picks, index).rsub(oracle, axis=0).assign(oracle=oracle)
    show("Points lost against the oracle's one best candidate", losses.groupby(level=0).mean())

    families = index.str.removesuffix("_skewed")
    if families.nunique() > 1:
        without = {
            family: fit_weights(
                {key: records[key] for key in records if not key[0].startswith(family)}
            )
            for family in families.unique()
        }
        left_out = map(vote_accuracy, records.values(), families.map(without))
        picks["suite left out"] = list(left_out)
    accuracy = pd.DataFrame(picks, index).drop(columns=list(SCORERS))
    show("Accuracy (%)", accuracy.groupby(level=0).mean())
    harmed = accuracy.iloc[:, 1:].lt(accuracy["no adaptation"] - 2, axis=0)
    show("Tasks more than 2 points under no adaptation", harmed.groupby(level=0).sum())
    print(
        "Weights fitted to all suites:", {k: round(v, 2) for k, v in fit_weights(records).items()}
    )


if __name__ == "__main__":
    script.start(study, config="auto_benchmarks", workdir="runs/scorer_study")
