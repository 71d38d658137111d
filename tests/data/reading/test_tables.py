import gzip
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from shiftax.data.encoding.labels import as_vector
from shiftax.data.reading.tables import from_frame, read_chunks, read_labels
from shiftax.data.reading.tabular import limits
from shiftax.errors import ShiftaxError
from table_files import TOY_CSV, TOY_LABELS, TOY_X, assert_is_toy, read, read_text

TOY = pd.DataFrame(TOY_X, columns=["x", "y"]).assign(label=TOY_LABELS)
SUFFIXES = ["csv", "xlsx", "parquet"]


def save(frame, folder, suffix):
    path = folder / f"table.{suffix}"
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    return path


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(limits, "CELLS_IN_A_BLOCK", 8)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pieces_join_into_the_whole(tmp_path, small_blocks, suffix):
    path = save(TOY.assign(id=list("pqrs")), tmp_path, suffix)
    whole = read(path, ignore=["id"])
    assert_is_toy(whole)
    assert whole.carried.to_dict("list") == {"id": list("pqrs")}
    first, second = read_chunks(path, label="label", ignore=["id"], columns=["y", "x"])
    np.testing.assert_array_equal(np.vstack([first.x, second.x]), TOY_X[:, ::-1])
    assert second.carried.to_dict("list") == {"id": list("rs")}


@pytest.mark.parametrize(("suffix", "row"), [("csv", 5), ("xlsx", 5), ("parquet", 4)])
def test_chunks_come_before_later_rows_are_checked(tmp_path, small_blocks, suffix, row):
    path = save(TOY.assign(label=["a", "a", "b", "b" * 1001]), tmp_path, suffix)
    chunks = read_chunks(path, label="label", ignore=())
    assert len(next(chunks).x) == 2
    with pytest.raises(ShiftaxError, match=f"row {row}, column 'label'"):
        next(chunks)


def test_the_labels_type_is_decided_over_the_whole_file(tmp_path, small_blocks):
    table = read_text(tmp_path, "x,label\n" + "1,7\n" * 9 + "1,007\n")
    assert table.labels.tolist() == ["7"] * 9 + ["007"]


@pytest.mark.parametrize("labels", [["1", "2"], [1, None], [1.0, 2.5], [True, False]])
def test_parquet_keeps_its_types(tmp_path, labels):
    frame = pd.DataFrame({"x": [0, 1], "label": pd.array(labels)})
    read_back = read(save(frame, tmp_path, "parquet"), need_labels=False).labels.tolist()
    assert repr(read_back) == repr(labels)


def test_a_stored_parquet_index_is_not_a_feature(tmp_path):
    TOY.set_axis([7, 3, 9, 1]).to_parquet(tmp_path / "table.parquet")
    assert_is_toy(table := read(tmp_path / "table.parquet"))
    assert table.carried.iloc[:, 0].tolist() == [7, 3, 9, 1]


@pytest.mark.filterwarnings("error")
def test_a_named_parquet_index_is_not_a_feature_but_can_be_carried(tmp_path):
    TOY.set_axis(pd.Index([7, 3, 9, 1], name="id")).to_parquet(path := tmp_path / "table.parquet")
    assert_is_toy(read(path))
    assert read(path, ignore=["id"]).carried["id"].tolist() == [7, 3, 9, 1]
    assert read(path, columns=["id", "x", "y"]).x[:, 0].tolist() == [
        7,
        3,
        9,
        1,
    ]  # As format 1 may ask.


def test_gzip(tmp_path, monkeypatch):
    (path := tmp_path / "table.CSV.gz").write_bytes(packed := gzip.compress(TOY_CSV.encode()))
    assert_is_toy(read(path))
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(ShiftaxError, match="limit of 3 rows"):
        read(path)
    path.write_bytes(packed[:-9])
    with pytest.raises(ShiftaxError, match="is damaged"):
        read(path)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize(("rows", "filler"), [(0, b"a"), (200, b"a,")])
