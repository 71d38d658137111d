"""What every deep method is: a sum of weighted terms, made from both domains' activations."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.pytrees import pytree, static

_SUPERVISED = ("classification", "regression")


class Batch(NamedTuple):
    """What an objective sees of one step.

    Attributes:
        source: the network's activations by name, each [n, d].
        target: the same for the target rows.
        source_labels: [n]; classes, or z-scored floats in regression. None in a fit that has no
            source, where `source` repeats `target`.
        teacher_probabilities: [n, classes] for the target rows, with no gradient.
        progress: step / steps.
    """

    source: dict[str, jax.Array]
    target: dict[str, jax.Array]
    source_labels: jax.Array
    teacher_probabilities: jax.Array
    progress: jax.Array

    def layer(self, name: str) -> tuple[jax.Array, jax.Array]:
        """The source's and the target's activations of one layer."""
        if name not in self.source:
            raise ShiftaxError(
                f"The method reads the layer {name!r}, which the network lacks. "
                f"It has: {', '.join(self.source)}."
            )
        return self.source[name], self.target[name]


class Term(NamedTuple):
    """A part of the loss, which is the sum of weight × value. The logs show the value."""

    weight: ArrayLike
    value: jax.Array


@pytree
class Objective:
    """The loss on the source's labels, to which a method adds its own terms.

    A subclass is a `@pytree` whose fields are its settings. It extends `terms`, and any other
    method that it needs. `a + b` has the terms of both, with the loss on the labels only once.

    Attributes:
        adapts: whether it reads the target.
        regresses: whether it can predict a number. The loss on the labels is then Huber's.
        needs_source: whether it reads the source.
    """

    adapts: ClassVar[bool] = True
    regresses: ClassVar[bool] = True
    needs_source: ClassVar[bool] = True

    def init_heads(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        """The objective's own parameters, such as a discriminator's, trained with the network."""
        return {}

    def init_state(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        """Arrays that it carries from step to step, and that no gradient changes."""
        return {}

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        """The loss's terms by name. `heads` has the entries of `init_heads` and `init_state`."""
        logits, labels = batch.source["logits"], batch.source_labels
        if labels is None:
            return {}
        if jnp.issubdtype(labels.dtype, jnp.floating):
            # Its gradient is bounded, as the cross-entropy's is, so the same rates suit both.
            return {"regression": Term(1.0, optax.huber_loss(logits[:, 0], labels).mean())}
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return {"classification": Term(1.0, errors.mean())}

    def next_state(self, heads: dict[str, Any], batch: Batch) -> dict[str, Any]:
        """The entries of the state that this step changes."""
        return {}

    def metrics(self, heads: dict[str, Any], batch: Batch) -> dict[str, jax.Array]:
        """Scalars that are logged and plotted beside the terms."""
        return {}

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        """Layers of the network, each with whether this step must leave it as it is."""
        return {}

    def without(self, *names: str) -> "Objective":
        """The same objective, less the terms that have these names in the logs."""
        return Sum((self,), names)

    def __add__(self, other: "Objective") -> "Objective":
        return Sum((self, other)) if isinstance(other, Objective) else NotImplemented


@pytree
class SourceOnly(Objective):
    """No adaptation: the target is never read, not even for batch-norm statistics."""

    adapts: ClassVar[bool] = False


@pytree
class Sum(Objective):
    """The terms of several objectives, each of which keeps its own heads and state."""

    parts: tuple[Objective, ...]
    dropped: tuple[str, ...] = static(default=())

    @property
    def adapts(self) -> bool:  # type: ignore[override]
        return any(part.adapts for part in self.parts)

    @property
    def regresses(self) -> bool:  # type: ignore[override]
        return all(part.regresses for part in self.parts)

    @property
    def needs_source(self) -> bool:  # type: ignore[override]
        return any(part.needs_source for part in self.parts)

    def init_heads(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        return {f"heads_{n}": part.init_heads(key, batch) for n, part in enumerate(self.parts)}

    def init_state(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        return {f"state_{n}": part.init_state(key, batch) for n, part in enumerate(self.parts)}

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        each = (part.terms(own, batch) for part, own in self._with_heads(heads))
        terms = _merged(each, once=_SUPERVISED)
        for name in self.dropped:
            check_choice("A term to leave out", name, terms)
        return {name: term for name, term in terms.items() if name not in self.dropped}

    def next_state(self, heads: dict[str, Any], batch: Batch) -> dict[str, Any]:
        return {
            f"state_{n}": heads[f"state_{n}"] | part.next_state(own, batch)
            for n, (part, own) in enumerate(self._with_heads(heads))
        }

    def metrics(self, heads: dict[str, Any], batch: Batch) -> dict[str, jax.Array]:
        return _merged(part.metrics(own, batch) for part, own in self._with_heads(heads))

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        held: dict[str, ArrayLike] = {}
        for part in self.parts:
            for name, now in part.held_layers(batch).items():
                held[name] = jnp.logical_or(held.get(name, False), now)
        return held

    def _with_heads(self, heads: dict[str, Any]) -> Iterator[tuple[Objective, dict[str, Any]]]:
        for n, part in enumerate(self.parts):
            yield part, beside_state(heads[f"heads_{n}"], heads[f"state_{n}"])


def beside_state(heads: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    return {**heads, **state} if state else heads


def components(objective: Objective) -> list[Objective]:
    """The objectives that were added up to give this one, in order."""
    if not isinstance(objective, Sum):
        return [objective]
    return [one for part in objective.parts for one in components(part)]


def with_components(objective: Objective, new: Iterator[Objective]) -> Objective:
    """Undoes `components`."""
    if not isinstance(objective, Sum):
        return next(new)
    parts = tuple(with_components(part, new) for part in objective.parts)
    return dataclasses.replace(objective, parts=parts)


def free_name(name: str, taken: Collection[str]) -> str:
    """The name itself, or else the first of name_2, name_3, … that is not taken."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(one for one in (name, *numbered) if one not in taken)


def _merged(named: Iterable[dict[str, Any]], once: Collection[str] = ()) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for values in named:
        for name, value in values.items():
            merged.setdefault(name if name in once else free_name(name, merged), value)
    return merged
