"""What a performance estimate is made from, and what it says."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.special

from shiftax.diagnostics import class_shares, constants, dependence, shifts, temperature, validation
from shiftax.diagnostics.calibration import tempered
from shiftax.diagnostics.class_shares import Posterior, Shares
from shiftax.diagnostics.shifts import Shift
from shiftax.methods.config import MethodConfig
from shiftax.methods.predictors import MemberOutputs, Predictor
from shiftax.preprocessing import MIN_ROWS
from shiftax.problem import Problem
from shiftax.shallow.heads.folds import stratified_folds

# The chance that an estimate's interval is meant to hold the truth.
COVERAGE = 0.9
Z = float(scipy.special.ndtri((1 + COVERAGE) / 2))
# The folds of the target labels for a single method. Each costs a fit.
_LABEL_FOLDS = 4


class Evidence(NamedTuple):
    """The inputs of an estimate. Regression labels and outputs are z-scores.

    Attributes:
      problem: A subsample of the data, with m target rows.
      outputs: The method's outputs on them, [m, C]. Those of a labelled row come from a fit that
        lacked its label.
      label_free: The same, without what the target labels taught.
      members: The outputs of several models, whose support is a sign of accuracy.
      are_own_members: Whether those are the method's own, so that new rows have them too.
      source_score, held_out: Their accuracy or mean squared error on held-out source rows, and
        their outputs there, [n, C].
      baseline, unadapted: The model with no adaptation, and its outputs.
      shift: The test of shift. None if a domain is too small for it.
      assumes: What must hold for the method to help, in words.
      drift: How far the features have moved, if the method measured that, and otherwise 0.
      shares: Among classes, the target's class shares if only those have changed.
      class_factors: The method's correction of the prior to those, if it made one, [C].
    """

    problem: Problem
    outputs: np.ndarray
    label_free: np.ndarray
    members: MemberOutputs
    are_own_members: bool
    source_score: float
    held_out: np.ndarray
    baseline: Predictor
    unadapted: np.ndarray
    shift: Shift | None
    assumes: tuple[str, ...]
    drift: float = 0.0
    shares: Posterior | None = None
    class_factors: np.ndarray | None = None

    @property
    def may_have_drifted(self) -> bool:
        """Whether held-out source rows can fail to stand for the target, even class by class."""
        if self.shift is None or self.shift.is_drift:
            return True
        # A single method that aligns the domains takes label shift for a drift, and goes wrong.
        return self.is_label_shift and not self.are_own_members

    @property
    def is_label_shift(self) -> bool:
        return self.shift is not None and self.shift.is_label_shift

    @property
    def num_labels(self) -> int:
        """The number of target labels."""
        return int(self.problem.is_labelled.sum())

    @property
    def design_effects(self) -> np.ndarray:
        """How many rows are worth one independent row: of the source, the target and the labels."""
        problem = self.problem
        if problem.num_classes:
            losses = self.held_out.argmax(axis=1) != problem.source_y
        else:
            losses = np.square(self.held_out[:, 0] - problem.source_y)
        return dependence.design_effects(problem, losses)

    def basis(self) -> str:
        """What the estimate rests on, in sentences."""
        if self.num_labels:
            noun = "target label" if self.num_labels == 1 else "target labels"
            return (
                f"It rests on {self.num_labels:,} {noun}, each scored by a fit that had not seen "
                "it, and on how sure the model is of the other rows."
            )
        if not self.may_have_drifted:
            found = "only the class shares changed" if self.is_label_shift else "no shift was found"
            return f"It rests on held-out source rows, as {found}."
        return (
            "No target label backs it, so the interval is wide. It rests on held-out source rows "
            "and on how sure different methods are, and they can all be wrong together."
        )


@dataclasses.dataclass(frozen=True)
class Estimate:
    """How well the target is probably labelled.

    Attributes:
      value: The metric: a fraction, or an RMSE in the labels' units.
      low, high: A 90% interval.
      metric: "accuracy", "balanced_accuracy", "roc_auc" or "rmse".
      basis: What the figures rest on, in sentences.
    """

    value: float
    low: float
    high: float
    metric: str
    basis: str = dataclasses.field(default="", repr=False)


class Comparison(NamedTuple):
    """A metric's estimate, beside those of no adaptation and of a constant guess."""

    estimate: Estimate
    unadapted: float
    guess: float


