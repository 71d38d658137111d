"""Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011)."""

from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import contract, jda
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Method, on_arrays, predict_proba, transform
from shiftax.shallow.stages import Fit

__all__ = ["fit", "predict_proba", "transform"]


def solve(
    problem: Problem,
    *,
    dim: int,
    regularization: Positive,
    kernel: jda.Kernel = "primal",
    bandwidth: Positive | None = None,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """Transfer component analysis (Pan et al. 2011): keeps variance, and matches the means.

    It is JDA's eigenproblem with the marginal term alone, solved once. See `jda.fit`.
    """
    return jda.solve(
        problem,
        dim=dim,
        regularization=regularization,
        kernel=kernel,
        iterations=1,
        bandwidth=bandwidth,
        classifier=classifier,
    )


fit = on_arrays(solve, "dim", "kernel")
METHOD = Method.of(
    "tca",
    solve,
    defaults=jda.DEFAULTS,
    assumes=(contract.SAME_MIX, contract.LINEAR_SHIFT),
    regresses=True,
    check=jda.check,
)
