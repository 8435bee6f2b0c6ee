"""Files that others computed for a dataset's images: captions, face text, noise and regions."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import TypeAdapter

from trials.data.dataset import SPLIT_NAMES
from trials.data.names import NameIndex
from trials.data.text import Table, annotate_errors, iter_json_records, iter_nonblank_lines, parse_json, read_text
from trials.errors import InputError, create_line_error

TEXT_COLUMNS = {"captions": "caption", "descriptions": "description", "faces": "faces"}
TEXT_SOURCES = tuple(TEXT_COLUMNS)


def read_by_image(path: Path, names: list[str], value_type: Any, kind: str = "") -> dict[str, Any]:
    """Read a file's values for those of `names` that it holds. `kind` selects among the text columns of a table."""
    text = read_text(path)
    raw_values = _parse_by_image(path, text, TEXT_COLUMNS.get(kind, ""))
    adapter = TypeAdapter(value_type)
    values = {}
    for name, key in NameIndex(path, raw_values).match(names).items():
        try:
            values[name] = adapter.validate_python(raw_values[key])
        except ValueError:
            with annotate_errors(path, text.count("\n", 0, max(0, text.find(f'"{key}"'))) + 1, f"{key}: "):
                raise
    return values


def _parse_by_image(path: Path, text: str, column: str) -> dict[str, Any]:
    """A file is one JSON object, or for texts also a table, JSON records, or lines of `NAME :text`."""
    records = [] if re.match(r"\s*[{\[]", text) is None else _parse_json_items(path, text)
    if len(records) == 1 and isinstance(records[0][1], dict) and "image" not in records[0][1]:
        return records[0][1]
    table = None if records else Table.find(path, text, lambda names: "image" in names and len(names) > 1)
    if table:
        records = list(table.iter_named_rows())
    pairs = [(line, *_get_image_and_text(path, line, record, column)) for line, record in records]
    pairs = pairs or _parse_named_lines(path, text)
    values: dict[str, Any] = {}
    for line, image, value in pairs:
        if values.setdefault(image, value) != value:
            raise create_line_error(path, line, f"{image!r} is given twice, with different texts")
    return values


def _parse_json_items(path: Path, text: str) -> list[tuple[int, Any]]:
    is_json_lines = re.match(r"\s*\{.*\}\s*\n\s*\{", text)
    return (
        list(iter_json_records(path, text))
        if is_json_lines or text.lstrip()[0] == "["
        else [(1, parse_json(path, text))]
    )


def _get_image_and_text(path: Path, line: int, record: Any, column: str) -> tuple[str, Any]:
    fields = {str(key).strip().lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    image = next((fields[name] for name in ("image", "image_id", "image_name") if name in fields), None)
    value = next((fields[name] for name in (column, *TEXT_COLUMNS.values()) if name and name in fields), None)
    if image is None or value is None:
        raise create_line_error(path, line, f"expected an image and one of {', '.join(TEXT_COLUMNS.values())}")
    return str(image).strip(), value


def _parse_named_lines(path: Path, text: str) -> list[tuple[int, str, Any]]:
    pairs = []
    for line, content in iter_nonblank_lines(text):
        image, colon, value = content.partition(":")
        if not colon:
            forms = "a JSON object, a table or JSON Lines with image and caption, or lines of 'NAME :caption'"
            raise create_line_error(path, line, f"expected {forms}")
        pairs.append((line, image.strip(), value.strip()))
    return pairs


def find_regions(directory: Path, names: list[str]) -> dict[str, Path]:
    """Find the region file of each of the image `names`.

    The files lie in the directory or in its `_att`, or in the same way under a directory for each split.
    """
    files: dict[str, Path] = {}
    for split_directory in (directory, *(directory / split for split in SPLIT_NAMES)):
        for search_directory in (split_directory / "_att", split_directory):
            for path in search_directory.rglob("*.npz"):
                files.setdefault(path.relative_to(search_directory).as_posix().removesuffix(".npz"), path)
    return {name: files[key] for name, key in NameIndex(directory, files).match(names).items()}


def find_boxes(regions: dict[str, Path]) -> dict[str, Path]:
    """Find the box file of each region file. VLP-MABSA keeps the boxes of `_att/ID.npz` in `_box/ID.npy`."""
    box_paths = {name: path.parent.with_name("_box") / path.with_suffix(".npy").name for name, path in regions.items()}
    return {name: path for name, path in box_paths.items() if path.is_file()}


def read_boxes(path: Path, data: bytes, region_count: int) -> np.ndarray:
    """Parse the `data` of a box file into an array of shape (`region_count`, 4)."""
    try:
        boxes = np.load(BytesIO(data), allow_pickle=False)
        if boxes.shape != (region_count, 4) or not np.isfinite(boxes).all():
            raise ValueError(f"expected four finite numbers for each of {region_count} regions")
    except (ValueError, TypeError, EOFError, AttributeError) as error:
        raise InputError(f"{path}: {error}") from None
    return boxes


def read_regions(path: Path, data: bytes) -> dict[str, np.ndarray]:
    """Parse the `data` of a region file into `regions` and `boxes`.

    VLP-MABSA's files hold `feat`, a row a region. ITM's hold `x`, a column a region, and `bbox`.
    """
    try:
        with np.load(BytesIO(data), allow_pickle=False) as arrays:
            if not {"feat", "x"} & set(arrays):
                raise ValueError(f"no array 'feat' among {', '.join(arrays)}")
            regions = arrays["feat"] if "feat" in arrays else arrays["x"].T
            if regions.ndim != 2 or not np.isfinite(regions).all():
                raise ValueError("the regions are not a matrix of finite numbers")
            if np.abs(regions).max(initial=0) > np.finfo(np.float16).max:
                raise ValueError("a value is too large for float16, in which features are kept")
            return {"regions": regions, "boxes": arrays["bbox"] if "bbox" in arrays else np.zeros((len(regions), 4))}
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: {error}") from None
