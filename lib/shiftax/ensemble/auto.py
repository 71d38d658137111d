"""The members of `auto`, the default method.

No one method wins everywhere, and there are no target labels to choose one by. So `auto` is an
ensemble of methods that differ in what they assume. It first tests for a shift, as
`shiftax.diagnostics.shifts` describes, and the result decides its members.

No shift
  It is a supervised learner, and stacks a linear model, kernel ridge, extra trees and gradient
  boosting on held-out source rows.
Label shift
  It does the same, aligns nothing, and corrects the prior to the estimated class shares.
A drift
  It weights the members below, and then corrects the prior halfway.

A target of under 20 distinct rows is treated as not shifted, and a source that small gets only the
baseline. The baseline is a linear model on the source's z-scores, and always joins the members.

Under a drift the members come in three alignments:

* "source" assumes no drift. It has logistic regression, kernel ridge, trees, boosting,
  self-training, and `graph` with and without a fixed prior.
* "domain_mix" assumes a drift, and perhaps label shift. It has `jda_means`, trees, boosting,
  self-training and `graph`.
* "domain" assumes a drift and no label shift. It has `graph` with a fixed prior.

A member with a fixed prior, as self-training is, pushes its predictions towards the source's class
shares, or towards `target_shares` if those are given. `jda_means` joins from 50 columns, and
self-training from ten target rows for each class. Boosting is left out past 30 classes, and past
128 columns unless the source has 5,000 rows. Neural networks are not among the members.

In regression under a drift, ridge, kernel ridge, trees and boosting run on the rows as they are,
and with each domain's mean taken off. Ridge also runs on each domain's z-scores. The prediction is
their weighted interquartile mean, since one member that extrapolates can be far out.

`auto` can fail in these cases:

* A drift and label shift come at once, above all with two classes. Both move the target's mean,
  and the data often cannot tell them apart.
* Images are in a new style, and nearly all have one class. JDA then splits that class.
* Classes trade places. The members then agree, and are wrong together.
* The source has few rows, or near-duplicates. Validation is then noisy, or flatters every learner.
* The target lacks most classes, and has drifted too.
* The labels' meaning has changed, which cannot be seen without target labels.

To add a member, put a `Member` in the tuples of the situations that it is for, and see what
experiments/ablation_study.py says of it. `Member("coral")` is enough: the method then runs after
its own preprocessing, and is cross-validated for its weight.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from shiftax.diagnostics import constants
from shiftax.ensemble.members import Alignment, Member
from shiftax.ensemble.method import combine
from shiftax.methods import registry
from shiftax.preprocessing import geometry
from shiftax.preprocessing.steps import COMPONENTS
from shiftax.problem import Problem
from shiftax.shallow.heads import Boosting

# Of a wider table, boosting reads the principal components.
_MOST_COLUMNS_TO_BOOST = 512


def _is_narrow_with_units(x: np.ndarray) -> bool:
    return x.shape[1] <= _MOST_COLUMNS_TO_BOOST and geometry.has_units(x)


LOGISTIC = Member("source_only", {"cost": 5.0})
RIDGE = Member("source_only", {"classifier": "ridge"})
KERNEL_RIDGE = Member("source_only", {"classifier": "kernel_ridge"})
TREES = Member("source_only", {"classifier": "trees"}, splits_columns=True)
BOOSTING = Member(
    "source_only", {"classifier": Boosting()}, all_rows=True, splits_columns=_is_narrow_with_units
)
JDA = Member("jda_means")
SELF_TRAINING = Member(
    "self_training",
    {"iterations": 8, "cost": 5.0, "balance": 0.7, "balance_classes": False},
    proxy=LOGISTIC,
    fixed_prior=True,
    gets_source_shares=True,
    # With fewer, a class's quota of pseudo-labels is a row or two, and it is slow besides.
    min_rows_per_class=10,
)
GRAPH = Member("graph", proxy=KERNEL_RIDGE)
GRAPH_WITH_ESTIMATED_PRIOR = dataclasses.replace(
    GRAPH, settings={"balance": 0.7, "own_shares": 1.0}, fixed_prior=False
)
# Boosting grows a tree for each class in each round.
_MOST_CLASSES_TO_BOOST = 30


def _on(alignment: Alignment, *members: Member) -> tuple[Member, ...]:
    return tuple(dataclasses.replace(member, alignment=alignment) for member in members)


# The first member of each gives the model its features. The linear baseline is always added.
SHIFTED = (
    *_on("domain_mix", GRAPH_WITH_ESTIMATED_PRIOR, JDA, TREES, BOOSTING, SELF_TRAINING),
    *_on("domain", GRAPH),
    *_on("source", LOGISTIC, KERNEL_RIDGE, TREES, BOOSTING, SELF_TRAINING),
    *_on("source", GRAPH, GRAPH_WITH_ESTIMATED_PRIOR),
)
UNSHIFTED = _on("source", LOGISTIC, KERNEL_RIDGE, TREES, BOOSTING)
UNSHIFTED_REGRESSION = _on("source", KERNEL_RIDGE, TREES, BOOSTING)
SHIFTED_REGRESSION = (
    *_on("offset", RIDGE, KERNEL_RIDGE, TREES, BOOSTING),
    *_on("domain", RIDGE),
    *UNSHIFTED_REGRESSION,
)


def members(problem: Problem, has_drifted: bool) -> Sequence[Member]:
    if problem.num_classes is None:
        chosen = SHIFTED_REGRESSION if has_drifted else UNSHIFTED_REGRESSION
    else:
        chosen = SHIFTED if has_drifted else UNSHIFTED
    rows, columns = problem.source_x.shape
    is_short = rows < constants.ROWS_FOR_BOOSTING
    if is_short and chosen is SHIFTED:  # The trees' score will do for boosting, and saves time.
        chosen = tuple(dataclasses.replace(m, proxy=TREES) if m.all_rows else m for m in chosen)
    if (is_short and columns > COMPONENTS) or (problem.num_classes or 0) > _MOST_CLASSES_TO_BOOST:
        chosen = tuple(one for one in chosen if one.settings is not BOOSTING.settings)
    return [m for m in chosen if columns >= constants.COLUMNS_FOR_JDA or m.method != JDA.method]


AUTO = combine("auto", members, summary="An ensemble of methods, weighted without target labels.")
registry.COMPOSITE[AUTO.name] = AUTO
