"""Objectives that sharpen the target's predictions, and compare no domains."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util
from jax.typing import ArrayLike

from shiftax import losses
from shiftax.deep import inputs
from shiftax.deep.objective import Batch, Heads, Objective, Term, sigmoid_ramp
from shiftax.kernels import matmul, unit_rows
from shiftax.models.network import Activations
from shiftax.pytrees import pytree, static
from shiftax.settings import NonNegative, Positive, Share


@pytree
class Mcc(Objective):
    """Minimum class confusion (Jin et al. 2020): no two classes should share target rows.

    Adds μ·`class_confusion`; see `losses.minimum_class_confusion`. It assumes that the classes form
    clusters, and that a batch holds most of them. From "Minimum Class Confusion for Versatile
    Domain Adaptation", ECCV 2020.

    Attributes:
        mcc_weight: μ.
        temperature: T, which softens the probabilities.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    mcc_weight: NonNegative = 1.0
    temperature: Positive = 2.5
    ramp_rate: NonNegative = 10.0

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        weight = self.mcc_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        value = losses.minimum_class_confusion(batch.target["logits"], temperature=self.temperature)
        return super().terms(heads, batch) | {"class_confusion": Term(weight, value)}


@pytree
class InfoMax(Objective):
    """Information maximisation (Krause et al. 2010): confident target rows, in every class.

    Adds μ·`information`; see `losses.information_maximization`. It keeps one class from absorbing
    another, and so assumes classes of about equal size. From "Discriminative Clustering by
    Regularized Information Maximization", NeurIPS 2010.

    Attributes:
        infomax_weight: μ.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    infomax_weight: NonNegative = 0.3
    ramp_rate: NonNegative = 10.0

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        weight = self.infomax_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        value = losses.information_maximization(batch.target["logits"])
        return super().terms(heads, batch) | {"information": Term(weight, value)}


@pytree
class Shot(Objective):
    """Source hypothesis transfer (Liang et al. 2020): adapts a trained network with no source rows.

    It freezes the classifier layer, and trains the features on `information` (see
    `losses.information_maximization`) + β·`pseudo_labels`, the cross-entropy to each row's nearest
    centroid by cosine. As in the paper the centroids come from a pass over the whole target, and
    are found twice: from the probabilities, and then from the labels that those give. It assumes
    classes of about equal size. From "Do We Really Need to Access the Source Data?", ICML 2020.

    Attributes:
        information_weight: the weight of `information`.
        pseudo_label_weight: β.
        source_share: if `fit` gets a source, the share of the steps that first train on it alone.
        classifier_layer: the layer that gives the logits.
        centroid_decay: while it trains on the source, the centroids are running means over the
            batches, with this decay, so that they are fresh when it starts to adapt.
        target_pass_every: the steps between passes over the whole target.
    """

    regresses: ClassVar[bool] = False
    needs_source: ClassVar[bool] = False

    information_weight: NonNegative = 1.0
    pseudo_label_weight: NonNegative = 0.3
    source_share: Share = 0.5
    classifier_layer: str = static(default="fc8")
    centroid_decay: Share = 0.9
    target_pass_every: int = static(default=50)

    def init_state(self, key: jax.Array, batch: Batch) -> Heads:
        shape = (2, batch.target["logits"].shape[1], batch.target["hidden"].shape[1])
        return super().init_state(key, batch) | {"centroids": jnp.zeros(shape, jnp.float32)}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        adapting, logits = _is_adapting(batch, self.source_share), batch.target["logits"]
        labels = _nearest(unit_rows(batch.target["hidden"]), heads["centroids"][-1])
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return _unless(adapting, super().terms(heads, batch)) | {
            "information": Term(
                adapting * self.information_weight, losses.information_maximization(logits)
            ),
            "pseudo_labels": Term(adapting * self.pseudo_label_weight, errors.mean()),
        }

    def next_state(self, heads: Heads, batch: Batch) -> Heads:
        running = _centroids(batch.target, self.centroid_decay * heads["centroids"])
        centroids = jnp.where(_is_adapting(batch, self.source_share), heads["centroids"], running)
        return super().next_state(heads, batch) | {"centroids": centroids}

    def after_target_pass(self, heads: Heads, target: Activations, step: jax.Array) -> Heads:
        centroids = _centroids(target, jnp.zeros_like(heads["centroids"]))
        return super().after_target_pass(heads, target, step) | {"centroids": centroids}

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        return super().held_layers(batch) | {
            self.classifier_layer: _is_adapting(batch, self.source_share)
        }


def _centroids(target: Activations, past: jax.Array) -> jax.Array:
    """Adds these rows to the unnormalised centroids of SHOT's two rounds, [2, C, d]."""
    features, memberships = unit_rows(target["hidden"]), jax.nn.softmax(target["logits"])
    weighted = features * jnp.reshape(target.get("weights", 1.0), (-1, 1))
    first = past[0] + matmul(memberships.T, weighted)
    memberships = jax.nn.one_hot(_nearest(features, first), len(first), dtype=features.dtype)
    return jnp.stack([first, past[1] + matmul(memberships.T, weighted)])


