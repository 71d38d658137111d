"""The members of `auto`, the default method. docs/choosing.md says how well it works.

To add a member, put a `Member` in the tuples of the situations that it is for. `Member("coral")`
is enough: the method then runs after its own preprocessing, and is cross-validated for its weight.
The settings were developed on the suites of real tables, with experiments/auto_study.py.
"""

import dataclasses
from collections.abc import Sequence

from shiftax.diagnostics.validation import SOURCE_ROWS
from shiftax.ensemble.members import Alignment, Member
from shiftax.ensemble.method import combine
from shiftax.preprocessing.steps import COMPONENTS
from shiftax.problem import Problem
from shiftax.shallow.heads import Boosting

LOGISTIC = Member("source_only", {"cost": 5.0})
RIDGE = Member("source_only", {"classifier": "ridge"})
KERNEL_RIDGE = Member("source_only", {"classifier": "kernel_ridge"})
TREES = Member("source_only", {"classifier": "trees"})
BOOSTING = Member("source_only", {"classifier": Boosting()}, all_rows=True)
SELF_TRAINING = Member(
    "self_training",
    {"iterations": 8, "cost": 5.0, "balance": 0.7, "balance_classes": False},
    proxy=LOGISTIC,
    fixed_prior=True,
    gets_source_shares=True,
    # With fewer, a class's quota of pseudo-labels is a row or two, and it is slow besides.
    min_rows_per_class=10,
)
GRAPH = Member("graph", proxy=KERNEL_RIDGE, fixed_prior=True)
GRAPH_WITH_ESTIMATED_PRIOR = Member(
    "graph", {"balance": 0.7, "own_shares": 1.0}, proxy=KERNEL_RIDGE, fixed_prior=False
)


def _on(alignment: Alignment, *members: Member) -> tuple[Member, ...]:
    return tuple(dataclasses.replace(member, alignment=alignment) for member in members)


_NONLINEAR = (KERNEL_RIDGE, TREES, BOOSTING)
_FIXED_PRIOR = (GRAPH, SELF_TRAINING)

# The first member of each gives the model its features. The linear baseline is always added.
SHIFTED = (
    *_on("domain_mix", *_NONLINEAR, *_FIXED_PRIOR, GRAPH_WITH_ESTIMATED_PRIOR),
    *_on("domain", GRAPH),
    *_on("source", LOGISTIC, *_NONLINEAR, *_FIXED_PRIOR, GRAPH_WITH_ESTIMATED_PRIOR),
)
SHIFTED_WITH_KNOWN_SHARES = (
    *_on("domain_mix", LOGISTIC, *_NONLINEAR, *_FIXED_PRIOR),
    *_on("source", *_FIXED_PRIOR),
)
UNSHIFTED = _on("source", LOGISTIC, *_NONLINEAR)
SHIFTED_REGRESSION = (
    *_on("offset", RIDGE, *_NONLINEAR),
    *_on("domain", RIDGE, KERNEL_RIDGE, TREES),
    *_on("source", *_NONLINEAR),
)
UNSHIFTED_REGRESSION = _on("source", *_NONLINEAR)


# Boosting grows a tree for each class in each round.
_MOST_CLASSES_TO_BOOST = 30


def members(problem: Problem, has_drifted: bool) -> Sequence[Member]:
    if problem.num_classes is None:
        chosen = SHIFTED_REGRESSION if has_drifted else UNSHIFTED_REGRESSION
    elif has_drifted:
        chosen = SHIFTED if problem.target_shares is None else SHIFTED_WITH_KNOWN_SHARES
    else:
        chosen = UNSHIFTED
    # Of a wide table it reads the principal components, which it overfits unless the table is long.
    rows, columns = problem.source_x.shape
    is_wide = columns > COMPONENTS and rows < SOURCE_ROWS / 2
    if is_wide or (problem.num_classes or 0) > _MOST_CLASSES_TO_BOOST:
        return [member for member in chosen if member.settings is not BOOSTING.settings]
    return chosen


AUTO = combine("auto", members, summary="An ensemble of methods, weighted without target labels.")
