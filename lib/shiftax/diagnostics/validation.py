"""Cross-validation on the source, and the subsample that ensembles and estimates work on.

The subsample has about 15,000 distinct source rows and 5,000 target rows, and keeps at least 100
rows of each class that has so many. Its order is its own, so the order of the input changes
nothing. Exact copies are merged, unless the columns have so few values that rows repeat by chance.
A member that trains on all of a long source, as boosting does, is validated on about 46,000 rows.
Data with several views is fitted once for each, so the views share the 15,000 source rows.
"""

from typing import NamedTuple

import numpy as np

from shiftax.methods.config import MethodConfig
from shiftax.preprocessing import Scaling
from shiftax.problem import Problem
from shiftax.shallow import heads
from shiftax.shallow.heads.folds import stratified_folds

SOURCE_ROWS = 15_360
TARGET_ROWS = 5120
LABELLED_ROWS = 2000
FOLDS = 3
# A source row's role in one fold. One that rests is too near a held-out row to train.
TRAINS, RESTS, HELD_OUT = 0, 1, 2
_LATER_ROWS = 2 * SOURCE_ROWS
_ROWS_OF_A_CLASS = 100
_CELLS_FOR_A_ROW = 10


class Validation(NamedTuple):
    """How a method does on held-out source rows.

    Attributes:
      score: The accuracy, or the mean squared error.
      outputs: Its outputs on those rows, [n, C] or [n, 1].
    """

    score: float
    outputs: np.ndarray


def baseline(problem: Problem, head: object = None) -> MethodConfig:
    """No adaptation: a linear model, or the given head, on the source's z-scores."""
    given = {} if head is None else {"classifier": head}
    return MethodConfig.of("source_only", **given).suited_to(problem)


def source_folds(problem: Problem, rows: int | None = None) -> np.ndarray:
    """As `Problem.source_folds`, where only the first `rows` are to be predicted.

    The later rows then train. If they have as many of each class, one fold holds out all `rows`.
    """
    if problem.source_folds is not None:
        return problem.source_folds
    labels = problem.source_y
    classes = labels if problem.num_classes else np.zeros(len(labels), int)
    sizes = np.bincount(classes)
    is_long = np.all(sizes >= 2 * np.bincount(classes[:rows], minlength=len(sizes)))
    count = 1 if is_long else FOLDS
    roles = np.full((len(labels), count), TRAINS)
    roles[:rows][stratified_folds(labels[:rows], count)[:, None] == np.arange(count)] = HELD_OUT
    return roles


def cross_validate(
    config: MethodConfig, scaled: Problem, *, seed: int, rows: int | None = None
) -> Validation:
    """Scores a method in three folds of the scaled source. Each fold in turn is its target.

    If `rows` is given, only that many are predicted, and a bounded number of later ones train too.
    """
    if rows is not None and len(scaled.source_y) > rows + _LATER_ROWS:
        scaled = scaled.rows(slice(rows + _LATER_ROWS), slice(None))
    labels, weights = scaled.source_y[:rows], scaled.source_weights[:rows]
    classes = scaled.num_classes
    outputs = np.zeros((len(labels), classes or 1), np.float32)
    if len(labels) < 2:
        return Validation(0, np.eye(classes)[labels]) if classes else Validation(1, labels[:, None])
    if config.head is not None:
        config = config.with_head(heads.for_a_fold(config.head, seed))
    for roles in source_folds(scaled, rows).T:
        held, trains = np.flatnonzero(roles[:rows] == HELD_OUT), roles == TRAINS
        if not len(held) or not trains.any():
            continue
        if classes and len(left := np.unique(scaled.source_y[trains])) == 1:
            outputs[held, left[0]] = 1  # scikit-learn would refuse one class.
            continue
        # Rows of weight 0 keep the shapes, and so the compiled code, of the whole fit.
        part = scaled.replace(source_weights=scaled.source_weights * trains)
        if config.method.reads_target:
            part = part.replace(
                target_x=part.source_x,
                target_weights=scaled.source_weights * (roles == HELD_OUT),
                target_shares=None,
                target_blanks=part.source_blanks,
                target_groups=part.source_groups,
            )
        fitted = config.fit_scaled(Scaling(), part, seed=seed)
        outputs[held] = fitted.predict(scaled.source_x[held])
    scores = outputs.argmax(axis=1) == labels if classes else (outputs[:, 0] - labels) ** 2
    return Validation(float(np.average(scores, weights=weights)), outputs)


