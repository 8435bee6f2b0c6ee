"""Images as they come."""

import random
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from skimage.data import astronaut

from orchestrator.store.released_ids import was_decoded_differently
from trials.data.images import try_image
from trials.data.names import ImageDirectory, NameIndex, check_name
from trials.data.post import Post
from trials.data.views import swap_images
from trials.errors import InputError


@pytest.mark.parametrize(
    ("mode", "colour", "image_format", "expected"),
    [
        ("RGB", (200, 0, 0), "PNG", (200, 0, 0)),
        ("RGB", (200, 0, 0), "GIF", (200, 0, 0)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("I;16", 90 * 256, "PNG", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
    ],
)
@pytest.mark.parametrize("size", [(1, 1), (40, 30)])
def test_any_kind_named_jpg_opens_as_rgb(tmp_path, mode, colour, image_format, expected, size):
    Image.new(mode, size, colour).save(tmp_path / "a.jpg", image_format)
    image = try_image(ImageDirectory(tmp_path).find("a").read_bytes(), 224)
    assert (image.mode, image.size) == ("RGB", size)
    assert image.getpixel((0, 0)) == pytest.approx(expected, abs=3)


def test_exif_rotation_is_applied(tmp_path):
    image = Image.new("RGB", (80, 40))
    exif = Image.Exif()
    image.paste("white", (0, 0, 40, 40))
    exif[ExifTags.Base.Orientation] = 6
    image.save(tmp_path / "a.jpg", exif=exif)
    upright = try_image((tmp_path / "a.jpg").read_bytes(), 224)
    assert upright.size == (40, 80)
    assert upright.getpixel((20, 10))[0] > 200 > upright.getpixel((20, 70))[0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused(tmp_path):
    Image.new("1", (10_000, 9_000)).save(tmp_path / "a.png")
    assert "pixels" in try_image((tmp_path / "a.png").read_bytes(), 224)


@pytest.mark.parametrize("name", ["../a.jpg", "/etc/passwd", "b/../../a.jpg", "..\\a.jpg", "C:\\a.jpg"])
def test_a_name_cannot_leave_its_directory(name):
    with pytest.raises(ValueError, match="leaves the image directory"):
        check_name(name)


def test_a_url_is_refused_as_one():
    with pytest.raises(ValueError, match="is a URL"):
        check_name("https://example.org/a.jpg")


def encode_image(image, image_format, **options):
    buffer = BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


RAMP = np.tile(np.arange(256), (8, 1))


@pytest.mark.parametrize(
    "values",
    [
        *((RAMP * scale).astype(np.int32) for scale in (1, 16, 257, 2**23)),
        *(np.float32(RAMP * s) for s in (1 / 255, 1, 257)),
    ],
)
def test_32_bit_and_float_tiffs_keep_their_shades(values):
    data = encode_image(Image.fromarray(values), "TIFF")
    image = try_image(data, 224)
    assert np.asarray(image)[..., 0] == pytest.approx(RAMP, abs=1)
    assert was_decoded_differently(data)  # so that features of the white or black image are not used


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_boxes_are_scaled_by_the_upright_size(image_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = try_image(encode_image(Image.new("RGB", (800, 400)), image_format, exif=exif), 50)
    assert image.info["size"] == (400, 800) and image.height == 2 * image.width


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_last_bytes_reads(progressive):
    data = encode_image(Image.fromarray(astronaut()), "JPEG", progressive=progressive)
    assert not was_decoded_differently(data)
    for missing_byte_count in (2, 40):
        difference = np.asarray(try_image(data[:-missing_byte_count], 512), float) - np.asarray(try_image(data, 512))
        assert np.abs(difference).mean() < 1
    assert try_image(data[:1500], 512) == "image file is truncated"


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("IMG_1", "IMG_1.JPG"),
        ("scan", "scan.tiff"),
        ("café.jpg", "cafe\u0301.jpg"),
        ("a\\b.png", "A/B.PNG"),
        ("v1.2", "v1.2.avif"),
    ],
)
def test_a_name_finds_its_file(tmp_path, name, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    assert ImageDirectory(tmp_path).find(name).samefile(tmp_path / file)


def test_a_name_never_takes_what_belongs_to_another_image(tmp_path):
    assert NameIndex(tmp_path, ["1.png", "2", "3.JPG"]).match(["1.jpg", "2.jpg", "3"]) == {"2.jpg": "2", "3": "3.JPG"}
    with pytest.raises(InputError, match=r"'1' could be '1\.jpg' or '1\.png'"):
        NameIndex(tmp_path, ["1.png", "1.jpg"]).find("1")
    with pytest.raises(InputError, match="could belong to"):
        NameIndex(tmp_path, ["1"]).match(["1.png", "1.jpg"])


@given(st.integers(2, 30), st.floats(0, 1), st.integers(0, 9))
def test_swapping_permutes_the_asked_share(count, fraction, seed):
    posts = [Post(("a",), str(n)) for n in range(count)]
    swapped = swap_images(posts, fraction, random.Random(seed))
    moved_count = sum(before != after for before, after in zip(posts, swapped))
    assert sorted(post.image for post in swapped) == sorted(post.image for post in posts)
    assert moved_count == (round(fraction * count) if round(fraction * count) > 1 else 0)


@pytest.mark.parametrize(("dtype", "image_format"), [(np.uint16, "PNG"), (np.uint16, "TIFF"), (np.int32, "TIFF")])
def test_twelve_bit_values_fill_the_range(tmp_path, dtype, image_format):
    Image.fromarray(np.array([[0, 1365, 4095]], dtype)).save(tmp_path / "a", image_format)
    assert np.asarray(try_image((tmp_path / "a").read_bytes(), 8))[0, :, 0].tolist() == [0, 85, 255]
