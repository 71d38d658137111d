"""Transfer component analysis (Pan, Tsang, Kwok and Yang, 2011)."""

from jax.typing import ArrayLike

from shiftax.shallow import jda
from shiftax.shallow.classifiers import Classifier, NearestNeighbour
from shiftax.shallow.contract import Fit, predict_proba, transform

__all__ = ["fit", "predict_proba", "transform"]


def fit(
    source_x: ArrayLike,
    source_y: ArrayLike,
    target_x: ArrayLike,
    *,
    num_classes: int,
    dim: int,
    regularization: ArrayLike,
    kernel: str = "primal",
    bandwidth: ArrayLike | None = None,
    classifier: Classifier = NearestNeighbour(),
) -> Fit:
    """JDA's eigenproblem with the marginal term alone, solved once. See `jda.fit`."""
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
    )