def test_a_huge_cell_is_refused_before_it_is_held(tmp_path, rows, filler, encoding):
    start = gzip.compress("é,label\n".encode() + b"1,a\n" * rows + b'1,"')
    (path := tmp_path / "table.csv.gz").write_bytes(start + 50 * gzip.compress(filler * 10**6))
    tracemalloc.start()
    with pytest.raises(ShiftaxError, match=f"row {rows + 2} is past the limit"):
        read(path, encoding=encoding)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_the_limit_is_on_a_line_and_not_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 10**6)
    assert len(read_text(tmp_path, "x,label\r" + ("a" * 100_000 + ",b\r") * 30)) == 30


def test_arff(tmp_path):
    header = (
        "@relation r\n@attribute x real\n@attribute code {1,2}\n@attribute class {0,1}\n@data\n"
    )
    (path := tmp_path / "table.arff").write_text(header + "0.5,2,1\n?,?,0\n")
    table = read(path, label="class")
    np.testing.assert_array_equal(table.x, [[0.5, 2], [np.nan, np.nan]])
    assert (table.categorical, table.labels.tolist()) == ({1}, [1, 0])


ARFF = """@relation r
@attribute x {}
@attribute c {{red, 'dark blue'}}
@attribute label {{a,é}}
@data
"""


@pytest.mark.parametrize(
    "text",
    [
        ARFF.format("numeric") + "0,red,a\n2.5,'dark blue',é\n",
        ARFF.format("integer") + '0 , red , a\n% A remark\n\n2.5, "dark blue" , é \n',
        ARFF.format("real") + "{}\n{0 2.5, 1 'dark blue', 2 é}\n",
        "\ufeff" + ARFF.format("STRING").replace("e ", "e\t") + "0,red,a\r\n2.5,'dark blue',é",
        ARFF.format("real % mm").replace("é}", "é} % it's y")
        + "0,red,a %it's\n2.5,'dark blue',é % b",
        ARFF.format("real") + "0\tred\ta\n2.5 'dark blue' é\n",
        ARFF.format("real").replace("é}", "é,}") + "0,red,a,\n2.5,'dark blue',é,\n",
        ARFF.format("real").replace(" {", "{").replace(" r\n", " my data\n")
        + "{ }\n{0 2.5 1 'dark blue', 2 é, } % a\n",
    ],
    ids=[
        *("a later quote", "padding", "sparse rows", "a mark, tabs and strings"),
        *("comments", "no commas", "trailing commas", "no space before a brace"),
    ],
)
def test_arff_as_weka_reads_it(tmp_path, text):
    (path := tmp_path / "table.arff").write_bytes(text.encode())
    table = read(path)
    assert (table.x[:, 0].tolist(), table.labels.tolist()) == ([0, 2.5], ["a", "é"])
    assert table.words[1].tolist() == ["red", "dark blue"]


@pytest.mark.parametrize(
    ("cell", "word"),
    [
        (r"'C:\data\2024'", r"C:\data\2024"),
        (r"'C:\\users'", r"C:\users"),
        (r"'it\'s 5\%'", "it's 5%"),
        ("'a % b, {c}'", "a % b, {c}"),
        ("5% ", "5%"),
    ],
)
def test_an_arff_string_keeps_its_marks(tmp_path, cell, word):
    (path := tmp_path / "table.arff").write_text(ARFF.format("string") + f"{cell},red,a\n", "utf-8")
    assert read(path).words[0].tolist() == [word]


def test_an_empty_arff_value_is_missing(tmp_path):
    (path := tmp_path / "table.arff").write_text(ARFF.format("real") + ", ,a\n1,red,\n", "utf-8")
    table = read(path, need_labels=False)
    assert table.is_empty().tolist() == [True, False] and table.labels.tolist() == ["a", None]


