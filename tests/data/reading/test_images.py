import struct
import unicodedata
import zlib

import pytest
from PIL import Image

from shiftax.data.reading import images
from shiftax.errors import ShiftaxError


def fill(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(root / name)
    return root


def names_in(folder):
    return [path.relative_to(folder.root).as_posix() for path in folder.paths]


@pytest.mark.parametrize("level", ["", "images/", "Images/"])
def test_classes_come_from_folders_in_sorted_order(tmp_path, level):
    names = [level + name for name in ("bike/a.JPG", "bike/old/b.webp", "mug/a.Png", "mug/b.jpeg")]
    folder = images.scan(fill(tmp_path, *reversed(names)), labelled=True)
    assert names_in(folder) == names
    assert folder.labels == ["bike", "bike", "mug", "mug"]


def test_a_class_may_be_called_images(tmp_path):
    folder = images.scan(fill(tmp_path, "images/a.png", "text/a.png"), labelled=True)
    assert folder.labels == ["images", "text"]


def test_decomposed_accents_name_the_same_class(tmp_path):
    fill(tmp_path, unicodedata.normalize("NFD", "café/a.png"), "tea/a.png")
    assert images.scan(tmp_path, labelled=True).labels == ["café", "tea"]


def test_stray_files_are_passed_over(tmp_path):
    fill(tmp_path, "images/a/1.jpg", "images/b/1.jpg", ".thumbs/1.jpg", "images/a/@eaDir/1.jpg")
    (tmp_path / "__MACOSX").mkdir()
    for stray in (
        ".DS_Store",
        "notes.txt",
        "images/a/._1.jpg",
        "images/Thumbs.db",
        "__MACOSX/1.jpg",
    ):
        (tmp_path / stray).write_text("not an image")
    assert images.scan(tmp_path, labelled=True).labels == ["a", "b"]


def test_images_in_other_formats_are_not_dropped_silently(tmp_path):
    (tmp_path / "phone.HEIC").touch()
    with pytest.raises(ShiftaxError, match=r"Convert files such as .*phone\.HEIC"):
        images.scan(tmp_path, labelled=False)
    folder = images.scan(fill(tmp_path, "a.png"), labelled=False)
    assert names_in(folder) == ["a.png"] and "Left out 1 image" in folder.warnings[0]


def test_whatever_pillow_opens_is_read_but_no_icon_or_program(tmp_path):
    names = ["a.TIF", "b.bmp", "c.gif", "d.tiff", "e.pgm", "f.tga"]
    (fill(tmp_path, *names, "figure.eps") / "folder.ico").touch()
    (tmp_path / "features.h5").touch()
    folder = images.scan(tmp_path, labelled=False)
    assert (names_in(folder), folder.warnings) == (names, ())
    (tmp_path / "figure.eps").rename(tmp_path / "figure.png")
    with pytest.raises(ShiftaxError, match=r"figure\.png is damaged"):
        images.scan(tmp_path, labelled=False)


@pytest.mark.parametrize("heading", ["", "path label\n", "My photos\n\nimage,class\n"])
def test_every_line_of_a_list_is_a_row(tmp_path, heading):
    names = ["a.bmp", "my b.tif", "c.gif", "d.jpg", "e.jpg"]
    (fill(tmp_path, *names, "bare.png") / "bare.png").rename(tmp_path / "bare")
    names.insert(0, "bare")
    lines = "".join(f"{name} {at % 2}\n" for at, name in enumerate(names))
    (path := tmp_path / "list.txt").write_text(heading + lines)
    found = images.read_list(path)
    assert images.is_list(path) and names_in(found) == names
    assert [*map(int, found.labels)] == [0, 1] * 3


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ("a.heic 0", r"a\.heic"),
        ("b.heic", "line 1"),
        ("my b.tif", "line 1"),
        ("a.bmp -1", "line 1"),
    ],
)
def test_a_bad_first_line_of_a_list_is_not_taken_for_a_heading(tmp_path, first, cause):
    (path := fill(tmp_path, "d.jpg") / "list.txt").write_text(f"{first}\nd.jpg 1\n")
    with pytest.raises(ShiftaxError, match=cause):
        images.read_list(path)


