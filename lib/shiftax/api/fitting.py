"""From a prepared problem to a model that knows how far to trust itself."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shiftax import memory
from shiftax.api import review
from shiftax.api.model import Model, fingerprints
from shiftax.api.preparing import Prepared
from shiftax.tuning import choices
from shiftax.tuning.evidence import Assessment
from shiftax.tuning.plans import Plan
from shiftax.tuning.votes import Vote


class Fitted(NamedTuple):
    """A model, its outputs on the target, what is known of their quality, and no adaptation.

    `warnings` are those of the model that the prepared problem did not yet have.
    """

    model: Model
    outputs: np.ndarray
    assessment: Assessment
    baseline: Vote
    warnings: list[str]


def fit(
    plan: Plan, prepared: Prepared, progress: Callable[[int, int], None] | None = None
) -> Fitted:
    problem, classes = prepared.problem, np.asarray(prepared.task.classes)
    memory.check_room(problem.source_x, problem.target_x)
    plan = dataclasses.replace(plan, classes=prepared.task.classes)
    warnings = review.check_plan(plan, problem)
    choice = plan.fit(problem, progress=progress)
    warnings += review.check_kept(choice.kept, problem, classes)
    outputs = choice.vote.predict(problem.target_x)
    warnings += review.check_predictions(outputs, problem, classes)

    evidence = plan.evidence(problem, choice)
    vote, assessment = choices.calibrated(choice.vote, evidence)
    warnings += review.check_assessment(plan, assessment)
    model = Model(
        method=plan.method,
        classes=prepared.task.classes,
        columns=prepared.source.columns,
        ranking=choice.ranking,
        reasons=choice.reasons,
        details=choice.details,
        _vote=vote,
        notes=prepared.notes,
        estimate=assessment.outlooks[problem.metric if problem.num_classes else "rmse"].estimate,
        warnings=[*prepared.warnings, *warnings],
        _inputs=prepared.inputs,
        _encoder=prepared.encoder,
        _labelled=fingerprints(problem.target_x[problem.is_labelled]),
    )
    unadapted = (evidence.panel.baseline.pipeline,)
    baseline = Vote(unadapted, label_mean=vote.label_mean, label_spread=vote.label_spread)
    return Fitted(model, vote.calibrate(outputs), assessment, baseline, warnings)