def subsample(problem: Problem, seed: int) -> Problem:
    """A bounded, stratified sample of distinct rows, which is the same for any order of the rows.

    Copies become one row of greater weight, so that none is validated on its own twin. Rare classes
    and labelled target rows are kept first.
    """
    return with_all_rows(problem, seed)[0]


def with_all_rows(problem: Problem, seed: int) -> tuple[Problem, Problem]:
    """The `subsample`, and the same with each domain's other distinct rows after its own."""
    random = np.random.default_rng(seed)
    keys = [problem.source_y, problem.source_domains]
    source, weights = _distinct(problem.source_x, problem.source_weights, keys, random)
    classes = problem.source_y[source] if problem.num_classes else np.zeros(len(source), int)
    sizes = np.bincount(classes)
    most = SOURCE_ROWS // max(len({*problem.views} - {""}), 1)  # Each view is fitted in turn.
    quotas = np.minimum(np.maximum(sizes * most // len(source), _ROWS_OF_A_CLASS), sizes)
    kept = ranks_in_group(classes) < quotas[classes]
    scaled_up = (weights * sizes[classes] / quotas[classes])[kept] * min(kept.mean(), 1)

    keys = [] if problem.target_y is None else [np.nan_to_num(problem.target_y, nan=np.inf)]
    target, counts = _distinct(problem.target_x, problem.target_weights, keys, random)
    is_labelled = problem.is_labelled[target]
    is_first = is_labelled & (np.cumsum(is_labelled) <= LABELLED_ROWS)
    others = ~is_labelled & (np.cumsum(~is_labelled) <= TARGET_ROWS - is_first.sum())
    is_taken = is_first | others
    in_source, in_target = (np.argsort(~one, kind="stable") for one in (kept, is_taken))
    whole = problem.rows(source[in_source], target[in_target])
    whole = whole.replace(source_weights=weights[in_source], target_weights=counts[in_target])
    whole = whole if is_first.any() else whole.replace(target_y=None)
    sample = whole.rows(slice(kept.sum()), slice(is_taken.sum()))
    return sample.replace(source_weights=scaled_up), whole


def repeats_by_chance(x: np.ndarray) -> bool:
    """Whether the columns have so few values that equal rows are no sign of copies."""
    cells = 1
    for column in x.T:
        if (cells := cells * len(np.unique(column))) > _CELLS_FOR_A_ROW * len(x):
            return False
    return True


def ranks_in_group(groups: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its group come before it."""
    order = np.argsort(groups, kind="stable")
    return np.argsort(order) - np.searchsorted(groups[order], groups)


def _distinct(
    x: np.ndarray, weights: np.ndarray, keys: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One of each row that has weight, shuffled, and the weight of all its copies."""
    live = np.flatnonzero(weights)
    x, keys = x[live].astype(np.float64, copy=False), [key[live] for key in keys]
    low, span = x.min(axis=0), np.ptp(x, axis=0)
    # Rounding, as in a saved file, moves this sum only a little, and so seldom changes the order.
    factors = np.random.default_rng(0).uniform(1, 2, x.shape[1]) / np.where(span > 0, span, 1)
    order = np.lexsort([*keys, np.sum((x - low) * factors, axis=1)])
    is_new = np.ones(len(order), bool)
    is_new[1:] = (x[order[1:]] != x[order[:-1]]).any(axis=1)
    is_new |= not is_new.all() and repeats_by_chance(x)
    for key in keys:
        is_new[1:] |= key[order[1:]] != key[order[:-1]]
    shuffle = random.permutation(is_new.sum())
    totals = np.add.reduceat(weights[live[order]], np.flatnonzero(is_new))
    return live[order[is_new]][shuffle], totals[shuffle]