class Assessment(NamedTuple):
    """All that is estimated about a fit.

    Attributes:
      estimates: By the name of the metric.
      verdict: On adapting: "helped", "hurt", "same" or "unknown".
      num_labels: How many distinct target rows had a label to learn from.
      assumes: What must hold, in words.
      shift: As in `Evidence`.
      recalls: Each class's estimated recall. NaN for one that the target is known to lack.
      shares: The target's class shares.
      is_label_shift_ambiguous: Whether changed class shares and a drift explain the target alike.
      held_out: In regression, each given label beside the prediction of a fit without it, [k, 2].
      has_collapsed: Whether one class has nearly all the target, for no reason that it shows.
    """

    estimates: dict[str, Comparison]
    verdict: str
    num_labels: int
    assumes: tuple[str, ...]
    shift: Shift | None
    recalls: np.ndarray | None = None
    shares: Shares | None = None
    is_label_shift_ambiguous: bool = False
    held_out: np.ndarray | None = None
    has_collapsed: bool = False


def shift_of(problem: Problem) -> Shift | None:
    """None if a domain has too few rows to test for a shift, or to adapt to."""
    is_small = min(len(problem.source_x), len(problem.target_x)) < MIN_ROWS
    return None if is_small else shifts.measure(problem)


def from_reference_models(
    config: MethodConfig, predictor: Predictor, problem: Problem, *, seed: int
) -> Evidence:
    """Gathers evidence on a single method, which has no members to compare.

    It is compared with its own head on the source's z-scores. Under a drift that is joined by the
    same head on each domain's z-scores, and in a wide table by `jda_means`. `problem` is a
    subsample of the one that `predictor` was fitted to. This costs a few cheap fits and, with
    target labels, four more of the method itself.
    """
    unlabelled = problem.replace(target_y=None)
    linear, shift = validation.baseline(unlabelled), shift_of(problem)
    plain = linear if shift is None else validation.baseline(unlabelled, config.head)
    scaling, scaled = plain.scale(unlabelled)
    unaligned = plain.fit_scaled(scaling, scaled, seed=seed)
    baseline = unaligned if plain.head == linear.head else linear.fit(unlabelled, seed=seed)
    score, held_out = validation.cross_validate(plain, scaled, seed=seed)
    shares = None
    own, *references = (one.predict(problem.target_x) for one in (predictor, unaligned))
    has_drifted = shift is None or shift.is_drift
    if has_drifted:
        by_domain = dataclasses.replace(plain, preprocessing=("domain_zscore",))
        references.append(by_domain.fit(unlabelled, seed=seed).predict(problem.target_x))
    if problem.num_classes:
        shares = class_shares.posterior(problem, held_out, references[0], None)
        # A head's probabilities can be on any scale.
        value = temperature.fit_to_labels(problem, held_out, np.zeros(1))
        held_out, *references = (tempered(x, value) for x in (held_out, *references))
        if shift and has_drifted and problem.source_x.shape[1] >= constants.COLUMNS_FOR_JDA:
            projected = MethodConfig.of("jda_means").fit(unlabelled, seed=seed)
            references.append(projected.predict(problem.target_x))
    else:
        references.append(own)
    outputs = _out_of_fold(config, problem, own.astype(np.float64), seed)
    return Evidence(
        problem=problem,
        outputs=outputs,
        label_free=outputs,
        members=MemberOutputs(np.stack(references, dtype=np.float64), np.ones(len(references))),
        are_own_members=False,
        source_score=score,
        held_out=held_out,
        baseline=baseline,
        unadapted=baseline.predict(problem.target_x),
        shift=shift,
        assumes=config.method.assumes,
        shares=shares,
    )


def _out_of_fold(
    config: MethodConfig, problem: Problem, outputs: np.ndarray, seed: int
) -> np.ndarray:
    """Overwrites the outputs of each labelled row with those of a fit that lacks its label."""
    labelled = np.flatnonzero(problem.is_labelled)
    folds = stratified_folds(problem.given_labels, _LABEL_FOLDS, problem.labelled_groups)
    for fold in np.unique(folds):
        held, known = labelled[folds == fold], problem.target_y.copy()
        known[held] = -1 if problem.num_classes else np.nan
        refitted = config.fit(problem.replace(target_y=known), seed=seed)
        outputs[held] = refitted.predict(problem.target_x[held])
    return outputs
