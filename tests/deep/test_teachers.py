import jax
import numpy as np
from scipy.special import softmax

from shiftax.deep import OBJECTIVES, TEACHERS, teachers

FIRST, SECOND = np.float32([[2, 0], [0, 1]]), np.float32([[0, 3], [1, 1]])


def teach(teacher, memory, rows, logits, params=SECOND):
    """The parameters stand for the logits of the second pass."""
    chosen = teachers.teacher_of(OBJECTIVES["cat"](teacher=teacher, average_decay=0.75))

    @jax.jit
    def run(memory, rows, logits, params):
        if memory is None:
            memory = chosen.init_memory(FIRST, 3, 2)
        return chosen.teach(memory, params, rows, logits, abs)

    return run(memory, np.array(rows), logits, params)


def test_self_and_pi_read_the_first_and_the_second_pass():
    np.testing.assert_allclose(teach("self", None, [0, 1], FIRST)[0], softmax(FIRST, 1), 1e-5)
    np.testing.assert_allclose(teach("pi", None, [0, 1], FIRST)[0], softmax(SECOND, 1), 1e-5)


def test_the_temporal_ensemble_corrects_each_rows_own_bias():
    _, memory = teach("temporal", None, [0, 1], FIRST)
    probabilities, _ = teach("temporal", memory, [1, 2], SECOND)
    first, second = softmax(FIRST, 1), softmax(SECOND, 1)
    seen_twice = (0.6 * 0.4 * first[1] + 0.4 * second[0]) / (1 - 0.6**2)
    np.testing.assert_allclose(probabilities, [seen_twice, second[1]], 1e-5)


def test_a_row_drawn_twice_counts_once():
    _, memory = teach("temporal", None, [2, 2], FIRST)
    np.testing.assert_allclose(memory, [[0, 0], [0, 0], softmax(FIRST, 1).mean(0)], 1e-5)


def test_the_average_teacher_follows_the_student():
    probabilities, memory = teach("average", None, [0, 1], FIRST)
    np.testing.assert_allclose(memory, 0.75 * FIRST + 0.25 * SECOND)
    np.testing.assert_allclose(probabilities, softmax(memory, 1), 1e-5)


def test_a_teacher_is_a_value_that_a_sum_takes_from_its_parts():
    mine = TEACHERS["temporal"](0.3)
    assert teachers.teacher_of(OBJECTIVES["dan"]() + OBJECTIVES["cat"](teacher=mine)) is mine
    assert teachers.teacher_of(OBJECTIVES["cat"](teacher="temporal", ensemble_decay=0.3)) == mine
