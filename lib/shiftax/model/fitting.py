"""The one way from a problem to a calibrated predictor, for `adapt`, `fit`, `run` and the demo."""

import dataclasses
import functools
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax.diagnostics import accuracy, calibration, checks, importance, rmse, validation
from shiftax.diagnostics.calibration import Calibrated
from shiftax.diagnostics.class_shares import known_factors
from shiftax.diagnostics.evidence import Assessment, Evidence, from_reference_models
from shiftax.ensemble.method import Ranked
from shiftax.errors import ShiftaxError
from shiftax.methods.config import MethodConfig
from shiftax.methods.predictors import Pipeline, Predictor, without_explanation
from shiftax.preprocessing.steps import Sample
from shiftax.problem import Problem
from shiftax.shallow import heads


class Result(NamedTuple):
    """A fitted method, and what is known about it.

    Attributes:
      predictor: It gives probabilities, or predictions in the labels' units.
      outputs: Its outputs on the target, [m, C] or [m, 1].
      ranking, reasons, details: As `Model` has them.
      kept: Which source rows a single method trained on, [n].
      warnings: From the method's own check, and on classes that it kept no row of.
      teacher: The ensemble that the predictor was distilled from, if it was.
      assessment: The performance estimate. None if none was asked for, or if the fit diverged.
      baseline: The model with no adaptation. None without an assessment.
      importance: Each column's total-effect index. None without an assessment.
    """

    predictor: Calibrated
    outputs: np.ndarray
    ranking: list[Ranked]
    reasons: list[str]
    details: dict[str, np.ndarray]
    kept: np.ndarray | None
    warnings: list[str]
    teacher: Predictor | None
    assessment: Assessment | None = None
    baseline: Calibrated | None = None
    importance: np.ndarray | None = None


def fit(
    config: MethodConfig,
    problem: Problem,
    *,
    seed: int = 0,
    classes: np.ndarray | None = None,
    estimate: bool = True,
    unknown: int | None = None,
    columns: np.ndarray | None = None,
    **context: Any,
) -> Result:
    """Fits a method, adjusts it to the class prior, estimates its performance and calibrates it.

    Args:
      config: Any method, an ensemble included.
      problem: The data, with regression labels in their own units.
      seed: Decides everything random.
      classes: The user's labels of the classes, for messages and for their own estimator.
      estimate: Whether to estimate and calibrate. For a single method that takes a few more fits.
      unknown: The class for target rows that are like no other class.
      columns: For each encoded column, the position of the table's column that it comes from.
      **context: A `progress` function and, for a deep method, a `monitor`.
    """
    if unknown is not None:
        context |= {"seed": seed, "classes": classes, "estimate": estimate, "columns": columns}
        return _with_unknown(functools.partial(fit, config, **context), problem, unknown, seed)
    mean, spread = label_scale(problem)
    config = _with_own_labels(config, problem, classes).suited_to(problem)
    standard = standardised(problem)
    fitted = config.fit(standard, seed=seed, **context)
    ranking, reasons, evidence, teacher = fitted.explanation or _by_name(config)
    fitted = without_explanation(fitted)
    details, kept = _details(fitted, len(problem.source_y))
    names = np.arange(problem.num_classes or 0) if classes is None else classes
    warnings = config.check(problem) + checks.kept_rows(kept, problem, names)

    uncorrected = fitted.predict(problem.target_x).astype(np.float64)
    # An ensemble has its outputs on a sample of the target at hand.
    seen = (evidence.problem, evidence.outputs) if evidence else (problem, uncorrected)
    support = None if problem.num_classes else rmse.support(problem)
    in_units = functools.partial(Calibrated, label_mean=mean, label_spread=spread, support=support)
    predictor = in_units(fitted, class_factors=known_factors(*seen))
    outputs = predictor.correct(uncorrected)
    class_weights = calibration.threshold_weights(problem, outputs)
    predictor = dataclasses.replace(predictor, class_weights=class_weights)
    result = Result(predictor, outputs, ranking, reasons, details, kept, warnings, teacher)
    if not estimate or not np.isfinite(outputs[problem.target_weights > 0]).all():
        return result

    if evidence is None:
        sample = validation.subsample(standard, seed)
        evidence = from_reference_models(config, fitted, sample, seed=seed)
    columns = np.arange(problem.source_x.shape[1]) if columns is None else columns
    indices, variances = importance.effects(fitted, problem, columns, seed)
    predictor = dataclasses.replace(predictor, blank_variances=variances)
    predictor, assessment = calibrate(predictor, evidence)
    return result._replace(
        predictor=predictor,
        outputs=predictor.correct(uncorrected, predictor.lost(problem.target_blanks)),
        assessment=assessment,
        importance=indices,
        baseline=in_units(evidence.baseline),
    )


