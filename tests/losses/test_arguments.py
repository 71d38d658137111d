import jax
import numpy as np
import pytest

from shiftax import losses
from shiftax.errors import ShiftaxError

X, LABELS, LOGITS = np.ones((4, 3)), np.zeros(4, int), np.ones((4, 2))


def conditional(source_labels=LABELS, target=X, target_labels=LABELS, num_classes=2, **options):
    return losses.conditional_mmd(
        X, source_labels, target, target_labels, num_classes=num_classes, **options
    )


MISTAKES = {
    r"`x` must have shape \[rows, features\], but has shape \[3\]": lambda: losses.mmd(X[0], X),
    r"`y` must have shape \[rows, 3\]": lambda: losses.mmd(X, LOGITS),
    "`y` .* not be empty": lambda: losses.mmd(X, X[:0]),
    "`x` must be real": lambda: losses.mmd(X * 1j, X),
    "`x` has batch size 1": lambda: losses.mmd(X[:1], X, estimator="unbiased"),
    "`y` has batch size 1": lambda: losses.mk_mmd(X, X[:1], estimator="linear"),
    "size 1, but learning": lambda: losses.learn_kernel_weights(X, X[:1]),
    "`estimator` cannot be": lambda: losses.mmd(X, X, estimator="fast"),
    "`kernel` cannot be": lambda: losses.mmd(X, X, kernel="rbf"),
    "`bandwidth` cannot be": lambda: losses.mmd(X, X, bandwidth="auto"),
    "`bandwidth` must be positive": lambda: losses.mmd(X, X, bandwidth=0),
    "`bandwidth` must be a scalar": lambda: losses.mk_mmd(X, X, bandwidth=[1, 2]),
    "`x_weights`": lambda: losses.mmd(X, X, x_weights=LABELS[:, None]),
    "`kernel_weights`": lambda: losses.mk_mmd(X, X, kernel_weights=np.ones(3)),
    "`covariance`": lambda: losses.solve_kernel_weights(np.ones(3), np.eye(2)),
    "at most 16": lambda: losses.solve_kernel_weights(np.ones(40), np.eye(40)),
    "`source_labels`": lambda: conditional(source_labels=LABELS[1:]),
    "`target_labels`": lambda: conditional(target_labels=LABELS[:, None]),
    "`target_features`": lambda: conditional(target=LOGITS),
    "`num_classes`": lambda: conditional(num_classes=jax.numpy.array(2)),
    "Choose from: biased, unbiased\\.": lambda: conditional(estimator="linear"),
    "`labels`": lambda: losses.discriminative_clustering(X, LOGITS, margin=1),
    "`margin`": lambda: losses.discriminative_clustering(X, LABELS, margin=LABELS),
    "`permutations`": lambda: losses.two_sample_test(jax.random.key(0), X, X, permutations=0),
    "`domain_logits`": lambda: losses.domain_confusion(X),
    "`domains`": lambda: losses.domain_classification(LOGITS, LOGITS),
    "`source_logits`": lambda: losses.adversarial(LOGITS[:, :1], LABELS),
    "`target_confidence`": lambda: losses.adversarial(LABELS, LABELS, target_confidence=LOGITS),
    "size 1, but a covariance": lambda: losses.coral(X, X[:1]),
    "`x_layers` must be a list": lambda: losses.joint_mmd(X, X),
    "`y_layers` must be a list": lambda: losses.joint_mmd([X, X], [X]),
    r"`x_layers` must have shape \[4,": lambda: losses.joint_mmd([X, X[1:]], [X, X]),
    "`logits`": lambda: losses.entropy(LABELS),
    "`weights`": lambda: losses.information_maximization(X, weights=X),
    "`temperature`": lambda: losses.minimum_class_confusion(X, temperature=LABELS),
    "`scale`": lambda: losses.reverse_gradient(X, X),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named_at_trace_time(message):
    with pytest.raises(ShiftaxError, match=message):
        jax.eval_shape(MISTAKES[message])
