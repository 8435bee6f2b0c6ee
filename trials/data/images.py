"""Image decoding, for any supported format, bit depth and orientation."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from trials.errors import InputError
from trials.storage.digests import digest_bytes

MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
MISSING = "missing"
MAX_LOST_FRACTION = 0.05
"""A JPEG that was cut short is still read if no more than this fraction of its rows is lost."""

JPEG_START = b"\xff\xd8"
JPEG_SCAN = b"\xff\xda"
JPEG_END = b"\xff\xd9"
UNDECODABLE = (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError)


def read_unchanged(path: str, digest: str) -> bytes:
    """Read a file, and check that it still has the `digest` that it had when the sweep was planned."""
    data = Path(path).read_bytes()
    if not digest.startswith(digest_bytes(data)):
        raise InputError(f"{path} has changed since the sweep started. Run the sweep again.")
    return data


def try_image(data: bytes | None, side: int) -> Image.Image | str:
    """Return the decoded image, or the reason why `data` cannot be decoded."""
    if data is None:
        return MISSING
    try:
        return open_image(data, side)
    except UNDECODABLE as error:
        return "not an image" if isinstance(error, Image.UnidentifiedImageError) else str(error)


def is_readable_image(path: Path) -> bool:
    """Return whether the file decodes as an image."""
    return isinstance(try_image(path.read_bytes(), 8), Image.Image)


def open_image(data: bytes, side: int) -> Image.Image:
    """Decode to upright RGB, no smaller than needed for `side` pixels. `info["size"]` is the full upright size."""
    is_truncated = is_truncated_jpeg(data)
    with Image.open(BytesIO(data + JPEG_END if is_truncated else data), formats=FORMATS) as source:
        if source.width * source.height > MAX_PIXELS:
            raise ValueError(f"more than {MAX_PIXELS:,} pixels")
        size = source.size[::-1] if is_rotated(source) else source.size
        is_reduced = source.draft("RGB", (2 * side, 2 * side)) is not None
        is_unsigned = source.getexif().get(ExifTags.Base.SampleFormat, 1) == 1
        if is_truncated and _compute_lost_fraction(source) > MAX_LOST_FRACTION:
            raise ValueError("image file is truncated")
        image = ImageOps.exif_transpose(source)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        image = _to_bytes(values.view(np.uint32) if image.mode == "I" and is_unsigned else values)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info["size"] = size if is_reduced else image.size
    return image


def is_rotated(image: Image.Image) -> bool:
    """Return whether the EXIF orientation swaps width and height."""
    return image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def is_truncated_jpeg(data: bytes) -> bool:
    """Return whether `data` is a JPEG without an end marker after its last scan."""
    return data.startswith(JPEG_START) and data.rfind(JPEG_END) < data.rfind(JPEG_SCAN)


def _compute_lost_fraction(jpeg: Image.Image) -> float:
    """Return the fraction of rows that are missing at the end, which the decoder fills with middle grey."""
    rows = np.asarray(jpeg).reshape(jpeg.height, -1)
    decoded_rows = np.flatnonzero(((rows < 127) | (rows > 129)).any(axis=1))
    return 1 - (decoded_rows[-1] + 1) / jpeg.height if len(decoded_rows) else 1.0


def _to_bytes(values: np.ndarray) -> Image.Image:
    """Such files do not say what white is. It is the usual full scale that fits, or else their own largest value."""
    scales = (1, 255, 65535) if values.dtype.kind == "f" else (255, 65535, 2**31, 2**32)
    values = np.where(np.isfinite(values), values, 0).astype(np.float32)
    black = min(float(values.min()), 0)
    highest = float(values.max())
    white = next((scale for scale in scales if highest <= scale), highest)
    if black < 0 or 0 < highest < white / 8:
        white = max(highest, 0)
    return Image.fromarray(((values - black) * (255 / (white - black))).round().astype(np.uint8))
