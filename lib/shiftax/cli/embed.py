"""Turn a folder of images, or a table's text, into features with a pretrained backbone.

Writes an .npz file with one row for each image or text, and its features in `x`. An image's path
within the folder is in `path`. The labels are in `label`, if the folder has a folder for each
class or the table has them.
"""

import sys
from pathlib import Path
from typing import Any

from absl import flags

from shiftax.cli import file_flags
from shiftax.errors import ShiftaxError, warn
from shiftax.runtime import files

_FOR_IMAGES = (
    "resnet50, resnet18, dinov2_small, dinov2_base, dinov2_large, siglip, siglip_cropped or alexnet"
)


def define_flags(flag_values: flags.FlagValues) -> None:
    for name, default, text in (
        (
            "backbone",
            "resnet50",
            f"For images {_FOR_IMAGES}. Text gets minilm.",
        ),
        ("input", None, "A folder of images, or a table with free text."),
        ("label", "label", "A table's column of labels."),
        ("output", None, "The .npz file to write."),
        ("weights", None, "A safetensors file, in place of the download. alexnet needs one."),
    ):
        flags.DEFINE_string(name, default, text, flag_values=flag_values)
    text = "A table's columns to embed, with commas between. By default those of free text."
    flags.DEFINE_multi_string("text", [], text, flag_values=flag_values)


def main(flag_values: flags.FlagValues) -> None:
    if not flag_values.input:
        raise ShiftaxError("Name the folder of images, or the table, with --input=PATH.")
    path, output = (Path(one or "").expanduser() for one in (flag_values.input, flag_values.output))
    if output.suffix.lower() != ".npz":
        raise ShiftaxError("Name the file to write with --output=FILE.npz.")

    import numpy as np

    from shiftax.api import outputs
    from shiftax.data.reading import tables

    outputs.check_writable(output, flag="--output", inputs=[path])
    is_table = path.is_file() and tables.suffix(path)
    arrays, summary = (_of_table if is_table else _of_images)(path, flag_values)
    with files.replacing(output) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)
    print(f"Wrote {output}: {summary}.", file=sys.stderr)


def _of_images(path: Path, flag_values: flags.FlagValues) -> tuple[dict[str, Any], str]:
    import numpy as np

    from shiftax.data.reading import images
    from shiftax.data.reading.embedding import embed
    from shiftax.runtime.progress import progress_bar

    folder = images.scan(path, labelled=None)
    warn(folder.warnings)
    with progress_bar("Embedding") as progress:
        x = embed(
            folder.paths,
            backbone=flag_values.backbone,
            weights=Path(flag_values.weights).expanduser() if flag_values.weights else None,
            progress=progress,
        )
    names = [path.relative_to(folder.root).as_posix() for path in folder.paths]
    arrays = {"x": x, "path": np.array(names)}
    if folder.labels is None:
        labels = "no labels, which need every image to be in one of two or more class folders"
    else:
        arrays["label"] = np.array(folder.labels)
        labels = f"{len(set(folder.labels))} classes"
    return arrays, f"{len(x)} images, {x.shape[1]} features, {labels}"


def _of_table(path: Path, flag_values: flags.FlagValues) -> tuple[dict[str, Any], str]:
    import numpy as np

    from shiftax.data.encoding import kinds, looks, text
    from shiftax.data.encoding.categories import spelled
    from shiftax.data.reading import tables
    from shiftax.data.reading.tabular.sheet import listed

    if flag_values.weights:
        raise ShiftaxError(f"--weights is for images, and {path} is a table.")
    table = tables.read_table(path, label=flag_values.label)
    warn(table.warnings)
    columns = looks.find(table, file_flags.listed(flag_values, "text"), flag="text") or [
        at for at, kind in enumerate(kinds.decide(table, looks.Declared())) if kind is text.Text
    ]
    if not columns:
        raise ShiftaxError(f"{path} has no column of free text. Name one with --text=COLUMN.")
    backbone = flag_values.backbone if flag_values["backbone"].present else text.BACKBONES[0]
    cells = (spelled(table, column) for column in columns)
    arrays = {"x": np.hstack([text.embedded(texts, backbone)[codes] for codes, texts in cells])}
    if table.labels is not None:
        is_plain = table.labels.dtype != object
        as_text = ["" if label is None else str(label) for label in table.labels]
        arrays["label"] = table.labels if is_plain else np.array(as_text)
    names = listed([table.columns[column] for column in columns])
    return arrays, f"{len(table)} rows, {arrays['x'].shape[1]} features of {names}"
