"""The base class of the deep methods, sums of them, and the ramps of their loss weights."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from shiftax.errors import ShiftaxError, check_choice
from shiftax.models.network import Activations, Params
from shiftax.pytrees import pytree, static

# An objective's own arrays by name: trainable heads, such as a discriminator, and its state.
Heads = dict[str, Any]
T = TypeVar("T")

_SUPERVISED = ("classification", "regression")


class Batch(NamedTuple):
    """One step's inputs, activations and labels, from which an objective computes its terms.

    Attributes:
        source: the network's activations by name, each [n, d].
        target: the same for the target rows.
        source_labels: [n]; classes, or z-scored floats in regression. None in a fit that has no
            source, where `source` repeats `target`.
        teacher_probabilities: [n, classes] for the target rows, with no gradient.
        progress: step / steps.
        source_inputs, target_inputs: the rows before any augmentation, as floats, [n, ...].
        source_rows, target_rows: their row numbers, [n].
        source_domains: each source row's domain, from 0, [n].
        key: a random key, which is new at each step.
        params: the network's trainable parameters, by layer.
        forward: `forward(x, key)` augments inputs as `Training` says, and gives their activations
            in training mode, with gradients. It leaves the batch-norm statistics as they are.
            `forward(x, key, params=other)` runs the network under other trainable parameters.
        source_size, target_size: the number of rows in each whole domain, as plain integers.
    """

    source: Activations
    target: Activations
    source_labels: jax.Array
    teacher_probabilities: jax.Array
    progress: jax.Array
    source_inputs: Any = None
    target_inputs: Any = None
    source_rows: Any = None
    target_rows: Any = None
    source_domains: Any = None
    key: Any = None
    params: Params = {}  # noqa: RUF012
    forward: Callable[..., Activations] = None  # type: ignore[assignment]
    source_size: int = 0
    target_size: int = 0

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
    """The supervised loss on the source, to which a method adds its own terms.

    A subclass is a `@pytree` whose fields are its settings. It extends `terms`, and any other
    method that it needs. `a + b` has the terms of both, with the supervised loss only once.

    Attributes:
        adapts: whether it reads the target rows.
        regresses: whether it supports regression, where the supervised loss is Huber's.
        needs_source: whether it reads the source.
        target_pass_every: if not 0, `after_target_pass` is called before the first step, and then
            every so many steps. A subclass declares it as a static setting.
        reweight_classes: a setting of every objective, for a target whose classes have other
            shares than the source's. All terms then get source batches with the target's estimated
            shares. In a sum it holds for the whole, and without `adapts` it does nothing.
    """

    adapts: ClassVar[bool] = True
    regresses: ClassVar[bool] = True
    needs_source: ClassVar[bool] = True
    target_pass_every = 0  # With no annotation it is no field, and a subclass may make it one.

    reweight_classes: bool = static(default=False, kw_only=True)

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        """Initialises the objective's own trainable parameters, such as a discriminator's."""
        return {}

    def init_state(self, key: jax.Array, batch: Batch) -> Heads:
        """Initialises the arrays that are carried between steps and get no gradient."""
        return {}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        """The loss's terms by name. `heads` has the entries of `init_heads` and `init_state`."""
        logits, labels = batch.source["logits"], batch.source_labels
        if labels is None:
            return {}
        if jnp.issubdtype(labels.dtype, jnp.floating):
            # Its gradient is bounded, as the cross-entropy's is, so the same rates suit both.
            return {"regression": Term(1.0, optax.huber_loss(logits[:, 0], labels).mean())}
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return {"classification": Term(1.0, errors.mean())}

    def next_state(self, heads: Heads, batch: Batch) -> Heads:
        """Returns the entries of the state that this step changes."""
        return {}

    def after_target_pass(self, heads: Heads, target: Activations, step: jax.Array) -> Heads:
        """Returns the entries of the state that a pass over the whole target changes.

        `target` holds "hidden" and "logits", [target_size, d], computed as in prediction, and the
        rows' "weights", which sum to 1. A row of weight 0 is never read, so a random other row
        takes its place.
        """
        return {}

    def metrics(self, heads: Heads, batch: Batch) -> dict[str, jax.Array]:
        """Scalars that are logged and plotted beside the terms."""
        return {}

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        """Maps names of layers to whether they are frozen for this step, which may be traced."""
        return {}

    def without(self, *names: str) -> "Objective":
        """Returns the objective without the named terms. The names are those in the logs."""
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

    @property
    def target_pass_every(self) -> int:  # type: ignore[override]
        return math.gcd(*(part.target_pass_every for part in self.parts))

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        return {f"heads_{n}": part.init_heads(key, batch) for n, part in enumerate(self.parts)}

    def init_state(self, key: jax.Array, batch: Batch) -> Heads:
        return {f"state_{n}": part.init_state(key, batch) for n, part in enumerate(self.parts)}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        each = (part.terms(own, batch) for part, own in self._with_heads(heads))
        terms = _merged(each, once=_SUPERVISED)
        for name in self.dropped:
            check_choice("A term to leave out", name, terms)
        return {name: term for name, term in terms.items() if name not in self.dropped}

    def next_state(self, heads: Heads, batch: Batch) -> Heads:
        return {
            f"state_{n}": updated(heads[f"state_{n}"], part.next_state(own, batch))
            for n, (part, own) in enumerate(self._with_heads(heads))
        }

    def after_target_pass(self, heads: Heads, target: Activations, step: jax.Array) -> Heads:
        changed = {}
        for n, (part, own) in enumerate(self._with_heads(heads)):
            if part.target_pass_every:
                old = heads[f"state_{n}"]
                new = updated(old, part.after_target_pass(own, target, step))
                is_due = step % part.target_pass_every == 0
                changed[f"state_{n}"] = optax.tree.where(is_due, new, old)
        return changed

    def metrics(self, heads: Heads, batch: Batch) -> dict[str, jax.Array]:
        return _merged(part.metrics(own, batch) for part, own in self._with_heads(heads))

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        held: dict[str, ArrayLike] = {}
        for part in self.parts:
            for name, now in part.held_layers(batch).items():
                held[name] = jnp.logical_or(held.get(name, False), now)
        return held

    def _with_heads(self, heads: Heads) -> Iterator[tuple[Objective, Heads]]:
        for n, part in enumerate(self.parts):
            yield part, with_state(heads[f"heads_{n}"], heads[f"state_{n}"])


