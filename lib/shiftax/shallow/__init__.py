"""Methods that end in a feature map and a classifier. Each module is one method.

Its `fit` is a pure, jitted function of `source_x` [n, d], `source_y` [n] and `target_x` [m, d].
It also takes the other fields of a `Problem` as keywords. The result holds the `target_labels`, and
goes to the module's `predict_proba` and `transform`.
"""

from shiftax.shallow import (
    class_weighting,
    classifiers,
    coral,
    gfk,
    gfs,
    graph,
    jda,
    jda_means,
    label_shift,
    landmarks,
    linear_ot,
    pca,
    reweighting,
    scl,
    score,
    selection,
    self_training,
    source_only,
    tca,
)

__all__ = [
    "class_weighting",
    "classifiers",
    "coral",
    "gfk",
    "gfs",
    "graph",
    "jda",
    "jda_means",
    "label_shift",
    "landmarks",
    "linear_ot",
    "pca",
    "reweighting",
    "scl",
    "score",
    "selection",
    "self_training",
    "source_only",
    "tca",
]
