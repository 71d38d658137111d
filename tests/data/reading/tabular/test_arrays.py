import h5py
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from shiftax.data.reading.tables import from_frame
from shiftax.errors import ShiftaxError
from table_files import TOY_LABELS, TOY_X, assert_is_toy, read


def save(folder, suffix, **variables):
    path = folder / f"table.{suffix}"
    if suffix == "npz":
        np.savez(path, **variables)
    else:
        scipy.io.savemat(path, variables)
    return path


@pytest.mark.parametrize("suffix", ["npz", "mat"])
@pytest.mark.parametrize(
    ("features", "labels"), [("x", "y"), ("X", "Y"), ("fts", "labels"), ("anything", "gnd")]
)
def test_usual_variable_names(tmp_path, suffix, features, labels):
    assert_is_toy(read(save(tmp_path, suffix, **{features: TOY_X, labels: TOY_LABELS})))


def test_embeddings_carry_their_paths(tmp_path):
    table = read(save(tmp_path, "npz", x=TOY_X, path=list("pqrs"), label=np.array(TOY_LABELS, "S")))
    assert_is_toy(table)
    assert table.carried.to_dict("list") == {"path": list("pqrs")}


def test_matlab_habits(tmp_path):
    cells = np.array(TOY_LABELS, object)
    assert_is_toy(read(save(tmp_path, "mat", X=scipy.sparse.csc_array(TOY_X.T), Y=cells)))
    labels = read(save(tmp_path, "mat", X=TOY_X, Y=[1.0, 1.0, 2.0, 2.0])).labels
    assert (labels.dtype.kind, labels.tolist()) == ("i", [1, 1, 2, 2])


def test_a_struct_is_passed_over(tmp_path):
    about = {"site": "north", "year": 2020}
    assert_is_toy(read(save(tmp_path, "mat", data=about, m=TOY_X, y=TOY_LABELS)))
    with pytest.raises(ShiftaxError, match=r"no matrix outside a struct.*'data'"):
        read(save(tmp_path, "mat", data={"x": TOY_X}))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_matlab_7_3(tmp_path, is_sparse):
    def add(name, values, kind):
        file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name].ref

    with h5py.File(path := tmp_path / "table.mat", "w", userblock_size=512) as file:
        if is_sparse:
            x = scipy.sparse.csc_array(TOY_X)
            file.create_group("X").update(data=x.data, ir=x.indices, jc=x.indptr)
            file["X"].attrs["MATLAB_sparse"] = 4
        else:
            add("X", TOY_X.T, "double")
        cells = [add(f"#refs#/{i}", [[ord(y)]], "char") for i, y in enumerate(TOY_LABELS)]
        add("Y", np.array([cells], h5py.ref_dtype), "cell")
        file.create_group("about").attrs["MATLAB_class"] = np.bytes_("struct")
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_is_toy(read(path))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": TOY_X, "y": np.array(TOY_LABELS, object)}, "pickle"),
        ({"x": TOY_X}, "holds 'x'.*labels as 'y'"),
        ({"a": TOY_X, "b": TOY_X, "y": TOY_LABELS}, "holds 'a', 'b', 'y'"),
        ({"x": TOY_X, "y": [1, 2, 3]}, "4 rows of features, but 3"),
        ({"x": TOY_X, "y": np.eye(4)}, "must be a vector"),
        ({"x": np.zeros((4, 2, 2, 2, 2)), "y": TOY_LABELS}, r"shape \(4, 2, 2, 2, 2\)"),
    ],
)
def test_refused_files(tmp_path, variables, message):
    with pytest.raises(ShiftaxError, match=message):
        read(save(tmp_path, "npz", **variables))


@pytest.mark.parametrize(
    "convert",
    [list, np.uint8, pd.DataFrame, scipy.sparse.csr_array, lambda x: jnp.array(x, jnp.bfloat16)],
)
def test_matrices_from_python(convert):
    table = from_frame(convert([[1, 200], [3, 4]]), name="x", columns=["a", "b"])
    assert table.x.dtype == np.float64
    assert (table.columns, table.x.tolist()) == (("a", "b"), [[1, 200], [3, 4]])


def test_an_infinite_value_is_a_word_in_its_place():
    table = from_frame(pd.DataFrame({"a": [1], "b": [-np.inf]}, ["first"]), name="x")
    assert (table.words[1][0], table.place(0, 1)) == ("-inf", "x, row first, column 'b'")


def test_frames_with_a_grid_of_names_are_matched_by_value():
    source = from_frame(pd.DataFrame([[1, 2]], columns=[400.0, 402.0]), name="x")
    target = from_frame(
        pd.DataFrame([[2, 1]], columns=[402, 400]), name="x", columns=source.columns
    )
    assert target.x.tolist() == [[1, 2]]


def test_frames_are_matched_by_name():
    frame = pd.DataFrame({"c": [True], "b": pd.array([2], "Int64"), "a": [1.7e9 + 0.25]})
    assert from_frame(frame, name="x", columns=["a", "b", "c"]).x.tolist() == [[1.7e9 + 0.25, 2, 1]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2], r"target_x has the shape \(2,\)"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, 2, 3]], "has 3 features, and the source 2"),
        (np.zeros((0, 2)), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column"),
    ],
)
def test_refused_from_python(table, message):
    with pytest.raises(ShiftaxError, match=message):
        from_frame(table, name="target_x", columns=["a", "b"])
