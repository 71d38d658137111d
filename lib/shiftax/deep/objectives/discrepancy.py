"""Objectives that lower a kernel distance between the domains' activations."""

from collections.abc import Callable
from typing import ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from shiftax import losses
from shiftax.deep.objective import Batch, Heads, Objective, Term, sigmoid_ramp
from shiftax.errors import check_choice
from shiftax.losses.estimators import ESTIMATORS
from shiftax.losses.mmd_kernels import NUM_SCALES
from shiftax.pytrees import pytree, static
from shiftax.settings import NonNegative


@pytree
class Dan(Objective):
    """Deep adaptation networks (Long et al. 2015): multi-kernel MMD on several layers.

    Adds λ·Σ MK-MMD²(source, target) over the layers, each as the term `mmd_<layer>`; see
    `losses.mk_mmd`. It matches whole distributions, so it assumes the same class mix in both
    domains. From "Learning Transferable Features with Deep Adaptation Networks", ICML 2015.

    Attributes:
        mmd_weight: λ, the weight of the sum over the five kernels and over the layers.
        mmd_layers: the activations to align.
        mmd_estimator: "biased", "unbiased" or "linear".
        learn_kernels: whether each step first solves for the kernel weights β, or keeps them equal.
        ramp_rate: the weights rise from 0 as 2 / (1 + exp(−ramp_rate·step/steps)) − 1.
    """

    mmd_weight: NonNegative = 1.0
    mmd_layers: tuple[str, ...] = static(default=("fc6", "fc7", "fc8"))
    mmd_estimator: Literal["biased", "unbiased", "linear"] = static(default="biased")
    learn_kernels: bool = static(default=False)
    ramp_rate: NonNegative = 10.0

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        check_choice("mmd_estimator", self.mmd_estimator, ESTIMATORS)
        terms = super().terms(heads, batch)
        ramp = sigmoid_ramp(batch.progress, self.ramp_rate)
        for name in self.mmd_layers:
            pair = batch.layer(name)
            weights = None
            if self.learn_kernels:
                weights = losses.learn_kernel_weights(*jax.lax.stop_gradient(pair))
            mmd = losses.mk_mmd(*pair, kernel_weights=weights, estimator=self.mmd_estimator)
            # DAN's code sums the kernels that `mk_mmd` averages. The factor keeps the papers' λ.
            terms[f"mmd_{name}"] = Term(self.mmd_weight * ramp, NUM_SCALES * mmd)
        return terms


@pytree
class DanWithConfusion(Dan):
    """DAN with a linear domain classifier that the features learn to confuse (Wang and Sun).

    Adds γ·(`domain` + `confusion`) to DAN's terms. The first is the classifier's cross-entropy, and
    trains only the classifier. The second is that against a uniform guess, and trains only the
    features; see `losses.domain_confusion`.

    Attributes:
        confusion_weight: γ, the weight of the classifier's loss and of the confusion loss.
        confusion_layer: the activation that the classifier reads.
    """

    confusion_weight: NonNegative = 0.1
    confusion_layer: str = static(default="fc7")

    def init_heads(self, key: jax.Array, batch: Batch) -> Heads:
        features, _ = batch.layer(self.confusion_layer)
        return super().init_heads(key, batch) | {"classifier": nn.Dense(2).init(key, features)}

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        source, target = batch.layer(self.confusion_layer)
        features = jnp.concatenate([source, target])
        domains = (jnp.arange(len(features)) >= len(source)).astype(jnp.int32)
        # One loss trains only the classifier, and the other only the features.
        classify: Callable = nn.Dense(2).apply
        for_classifier = classify(heads["classifier"], jax.lax.stop_gradient(features))
        for_features = classify(jax.lax.stop_gradient(heads["classifier"]), features)
        ramp = sigmoid_ramp(batch.progress, self.ramp_rate)
        return super().terms(heads, batch) | {
            "domain": Term(
                self.confusion_weight, losses.domain_classification(for_classifier, domains)
            ),
            "confusion": Term(self.confusion_weight * ramp, losses.domain_confusion(for_features)),
        }


@pytree
class Jan(Objective):
    """Joint adaptation networks (Long et al. 2017): one MMD on features and predictions together.

    Adds λ·`joint_mmd`, whose kernel is the product of one Gaussian on each layer and one on the
    class probabilities; see `losses.joint_mmd`. So rows are drawn toward those of the other domain
    that get the same class. It assumes the same class mix in both domains. From "Deep Transfer
    Learning with Joint Adaptation Networks", ICML 2017.

    Attributes:
        joint_weight: λ.
        joint_layers: the activations to align, beside the probabilities.
        ramp_rate: how fast the weight rises from 0, as in `dan`.
    """

    regresses: ClassVar[bool] = False

    joint_weight: NonNegative = 1.0
    joint_layers: tuple[str, ...] = static(default=("hidden",))
    ramp_rate: NonNegative = 10.0

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        probabilities = tuple(map(jax.nn.softmax, batch.layer("logits")))
        source, target = zip(*map(batch.layer, self.joint_layers), probabilities, strict=True)
        weight = self.joint_weight * sigmoid_ramp(batch.progress, self.ramp_rate)
        discrepancy = losses.joint_mmd(source, target, estimator="unbiased")
        return super().terms(heads, batch) | {"joint_mmd": Term(weight, discrepancy)}
