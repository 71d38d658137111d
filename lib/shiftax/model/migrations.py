"""Brings the contents of a saved model's model.json from an earlier format to the current one.

Each migration works on plain JSON values and arrays, and holds its own constants, so that no later
change to the code can alter what an old file means.

An old model predicts as it did, and lacks what came later:

* Format 1 has no estimate and no encoder, so it takes only numbers and refuses blanks.
* Format 2 knows only the codes for "missing" that it was told. Neither it nor format 1 checks for
  drift, and an ensemble in either has no `apply`. Such an ensemble holds training rows.
* Format 3 has no `importance`. So any column that leaves its range refuses a batch, and an outlier
  gets the class shares. It can give back the rows of a wide table, so fit it again to share it.
"""

from typing import Any

import numpy as np

Json = dict[str, Any]

# Format 2 kept these variances of the Gaussian process in the code, and not in the file.
_KERNEL_KEYS = ("offset", "nearby", "width", "alike", "gain", "differences")
_KERNEL_FOR_CLASSES = (0.2, 0.12, 0.4, 0.2, 0, 0)
_KERNEL_FOR_REGRESSION = (1, 0.1, 2, 0, 0.1, 0.5)


def upgraded(model: Json, version: int, arrays: dict[str, np.ndarray]) -> Json:
    """Adds to `arrays` those that the result needs.

    Format 2 only added optional keys to format 1, so one migration serves both.
    """
    if version <= 2:
        model = _from_2(model, arrays)
    if version <= 3:
        model = _from_3(model, arrays)
    return {"cutting": None, "group": None} | model


def _from_3(model: Json, arrays: dict[str, np.ndarray]) -> Json:
    """Format 4 has the importance, and holds the rules for new rows as numbers.

    In format 3 any one column could refuse a batch, and nothing was clipped. An outlier was one
    width past the range as a root mean square, and got the class shares. Every image was
    cropped, and 16 bits were its full scale.
    """
    reading = model["reading"]["dict"] | {"white": 65536.0}
    if reading.get("backbone") == "siglip":
        reading["backbone"] = "siglip_cropped"
    model = model | {"importance": None, "reading": {"dict": reading}}
    calibrated = model["predictor"]["calibrated"]
    calibrated["predictor"] = _predictor_from_3(calibrated["predictor"])
    if model["summary"] is None:
        return model | {"summary": _empty_summary(arrays)}
    old = model["summary"]["summary"]
    low, high = (arrays[old[end]["array"]] for end in ("low", "high"))
    margin, bounded = (high - low) / 4, max(np.isfinite(low).sum(), 1)
    floor = np.where(low > 0, np.maximum(low - margin, low / 2), low - margin)
    new = {
        "texts": np.zeros((0, 2), int),
        "ends": np.array([low, high]),
        "fences": np.outer([-np.inf, np.inf], np.ones(len(low))),
        "slopes": np.array([1 / (high - low) / bounded**0.5] * 2),
        "limits": np.array([floor, high + margin]),
        "least_spread": np.zeros(len(low)),
        "weights": np.ones(len(low)),
    }
    summary: Json = {key: _stored(arrays, values) for key, values in new.items()}
    summary |= {"mean": old["mean"], "deviation": old["deviation"]}
    summary |= {"fallback": old["class_shares"], "trust": 0.0, "added_variance": 0.0}
    return model | {"summary": {"summary": summary}}


def _predictor_from_3(predictor: Json) -> Json:
    """A student without layers was a linear model, which is now a pipeline."""
    student = predictor.get("student")
    if student is None or student["layers"]["tuple"]:
        return predictor
    weights, bias = student["linear"]["tuple"]
    fit = {
        **{key: {"tuple": []} for key in ("source_map", "target_map")},
        "classifier": {"linear": {"weights": weights, "bias": bias}},
        "target_labels": None,
        "is_regression": student["is_regression"],
    }
    return {"pipeline": {"scaling": student["scaling"], "fitted": {"fit": fit}}}


def _empty_summary(arrays: dict[str, np.ndarray]) -> Json:
    """Before format 3, no new row was checked."""
    shapes: dict[str, tuple[int, ...]] = {"texts": (0, 2)}
    shapes |= dict.fromkeys(("mean", "deviation", "least_spread", "weights"), (0,))
    shapes |= dict.fromkeys(("ends", "fences", "slopes", "limits"), (2, 0))
    stored = {key: _stored(arrays, np.zeros(shape, int)) for key, shape in shapes.items()}
    return {"summary": stored | {"fallback": None}}


def _encoder_from_2(model: Json, arrays: dict[str, np.ndarray]) -> Json:
    """Format 1 took only numbers and refused blanks. Neither looked for codes in new rows."""
    if model["encoder"] is None:
        count = len(model["columns"]["tuple"])
        no_fill = _stored(arrays, np.full(count, np.nan))
        numbers, marked = (_stored(arrays, np.arange(size)) for size in (count, 0))
        encoder = {"numbers": numbers, "marked": marked}
        encoder |= {"source_fill": no_fill, "target_fill": no_fill}
    else:
        encoder = model["encoder"]["encoder"]
    limits = np.outer([-np.inf, np.inf], np.ones(len(arrays[encoder["numbers"]["array"]])))
    return {"encoder": encoder | {"code_limits": _stored(arrays, limits)}}


def _stored(arrays: dict[str, np.ndarray], values: np.ndarray) -> Json:
    arrays[key := f"migrated {len(arrays)}"] = values
    return {"array": key}


def _from_2(model: Json, arrays: dict[str, np.ndarray]) -> Json:
    """Format 3 splits the "vote" into an ensemble and its calibration, and lists all inputs."""
    model = {"notes": [], "estimate": None, "encoder": None} | model
    vote = model.pop("vote")["vote"]
    ensemble = {"members": vote["pipelines"], "weights": vote["weights"], "correction": None}
    if lesson := vote.get("lesson"):
        lesson = lesson["lesson"]
        variances = _KERNEL_FOR_REGRESSION if model["classes"] is None else _KERNEL_FOR_CLASSES
        inputs = zip(("outputs", "embeddings", "linear"), lesson["taught"]["tuple"], strict=True)
        correction = {
            "embedding": {"neighbour_embedding": vote["places"]["places"]},
            "kernel": {"kernel": dict(zip(_KERNEL_KEYS, variances, strict=True))},
            "weights": lesson["weights"],
            "labelled": {"kernel_inputs": dict(inputs)},
            "coefficients": lesson["coefficients"],
        }
        ensemble["correction"] = {"correction": correction}
    first, *others = vote["pipelines"]["tuple"]
    calibrated = {
        "predictor": {"ensemble": ensemble} if others or lesson else first,
        "class_factors": vote.get("factors"),
        "inverse_temperature": vote.get("power", 1.0),
        "label_mean": vote.get("label_mean", 0.0),
        "label_spread": vote.get("label_spread", 1.0),
        "noise": vote.get("noise"),
    }
    return model | {
        "predictor": {"calibrated": calibrated},
        "inputs": model["columns"],
        "encoder": _encoder_from_2(model, arrays),
        **dict.fromkeys(("summary", "shares", "target_domains")),
    }
