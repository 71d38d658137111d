"""Teachers, which give the pseudo-labels of the target rows in a batch."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax

from shiftax.deep.objective import Objective, components
from shiftax.errors import check_choice
from shiftax.kernels import matmul
from shiftax.models.network import Params
from shiftax.pytrees import pytree
from shiftax.settings import Share

Memory: TypeAlias = Any  # Any pytree of arrays, as each teacher chooses.
SecondPass = Callable[[Params], jax.Array]


@pytree
class Teacher:
    """The student's own prediction, as in CAT's released code. Other teachers subclass it.

    An objective picks its teacher with a field `teacher`, which holds one or a name in `TEACHERS`.
    """

    def init_memory(self, params: Params, num_rows: int, num_classes: int) -> Memory:
        """Initialises the state kept between steps, for a target of `num_rows` rows."""
        return None

    def teach(
        self,
        memory: Memory,
        params: Params,
        rows: jax.Array,
        logits: jax.Array,
        second_pass: SecondPass,
    ) -> tuple[jax.Array, Memory]:
        """Returns class probabilities [n, classes] and the new memory, both without gradient.

        Args:
            memory: from `init_memory`, or from the step before.
            params: the student's trained parameters.
            rows: the batch's row numbers in the target, [n].
            logits: the student's, [n, classes].
            second_pass: maps parameters to the logits of the same rows under fresh noise.
        """
        return jax.nn.softmax(logits), memory


@pytree
class PiModel(Teacher):
    """The Π-model: a second forward pass, with other dropout and augmentation."""

    def teach(
        self,
        memory: Memory,
        params: Params,
        rows: jax.Array,
        logits: jax.Array,
        second_pass: SecondPass,
    ) -> tuple[jax.Array, Memory]:
        return jax.nn.softmax(second_pass(params)), memory


@pytree
class TemporalEnsemble(Teacher):
    """Temporal ensembling: an exponential moving average of each row's predictions."""

    ensemble_decay: Share = 0.6

    def init_memory(self, params: Params, num_rows: int, num_classes: int) -> Memory:
        return jnp.zeros((num_rows, num_classes), jnp.float32)

    def teach(
        self,
        memory: Memory,
        params: Params,
        rows: jax.Array,
        logits: jax.Array,
        second_pass: SecondPass,
    ) -> tuple[jax.Array, Memory]:
        # A row drawn twice gets the mean of its predictions, whichever write comes last.
        same_row = (rows[:, None] == rows).astype(jnp.float32)
        current = matmul(same_row, jax.nn.softmax(logits)) / same_row.sum(1)[:, None]
        ensemble = self.ensemble_decay * memory[rows] + current
        return ensemble / ensemble.sum(axis=1, keepdims=True), memory.at[rows].set(ensemble)


@pytree
class MeanTeacher(Teacher):
    """Mean teacher: a second pass with an exponential moving average of the weights."""

    average_decay: Share = 0.99

    def init_memory(self, params: Params, num_rows: int, num_classes: int) -> Memory:
        return params

    def teach(
        self,
        memory: Memory,
        params: Params,
        rows: jax.Array,
        logits: jax.Array,
        second_pass: SecondPass,
    ) -> tuple[jax.Array, Memory]:
        memory = optax.incremental_update(params, memory, 1 - self.average_decay)
        return jax.nn.softmax(second_pass(memory)), memory


TEACHERS: dict[str, type[Teacher]] = {
    "self": Teacher,
    "pi": PiModel,
    "temporal": TemporalEnsemble,
    "average": MeanTeacher,
}


def checked_teacher(name: str, value: str | Teacher) -> str | Teacher:
    if not isinstance(value, Teacher):
        check_choice(name, value, TEACHERS)
    return value


def teacher_of(objective: Objective) -> Teacher:
    """Finds the teacher of the first component that chooses one, or else the default.

    A teacher that is chosen by name takes its settings from that component's fields.
    """
    for part in components(objective):
        chosen: str | Teacher = getattr(part, "teacher", "self")
        if isinstance(chosen, Teacher):
            return chosen
        if chosen != "self" and chosen in TEACHERS:
            names = [field.name for field in dataclasses.fields(TEACHERS[chosen])]
            return TEACHERS[chosen](
                **{one: getattr(part, one) for one in names if one in vars(part)}
            )
    return Teacher()
