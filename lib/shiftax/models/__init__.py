"""Flax networks, and the adapters that let the train step use any of them."""

from shiftax.models.adapters import from_linen, from_nnx
from shiftax.models.backbones import pretrained
from shiftax.models.dense import DenseHead
from shiftax.models.digits import DigitNetwork
from shiftax.models.network import Network
from shiftax.models.signals import SignalNetwork

__all__ = [
    "DenseHead",
    "DigitNetwork",
    "Network",
    "SignalNetwork",
    "from_linen",
    "from_nnx",
    "pretrained",
]
