"""A path, be it a table or a folder of images, as rows of features."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftax.api.embedding import embed
from shiftax.data import images, tables
from shiftax.data.table import Table
from shiftax.data.tabular.sheet import positional_names
from shiftax.errors import ShiftaxError
from shiftax.models import backbones
from shiftax.reporting.progress import progress_bar

# On Office-31 its features transfer better than ResNet-50's, and are a fifth of the size.
DEFAULT_BACKBONE = "dinov2_small"

# Each piece that holds a new image loads the network again, so pieces are long.
_IMAGES_IN_A_PIECE = 4096


@dataclasses.dataclass(frozen=True)
class Reader:
    """How paths are read. `backbone` is None for a model of tables."""

    label: str = "label"
    ignore: Sequence[str] = ()
    encoding: str = "utf-8"
    backbone: str | None = None
    weights: Path | None = None

    def suited_to(self, source: Path, target: Path) -> "Reader":
        """Checks that the paths and the options are of one kind, and fills in the backbone."""
        for path in (source, target):
            if not path.exists():
                raise ShiftaxError(f"{path} does not exist.")
        if source.is_dir() != target.is_dir():
            raise ShiftaxError(
                f"Only one of {source} and {target} is a folder. Give two tables or two folders "
                "of images; `shiftax embed` turns a folder into a table."
            )
        if source.is_dir():
            return dataclasses.replace(self, backbone=self.backbone or DEFAULT_BACKBONE)
        if self.backbone or self.weights:
            raise ShiftaxError(f"--backbone and --weights are for images, and {source} is a table.")
        return self

    def to_save(self) -> dict[str, Any]:
        """What a model remembers. The encoding and the weights' path belong to one call."""
        return {
            "label": self.label,
            "ignore": list(self.ignore),
            "backbone": self.backbone,
            "weights_sha256": self._checksum(),
        }

    def as_saved(self, saved: dict[str, Any], path: Path) -> "Reader":
        """Takes on what `to_save` gave, in order to read `path`. A model from `adapt` has none."""
        reader = dataclasses.replace(
            self,
            label=saved.get("label", self.label),
            ignore=[*saved.get("ignore", ()), *self.ignore],
            backbone=saved.get("backbone"),
        )
        if path.is_dir() and reader.backbone is None:
            raise ShiftaxError(f"{path} is a folder, but the model was fitted to a table.")
        if path.is_dir() and reader._checksum() != saved["weights_sha256"]:
            raise ShiftaxError(
                f"The model was fitted with other {reader.backbone} weights (SHA-256 "
                f"{saved['weights_sha256'][:12]}…). Give the same --weights as to `shiftax fit`."
            )
        return reader

    def both(self, source: Path, target: Path) -> tuple[Table, Table]:
        """The whole of both domains. The target's columns follow the source's."""
        if source.is_dir():
            # Both are checked before the slow part.
            folders = images.scan(source, labelled=True), images.scan(target, labelled=None)
            return self._embedded(folders[0]), self._embedded(folders[1])
        first = tables.read_table(source, **self._options(), need_labels=True)
        return first, tables.read_table(
            target, **self._options(), columns=first.columns, need_labels=False
        )

    def pieces(self, path: Path, columns: Sequence[str]) -> Iterator[Table]:
        """New rows, a bounded number at a time."""
        if not path.is_dir():
            yield from tables.read_chunks(path, **self._options(), columns=columns)
            return
        folder = images.scan(path, labelled=False)
        for start in range(0, len(folder.paths), _IMAGES_IN_A_PIECE):
            paths = folder.paths[start : start + _IMAGES_IN_A_PIECE]
            yield self._embedded(dataclasses.replace(folder, paths=paths))

    def _options(self) -> dict[str, Any]:
        return {"label": self.label, "ignore": self.ignore, "encoding": self.encoding}

    def _checksum(self) -> str | None:
        return self.backbone and backbones.checksum(self.backbone, weights=self.weights)

    def _embedded(self, folder: images.ImageFolder) -> Table:
        with progress_bar(f"Embedding {folder.root}") as progress:
            backbone = self.backbone or DEFAULT_BACKBONE
            x = embed(folder.paths, backbone=backbone, weights=self.weights, progress=progress)
        names = [path.relative_to(folder.root).as_posix() for path in folder.paths]
        return Table(
            tuple(positional_names(x.shape[1])),
            x.astype(np.float64),
            None if folder.labels is None else np.array(folder.labels),
            pd.DataFrame({"path": names}, dtype=object),
            np.full(len(names), str(folder.root), object),
            np.array(names, object),
        )
