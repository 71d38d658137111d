"""The three examples beside CAT: shiftax run --config=docs/examples/study.py"""

from aad import AaD
from deepjdot import DeepJdot
from sdat import Sdat

from shiftax import benchmarks


def get_config():
    config = benchmarks.get_config("later_office31")
    config.suites = ("office31", "images")
    config.methods = ("source_only", "cat", AaD(), Sdat(), DeepJdot())
    return config
