"""The benchmarks that come as feature matrices in MATLAB files."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftax.benchmarks.datasets.downloads import RemoteFile, fetch
from shiftax.data.reading import matlab
from shiftax.errors import ShiftaxError, check_choice


class Domain(NamedTuple):
    """Samples along the first axis of `x`, and their int32 labels, 0..C−1, in `y`.

    `x` is an array. In a suite of the user's own it may be a table, or images that stay on disk.
    """

    x: Any
    y: np.ndarray


@dataclasses.dataclass(frozen=True)
class Variables:
    """The file and the variables that hold one domain."""

    file: RemoteFile
    features: str = "fts"
    labels: str = "labels"
    first_label: int = 1
    samples_are_columns: bool = False


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A one-line description, and where each domain is stored."""

    summary: str
    storage: dict[str, Variables]


_GITHUB = "https://raw.githubusercontent.com"
_JDA = f"{_GITHUB}/AngryCarrot/JDA/12167daf32b01a07b85fdfa3db57a42b3be7eefe/data"
_REVIEWS = (
    f"{_GITHUB}/scikit-adaptation/skada-bench/3e0c204b78d1b3d8eb5afee238c7aa8d564ad75f"
    "/data/amazon_review"
)
_SHA256 = {
    "Caltech10_SURF_L10.mat": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    "amazon_SURF_L10.mat": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    "webcam_SURF_L10.mat": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
    "dslr_SURF_L10.mat": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    "USPS_vs_MNIST.mat": "77d2df99e2aab8a722c8d4ff7c93a92d8b29d409a065f12e972168d1089e2971",
    "COIL_1.mat": "5001c5bcef8d95217d66a08bdccbcaae2bc8cd3142540ed4ec38ca0796342534",
    "books_400.mat": "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a",
    "dvd_400.mat": "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce",
    "elec_400.mat": "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35",
    "kitchen_400.mat": "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5",
}
_SURF_FILES = {"caltech": "Caltech10", "amazon": "amazon", "webcam": "webcam", "dslr": "dslr"}


def _remote(folder: str, name: str, origin: str = _JDA) -> RemoteFile:
    return RemoteFile(f"{folder}/{name}", f"{origin}/{name}", _SHA256.get(name))


def _pair(file: RemoteFile, first: str, second: str) -> dict[str, Variables]:
    return {
        first: Variables(file, "X_src", "Y_src", samples_are_columns=True),
        second: Variables(file, "X_tar", "Y_tar", samples_are_columns=True),
    }


BENCHMARKS: dict[str, Benchmark] = {
    "surf": Benchmark(
        "Office-Caltech objects: 800 SURF counts, 10 classes",
        {
            domain: Variables(_remote("office_caltech_surf", f"{stem}_SURF_L10.mat"))
            for domain, stem in _SURF_FILES.items()
        },
    ),
    "digits16": Benchmark(
        "USPS and MNIST digits: 16×16 pixels, 10 classes",
        _pair(_remote("digits16", "USPS_vs_MNIST.mat"), "usps", "mnist"),
    ),
    "coil": Benchmark(
        "COIL-20 objects from two sets of angles: 32×32 pixels, 20 classes",
        _pair(_remote("coil20", "COIL_1.mat"), "coil1", "coil2"),
    ),
    "pie": Benchmark(
        "CMU PIE faces in five poses: 32×32 pixels, 68 classes",
        {
            f"pie{pose}": Variables(_remote("pie", f"PIE{pose}.mat"), "fea", "gnd")
            for pose in ["05", "07", "09", "27", "29"]
        },
    ),
    "amazon_reviews": Benchmark(
        "Amazon reviews of four kinds of product: 400 word features, 2 classes",
        {
            domain: Variables(
                _remote("amazon_reviews", f"{domain}_400.mat", _REVIEWS), first_label=0
            )
            for domain in ["books", "dvd", "elec", "kitchen"]
        },
    ),
}


def load_domain(dataset: str, domain: str, *, data_dir: Path | None) -> Domain:
    """Loads one domain of a benchmark, with its values as they stand in the file."""
    check_choice("The data set", dataset, BENCHMARKS)
    check_choice(f"A domain of {dataset}", domain, BENCHMARKS[dataset].storage)
    stored = BENCHMARKS[dataset].storage[domain]
    read = functools.partial(_read, stored)
    return read(fetch(stored.file, data_dir=data_dir, check=read))


def _read(stored: Variables, path: Path) -> Domain:
    variables = matlab.read_variables(path)
    if stored.features in variables and stored.labels in variables:
        x = variables[stored.features]
        x = x.T if stored.samples_are_columns else x
        y = variables[stored.labels].ravel().astype(np.int32) - stored.first_label
        if x.ndim == 2 and x.shape[0] == len(y) > 0 and y.min() >= 0:
            return Domain(np.ascontiguousarray(x), y)
    raise ShiftaxError(
        f"{path} does not hold the matrix {stored.features!r} with its labels "
        f"{stored.labels!r}, counted from {stored.first_label}."
    )
