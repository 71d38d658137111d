"""Deep adaptation: one train step and one loop, for any objective and any Flax network."""

from shiftax.deep.fitted import Fitted, predict_proba, transform
from shiftax.deep.loop import fit
from shiftax.deep.monitor import Monitor
from shiftax.deep.objectives import OBJECTIVES, Batch, Objective, Term
from shiftax.deep.training import Training

__all__ = [
    "OBJECTIVES",
    "Batch",
    "Fitted",
    "Monitor",
    "Objective",
    "Term",
    "Training",
    "fit",
    "predict_proba",
    "transform",
]
