"""What it takes to add a method from outside the package."""

from shiftax.methods.contract import Method
from shiftax.methods.registry import register
from shiftax.problem import Problem
from shiftax.settings import NonNegative, Positive, Share
from shiftax.shallow.maps import Project, Translate
from shiftax.shallow.stages import Fit

__all__ = [
    "Fit",
    "Method",
    "NonNegative",
    "Positive",
    "Problem",
    "Project",
    "Share",
    "Translate",
    "register",
]
