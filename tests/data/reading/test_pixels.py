import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from shiftax.data.reading.images import ImageRows, white_level
from shiftax.errors import ShiftaxError

QUADRANTS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [51, 102, 153]]], np.uint8)


def picture(width=64, height=48):
    return Image.fromarray(QUADRANTS).resize((width, height), Image.Resampling.NEAREST)


def corners(path):
    return ImageRows([path])[0][20::180, 20::180].astype(int)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.jpg", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "P"),
        ("a.png", "RGBA"),
        ("a.webp", "RGB"),
        ("a.webp", "RGBA"),
        ("a.tif", "RGB"),
        ("a.tif", "CMYK"),
        ("a.bmp", "RGB"),
        ("a.gif", "P"),
        ("a.ppm", "RGB"),
    ],
)
def test_colour_modes_give_the_same_picture(tmp_path, name, mode):
    picture().convert(mode).save(tmp_path / name, quality=95)
    np.testing.assert_allclose(corners(tmp_path / name), QUADRANTS, atol=6)


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [
        ("1", 1, 255),
        ("L", 100, 100),
        ("I;16", 100 * 257, 100),
        ("LA", (100, 255), 100),
        ("LA", (0, 0), 255),
        ("RGBA", (0, 0, 0, 51), 204),
    ],
)
def test_grey_and_transparent_pixels(tmp_path, mode, colour, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / "a.png")
    assert (corners(tmp_path / "a.png") == expected).all()


def write_colour_png(path, values):
    """Pillow cannot write 16 bits of colour."""
    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    packed = (struct.pack(f">I{len(one)}sI", len(one) - 4, one, zlib.crc32(one)) for one in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(packed))


