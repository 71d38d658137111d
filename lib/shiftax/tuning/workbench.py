"""Fits a line-up of candidates to one problem, and computes what several share only once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shiftax import methods, preprocessing, threads
from shiftax.preprocessing import Scaling
from shiftax.preprocessing.geometry import Geometry
from shiftax.problem import Problem
from shiftax.tuning import validation
from shiftax.tuning.candidates import LEARNERS, Candidate, supervised
from shiftax.tuning.pipelines import narrowed
from shiftax.tuning.recipes import Recipe

_LONG = 5120


class _View(NamedTuple):
    steps: tuple[str, ...]
    scaling: Scaling
    problem: Problem


def fit(
    views: "Views",
    lineup: list[tuple[str, str]],
    baselines: list[Recipe],
    *,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[Candidate]:
    """`lineup` is as `candidates.line_up` gives it. The `baselines` come last in the result."""
    problem = views.problem
    prepared = [views.prepared(*entry) for entry in lineup]
    names = [name for _, name in lineup]

    def first_alike(place: int) -> int:
        """A supervised learner is the same for all alignments that leave the source the same."""
        name, rows = names[place], prepared[place][1].problem.source_x
        others = range(place) if LEARNERS[name].stand_in == name else ()
        alike = (at for at in others if names[at] == name)
        return next(
            (at for at in alike if np.array_equal(prepared[at][1].problem.source_x, rows)), place
        )

    owners = [first_alike(place) for place in range(len(lineup))]
    jobs: dict[Any, Callable[[], Any]] = {}
    # Each learner's first fit compiles, so those start first.
    for place in sorted(set(owners), key=lambda place: names[:place].count(names[place])):
        recipe, view = prepared[place]
        jobs[place] = functools.partial(recipe.fit_scaled, view.scaling, view.problem, seed=seed)
    for stand_in in dict.fromkeys(LEARNERS[name].stand_in for name in names):
        recipe, view = views.prepared("source", stand_in)
        jobs[stand_in] = functools.partial(validation.on_source, recipe, view.problem, seed=seed)
    for recipe in baselines:
        jobs[recipe] = functools.partial(supervised, recipe, problem, seed=seed)
    # Long tables spend little of their time compiling, and each fit in progress holds much memory.
    done, at_once = {}, 2 if len(problem.source_x) > _LONG else threads.THREADS
    for key, result in zip(jobs, threads.run(jobs.values(), at_once), strict=True):
        done[key] = result
        progress(len(done), len(jobs))
    return [
        Candidate.of(
            recipe,
            dataclasses.replace(done[owner], scaling=view.scaling),
            done[LEARNERS[name].stand_in],
            LEARNERS[name].holds_mix and problem.target_shares is None,
        )
        for (recipe, view), owner, name in zip(prepared, owners, names, strict=True)
    ] + [done[recipe] for recipe in baselines]


class Views:
    """The problem under each alignment."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.geometry = problem, Geometry((), "zscore", ())
        if problem.num_classes:
            self.geometry = preprocessing.suited(problem)
        self._views: dict[tuple[str, ...], _View] = {(): _View((), Scaling(), problem)}
        self._after: Scaling | None = None

    def drift(self) -> float:
        """How far a typical column has moved beyond what a class mix explains, in deviations."""
        steps = self.geometry._replace(after=()).steps
        aligned, plain = (self._view(steps(by)).problem for by in ("domain_mix", "source"))
        moves = np.sqrt(np.mean(np.square(aligned.target_x - plain.target_x), axis=0))
        return float(moves.sum() / (plain.source_x.std(axis=0).sum() or 1))

    def prepared(self, alignment: str, name: str) -> tuple[Recipe, _View]:
        learner, steps = LEARNERS[name], self.geometry._replace(after=()).steps
        view = self._view(
            (*steps("source"), "domain_offset") if alignment == "offset" else steps(alignment)
        )
        if name != "trees":  # They split on the user's own columns, which later steps mix.
            view = self._finished(view)
        problem = view.problem.replace(
            source_x=narrowed(view.problem.source_x), target_x=narrowed(view.problem.target_x)
        )
        if learner.method == "self_training" and problem.target_shares is None:
            problem = problem.replace(target_shares=problem.source_shares)
        recipe = Recipe.of(methods.get(learner.method), view.steps, **learner.settings)
        return recipe, view._replace(problem=problem)

    def _view(self, steps: tuple[str, ...]) -> _View:
        if steps not in self._views:
            earlier = self._view(steps[:-1])
            scaling, problem = preprocessing.fit(steps[-1:], earlier.problem)
            self._views[steps] = _View(steps, earlier.scaling.then(scaling), problem)
        return self._views[steps]

    def _finished(self, view: _View) -> _View:
        """All alignments share the last steps, so the principal components are found once."""
        steps = view.steps + self.geometry.after
        if steps not in self._views:
            self._after = self._after or preprocessing.fit(self.geometry.after, view.problem)[0]
            source_x, target_x = map(self._after, (view.problem.source_x, view.problem.target_x))
            problem = view.problem.replace(source_x=source_x, target_x=target_x)
            self._views[steps] = _View(steps, view.scaling.then(self._after), problem)
        return self._views[steps]
