import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from shiftax.errors import ShiftaxError
from shiftax.io.images import ImageRows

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


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow warns of each damaged EXIF tag
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_damaged_bytes_give_pixels_or_a_message(tmp_path, name):
    path, exif, tags = tmp_path / name, Image.Exif(), ExifTags.Base
    exif.update({tags.Orientation: 6, tags.Make: "camera", tags.XResolution: 72.0})
    picture().save(path, exif=exif)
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
