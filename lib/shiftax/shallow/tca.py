"""Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011)."""

from typing import Unpack

from jax.typing import ArrayLike

from shiftax.problem import Known
from shiftax.settings import Positive
from shiftax.shallow import jda
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.stages import Fit, jit_fit, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


@jit_fit("dim", "kernel")
def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int | None,
    dim: int,
    regularization: Positive,
    kernel: jda.Kernel = "primal",
    bandwidth: Positive | None = None,
    classifier: Classifier = NearestNeighbour(),
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    **known: Unpack[Known],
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
    return jda.fit(
        source_x,
        source_y,
        target_x,
        num_classes=num_classes,
        dim=dim,
        regularization=regularization,
        kernel=kernel,
        iterations=1,
        bandwidth=bandwidth,
        classifier=classifier,
        source_weights=source_weights,
        target_weights=target_weights,
        **known,
    )
