"""The deep methods. Each turns the named activations of both domains into weighted loss terms."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from shiftax import losses
from shiftax.deep import schedules
from shiftax.deep.teachers import TEACHERS
from shiftax.errors import ShiftaxError, check_choice
from shiftax.pytrees import pytree, static

_NUM_KERNELS = 5  # DAN's code sums its kernels where mk_mmd averages; this keeps the papers' λ.


class Batch(NamedTuple):
    """What an objective sees of one step.

    Attributes:
        source: the network's activations by name, each [n, d].
        target: the same for the target rows.
        source_labels: [n].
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
    """Cross-entropy on the source. A method extends `terms`, and `init_heads` if it needs to."""

    adapts: ClassVar[bool] = True

    def init_heads(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        """The objective's own parameters, such as a discriminator's, trained with the network."""
        return {}

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        errors = optax.softmax_cross_entropy_with_integer_labels(
            batch.source["logits"], batch.source_labels
        )
        return {"classification": Term(1.0, errors.mean())}


@pytree
class SourceOnly(Objective):
    """No adaptation: the target is never read, not even for batch-norm statistics."""

    adapts: ClassVar[bool] = False


@pytree
class Dan(Objective):
    """Deep adaptation networks (Long et al. 2015): multi-kernel MMD on several layers.

    Attributes:
        mmd_weight: λ, on the sum over the five kernels and over the layers.
        mmd_layers: the activations to align.
        mmd_estimator: "biased", "unbiased" or "linear".
        learn_kernels: whether each step first solves for the kernel weights β, or keeps them equal.
        ramp_rate: the weights rise from 0 as 2 / (1 + exp(−ramp_rate·step/steps)) − 1.
    """

    mmd_weight: float = 1.0
    mmd_layers: tuple[str, ...] = static(default=("fc6", "fc7", "fc8"))
    mmd_estimator: str = static(default="biased")
    learn_kernels: bool = static(default=False)
    ramp_rate: float = 10.0

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        check_choice("mmd_estimator", self.mmd_estimator, ("biased", "unbiased", "linear"))
        terms = super().terms(heads, batch)
        ramp = schedules.sigmoid_ramp(batch.progress, self.ramp_rate)
        for name in self.mmd_layers:
            pair = batch.layer(name)
            weights = None
            if self.learn_kernels:
                weights = losses.learn_kernel_weights(*jax.lax.stop_gradient(pair))
            mmd = losses.mk_mmd(*pair, kernel_weights=weights, estimator=self.mmd_estimator)
            terms[f"mmd_{name}"] = Term(self.mmd_weight * ramp, _NUM_KERNELS * mmd)
        return terms


@pytree
class DanWithConfusion(Dan):
    """DAN with a linear domain classifier that the features learn to confuse (Wang and Sun).

    Attributes:
        confusion_weight: γ, on the classifier's loss and on the confusion loss.
        confusion_layer: the activation that the classifier reads.
    """

    confusion_weight: float = 0.1
    confusion_layer: str = static(default="fc7")

    def init_heads(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        features, _ = batch.layer(self.confusion_layer)
        return super().init_heads(key, batch) | {"classifier": nn.Dense(2).init(key, features)}

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        source, target = batch.layer(self.confusion_layer)
        features = jnp.concatenate([source, target])
        domains = (jnp.arange(len(features)) >= len(source)).astype(jnp.int32)
        # One loss trains only the classifier, and the other only the features.
        classify: Callable = nn.Dense(2).apply
        for_classifier = classify(heads["classifier"], jax.lax.stop_gradient(features))
        for_features = classify(jax.lax.stop_gradient(heads["classifier"]), features)
        ramp = schedules.sigmoid_ramp(batch.progress, self.ramp_rate)
        return super().terms(heads, batch) | {
            "domain": Term(
                self.confusion_weight, losses.domain_classification(for_classifier, domains)
            ),
            "confusion": Term(self.confusion_weight * ramp, losses.domain_confusion(for_features)),
        }


class _Discriminator(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(2):
            x = nn.relu(nn.Dense(self.width)(x))
        return nn.Dense(1)(x)[:, 0]


@pytree
class RevGrad(Objective):
    """A domain discriminator behind gradient reversal (Ganin and Lempitsky 2015).

    Attributes:
        adversarial_weight: on the reversed gradient. The discriminator itself learns at weight 1.
        adversarial_layer: the activation that the discriminator reads.
        discriminator_width: of its two hidden layers.
        ramp_rate: as for `Dan`.
    """

    adversarial_weight: float = 0.1
    adversarial_layer: str = static(default="logits")
    discriminator_width: int = static(default=256)
    ramp_rate: float = 10.0

    def init_heads(self, key: jax.Array, batch: Batch) -> dict[str, Any]:
        features, _ = batch.layer(self.adversarial_layer)
        discriminator = _Discriminator(self.discriminator_width).init(key, features)
        return super().init_heads(key, batch) | {"discriminator": discriminator}

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        scale = self.adversarial_weight * schedules.sigmoid_ramp(batch.progress, self.ramp_rate)
        features = losses.reverse_gradient(
            jnp.concatenate(batch.layer(self.adversarial_layer)), scale
        )
        discriminate: Callable = _Discriminator(self.discriminator_width).apply
        logits = discriminate(heads["discriminator"], features)
        loss = self._adversarial_loss(*jnp.split(logits, 2), batch=batch)
        return super().terms(heads, batch) | {"adversarial": Term(1.0, loss)}

    def _adversarial_loss(self, *logits: jax.Array, batch: Batch) -> jax.Array:
        return losses.adversarial(*logits)


@pytree
class Cat(Objective):
    """Cluster alignment with a teacher (Deng, Luo and Zhu 2019).

    Attributes:
        cluster_weight: α, on the clustering of each domain and the alignment of their centroids.
        cluster_layer: the activation to cluster.
        margin: m, a squared distance averaged over that layer's dimensions.
        cluster_start: the share of the steps before α starts to rise.
        cluster_ramp: the share of the steps over which it rises.
        teacher: what labels the target: "self", "pi", "temporal" or "average".
        ensemble_decay: of each row's past predictions, for "temporal".
        average_decay: of the student's past weights, for "average".
    """

    cluster_weight: float = 1.0
    cluster_layer: str = static(default="logits")
    margin: float = 3.0
    cluster_start: float = 0.125
    cluster_ramp: float = 0.25
    teacher: str = static(default="self")
    ensemble_decay: float = 0.6
    average_decay: float = 0.99

    def __post_init__(self) -> None:
        check_choice("teacher", self.teacher, TEACHERS)

    def terms(self, heads: dict[str, Any], batch: Batch) -> dict[str, Term]:
        # The losses sum squared distances over dimensions, where the released code averages.
        source, target = (x * x.shape[1] ** -0.5 for x in batch.layer(self.cluster_layer))
        target_labels = batch.teacher_probabilities.argmax(axis=1)
        num_classes = batch.teacher_probabilities.shape[1]
        clustering = functools.partial(losses.discriminative_clustering, margin=self.margin)
        alignment = losses.centroid_alignment(
            source, batch.source_labels, target, target_labels, num_classes=num_classes
        )
        ramp = schedules.delayed_ramp(batch.progress, self.cluster_start, self.cluster_ramp)
        weight = self.cluster_weight * ramp
        return super().terms(heads, batch) | {
            "source_clustering": Term(weight, clustering(source, batch.source_labels)),
            "target_clustering": Term(weight, clustering(target, target_labels)),
            "alignment": Term(weight, alignment),
        }


@pytree
class RevGradCat(RevGrad, Cat):
    """The terms of RevGrad and of CAT together."""


@pytree
class RobustRevGradCat(RevGradCat):
    """RevGrad and CAT, where the discriminator gets only the target rows the teacher is sure of.

    Attributes:
        threshold: p, the confidence that a row must exceed.
    """

    threshold: float = 0.9

    def _adversarial_loss(self, *logits: jax.Array, batch: Batch) -> jax.Array:
        confidence = batch.teacher_probabilities.max(axis=1)
        return losses.adversarial(*logits, target_confidence=confidence, threshold=self.threshold)


OBJECTIVES: dict[str, type[Objective]] = {
    "source_only": SourceOnly,
    "dan": Dan,
    "dan_dc": DanWithConfusion,
    "revgrad": RevGrad,
    "cat": Cat,
    "revgrad_cat": RevGradCat,
    "rrevgrad_cat": RobustRevGradCat,
}
