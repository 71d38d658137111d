import shutil

import numpy as np
import pytest
import scipy.io

from shiftax.benchmarks.datasets.matrices import BENCHMARKS, load_domain
from shiftax.errors import ShiftaxError

REAL = {
    "surf": ("office_caltech_surf", [1123, 958, 295, 157], 800, 10),
    "digits16": ("digits16", [1800, 2000], 256, 10),
    "coil": ("coil20", [720, 720], 1024, 20),
    "amazon_reviews": ("amazon_reviews", [2000, 1999, 1998, 1999], 400, 2),
}


@pytest.fixture(params=REAL)
def real_files(request, benchmark_data):
    folder = REAL[request.param][0]
    return request.param, benchmark_data(folder) / folder


def test_the_real_files_pass_their_checksums_and_load(real_files, mirror):
    name, folder = real_files
    _, sizes, features, classes = REAL[name]
    for file in folder.iterdir():
        shutil.copy(file, mirror)
    for domain, rows in zip(BENCHMARKS[name].storage, sizes, strict=True):
        assert BENCHMARKS[name].storage[domain].file.sha256
        x, y = load_domain(name, domain, data_dir=None)
        assert (x.shape, y.shape, y.dtype) == ((rows, features), (rows,), np.int32)
        assert set(y) == set(range(classes))


def test_pie_is_checked_by_its_structure(mirror):
    faces = np.arange(3 * 1024).reshape(3, 1024)
    (mirror / "PIE05.mat").write_text("<html>Please sign in</html>")
    with pytest.raises(ShiftaxError, match=r"(?s)not a MATLAB file.*DIR/pie/PIE05\.mat"):
        load_domain("pie", "pie05", data_dir=None)
    scipy.io.savemat(mirror / "PIE05.mat", {"fea": faces, "gnd": [[1], [2]]})
    with pytest.raises(ShiftaxError, match="does not hold the matrix 'fea'"):
        load_domain("pie", "pie05", data_dir=None)
    scipy.io.savemat(mirror / "PIE05.mat", {"fea": faces, "gnd": [[1], [2], [68]]})
    x, y = load_domain("pie", "pie05", data_dir=None)
    np.testing.assert_array_equal(x, faces)
    assert y.tolist() == [0, 1, 67]


@pytest.mark.parametrize(("names", "choice"), [(("turf", "dslr"), "surf"), (("surf", "x"), "dslr")])
def test_an_unknown_name_lists_the_choices(names, choice):
    with pytest.raises(ShiftaxError, match=f"Choose from.*{choice}"):
        load_domain(*names, data_dir=None)
