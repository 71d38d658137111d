"""Cluster alignment with a teacher, alone and with the adversarial terms of its paper."""

import functools
from typing import Annotated, ClassVar

import jax

from shiftax import losses
from shiftax.deep.objective import Batch, Heads, Objective, Term, delayed_ramp
from shiftax.deep.objectives.adversarial import RevGrad
from shiftax.deep.teachers import Teacher, checked_teacher
from shiftax.pytrees import pytree, static
from shiftax.settings import NonNegative, Share


@pytree
class Cat(Objective):
    """Cluster alignment with a teacher (Deng, Luo and Zhu 2019).

    Adds α·(`source_clustering` + `target_clustering` + `alignment`), where a teacher labels the
    target; see `losses.discriminative_clustering` and `losses.centroid_alignment`. It assumes that
    the classes form clusters, but not that their mix stays the same. From "Cluster Alignment with a
    Teacher for Unsupervised Domain Adaptation", ICCV 2019.

    Attributes:
        cluster_weight: α, the weight of both clustering terms and of the alignment.
        cluster_layer: the activation to cluster.
        margin: m, a squared distance averaged over that layer's dimensions.
        cluster_start: the share of the steps before α starts to rise.
        cluster_ramp: the share of the steps over which it rises.
        teacher: what labels the target: "self", "pi", "temporal", "average", or a `Teacher`.
        ensemble_decay: the decay of each row's past predictions, for "temporal".
        average_decay: the decay of the student's past weights, for "average".
    """

    regresses: ClassVar[bool] = False

    cluster_weight: NonNegative = 1.0
    cluster_layer: str = static(default="logits")
    margin: NonNegative = 3.0
    cluster_start: Share = 0.125
    cluster_ramp: NonNegative = 0.25
    teacher: Annotated[str | Teacher, checked_teacher] = static(default="self")
    ensemble_decay: Share = 0.6
    average_decay: Share = 0.99

    def __post_init__(self) -> None:
        if isinstance(self.teacher, str):
            checked_teacher("teacher", self.teacher)

    def terms(self, heads: Heads, batch: Batch) -> dict[str, Term]:
        # The losses sum squared distances over dimensions, where the released code averages.
        source, target = (x * x.shape[1] ** -0.5 for x in batch.layer(self.cluster_layer))
        target_labels = batch.teacher_probabilities.argmax(axis=1)
        num_classes = batch.teacher_probabilities.shape[1]
        clustering = functools.partial(losses.discriminative_clustering, margin=self.margin)
        alignment = losses.centroid_alignment(
            source, batch.source_labels, target, target_labels, num_classes=num_classes
        )
        ramp = delayed_ramp(batch.progress, self.cluster_start, self.cluster_ramp)
        weight = self.cluster_weight * ramp
        return super().terms(heads, batch) | {
            "source_clustering": Term(weight, clustering(source, batch.source_labels)),
            "target_clustering": Term(weight, clustering(target, target_labels)),
            "alignment": Term(weight, alignment),
        }


@pytree
class RevGradCat(RevGrad, Cat):
    """The terms of RevGrad and of CAT together.

    It trains as `revgrad + cat` does, and holds the settings of both as its own fields.
    """


@pytree
class RobustRevGradCat(RevGradCat):
    """RevGrad and CAT, where the discriminator gets only the target rows the teacher is sure of.

    It logs their share as `confident_share`, which should grow as the clusters form.

    Attributes:
        threshold: p, the confidence that a row must exceed.
    """

    threshold: Share = 0.9

    def metrics(self, heads: Heads, batch: Batch) -> dict[str, jax.Array]:
        confident = batch.teacher_probabilities.max(axis=1) > self.threshold
        return super().metrics(heads, batch) | {"confident_share": confident.mean()}

    def _adversarial_loss(self, *logits: jax.Array, batch: Batch) -> jax.Array:
        confidence = batch.teacher_probabilities.max(axis=1)
        return losses.adversarial(*logits, target_confidence=confidence, threshold=self.threshold)
