"""Objectives whose features learn to fool a domain discriminator."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from shiftax import losses
from shiftax.deep.objective import Batch, Heads, Objective, Term, sigmoid_ramp
from shiftax.losses.confidence import entropy_weights
from shiftax.models.network import Variables
from shiftax.pytrees import pytree, static
from shiftax.settings import NonNegative, Positive


class _Discriminator(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(2):
            x = nn.relu(nn.Dense(self.width)(x))
        return nn.Dense(1)(x)[:, 0]


def _discriminate(
    width: int, head: Variables, x: jax.Array, reversal: ArrayLike
) -> list[jax.Array]:
    """Applies the discriminator behind gradient reversal to x [2n, d], source rows first.

    Returns the logits of the source [n] and of the target [n].
    """
    apply: Callable = _Discriminator(width).apply
    return jnp.split(apply(head, losses.reverse_gradient(x, reversal)), 2)


@pytree
class RevGrad(Objective):
    """DANN: a domain discriminator behind gradient reversal (Ganin and Lempitsky 2015).

    Adds `adversarial`, the discriminator's binary cross-entropy, which the discriminator lowers and
    the features raise; see `losses.adversarial`. It assumes the same class mix in both domains.
    From "Unsupervised Domain Adaptation by Backpropagation", ICML 2015.

    Attributes:
        adversarial_weight: the weight of the reversed gradient.
        adversarial_layer: the activation that the discriminator reads.
        discriminator_width: the width of its two hidden layers.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
        discriminator_weight: the weight of the gradient that trains the discriminator itself.
    """

    adversarial_weight: NonNegative = 0.1
    adversarial_layer: str = static(default="logits")
    discriminator_width: int = static(default=256)
    ramp_rate: NonNegative = 10.0
    discriminator_weight: Positive = dataclasses.field(default=1.0, kw_only=True)

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        features, _ = batch.layer(self.adversarial_layer)
        discriminator = _Discriminator(self.discriminator_width).init(key, features)
        return super().init_heads(key, batch) | {"discriminator": discriminator}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        ramp = sigmoid_ramp(batch.progress, self.ramp_rate)
        logits = _discriminate(
            self.discriminator_width,
            heads["discriminator"],
            jnp.concatenate(batch.layer(self.adversarial_layer)),
            self.adversarial_weight * ramp / self.discriminator_weight,
        )
        loss = self._adversarial_loss(*logits, batch=batch)
        return super().terms(heads, batch) | {"adversarial": Term(self.discriminator_weight, loss)}

    def _adversarial_loss(self, *logits: jax.Array, batch: Batch) -> jax.Array:
        return losses.adversarial(*logits)


@pytree
class Cdan(Objective):
    """Conditional adversarial adaptation (Long et al. 2018): RevGrad that also sees the class.

    Adds `conditional_adversarial`. The discriminator reads the outer product of a row's features
    and its class probabilities, which pass no gradient. From "Conditional Adversarial Domain
    Adaptation", NeurIPS 2018.

    Attributes:
        conditional_weight: the weight of the reversed gradient. The discriminator has weight 1.
        conditional_layer: the activation that gives the features.
        projection_width: a wider product is replaced by a fixed random projection of this width.
        entropy_weighting: whether rows weigh 1 + exp(−entropy), as in the paper's CDAN+E.
        discriminator_width: the width of its two hidden layers.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    conditional_weight: NonNegative = 1.0
    conditional_layer: str = static(default="hidden")
    projection_width: int = static(default=1024)
    entropy_weighting: bool = static(default=True)
    discriminator_width: int = static(default=256)
    ramp_rate: NonNegative = 10.0

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        features, classes = self._widths(batch)
        x = jnp.zeros((1, min(features * classes, self.projection_width)), jnp.float32)
        discriminator = _Discriminator(self.discriminator_width).init(key, x)
        return super().init_heads(key, batch) | {"conditional_discriminator": discriminator}

    def init_state(self, key: jax.Array, batch: Batch) -> Heads:
        features, classes = self._widths(batch)
        if features * classes <= self.projection_width:
            return super().init_state(key, batch)
        both = jax.random.normal(key, (features + classes, self.projection_width), jnp.float32)
        return super().init_state(key, batch) | {"projections": jnp.split(both, [features])}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        features = jnp.concatenate(batch.layer(self.conditional_layer))
        classes = jax.nn.softmax(jax.lax.stop_gradient(jnp.concatenate(batch.layer("logits"))))
        if "projections" in heads:
            of_features, of_classes = heads["projections"]
            x = (features @ of_features) * (classes @ of_classes) * self.projection_width**-0.5
        else:
            x = jax.lax.collapse(features[:, :, None] * classes[:, None], 1)
        scale = self.conditional_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        logits = _discriminate(
            self.discriminator_width, heads["conditional_discriminator"], x, scale
        )
        source, target = (
            jnp.split(entropy_weights(classes), 2) if self.entropy_weighting else (None, None)
        )
        loss = losses.adversarial(*logits, source_weights=source, target_weights=target)
        return super().terms(heads, batch) | {"conditional_adversarial": Term(1.0, loss)}

    def _widths(self, batch: Batch) -> tuple[int, int]:
        return batch.layer(self.conditional_layer)[0].shape[1], batch.source["logits"].shape[1]


class _Auxiliary(nn.Module):
    width: int
    num_classes: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(self.num_classes)(nn.relu(nn.Dense(self.width)(x)))


@pytree
class Mdd(Objective):
    """Margin disparity discrepancy (Zhang et al. 2019): the adversary is a second classifier.

    Adds `disparity`. Behind gradient reversal, an auxiliary classifier learns to agree with the
    main one on the source, with the weight γ, and to disagree with it on the target. From "Bridging
    Theory and Algorithm for Domain Adaptation", ICML 2019.

    Attributes:
        disparity_weight: the weight of the reversed gradient.
        disparity_margin: γ.
        disparity_layer: the activation that the auxiliary classifier reads.
        discriminator_width: the width of its hidden layer.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    disparity_weight: NonNegative = 0.4
    disparity_margin: Positive = 4.0
    disparity_layer: str = static(default="hidden")
    discriminator_width: int = static(default=256)
    ramp_rate: NonNegative = 10.0

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        auxiliary = self._auxiliary(batch).init(key, batch.layer(self.disparity_layer)[0])
        return super().init_heads(key, batch) | {"auxiliary": auxiliary}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        scale = self.disparity_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        apply: Callable = self._auxiliary(batch).apply
        source, target = (
            apply(heads["auxiliary"], losses.reverse_gradient(features, scale))
            for features in batch.layer(self.disparity_layer)
        )
        source_labels, target_labels = (logits.argmax(axis=1) for logits in batch.layer("logits"))
        agreeing = optax.softmax_cross_entropy_with_integer_labels(source, source_labels)
        is_other = target_labels[:, None] != jnp.arange(target.shape[1])
        # −log(1 − p), which is bounded here so that the features cannot raise it without end.
        disagreeing = -jnp.log(jnp.sum(jax.nn.softmax(target) * is_other, axis=1) + 1e-6)
        value = self.disparity_margin * agreeing.mean() + disagreeing.mean()
        return super().terms(heads, batch) | {"disparity": Term(1 / self.disparity_margin, value)}

    def _auxiliary(self, batch: Batch) -> _Auxiliary:
        return _Auxiliary(self.discriminator_width, batch.source["logits"].shape[1])