def test_an_arff_date_is_a_word(tmp_path):
    text = ARFF.format('date "yyyy-MM-dd"') + "2024-05-01,red,a\n"
    (path := tmp_path / "table.arff").write_bytes(text.encode())
    assert read(path).words[0].tolist() == ["2024-05-01"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,red,a,a", "line 7: the row has 4 values for 3"),
        ("1,red", "line 7: the row has 2 values for 3"),
        ("1,red,a,{5}", "line 7: the row has a weight"),
        ("1,5%,a", "5% not found in nominal declaration, at line 7"),
        ("one,red,a", "numerical value, at line 7"),
        ("1,'red,a", "line 7"),
        ("{3 1}", "line 7"),
        ("{x 1}", "line 7"),
    ],
)
def test_a_bad_arff_row_is_named(tmp_path, row, message):
    text = ARFF.format("numeric") + f"1,red,a\n{row}\n1,red,a\n"
    (path := tmp_path / "table.arff").write_bytes(text.encode())
    with pytest.raises(ShiftaxError, match=message):
        read(path)


@pytest.mark.parametrize("bases", [(0, 1), (1, 0)])
def test_svmlight_files_of_different_bases_are_refused(tmp_path, bases):
    for base in bases:
        (tmp_path / f"{base}.svm").write_text(f"1 {base}:0.5 {base + 2}:2\n0 {base + 1}:1\n")
    source = read(tmp_path / f"{bases[0]}.svm")
    with pytest.raises(ShiftaxError, match=f"from {bases[1]}, and the source from {bases[0]}"):
        read(tmp_path / f"{bases[1]}.svm", columns=source.columns)


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.float32(), 2)])
def test_lists_of_one_length_are_columns(tmp_path, small_blocks, kind):
    cells = pa.table({"v": pa.array(TOY_X.tolist(), kind), "label": TOY_LABELS})
    pq.write_table(cells, path := tmp_path / "table.pq")
    frame = cells.drop_columns("label")
    for table in (read(path), from_frame(frame, name="x"), from_frame(frame.to_pandas(), name="x")):
        assert table.columns == ("v[0]", "v[1]")
        np.testing.assert_allclose(table.x, TOY_X, atol=1e-7)


@pytest.mark.parametrize(
    ("cells", "message"),
    [([{"a": 1}] * 4, "structs.* in 'v'"), ([[1], [1], [1, 2], [1]], "row 3, column 'v'")],
)
def test_structs_and_ragged_lists_get_a_message_unless_they_are_ignored(tmp_path, cells, message):
    path = save(TOY.assign(v=cells), tmp_path, "parquet")
    with pytest.raises(ShiftaxError, match=f"{message}.*--ignore"):
        read(path)
    assert_is_toy(read(path, ignore=["v"]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([Decimal(1), Decimal(2)], [1, 2]),
        ([Decimal("1.50"), Decimal("2.25")], [1.5, 2.25]),
        ([b"cat", "é".encode()], ["cat", "é"]),
    ],
)
def test_parquet_decimals_and_bytes_are_plain_values(tmp_path, labels, expected):
    frame = pd.DataFrame({"x": labels, "id": [b"p", b"q"], "label": labels})
    table = read(save(frame, tmp_path, "parquet"), ignore=["id"])
    assert repr(table.labels.tolist()) == repr(expected) and table.carried.id.tolist() == [*"pq"]
    assert table.words.get(0, table.x[:, 0]).tolist() == expected


def test_a_partitioned_folder(tmp_path):
    TOY.to_parquet(tmp_path / "by_label", partition_cols=["label"])
    assert_is_toy(read(tmp_path / "by_label"))
    (folder := tmp_path / "parts.parquet").mkdir()
    for name, rows in {"part.2": TOY[:2], "part.10": TOY[2:]}.items():
        rows.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "_SUCCESS").touch()
    assert_is_toy(read(folder))
    TOY[["x", "label"]].to_parquet(folder / "part.11.parquet")
    with pytest.raises(ShiftaxError, match="differ in their columns"):
        read(folder)


