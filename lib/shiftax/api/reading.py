"""A path, be it a table or a folder of images, as rows of features."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shiftax.data.encoding import outliers, recordings, text
from shiftax.data.encoding.images import DEFAULT_BACKBONE
from shiftax.data.encoding.labels import as_vector
from shiftax.data.encoding.looks import Declared
from shiftax.data.reading import tables
from shiftax.data.reading.table import Table, stacked
from shiftax.data.reading.tables import is_table
from shiftax.data.reading.tabular.columns import positions_by_name
from shiftax.data.reading.tabular.sheet import positional_names, tidy
from shiftax.errors import ShiftaxError
from shiftax.model.fitted import Reading
from shiftax.runtime.progress import progress_bar

if TYPE_CHECKING:  # Pillow and Flax are slow to load, and tables need neither.
    from shiftax.data.reading.images import ImageFolder

# Each piece that holds a new image loads the network again, so pieces are long.
_IMAGES_IN_A_PIECE = 4096


@dataclasses.dataclass(frozen=True)
class Reader:
    """How paths are read.

    `backbone` embeds a folder. Once `suited_to` files it is None, and `column_backbone` names the
    network for their text or their arrays of images.
    """

    label: str = "label"
    ignore: Sequence[str] = ()
    encoding: str | None = None
    backbone: str | None = None
    weights: Path | None = None
    domain: str | None = None
    source_labels: Sequence[Path] = ()
    column_backbone: str | None = None
    white: float | None = None
    group: str | None = None
    time: str | None = None
    window: float | None = None
    declared: Declared = dataclasses.field(default_factory=Declared)

    def suited_to(self, sources: Sequence[Path], target: Path) -> "Reader":
        """Checks that the paths and the options are of one kind, and fills in the backbone."""
        recordings.check(self.time, self.window)
        for path in (*sources, target, *self.source_labels):
            if not path.exists():
                raise ShiftaxError(f"{path} does not exist.")
        if len({path.resolve() for path in sources}) < len(sources):
            raise ShiftaxError("--source names the same path twice. Give each source once.")
        if odd := [source for source in sources if is_table(source) != is_table(target)]:
            raise ShiftaxError(
                f"Only one of {odd[0]} and {target} is a folder. Give two tables or two folders "
                "of images; `shiftax embed` turns a folder into a table."
            )
        if self.source_labels and len(self.source_labels) != len(sources):
            raise ShiftaxError("Give one --source_labels for each --source, in the same order.")
        if not is_table(target):
            if self.domain or self.source_labels or self.group or self.window:
                raise ShiftaxError(
                    "--domain, --group, --window and --source_labels are for tables, not images."
                )
            if self.backbone in text.BACKBONES:
                raise ShiftaxError(f"{self.backbone} is for text, and {target} holds images.")
            return dataclasses.replace(self, backbone=self.backbone or DEFAULT_BACKBONE)
        if self.weights:
            raise ShiftaxError(f"--weights is for folders of images, and {target} is a file.")
        may_hold_images = tables.suffix(target) in (".npz", ".npy", ".mat")
        if self.backbone not in (None, *text.BACKBONES) and not may_hold_images:
            raise ShiftaxError(
                f"Backbones such as {self.backbone} are for images, and {target} is a table. "
                "For its text, the backbone is minilm."
            )
        return dataclasses.replace(self, backbone=None, column_backbone=self.backbone)

    def to_save(self, target: Path) -> Reading:
        """What a model remembers. The encoding and the weights' path belong to one call."""
        saved: Reading = {
            "label": self.label,
            "ignore": self._carried(),
            "domain": self.domain,
            "backbone": self.backbone,
            "weights_sha256": self._checksum(),
        }
        if self.backbone:
            from shiftax.data.reading import images

            saved["white"] = images.white_level(images.scan(target, labelled=False).paths)
        return saved

    def as_saved(self, saved: Reading, path: Path) -> "Reader":
        """Takes on what `to_save` gave, in order to read `path`. A model from `adapt` has none."""
        reader = dataclasses.replace(
            self,
            label=saved.get("label", self.label),
            ignore=[*saved.get("ignore", ()), *self.ignore],
            backbone=saved.get("backbone"),
            white=saved.get("white"),
        )
        if not is_table(path) and reader.backbone is None:
            raise ShiftaxError(f"{path} is a folder, but the model was fitted to a table.")
        if not is_table(path) and reader._checksum() != saved["weights_sha256"]:
            raise ShiftaxError(
                f"The model was fitted with other {reader.backbone} weights (SHA-256 "
                f"{saved['weights_sha256']!s:.12}…). Give the same --weights as to `shiftax fit`."
            )
        return reader

    def both(self, sources: Sequence[Path], target: Path) -> tuple[Table, np.ndarray, Table]:
        """The rows of all sources, the name of each row's domain, and the target.

        All follow the columns of the first source, though the target may lack some.
        """
        if not is_table(target):
            from shiftax.data.reading import images

            # All are checked before the slow part.
            folders = [images.scan(source, labelled=True) for source in sources]
            *parts, last = map(self._embedded, [*folders, images.scan(target, labelled=None)])
        else:
            parts = []
            for source, labels in itertools.zip_longest(sources, self.source_labels):
                parts.append(self._source(source, labels, parts[0].columns if parts else None))
            last = tables.read_table(
                target, **self._options(), columns=parts[0].columns, is_partial=True
            )
        source, domains = stacked(parts), np.concatenate([*map(self._domains, parts)])
        if self.window is None:
            return source, domains, last
        keys = self.domain, self.group
        source, last = recordings.cut_both(
            source, last, time=self.time, window=self.window, keys=keys, declared=self.declared
        )
        return source, self._domains(source), last

    def with_left_out(self, path: Path, table: Table, inputs: Sequence[str]) -> Table:
        """Adds to a table's carried columns those of `inputs` that it no longer has as features.

        They are read again, since an id such as 007 must be copied as it is written.
        """
        if not (left_out := set(inputs) - set(table.columns)):
            return table
        pieces = self.pieces(path, columns=inputs, left_out=sorted(left_out))
        carried = pd.concat([piece.carried for piece in pieces], ignore_index=True)
        return dataclasses.replace(table, carried=carried)

    def pieces(self, path: Path, **wanted: Sequence[str]) -> Iterator[Table]:
        """New rows, a bounded number at a time. `wanted` says which columns, as in a `Request`."""
        if is_table(path):
            yield from tables.read_chunks(path, **self._options(), **wanted)
            return
        from shiftax.data.reading import images

        folder = images.scan(path, labelled=False)
        reader = dataclasses.replace(self, white=self.white or images.white_level(folder.paths))
        for start in range(0, len(folder.paths), _IMAGES_IN_A_PIECE):
            paths = folder.paths[start : start + _IMAGES_IN_A_PIECE]
            yield reader._embedded(dataclasses.replace(folder, paths=paths))

    def cells(self, path: Path, table: Table, positions: np.ndarray) -> pd.DataFrame:
        """What a person needs to label some rows of `table`, which was read from `path`."""
        if not is_table(path):
            return table.carried.iloc[positions]
        if table.cutting:
            levels = pd.DataFrame(table.x[positions], columns=table.columns).map("{:g}".format)
            return table.carried.iloc[positions].reset_index(drop=True).join(levels)
        return tables.read_cells(path, positions, **self._options(), columns=table.columns)

    def _source(self, path: Path, labels: Path | None, columns: Sequence[str] | None) -> Table:
        table = tables.read_table(path, **self._options(), columns=columns, need_labels=not labels)
        if labels:
            values = tables.read_labels(
                labels, rows=len(table), label=self.label, encoding=self.encoding
            )
            if len(values) == np.sum(is_filled := ~table.is_empty()) < len(table):
                table = table.take(is_filled)
            values = as_vector(values, rows=len(table), name=str(labels))
            table = dataclasses.replace(table, labels=values, label_numbers=None)
            table = table.without_void_rows()
        return table if self.window else outliers.without_totals(table)

    def _domains(self, source: Table) -> np.ndarray:
        if self.domain is None:
            return source.origins
        found = positions_by_name(list(source.carried.columns), [self.domain])
        if not found:
            raise ShiftaxError(
                f"{source.name} has no column {self.domain!r}, which --domain names."
            )
        cells = source.carried.iloc[:, found[self.domain]]
        names = cells.astype(object).where(cells.notna(), "").map(tidy).to_numpy(object)
        if (names == "").any():
            raise ShiftaxError(
                f"{source.place(int(np.argmax(names == '')))}, column {self.domain!r}: "
                "the domain is missing. Fill it in."
            )
        return names

    def _carried(self) -> list[str]:
        return list(dict.fromkeys([*self.ignore, *filter(None, [self.domain, self.group])]))

    def _options(self) -> dict[str, Any]:
        return {"label": self.label, "ignore": self._carried(), "encoding": self.encoding}

    def _checksum(self) -> str | None:
        if self.backbone is None:
            return None
        from shiftax.models import backbones

        return backbones.checksum(self.backbone, weights=self.weights)

    def _embedded(self, folder: "ImageFolder") -> Table:
        from shiftax.data.reading.embedding import embed

        with progress_bar(f"Embedding {folder.root}") as progress:
            backbone = self.backbone or DEFAULT_BACKBONE
            x = embed(
                folder.paths,
                backbone=backbone,
                weights=self.weights,
                progress=progress,
                white=self.white,
            )
        names = [path.relative_to(folder.root).as_posix() for path in folder.paths]
        return Table(
            tuple(positional_names(x.shape[1])),
            x.astype(np.float64),
            None if folder.labels is None else np.array(folder.labels),
            pd.DataFrame({"path": names}, dtype=object),
            np.full(len(names), str(folder.root), object),
            np.array(names, object),
            warnings=folder.warnings,
        )
