"""Draws a batch's rows, each as often as its weight asks."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from shiftax.pytrees import pytree, static

_MAX_TICKETS = 2**30


@pytree
class Lottery:
    """A draw is an integer below `total`, and picks the row whose tickets cover it.

    So a row of weight 0 is never drawn, and a row of weight 2 is drawn just when one of its two
    copies would be. `ends` is the running count of tickets; None gives each row one.
    """

    num_rows: int = static()
    total: jax.Array
    ends: jax.Array | None = None

    @staticmethod
    def of(num_rows: int, weights: ArrayLike | None) -> "Lottery":
        if weights is None:
            return Lottery(num_rows, jnp.asarray(num_rows, jnp.int32))
        return Lottery(num_rows, *_tickets(jnp.asarray(weights, jnp.float32)))


@jax.jit
def _tickets(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    are_counts = (weights % 1 == 0).all() & (weights.sum() <= _MAX_TICKETS)
    tickets = jnp.where(are_counts, weights, jnp.round(weights / weights.sum() * _MAX_TICKETS))
    ends = jnp.cumsum(tickets.astype(jnp.int32), dtype=jnp.int32)
    # Another total would change every draw, so it must not depend on that rounding.
    return jnp.where(are_counts, ends[-1], _MAX_TICKETS), ends


def draw(key: jax.Array, lotteries: tuple[Lottery, ...], count: int) -> jax.Array:
    """Row numbers [len(lotteries), count], drawn independently."""
    totals = jnp.stack([lottery.total for lottery in lotteries])[:, None]
    draws = jax.random.randint(key, (len(lotteries), count), 0, totals, jnp.int32)

    def rows(ends: jax.Array | None, drawn: jax.Array) -> jax.Array:
        return drawn if ends is None else jnp.searchsorted(ends, drawn % ends[-1], side="right")

    return jnp.stack([rows(one.ends, drawn) for one, drawn in zip(lotteries, draws, strict=True)])