def test_folders_as_polars_and_pandas_write_them(tmp_path):
    pl.from_pandas(TOY.assign(site=[1, 1, 2, 2])).write_parquet(tmp_path / "a", partition_by="site")
    assert_is_toy(table := read(tmp_path / "a", ignore=["site"]))
    assert table.carried.site.tolist() == [1, 1, 2, 2]
    (tmp_path / "b").mkdir()
    TOY[:1].to_parquet(tmp_path / "b/0.parquet")
    TOY[1:].set_axis([9, 2, 4]).to_parquet(tmp_path / "b/1.parquet")
    assert_is_toy(read(tmp_path / "b"))


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_svmlight_as_windows_saves_it(tmp_path, encoding, end):
    (path := tmp_path / "table.svm").write_bytes(f"1 1:0.5{end}0 2:1{end}".encode(encoding))
    assert read(path).x.tolist() == [[0.5, 0], [0, 1]]


def test_a_sparse_matrix_as_scipy_saves_it(tmp_path):
    scipy.sparse.save_npz(path := tmp_path / "table.npz", scipy.sparse.csr_array(TOY_X))
    np.testing.assert_array_equal(read(path, need_labels=False).x, TOY_X)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1]), pa.array([2.5]), [1, 2.5]),
        (pa.array([1], pa.int8()), pa.array([300]), [1, 300]),
        (pa.array([0.5], pa.float32()), pa.array([0.1]), [0.5, 0.1]),
        (pa.array([2**24 + 1]), pa.array([0.5], pa.float32()), [2**24 + 1, 0.5]),
        (pa.array([None]), pa.array(["red"]), [None, "red"]),
        (pa.array([None], pa.float64()), pa.array(["red"]), [None, "red"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["red"]), ["a", "red"]),
        (pa.array(["007"]), pa.array([8]), ["007", "8"]),
    ],
)
def test_the_types_of_parts_are_promoted(tmp_path, first, second, expected):
    for site, cells in enumerate([first, second]):
        (folder := tmp_path / f"site={site}").mkdir()
        pq.write_table(pa.table({"label": cells}), folder / "part.parquet")
    table = read(tmp_path)
    assert (table.labels.tolist(), table.x.tolist()) == (expected, [[0], [1]])


@pytest.mark.parametrize(
    ("log", "rows", "given", "kind"),
    [
        ("_delta_log/0.json", ".", ".", "Delta Lake"),
        ("_delta_log/0.json", "year=1", "year=1", "Delta Lake"),
        (".hoodie/hoodie.properties", ".", ".", "Hudi"),
        ("metadata/v1.metadata.json", "data", ".", "Iceberg"),
        ("metadata/v1.metadata.json", "data", "data", "Iceberg"),
    ],
)
def test_a_folder_that_keeps_deleted_rows_is_refused(tmp_path, log, rows, given, kind):
    for folder in (tmp_path / log).parent, tmp_path / rows, tmp_path / "export":
        folder.mkdir(exist_ok=True)
    (tmp_path / log).touch()
    for folder in rows, "export":
        save(TOY, tmp_path / folder, "parquet")
    with pytest.raises(ShiftaxError, match=f"(?s){kind} format.*one Parquet file"):
        read(tmp_path / given)
    assert_is_toy(read(tmp_path / "export"))


@pytest.mark.parametrize("kind", [pl.Int128, pl.UInt128])
def test_integers_of_128_bits(tmp_path, kind):
    column = pl.Series([1, 2**70], dtype=kind)
    frame = pl.DataFrame({"a": column, "b": pl.Series([[2], [3]], dtype=pl.List(kind))})
    assert from_frame(frame, name="x").x.tolist() == [[1, 2], [2**70, 3]]
    assert as_vector(column, rows=2, name="y").tolist() == [1, 2**70]
    frame.write_parquet(tmp_path / "table.parquet")
    with pytest.raises(ShiftaxError, match=r"type that cannot be read.*64-bit"):
        read(tmp_path / "table.parquet")


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_arrow_views_in_pandas(kind):
    cells = pa.table(
        {"a": pa.array(["red", None], kind), "b": pa.array([4, 7]).dictionary_encode()}
    )
    frame = cells.to_pandas(types_mapper=pd.ArrowDtype).set_axis([5, 3])
    table = from_frame(frame, name="x")
    assert (table.words[0].tolist(), table.categorical) == (["red", None], {1})
    assert len(as_vector(frame.a[:1], rows=1, name="y")) == 1
    assert frame.a.dtype == pd.ArrowDtype(kind)


