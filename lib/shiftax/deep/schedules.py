"""The papers' schedules, as functions of progress: 0 at the first step, 1 after the last."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def inverse_decay(progress: jax.Array, rate: ArrayLike, power: ArrayLike) -> jax.Array:
    """(1 + rate·progress)^−power, the factor on the learning rate."""
    return (1 + rate * progress) ** -jnp.asarray(power)


def sigmoid_ramp(progress: jax.Array, rate: ArrayLike) -> jax.Array:
    """2 / (1 + exp(−rate·progress)) − 1, which rises from 0 toward 1 (Ganin and Lempitsky)."""
    return jnp.tanh(rate * progress / 2)


def delayed_ramp(progress: jax.Array, start: ArrayLike, length: ArrayLike) -> jax.Array:
    """0 until `start`, then exp(−10·(1 − t)) as t goes from 0 to 1 over `length`, then 1."""
    elapsed = progress - start
    done = jnp.where(elapsed >= length, 1, elapsed / length)
    return jnp.where(elapsed < 0, 0, jnp.exp(-10 * (1 - done)))
