"""The settings that every deep method shares."""

import numbers
from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias, get_args

import jax
import optax

from shiftax.errors import ShiftaxError, check_choice
from shiftax.pytrees import pytree, static
from shiftax.settings import NonNegative, Positive, Share, as_tuple

AUGMENTATIONS = ("none", "scale_shift", "crop_flip", "photometric", "signal")
Augmentation: TypeAlias = str | Callable[[jax.Array, jax.Array], jax.Array]
Schedule = Literal["inverse", "constant", "cosine", "linear"]
Optimizer: TypeAlias = (
    str | optax.GradientTransformation | Callable[[jax.Array], optax.GradientTransformation]
)


def _checked_optimizer(name: str, value: Optimizer) -> Optimizer:
    if not (isinstance(value, optax.GradientTransformation) or callable(value)):
        check_choice(name, value, ("sgd", "adam", "adamw", "rmsprop"))
    return value


def _checked_augmentation(name: str, value: object) -> object:
    for one in as_tuple(value):
        if not callable(one):
            check_choice(name, one, AUGMENTATIONS)
    return as_tuple(value) if isinstance(value, list) else value


def _checked_rates(name: str, value: object) -> tuple:
    for pair in as_tuple(value):
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], numbers.Real)):
            raise ShiftaxError(
                f"{name} must be pairs of a layer and a factor, as in {{'fc8': 10}}."
            )
    return as_tuple(value)


@pytree
class Training:
    """How to train. The floats are traced, so `jax.vmap` can sweep them.

    Attributes:
        steps: number of updates.
        batch_size: rows from each domain in a step, over all devices together.
        learning_rate: the rate before the schedule scales it.
        momentum: the momentum of a named optimizer, which for Adam is β₁.
        weight_decay: the factor of the L2 penalty's gradient. "adamw" decouples it.
        decay_rate: the "inverse" schedule is (1 + decay_rate·step/steps)^−decay_power.
        decay_power: see `decay_rate`.
        layer_rates: pairs of a layer and its factor on the learning rate. A layer inside another
            is named as "outer/inner", and the innermost name counts.
        frozen: layers that are not trained.
        augmentation: "none"; for images "scale_shift", "crop_flip" or "photometric"; for windows
            "signal"; or a pure function `(key, x) -> x`, which gets a batch as floats and keeps its
            shape. Several in a tuple are applied in order.
        max_log_scale: "scale_shift" scales each axis, and "signal" each channel, by up to
            exp(±max_log_scale).
        max_shift: "scale_shift" moves each axis by up to this many pixels.
        max_slant: "scale_shift" shears by up to this many pixels sideways for each pixel down.
        crop_size: side of the squares of "crop_flip". Prediction takes the central one.
        optimizer: "sgd", "adam", "adamw" or "rmsprop"; or a function such as `optax.lamb`, which
            gets the scheduled rate and nothing else; or an Optax transformation, which brings its
            own rate. `frozen`, `layer_rates` and `bias_rate` hold for all.
        schedule: the rate's schedule: "inverse", "constant", or "cosine" or "linear" decay to 0.
        warmup: the share of the steps over which the rate first rises from 0.
        bias_rate: a factor on the learning rate of every parameter named "bias".
        decay_biases: whether those parameters get weight decay.
        share_statistics: whether the domains keep one set of running batch-norm statistics.
        max_roll: "signal" rolls a window in time by up to this share of its length.
        jitter: "signal" adds noise of this many of a channel's standard deviations in the window.
        tint: the chance that "photometric" turns an image's pixels p into abs(c − p), for a
            random colour c.
        inversion: the chance that it then turns them into 1 − p.
        max_log_gain: it then multiplies each channel by up to exp(±max_log_gain).
        max_offset: and adds up to ±max_offset to each.
        standardize: whether each image finally gets a mean of 0 in each channel, and a standard
            deviation of about 1. Prediction does the same.
        augment_teacher: whether the second pass of the teachers "pi" and "average" is augmented,
            or sees the rows as prediction does.
    """

    steps: int = static(default=1500)
    batch_size: int = static(default=64)
    learning_rate: Positive = 0.01
    momentum: Share = 0.9
    weight_decay: NonNegative = 5e-4
    decay_rate: NonNegative = 10.0
    decay_power: NonNegative = 0.75
    layer_rates: Annotated[tuple[tuple[str, float], ...], _checked_rates] = static(default=())
    frozen: tuple[str, ...] = static(default=())
    augmentation: Annotated[Augmentation | tuple[Augmentation, ...], _checked_augmentation] = (
        static(default="none")
    )
    max_log_scale: NonNegative = 0.3
    max_shift: NonNegative = 2.0
    max_slant: NonNegative = 0.0
    crop_size: int = static(default=224)
    optimizer: Annotated[Optimizer, _checked_optimizer] = static(default="sgd")
    schedule: Schedule = static(default="inverse")
    warmup: Share = 0.0
    bias_rate: NonNegative = 1.0
    decay_biases: bool = static(default=True)
    share_statistics: bool = static(default=False)
    max_roll: Share = 0.1
    jitter: NonNegative = 0.1
    tint: Share = 0.5
    inversion: Share = 0.5
    max_log_gain: NonNegative = 0.3
    max_offset: NonNegative = 0.2
    standardize: bool = static(default=False)
    augment_teacher: bool = static(default=True)

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "crop_size"):
            if getattr(self, name) < 1:
                raise ShiftaxError(f"{name} is {getattr(self, name)}. Make it 1 or more.")
        augmentation = _checked_augmentation("augmentation", self.augmentation)
        object.__setattr__(self, "augmentation", augmentation)  # A list cannot be hashed.
        check_choice("schedule", self.schedule, get_args(Schedule))
        _checked_optimizer("optimizer", self.optimizer)

    @property
    def prediction_crop(self) -> int | None:
        """The side of the central square that prediction takes, if training takes crops."""
        return self.crop_size if "crop_flip" in as_tuple(self.augmentation) else None