def _nearest(features: jax.Array, centroids: jax.Array) -> jax.Array:
    return matmul(features, unit_rows(centroids).T).argmax(axis=1)


@pytree
class FixMatch(Objective):
    """FixMatch (Sohn et al. 2020): a strongly perturbed target row must keep its confident label.

    Adds μ·`consistency`, the cross-entropy of the strong view to the label of the usual one, on the
    rows where that is confident. The strong view comes before any augmentation of `Training`. For
    images, [n, height, width, 1 or 3], it is an affine warp, a gain, an offset and Cutout, where
    the paper's is RandAugment and Cutout. Other rows get dropout and Gaussian noise. From
    "FixMatch: Simplifying Semi-Supervised Learning with Consistency and Confidence", NeurIPS 2020.

    Attributes:
        consistency_weight: μ.
        confidence: the least probability of a label that is used.
        input_dropout: the share of the inputs that the strong view of other rows drops.
        input_noise: the noise's standard deviation, as a multiple of the inputs'.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    consistency_weight: NonNegative = 1.0
    confidence: Share = 0.95
    input_dropout: Share = 0.3
    input_noise: NonNegative = 0.5
    ramp_rate: NonNegative = 10.0

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        x, (dropping, noising, passing) = batch.target_inputs, jax.random.split(batch.key, 3)
        if x.ndim == 4 and x.shape[3] in (1, 3):
            strong = inputs.strong_view(dropping, x)
        else:
            is_kept = jax.random.uniform(dropping, x.shape, x.dtype) >= self.input_dropout
            noise = self.input_noise * x.std() * jax.random.normal(noising, x.shape, x.dtype)
            strong = x * is_kept / jnp.maximum(1 - self.input_dropout, 1e-6) + noise
        weak = batch.teacher_probabilities
        errors = optax.softmax_cross_entropy_with_integer_labels(
            batch.forward(strong, passing)["logits"], weak.argmax(axis=1)
        )
        value = jnp.mean(errors * (weak.max(axis=1) >= self.confidence))
        weight = self.consistency_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        return super().terms(heads, batch) | {"consistency": Term(weight, value)}


@pytree
class Tent(Objective):
    """Test-time entropy minimisation (Wang et al. 2021): adapts a trained network with no source.

    It lowers each batch's `entropy` under the batch's own statistics, and trains only the scales
    and offsets of the normalisation layers: the parameters "scale", and each "bias" beside one. A
    network that has none trains its biases. From "Tent: Fully Test-Time Adaptation by Entropy
    Minimization", ICLR 2021.

    Attributes:
        entropy_weight: the weight of `entropy`.
        source_share: if `fit` gets a source, the share of the steps that first train on it alone.
    """

    regresses: ClassVar[bool] = False
    needs_source: ClassVar[bool] = False

    entropy_weight: NonNegative = 0.1
    source_share: Share = 0.5

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        adapting, on_source = _is_adapting(batch, self.source_share), super().terms(heads, batch)
        entropy = Term(adapting * self.entropy_weight, losses.entropy(batch.target["logits"]))
        return _unless(adapting, on_source) | {"entropy": entropy}

    def held_layers(self, batch: Batch) -> dict[str, ArrayLike]:
        paths = list(traverse_util.flatten_dict(batch.params))
        norms = {path[:-1] for path in paths if path[-1] == "scale"}
        held = (
            "/".join(map(str, path))
            for path in paths
            if path[-1] not in ("scale", "bias") or (norms and path[:-1] not in norms)
        )
        return super().held_layers(batch) | dict.fromkeys(
            held, _is_adapting(batch, self.source_share)
        )


def _is_adapting(batch: Batch, source_share: ArrayLike) -> jax.Array:
    """Whether a source-free method is past its training on the source, if it has one."""
    return jnp.logical_or(batch.source_labels is None, batch.progress >= source_share)


def _unless(is_off: jax.Array, terms: dict[str, Term]) -> dict[str, Term]:
    return {name: Term(~is_off * weight, value) for name, (weight, value) in terms.items()}