def with_state(heads: Heads, state: Heads) -> Heads:
    """Merges the heads and the state into the one dict that `Objective.terms` receives."""
    return {**heads, **state} if state else heads


def updated(state: Heads, changed: Heads) -> Heads:
    """Replaces entries of the state. A misspelt name would otherwise leave its entry as it was."""
    if unknown := changed.keys() - state.keys():
        raise ShiftaxError(
            f"The objective changes {min(unknown)!r}, which its init_state does not give. "
            f"That gives: {', '.join(state) or 'nothing'}."
        )
    return state | changed


def components(objective: Objective) -> list[Objective]:
    """Flattens a sum into the objectives that were added, in order."""
    if not isinstance(objective, Sum):
        return [objective]
    return [one for part in objective.parts for one in components(part)]


def with_components(objective: Objective, new: Iterator[Objective]) -> Objective:
    """Rebuilds a sum with its components replaced, in order, by those from `new`."""
    if not isinstance(objective, Sum):
        return next(new)
    parts = tuple(with_components(part, new) for part in objective.parts)
    return dataclasses.replace(objective, parts=parts)


def unique_name(name: str, taken: Collection[str]) -> str:
    """The name itself, or else the first of name_2, name_3, … that is not taken."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(one for one in (name, *numbered) if one not in taken)


def _merged(named: Iterable[dict[str, T]], once: Collection[str] = ()) -> dict[str, T]:
    """Merges dicts and numbers the repeated keys. Of a key in `once`, only the first is kept."""
    merged: dict[str, T] = {}
    for values in named:
        for name, value in values.items():
            merged.setdefault(name if name in once else unique_name(name, merged), value)
    return merged


def sigmoid_ramp(progress: jax.Array, rate: ArrayLike) -> jax.Array:
    """DANN's ramp, 2 / (1 + exp(−rate·progress)) − 1, which rises from 0 toward 1."""
    return jnp.tanh(rate * progress / 2)


def delayed_ramp(progress: jax.Array, start: ArrayLike, length: ArrayLike) -> jax.Array:
    """CAT's ramp: 0 until `start`, exp(−10·(1 − t)) as t goes from 0 to 1 over `length`, then 1."""
    elapsed = progress - start
    done = jnp.where(elapsed >= length, 1, elapsed / length)
    return jnp.where(elapsed < 0, 0, jnp.exp(-10 * (1 - done)))
