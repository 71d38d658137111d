"""Knowledge distillation (Hinton et al. 2015): one small network takes the place of an ensemble.

The members hold training rows, and run partly outside JAX. The student holds only weights, and the
predictions, the estimate and the saved model are all its own. It is a linear model plus a
perceptron with layers of 128 and 64 units. A wide table is first projected, as
`shiftax.preprocessing.projection` describes.

The ensemble labels up to 100,000 real rows and 3,000 made-up ones, and the student learns its
outputs on those. Half of the made-up rows take a fifth of their cells from another row, and half
lie between two rows. Among classes, a target row that has a label is trained to get that label.

experiments/distillation_study.py measures what distilling costs. The student is plain JAX, since
importing Flax would slow every fit and every start of `shiftax predict`.
"""

import itertools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from shiftax.diagnostics import constants
from shiftax.diagnostics.calibration import normalised
from shiftax.methods.predictors import MemberOutputs, Predictor, in_batches
from shiftax.preprocessing import MIN_ROWS, Scaling, projection, steps
from shiftax.problem import Problem, Rows
from shiftax.pytrees import Array, pytree, static
from shiftax.runtime import jit_cache

if TYPE_CHECKING:
    from sklearn.linear_model import Ridge

# A long table has more to teach. It gets a step for every few of its rows, up to a limit on those.
_ROWS_FOR_A_STEP, MOST_ROWS = 5, 100_000
MADE_UP_ROWS = 3000
_SWAPPED_SHARE = 0.2
_MADE_UP_CELLS = 10_000_000
_RIDGE = 1e-4
# The root mean square of a fitted row's features is 1 on average, and seldom more than this.
_USUAL_SIZE = 2
# Inputs are padded to one of these widths, so that the compiled training serves again.
_WIDTHS = (16, 48, steps.COMPONENTS)

Layers = tuple[tuple[Any, Any], ...]


@pytree
class Student:
    """A linear model plus a multilayer perceptron, on scaled rows.

    Attributes:
      scaling: The preprocessing.
      linear: The linear model's matrix and bias.
      layers: Each layer's matrix and bias, with ReLU between them.
      is_regression: If so, the outputs are the prediction and the members' standard deviation.
        Otherwise they are logits.
      explanation: The ensemble's. It is not saved.
    """

    scaling: Scaling
    linear: tuple[np.ndarray, np.ndarray]
    layers: Layers
    is_regression: bool = static()
    explanation: Any = None

    def predict(self, x: Rows) -> np.ndarray:
        return self._predictions(self._on_host(x))

    def apply(self, x: jax.Array, origin: np.ndarray) -> jax.Array:
        with jax.default_matmul_precision("highest"):
            return self._predictions(self._outputs(self.scaling.apply(x, origin)))

    def transform(self, x: Rows, *, domain: str = "target") -> np.ndarray:
        return in_batches(lambda rows: self.scaling(rows, domain=domain).astype(np.float32), x)

    def member_outputs(self, x: Rows) -> MemberOutputs:
        """In regression, two members that have the mean and the spread of the teacher's."""
        outputs = self._on_host(x)
        predictions = self._predictions(outputs).astype(np.float64)
        if not self.is_regression:
            return MemberOutputs(predictions[None], np.ones(1))
        # Beyond the fitted rows, linear members extrapolate and the others level off.
        sizes = np.sqrt(np.mean(np.square(self.transform(x)), axis=1, keepdims=True))
        extrapolated = np.abs(predictions) * (1 - _USUAL_SIZE / np.maximum(sizes, _USUAL_SIZE))
        spread = np.maximum(np.abs(outputs[:, 1:]), extrapolated / 2)
        return MemberOutputs(np.stack([predictions - spread, predictions + spread]), np.ones(2))

    def _on_host(self, x: Rows) -> np.ndarray:
        """NumPy needs no compilation for a new number of rows, and is faster on a few."""
        with np.errstate(all="ignore"):  # An overflow is reported where the result is used.
            return in_batches(lambda rows: self._outputs(self.scaling(rows).astype(np.float32)), x)

    def _outputs(self, features: Array) -> Array:
        return _perceptron((self.linear,), features) + _perceptron(self.layers, features)

    def _predictions(self, outputs: Array) -> Array:
        if self.is_regression:
            return outputs[:, :1]
        with np.errstate(all="ignore"):
            shifted = outputs - outputs.max(axis=1, keepdims=True)
            return normalised(outputs.__array_namespace__().exp(shifted))


