"""Turn a folder of images into features, with a pretrained backbone.

Writes an .npz file with one row for each image: its features in `x`, its path within the folder
in `path`, and its class in `label` if the folder has a folder for each class.
"""

import sys
from pathlib import Path

from absl import flags

from shiftax import files
from shiftax.errors import ShiftaxError, warn


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, default, text in (
        ("backbone", "resnet50", "resnet50, resnet18, dinov2_small, dinov2_base or alexnet."),
        ("input", None, "The folder of JPEG, PNG or WebP images."),
        ("output", None, "The .npz file to write."),
        ("weights", None, "A safetensors file, in place of the download. alexnet needs one."),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)


def main(flag_values: flags.FlagValues) -> None:
    if not flag_values.input:
        raise ShiftaxError("Name the folder of images with --input=DIR.")
    output = Path(flag_values.output or "").expanduser()
    if output.suffix.lower() != ".npz":
        raise ShiftaxError("Name the file to write with --output=FILE.npz.")

    import numpy as np

    from shiftax.io import images
    from shiftax.io.embedding import embed
    from shiftax.progress import progress_bar

    folder = images.scan(Path(flag_values.input).expanduser(), labelled=None)
    warn(folder.warnings)
    with progress_bar("Embedding") as progress:
        x = embed(
            folder.paths,
            backbone=flag_values.backbone,
            weights=Path(flag_values.weights).expanduser() if flag_values.weights else None,
            progress=progress,
        )

    names = [path.relative_to(folder.root).as_posix() for path in folder.paths]
    arrays: dict = {"x": x, "path": np.array(names)}
    if folder.labels is None:
        labels = "no labels, which need every image to be in one of two or more class folders"
    else:
        arrays["label"] = np.array(folder.labels)
        labels = f"{len(set(folder.labels))} classes"
    try:
        with files.replacing(output) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
    except OSError as error:
        raise ShiftaxError(
            f"Cannot write {output} ({error.strerror}). "
            "Choose another --output; the features are cached."
        ) from error
    print(f"Wrote {output}: {len(x)} images, {x.shape[1]} features, {labels}.", file=sys.stderr)
