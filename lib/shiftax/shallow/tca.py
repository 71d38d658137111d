"""Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011)."""

from shiftax.problem import Problem
from shiftax.settings import Positive
from shiftax.shallow import jda
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.stages import Fit, on_arrays, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@on_arrays("dim", "kernel")
def fit(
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

    >>> import numpy as np
    >>> source, labels = np.array([[0.0, 1], [1, 1], [4, 0], [5, 0]]), np.array([0, 0, 1, 1])
    >>> fitted = fit(source, labels, source + 0.1, num_classes=2, dim=1, regularization=1.0)
    >>> transform(fitted, source).shape
    (4, 1)

    The data is given as to `Problem.of`.

    Args:
      dim: The number of components, capped at the number of columns and of rows.
      regularization: The paper's μ, above 0. Traced.
      kernel: "primal", "linear" or "rbf". Only "rbf" holds (n + m)² numbers.
      bandwidth: Of the RBF kernel, between unit rows; by default the mean rule. Traced.
      classifier: What is trained on the adapted source.
    """
    settings = {"dim": dim, "kernel": kernel, "bandwidth": bandwidth, "classifier": classifier}
    return jda.fit.on_problem(problem, regularization=regularization, iterations=1, **settings)