def _perceptron(layers: Layers, x: Array) -> Array:
    for matrix, bias in layers[:-1]:
        x = x.__array_namespace__().maximum(x @ matrix + bias, 0)
    return x @ layers[-1][0] + layers[-1][1]


def distil(
    teacher: Predictor, scaling: Scaling, problem: Problem, has_drifted: bool, seed: int
) -> Student:
    """Trains a student on the teacher's outputs, for the target's rows and for made-up ones.

    Args:
      teacher: The ensemble.
      scaling: The preprocessing that the student starts from.
      problem: The rows, in a random order.
      has_drifted: If not, the source's rows serve as further rows of the target.
      seed: Decides everything random.
    """
    random = np.random.default_rng(seed)
    rows, weights = problem.target_x[:MOST_ROWS], problem.target_weights[:MOST_ROWS]
    if not has_drifted:
        room = max(MOST_ROWS - len(rows), 0)
        rows = np.concatenate([rows, problem.source_x[:room]])
        weights = np.concatenate([weights, problem.source_weights[:room]])
    made_up = _made_up(rows, random)
    rows = np.concatenate([rows, made_up])
    made_up_share = constants.MADE_UP_SHARE * min(2 * MADE_UP_ROWS / len(weights), 1)
    shares = np.r_[
        (1 - made_up_share) * weights / weights.sum(),
        np.full(len(made_up), made_up_share / len(made_up)),
    ]
    if problem.num_classes:
        wanted = teacher.predict(rows)
        if len(labelled := np.flatnonzero(problem.is_labelled[:MOST_ROWS])):
            wanted[labelled] = np.eye(problem.num_classes)[problem.target_y[labelled]]
            shares[labelled] += constants.LABELLED_SHARE / len(labelled)
    else:
        members = teacher.member_outputs(rows)
        pooled = members.pooled() if problem.target_y is None else teacher.predict(rows)
        wanted = np.c_[pooled, np.sqrt(members.disagreement())]
    shares = np.where(np.isfinite(wanted).all(axis=1), shares, 0)
    shares, wanted = shares / shares.sum(), np.nan_to_num(wanted)
    is_regression = problem.num_classes is None
    # Beside the source's mean, that of all rows would give away a target of very few.
    first = len(problem.target_x) if len(problem.target_x) < MIN_ROWS and not has_drifted else 0

    def standardised(scaling: Scaling) -> Scaling:
        """With a last step after which the mean square of a real row's feature is 1."""
        real = steps.Sample(scaling(rows[first : len(weights)]), weights[first:])
        step = (steps.centre if scaling.target else steps.zscore)(real, real)
        if scaling.target:
            step = steps.Rescale(step.offset, step.factor * real.x.shape[1] ** 0.5)
        return scaling.then(Scaling((step,), (step,)))

    scaling = standardised(scaling)
    if projection.is_needed(problem):
        coefficients = _ridge(scaling(rows), wanted, shares, is_regression).coef_.T
        scaling = standardised(projection.fit(scaling, problem, coefficients))
    features = steps.Sample(scaling(rows).astype(np.float32), shares)
    limits = constants.REGRESSION_STEPS if is_regression else constants.CLASS_STEPS
    count = max(int(np.clip(len(weights), *limits)), len(weights) // _ROWS_FOR_A_STEP)
    linear, layers = _fit(features, wanted, is_regression, count, random)
    return Student(scaling, linear, layers, is_regression)


def _ridge(x: np.ndarray, wanted: np.ndarray, shares: np.ndarray, is_regression: bool) -> "Ridge":
    from sklearn.linear_model import Ridge

    values = wanted if is_regression else np.log(wanted + 1e-3)
    return Ridge(_RIDGE).fit(x.astype(np.float64), values, shares)


def _made_up(rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Half take some cells from a second row, and half lie on the line towards it, as in mixup."""
    half = max(min(MADE_UP_ROWS, _MADE_UP_CELLS // rows.shape[1]) // 2, 1)
    first, second = rows[random.integers(len(rows), size=(2, 2 * half))]
    is_swapped = random.random((half, rows.shape[1])) < _SWAPPED_SHARE
    mixed = first[half:] + random.uniform(0, 0.5, (half, 1)) * (second[half:] - first[half:])
    return np.concatenate([np.where(is_swapped, second[:half], first[:half]), mixed])


def _fit(
    features: steps.Sample,
    wanted: np.ndarray,
    is_regression: bool,
    count: int,
    random: np.random.Generator,
) -> tuple[tuple[np.ndarray, np.ndarray], Layers]:
    """Fits the linear model by ridge regression, and the layers to the rest in `count` steps."""
    x, shares = features.x, features.weights
    ridge = _ridge(x, wanted, shares, is_regression)
    offsets, scale = ridge.predict(x), np.ones(wanted.shape[1])
    if is_regression:
        scale = 2 * np.sqrt(shares @ np.square(wanted - offsets)) + 1e-6
        wanted, offsets = (wanted - offsets) / scale, 0 * offsets

    # The layers read at most the leading axes of a projection, which bounds the training's cost.
    axes = np.eye(x.shape[1], min(x.shape[1], steps.COMPONENTS), dtype=np.float32)
    inputs = x @ axes
    factor = 1 / (np.sqrt(shares @ np.square(inputs).mean(axis=1)) or 1)
    used, width = axes.shape[1], next(one for one in _WIDTHS if one >= axes.shape[1])
    inputs = np.pad(factor * inputs, ((0, 0), (0, width - used)))
    sizes = list(itertools.pairwise((width, *constants.HIDDEN, wanted.shape[1])))
    deviations = (used**-0.5, constants.HIDDEN[0] ** -0.5, 0)
    layers = tuple(
        (random.normal(0, deviation, size).astype(np.float32), np.zeros(size[1], np.float32))
        for deviation, size in zip(deviations, sizes, strict=True)
    )
    usual = constants.REGRESSION_STEPS[1]
    most = usual if count <= usual else MOST_ROWS // _ROWS_FOR_A_STEP
    batches = random.choice(len(x), (most, constants.BATCH), p=shares).astype(np.int32)
    size = jit_cache.padded_size(len(x))
    data = [jit_cache.padded(one.astype(np.float32), size) for one in (inputs, offsets, wanted)]
    (first, bias), *middle, last = jit_cache.run(
        _train, layers, data, batches, np.int32(count), is_regression=is_regression
    )
    layers = ((factor * axes @ first[:used], bias), *middle, (last[0] * scale, last[1] * scale))
    trained = (ridge.coef_.T, ridge.intercept_), layers
    return jax.tree.map(lambda values: np.ascontiguousarray(values, np.float32), trained)


def _train(
    layers: Layers,
    data: list[jax.Array],
    batches: jax.Array,
    count: jax.Array,
    *,
    is_regression: bool,
) -> Layers:
    """AdamW on the cross-entropy to the teacher's probabilities, or on the Huber loss."""
    import optax

    def rate(
        step: jax.typing.ArrayLike,
    ) -> jax.Array:  # Optax's schedules cannot take a traced length.
        return constants.LEARNING_RATE * jnp.minimum((step + 1) / 30, 1) * (1 - step / count)

    def loss(layers: Layers, inputs: jax.Array, offsets: jax.Array, wanted: jax.Array) -> jax.Array:
        outputs = offsets + _perceptron(layers, inputs)
        if is_regression:  # The members' spread matters less than the prediction.
            return jnp.mean(optax.huber_loss(outputs, wanted, delta=0.1) * jnp.array([1, 0.2]))
        return jnp.mean(optax.softmax_cross_entropy(outputs, wanted))

    def step(
        index: jax.Array, state: tuple[Layers, optax.OptState]
    ) -> tuple[Layers, optax.OptState]:
        layers, moments = state
        gradients = jax.grad(loss)(layers, *(values[batches[index]] for values in data))
        updates, moments = optimizer.update(gradients, moments, layers)
        return optax.apply_updates(layers, updates), moments

    optimizer = optax.adamw(rate, b2=0.99, weight_decay=constants.WEIGHT_DECAY)
    return jax.lax.fori_loop(0, count, step, (layers, optimizer.init(layers)))[0]
