"""The outputs of `auto`'s members on a task, stored once, so that ideas are quick to try."""

from typing import NamedTuple

import numpy as np

import studies
from shiftax.benchmarks.tasks import Task
from shiftax.diagnostics import validation
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.evidence import Evidence
from shiftax.diagnostics.validation import Validation
from shiftax.ensemble import auto, method
from shiftax.ensemble.members import Member


class Stored(NamedTuple):
    """The members of a task with classes, by name, and their outputs on its whole target."""

    task: Task
    names: list[str]
    weighted: method.Weighted

    def finished(self, task: Task) -> tuple[Calibrated, Evidence]:
        """The ensemble under the task's target labels, and its evidence. It is not distilled."""
        members = self.weighted.on_target
        new = ((0, 0), (0, (task.problem.num_classes or 1) - members.outputs.shape[2]))
        weighted = self.weighted._replace(  # No member predicts a class that only the labels have.
            on_target=members._replace(outputs=np.pad(members.outputs, ((0, 0), *new))),
            members=[
                one._replace(validation=Validation(score, np.pad(held_out, new)))
                for one in self.weighted.members
                for score, held_out in [one.validation]
            ],
        )
        explanation = method.finished(weighted, task.problem)
        return Calibrated(explanation.teacher), explanation.evidence


def of(run: studies.Run) -> Stored:
    return run.stored("members", _fit)


def _fit(run: studies.Run) -> Stored:
    problem, truth, *_ = run.load()
    sample, whole = validation.with_all_rows(problem, run.seed)
    weighted = method.fit_weighted(auto.members, sample, whole, run.seed)
    chosen = auto.members(sample, weighted.shift is not None and weighted.shift.is_drift)
    names = [_name(member) for member in chosen if member.suits(sample)]
    predictors = tuple(member.predictor for member in weighted.members)
    ensemble = method.Ensemble(predictors, weighted.on_target.weights)
    # The studies need no predictor, and the trees would fill the disk.
    bare = [one._replace(predictor=None) for one in weighted.members]  # type: ignore[arg-type]
    weighted = weighted._replace(
        members=bare,
        on_target=ensemble.member_outputs(problem.target_x),
        features=ensemble.transform(problem.target_x),
    )
    target = {name: value for name, value in vars(problem).items() if name.startswith("target")}
    return Stored(Task(sample.replace(**target), truth), [*names, "baseline"], weighted)


def _name(member: Member) -> str:
    kinds = {name: one for name, one in vars(auto).items() if isinstance(one, Member)}
    kind = next(name for name, one in kinds.items() if one.settings is member.settings)
    return f"{kind.lower()} on {member.alignment}"