def _by_name(config: MethodConfig) -> tuple:
    """What takes the place of an ensemble's explanation for a single method."""
    ranking = [{"candidate": config.describe(), "weight": 1.0}]
    return ranking, [f"{config.method.name} was asked for by name."], None, None


def _with_unknown(
    fit_known: Callable[[Problem], Result], problem: Problem, unknown: int, seed: int
) -> Result:
    """Rejects some of the target's rows, and fits the method without them."""
    from shiftax.diagnostics import novelty  # It needs much of scikit-learn, which is slow to load.

    if (found := novelty.fit(problem, unknown, seed)) is None:
        result = fit_known(problem)
        return result._replace(reasons=[*result.reasons, "No group of unknown rows was found."])
    memberships = found.prototypes.predict(problem.target_x)
    is_rejected = ((memberships @ found.outcomes)[:, unknown] > 0.5) & ~problem.is_labelled
    share = float(np.average(is_rejected, weights=problem.target_weights))
    kept = problem.target_weights * ~is_rejected
    result = fit_known(problem.replace(target_weights=kept) if kept.any() else problem)
    if (weights := result.predictor.class_weights) is not None:  # Its own threshold stays at 1/2.
        is_unknown = np.arange(len(weights)) == unknown
        weights = np.where(is_unknown, np.median(weights[weights > 0]), weights)
    return result._replace(
        predictor=dataclasses.replace(result.predictor, novelty=found, class_weights=weights),
        outputs=found.mixed(result.outputs, memberships),
        reasons=[*result.reasons, f"{share:.0%} of the target was set aside as like no class."],
        assessment=result.assessment and accuracy.with_rejected(result.assessment, unknown, share),
    )


def corrected(outputs: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """A method's outputs on the target as `fit` corrects them with no estimate, and the labels."""
    if problem.num_classes is None:
        outputs = outputs.clip(*rmse.support(problem))
    elif (factors := known_factors(problem, outputs)) is not None:
        outputs = calibration.reweighted(outputs, factors)
    return outputs, calibration.decided(outputs, calibration.threshold_weights(problem, outputs))


def calibrate(predictor: Calibrated, evidence: Evidence) -> tuple[Calibrated, Assessment]:
    """Estimates the performance on the target, and fits the probabilities or the noise to that."""
    return (accuracy if evidence.problem.num_classes else rmse).assess(predictor, evidence)


def check_seed(seed: object) -> None:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise ShiftaxError(f"seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")


def label_scale(problem: Problem) -> tuple[float, float]:
    """The mean and the standard deviation of regression labels. For classes, 0 and 1."""
    if problem.num_classes:
        return 0.0, 1.0
    labels = Sample(np.asarray(problem.source_y, np.float64)[:, None], problem.source_weights)
    return float(labels.mean()[0]), float(labels.deviation()[0]) or 1.0


def standardised(problem: Problem) -> Problem:
    """The problem with its regression labels as z-scores, which is how every method sees them."""
    if problem.num_classes:
        return problem
    mean, spread = label_scale(problem)
    target_y = None if problem.target_y is None else (problem.target_y - mean) / spread
    return problem.replace(source_y=(problem.source_y - mean) / spread, target_y=target_y)


def _with_own_labels(
    config: MethodConfig, problem: Problem, classes: np.ndarray | None
) -> MethodConfig:
    """Tells a scikit-learn estimator the user's labels, which it is to be fitted to."""
    if config.head is None or isinstance(config.head, str):
        return config
    labels = classes
    if problem.num_classes is None:
        labels = np.union1d(problem.source_y, problem.given_labels)
    return config.with_head(heads.Estimator(config.head, 0, labels, *label_scale(problem)))


def _details(fitted: Predictor, rows: int) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """A single method's own arrays, and which of the source's rows it trained on."""
    if not isinstance(fitted, Pipeline):
        return {}, None
    details, training = fitted.fitted.details, fitted.fitted.training
    arrays = {name: np.asarray(one) for name, one in details._asdict().items()} if details else {}
    return arrays, None if training is None else training.weights[:rows] > 0