@pytest.mark.parametrize("line", ["café.png,1.0", ',"café.png","1",', "cafe\u0301.png 1"])
def test_a_list_as_spreadsheets_and_macos_save_it(tmp_path, line):
    (path := fill(tmp_path, "café.png") / "list.txt").write_text(line, "utf-8")
    found = images.read_list(path)
    assert found.paths[0].samefile(tmp_path / "café.png") and int(found.labels[0]) == 1


def test_a_table_of_numbers_is_no_list(tmp_path):
    (path := tmp_path / "table.txt").write_text("0.5 1.25 0\n0.75 2.5 1\n")
    assert not images.is_list(path)


def test_an_unlabelled_folder_is_flat_or_nested(tmp_path):
    names = ["2024/june/a.jpg", "2025/b.jpg", "c.jpg"]
    folder = images.scan(fill(tmp_path, *names), labelled=False)
    assert (names_in(folder), folder.labels) == (names, None)


def test_optional_labels_are_read_only_from_class_folders(tmp_path):
    fill(tmp_path, "a/1.jpg", "b/1.jpg")
    assert images.scan(tmp_path, labelled=None).labels == ["a", "b"]
    assert images.scan(tmp_path, labelled=False).labels is None
    assert images.scan(tmp_path / "a", labelled=None).labels is None


def test_links_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, "source/a/1.jpg", "elsewhere/1.jpg")
    (tmp_path / "source/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "source/a/up").symlink_to(tmp_path / "source")
    assert names_in(images.scan(tmp_path / "source", labelled=True)) == ["a/1.jpg", "b/1.jpg"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a/1.jpg", "train/b/1.jpg"], r"only one class, 'train'.*extra folder level.*train"),
        (["mug/1.jpg", "mug/2.jpg"], r"only one class, 'mug'.*other classes"),
        (["a/1.jpg", "b/1.jpg", "loose.jpg"], r"loose\.jpg is not in a class folder"),
        (["images/1.jpg"], r"1\.jpg is not in a class folder"),
        ([], "holds no images that can be read"),
    ],
)
def test_a_source_without_classes_is_explained(tmp_path, names, message):
    with pytest.raises(ShiftaxError, match=message):
        images.scan(fill(tmp_path, *names), labelled=True)


@pytest.mark.parametrize(("name", "cause"), [("a.jpg", "is not a folder"), ("b", "does not exist")])
def test_the_input_must_be_a_folder(tmp_path, name, cause):
    with pytest.raises(ShiftaxError, match=cause):
        images.scan(fill(tmp_path, "a.jpg") / name, labelled=False)


@pytest.mark.parametrize("content", [b"", b"<html>404</html>"])
def test_a_file_that_is_no_image_is_named(tmp_path, content):
    (fill(tmp_path, "good.jpg") / "bad.jpg").write_bytes(content)
    with pytest.raises(ShiftaxError, match=r"bad\.jpg is damaged"):
        images.scan(tmp_path, labelled=False)


def test_a_dangling_link_is_named(tmp_path):
    (tmp_path / "moved.jpg").symlink_to(tmp_path / "gone")
    with pytest.raises(ShiftaxError, match=r"moved\.jpg \(No such file"):
        images.scan(tmp_path, labelled=False)


@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])  # under, between and over Pillow's limits
def test_an_oversized_image_is_refused_from_its_header(tmp_path, recwarn, side):
    path = fill(tmp_path, "huge.png") / "huge.png"
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(ShiftaxError, match=r"huge\.png has more than 80 million pixels"):
        images.scan(tmp_path, labelled=False)
    assert len(recwarn) == (side == 10_000)  # Pillow's own, which the commands do not show.


@pytest.mark.parametrize(("domain", "count"), [("dslr", 498), ("webcam", 795)])
def test_office31(benchmark_data, domain, count):
    folder = images.scan(benchmark_data("office31") / "office31" / domain, labelled=True)
    assert (len(folder.paths), len(set(folder.labels))) == (count, 31)
