"""skada's methods on the classification tasks of `auto_tables`. Needs the bench extra.

    python experiments/benchmark_skada.py [--config.seeds=0,1,2] [--workdir=DIR]

Each adapter has its default settings, and stands between the source's z-scores and scikit-learn's
logistic regression. It gets the rows as shiftax encodes them. One that fails counts as no
adaptation on that task, and the failures are listed.
"""

import warnings
from typing import Any

from absl import flags

from shiftax.cli import run, script

ADAPTERS = {
    "coral": "CORALAdapter",
    "linear_ot": "LinearOTMappingAdapter",
    "ot": "OTMappingAdapter",
    "subspace_alignment": "SubspaceAlignmentAdapter",
    "discriminator_reweight": "DiscriminatorReweightAdapter",
    "nearest_neighbor_reweight": "NearestNeighborReweightAdapter",
}
BASELINE = "linear"


def probabilities(adapter: str | None, problem: Any) -> Any:
    import numpy as np
    import skada
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(problem.source_x)
    source, target = scaler.transform(problem.source_x), scaler.transform(problem.target_x)
    head = LogisticRegression(max_iter=1000)
    if adapter is None:
        return head.fit(source, problem.source_y).predict_proba(target)
    steps = getattr(skada, adapter)(), head.set_fit_request(sample_weight=True)
    pipeline = skada.make_da_pipeline(*steps)
    labels = np.concatenate([problem.source_y, np.full(len(target), -1)])
    domains = np.repeat([1, -2], [len(source), len(target)])
    pipeline.fit(np.concatenate([source, target]), labels, sample_domain=domains)
    return pipeline.predict_proba(target, sample_domain=domains[len(source) :])


def study(flag_values: flags.FlagValues) -> None:
    import pandas as pd

    from shiftax.benchmarks import evaluation, experiments, summary
    from shiftax.runtime.progress import progress_bar

    experiment, records = run.experiment(flag_values), []
    runs = [
        one for one in experiments.runs(experiment) if not experiment.found[one.suite].regresses
    ]
    with progress_bar("Tasks") as report, warnings.catch_warnings(action="ignore"):
        for done, one in enumerate(runs, start=1):
            task = experiment.found[one.suite].load(one.task, seed=one.seed)
            unadapted = evaluation.outcome(probabilities(None, task.problem), task)
            records.append(one._asdict() | unadapted)
            for name, adapter in ADAPTERS.items():
                try:
                    outcome = evaluation.outcome(probabilities(adapter, task.problem), task)
                except (ValueError, ArithmeticError) as error:
                    print(f"{name} failed on {one.suite}, {one.task}: {str(error)[:80]}")
                    outcome = unadapted
                records.append(one._replace(method=name)._asdict() | outcome)
            report(done, len(runs))
    summary.present(experiment, pd.DataFrame(records), run.workdir(flag_values))


if __name__ == "__main__":
    script.start(
        study, config="auto_tables", workdir="runs/skada", overrides=[f"methods={BASELINE}"]
    )