@pytest.mark.parametrize(
    "text", ["label\na\nb\n", "Species\na\nb\n", ",kind\n0,a\n1,b\n", "id;Label\n7;a\n8;b", "a\nb"]
)
def test_a_file_of_labels_with_any_header(tmp_path, text):
    (path := tmp_path / "y.csv").write_text(text, "utf-16")
    assert read_labels(path, rows=2, label="label").tolist() == ["a", "b"]


@pytest.mark.parametrize("text", ["a\nb\na\n", "7\n1\n2\n"])
def test_a_label_too_many_is_not_taken_for_a_header(tmp_path, text):
    (path := tmp_path / "y.txt").write_text(text)
    assert len(read_labels(path, rows=2, label="label")) == 3


def test_svmlight_files_are_matched_by_index(tmp_path):
    (path := tmp_path / "table.svm").write_text("+1 1:0.5 3:2\n-1 2:1\n")
    source = read(path)
    assert (source.x.tolist(), source.labels.tolist()) == ([[0.5, 0, 2], [0, 1, 0]], [1, -1])
    path.write_text("1 2:7\n")
    assert read(path, columns=source.columns).x.tolist() == [[0, 7, 0]]
    path.write_text("1 0:4 2:7 9:1\n")
    wider = read(path, columns=source.columns)
    assert wider.x.tolist() == [[0, 7, 0]] and "'index 0', 'index 9' left out" in wider.warnings[0]
    path.write_text(TOY_CSV)
    with pytest.raises(ShiftaxError, match="not in the svmlight format"):
        read(path)


def test_words_that_begin_in_a_later_block(tmp_path, small_blocks):
    table = read_text(tmp_path, "x,label\n" + "1,a\n" * 5 + "many,a\n")
    assert table.words[0].tolist() == [None] * 5 + ["many"]


@pytest.mark.parametrize(
    "suffix", ["xlsx", "parquet", "npz", "mat", "xls", "npy", "arff", "csv.gz"]
)
@pytest.mark.parametrize("content", ["", TOY_CSV * 9])
def test_a_file_that_is_not_what_its_suffix_says(tmp_path, suffix, content):
    path = tmp_path / f"table.{suffix}"
    path.write_text(content)
    with pytest.raises(ShiftaxError, match=rf"table\.{suffix} is (damaged|empty|not in a known)"):
        read(path, need_labels=False)


def test_a_path_that_is_not_a_file(tmp_path):
    with pytest.raises(ShiftaxError, match="does not exist"):
        read(tmp_path / "table.csv")
    (tmp_path / "table.csv").mkdir()
    with pytest.raises(ShiftaxError, match="Could not read"):
        read(tmp_path / "table.csv")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("unit", "limit"), [("rows", 3), ("columns", 2), ("cells", 7)])
def test_limits(tmp_path, monkeypatch, suffix, unit, limit):
    monkeypatch.setattr(limits, f"MAX_{unit.upper()}", limit)
    with pytest.raises(ShiftaxError, match=f"limit of {limit} {unit}"):
        read(save(TOY, tmp_path, suffix))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_chunks_have_no_row_limit(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    (chunk,) = read_chunks(save(TOY, tmp_path, suffix), label="label", ignore=())
    assert_is_toy(chunk)


def test_size_is_refused_before_the_cells_are_read(tmp_path, monkeypatch):
    with pytest.raises(ShiftaxError, match="limit of 5,000,000 rows"):
        read_text(tmp_path, "x,label\n" + "?,a\n" * 5_000_001)
    with pytest.raises(ShiftaxError, match="limit of 250,000,000 cells"):
        from_frame(scipy.sparse.coo_array((1_000_000, 40_000)), name="x")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ShiftaxError, match="when unpacked"):
        read(save(TOY, tmp_path, "xlsx"))
