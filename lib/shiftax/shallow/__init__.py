"""Methods that end in a feature map and a classifier. Each module is one method."""

from shiftax.shallow import (
    classifiers,
    coral,
    gfk,
    gfs,
    jda,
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
    "classifiers",
    "coral",
    "gfk",
    "gfs",
    "jda",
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
