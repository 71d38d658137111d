"""Principal components of the two domains pooled."""

from shiftax.kernels import mean_row
from shiftax.problem import Problem
from shiftax.shallow import contract, maps, spectral
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Method, on_arrays, predict_proba, transform
from shiftax.shallow.stages import Fit

__all__ = ["fit", "predict_proba", "transform"]


def solve(
    problem: Problem,
    *,
    dim: int,
    unit_length: bool = False,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Principal components of the two domains pooled.

    It predicts from the leading `dim` components, with rows at unit length if asked.
    """
    pooled = problem.pooled()
    axes = spectral.decompose_scatter(*pooled).leading_axes(dim)
    steps = (maps.Translate(-mean_row(*pooled)), maps.Project(axes))
    return Fit.train(problem, classifier, steps + maps.unit_rows_if(unit_length))


fit = on_arrays(solve, "dim", "unit_length")
METHOD = Method.of(
    "pca", solve, defaults={"dim": 30}, assumes=(contract.SAME_RULE,), regresses=True
)