def write_colour_tiff(path, values, order, *, deflated):
    content = values.astype(f"{order}u2").tobytes()
    content = zlib.compress(content) if deflated else content
    tags = {256: values.shape[1], 257: len(values), 258: 16, 259: 8 if deflated else 1, 262: 2}
    tags |= {273: 110, 277: 3, 279: len(content)}
    header = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(tags))
    entries = (struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    path.write_bytes(header + b"".join(entries) + bytes(4) + content)


@pytest.mark.parametrize(
    ("name", "dtype", "step"),
    [
        ("a.png", "<u2", 16),
        ("a.png", "<u2", 256),
        ("a.tif", "<u2", 4),
        ("a.tif", ">u2", 64),
        ("a.tif", "<i4", 4096),
        ("a.tif", "<f4", 1 / 256),
    ],
)
def test_grey_of_any_depth_gives_the_picture_of_eight_bits(tmp_path, name, dtype, step):
    grey = np.asarray(picture())[..., 2]
    Image.fromarray((grey * float(step)).astype(dtype)).save(tmp_path / name)
    np.testing.assert_array_equal(corners(tmp_path / name), QUADRANTS[..., [2, 2, 2]])


@pytest.mark.parametrize("step", [1, 16, 256])
@pytest.mark.parametrize(
    "write",
    [
        write_colour_png,
        lambda path, x: write_colour_png(path, np.dstack([x, np.full(x.shape[:2], 65535)])),
        lambda path, x: write_colour_tiff(path, x, "<", deflated=False),
        lambda path, x: write_colour_tiff(path, x, ">", deflated=False),
        lambda path, x: write_colour_tiff(path, x, ">", deflated=True),
    ],
)
def test_colour_of_any_depth_gives_the_picture_of_eight_bits(tmp_path, write, step):
    write(tmp_path / "image", np.asarray(picture(), np.uint16) * step)
    np.testing.assert_array_equal(corners(tmp_path / "image"), QUADRANTS)


def test_a_dark_image_stays_darker_than_the_others(tmp_path):
    paths = [tmp_path / name for name in ("dark.png", "bright.png", "plain.png")]
    for path, mode, value in zip(paths, ["I;16", "I;16", "L"], [160, 3200, 7], strict=True):
        Image.new(mode, (4, 4), value).save(path)
    rows = ImageRows(paths)
    assert rows[:][:, 0, 0, 0].tolist() == [10, 200, 7]
    assert rows.take(np.array([0]))[:][:, 0, 0, 0].tolist() == [10]
    assert (white_level(paths), white_level(paths[2:])) == (4096, None)


def test_missing_pixels_are_black_and_negative_ones_are_refused(tmp_path):
    values = np.array([[np.nan, 1], [0.5, 0]], np.float32).repeat(8, 0).repeat(8, 1)
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert corners(tmp_path / "a.tif")[..., 0].tolist() == [[0, 255], [128, 0]]
    Image.fromarray(values - 1).save(tmp_path / "a.tif")
    with pytest.raises(ShiftaxError, match=r"a\.tif has negative pixels"):
        corners(tmp_path / "a.tif")


@pytest.mark.parametrize("mode", ["L", "I;16"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_tiff_is_turned_upright_once(tmp_path, mode, compression):
    image = picture().getchannel("B").convert(mode).rotate(90, expand=True)
    image.save(tmp_path / "a.tif", tiffinfo={ExifTags.Base.Orientation: 6}, compression=compression)
    np.testing.assert_array_equal(corners(tmp_path / "a.tif"), QUADRANTS[..., [2, 2, 2]])


def test_a_transparent_palette_entry_is_white(tmp_path):
    image = picture().convert("P")
    image.save(tmp_path / "a.png", transparency=image.getpixel((0, 0)))
    assert corners(tmp_path / "a.png")[0].tolist() == [[255, 255, 255], [0, 255, 0]]


def test_the_content_decides_the_format(tmp_path):
    picture().save(tmp_path / "a.jpg", format="PNG")
    np.testing.assert_array_equal(corners(tmp_path / "a.jpg"), QUADRANTS)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("orientation", range(9))
def test_exif_orientation_is_applied(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    picture().save(tmp_path / name, exif=exif, quality=95)
    with Image.open(tmp_path / name) as image:
        ImageOps.exif_transpose(image).save(tmp_path / "upright.png")
    np.testing.assert_array_equal(corners(tmp_path / name), corners(tmp_path / "upright.png"))
    assert np.allclose(corners(tmp_path / name), QUADRANTS, atol=6) == (orientation < 2)


def test_a_mistyped_exif_tag_does_not_stop_the_rotation(tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "camera"})
    text_as_width = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x00\x00\x02")
    assert text_as_width != exif.tobytes()
    picture().rotate(90, expand=True).save(tmp_path / "a.png", exif=text_as_width)
    np.testing.assert_array_equal(corners(tmp_path / "a.png"), QUADRANTS)


@pytest.mark.parametrize("size", [224, 256])
def test_the_shorter_side_is_resized_to_256_and_the_centre_is_cropped(tmp_path, size):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (128, 192, 3), np.uint8))
    image.save(tmp_path / "a.png")
    resized = np.asarray(image.resize((384, 256), Image.Resampling.BICUBIC))
    expected = resized[128 - size // 2 :, 192 - size // 2 :][:size, :size]
    np.testing.assert_array_equal(ImageRows([tmp_path / "a.png"], size=size)[0], expected)


@pytest.mark.parametrize("shape", [(2400, 1600), (20_000, 2), (2, 2)])
def test_any_shape_of_image_gives_a_square(tmp_path, shape):
    Image.new("L", shape, 128).save(tmp_path / "a.jpg")
    np.testing.assert_array_equal(ImageRows([tmp_path / "a.jpg"])[0], np.full((224, 224, 3), 128))


@pytest.mark.parametrize(
    "index", [1, -1, slice(1, 9), slice(0), [2, 0, 2], np.array([1]), np.array([[0, 1], [2, 0]])]
)
def test_indexing_is_numpys(tmp_path, index):
    for value in range(3):
        Image.new("L", (4, 4), value).save(tmp_path / f"{value}.png")
    rows = ImageRows(sorted(tmp_path.iterdir()), size=8)
    array = np.arange(3, dtype=np.uint8).repeat(8 * 8 * 3).reshape(3, 8, 8, 3)
    assert (len(rows), rows.shape, rows.dtype) == (3, array.shape, array.dtype)
    np.testing.assert_array_equal(rows[index], array[index], strict=True)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.webp"])
def test_a_truncated_image_is_named_when_its_row_is_read(tmp_path, name):
    picture().save(tmp_path / "good.png")
    path = tmp_path / name
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:1000])
    rows = ImageRows([tmp_path / "good.png", path])
    assert rows[0].any()
    with pytest.raises(ShiftaxError, match=name):
        rows[:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow warns of each damaged EXIF tag
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.gif"])
def test_damaged_bytes_give_pixels_or_a_message(tmp_path, name):
    path, exif, tags = tmp_path / name, Image.Exif(), ExifTags.Base
    exif.update({tags.Orientation: 6, tags.Make: "camera", tags.XResolution: 72.0})
    picture(*(8, 6) if name == "a.tif" else ()).save(path, exif=exif)
    clean, random, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = clean.copy()
        damaged[random.integers(len(clean), size=2)] = random.integers(32, size=2)
        damaged.tofile(path)
        try:
            assert ImageRows([path], size=8)[0].shape == (8, 8, 3)
        except ShiftaxError as error:
            assert name in str(error)
            refused += 1
    assert refused


def test_a_crop_larger_than_the_resized_image_is_refused():
    with pytest.raises(ShiftaxError, match="from 1 to 256"):
        ImageRows([], size=257)
