"""Deep adaptation: one train step and one loop, for any objective and any Flax network."""

from shiftax.deep.fitted import Fitted, predict, predict_proba, transform
from shiftax.deep.loop import fit
from shiftax.deep.monitor import Monitor
from shiftax.deep.objective import Batch, Objective, Term
from shiftax.deep.objectives import OBJECTIVES
from shiftax.deep.storage import load, save
from shiftax.deep.teachers import TEACHERS, Teacher
from shiftax.deep.training import Training

__all__ = [
    "OBJECTIVES",
    "TEACHERS",
    "Batch",
    "Fitted",
    "Monitor",
    "Objective",
    "Teacher",
    "Term",
    "Training",
    "fit",
    "load",
    "predict",
    "predict_proba",
    "save",
    "transform",
]
