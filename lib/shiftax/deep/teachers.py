"""The teachers that label the target rows of a batch.

- "self": the student's own prediction, as in CAT's released code.
- "pi": a second pass, with other dropout and augmentation (the Π model).
- "temporal": a moving average of each row's predictions (the temporal ensemble).
- "average": a second pass with a moving average of the student's weights (the mean teacher).

An objective picks one with a field `teacher`; without that field it gets "self".
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from shiftax.kernels import matmul

TEACHERS = ("self", "pi", "temporal", "average")


def initial_memory(objective: Any, params: Any, num_rows: int, num_classes: int) -> Any:
    """What the teacher carries from step to step."""
    match getattr(objective, "teacher", "self"):
        case "temporal":
            return jnp.zeros((num_rows, num_classes), jnp.float32)
        case "average":
            return jax.tree.map(jnp.copy, params)  # A step cannot donate one buffer twice.
    return None


def teach(
    objective: Any,
    memory: Any,
    *,
    params: Any,
    rows: jax.Array,
    student_logits: jax.Array,
    second_pass: Callable[[Any], jax.Array],
) -> tuple[jax.Array, Any]:
    """The class probabilities of the target's `rows`, and the new memory, with no gradient.

    `second_pass` maps parameters to the logits of the same rows under fresh noise.
    """
    params, student_logits = jax.lax.stop_gradient((params, student_logits))
    match getattr(objective, "teacher", "self"):
        case "pi":
            return jax.nn.softmax(second_pass(params)), memory
        case "temporal":
            # A row drawn twice gets the mean of its predictions, so the order of writes is moot.
            same_row = (rows[:, None] == rows).astype(jnp.float32)
            current = matmul(same_row, jax.nn.softmax(student_logits)) / same_row.sum(1)[:, None]
            ensemble = objective.ensemble_decay * memory[rows] + current
            return ensemble / ensemble.sum(axis=1, keepdims=True), memory.at[rows].set(ensemble)
        case "average":
            memory = optax.incremental_update(params, memory, 1 - objective.average_decay)
            return jax.nn.softmax(second_pass(memory)), memory
    return jax.nn.softmax(student_logits), memory
