"""The parsing steps that several formats share."""

import ast
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from trials.data.data_file import TEXT_KEYS, DataFile
from trials.data.options import SIDE_COLUMNS
from trials.data.row_reader import Row
from trials.data.rows import create_invalid_row, parse_values, rename_keys
from trials.data.text import format_value_error

SEPARATOR = "####"


def iter_parsed_rows[T](items: Iterable[tuple[int, T]], parse: Callable[[int, T], Row]) -> Iterator[Row]:
    """Yield the row of each numbered item. A `ValueError` of `parse` gives a row with that error."""
    for line, item in items:
        try:
            yield parse(line, item)
        except ValueError as error:
            yield Row(line, error=format_value_error(error))


def parse_records(
    file: DataFile, add_aspects: Callable[[Row, dict[str, Any]], Row], nested_key: str | None = None
) -> Iterator[Row]:
    """Yield a row for each record: its text and image, as completed by `add_aspects` from the whole record.

    A record may hold the text and the image in an object under `nested_key`.
    """
    for line, record in file.iter_records():
        if not isinstance(record, dict):
            yield create_invalid_row(line, record)
            continue
        nested = record.get(nested_key)
        values = rename_keys(nested if isinstance(nested, dict) else record, file.options)
        text = next((values[key] for key in TEXT_KEYS if key in values), None)
        post_values = {key: values[key] for key in ("image", "tokenized", *SIDE_COLUMNS) if key in values}
        row = parse_values(line, post_values | {"text": text}, record, file.options)
        try:
            yield row if row.error else add_aspects(row, record)
        except ValueError as error:
            yield row._replace(error=format_value_error(error)) if file.options.needs_aspects else row


def parse_list(value: Any) -> list[Any]:
    """Return `value` as a list. Text is parsed as JSON or as a Python literal, and a missing value is empty."""
    parsed = _parse_literal(value.strip() or "[]") if isinstance(value, str) else value
    if parsed is not None and not isinstance(parsed, list):
        raise ValueError(f"expected a list, not {str(value)[:80]!r}")
    return parsed or []


def _parse_literal(text: str) -> Any:
    """Return the value of a JSON or Python literal, or `text` itself if it is neither."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        return ast.literal_eval(text)
    return text


def list_matching_keys(file: DataFile, is_match: Callable[[Any], bool]) -> list[str]:
    """List the keys whose values are lists, and whose first item in the file satisfies `is_match`.

    A file with the standard aspect columns has none, since its lists are only further columns. Likewise, a file
    with `aspects` has no other.
    """
    names = set(map(file.options.to_standard_name, file.keys))
    if "aspect" in names or {"category", "polarity"} <= names:
        return []
    keys = []
    for key, value in file.samples.items():
        if "aspects" in names and file.options.to_standard_name(key) != "aspects":
            continue
        with suppress(ValueError):
            if any(map(is_match, parse_list(value)[:1])):
                keys.append(key)
    return keys


def has_keys(item: Any, *keys: str) -> bool:
    """Return whether `item` is a dictionary with all of `keys`."""
    return isinstance(item, dict) and item.keys() >= set(keys)


def iter_items(record: dict[str, Any], keys: Sequence[str]) -> Iterator[Any]:
    """Yield the items of the lists that `record` has under `keys`."""
    return (item for key in keys for item in parse_list(record.get(key)))


def split_annotation(line: str) -> tuple[str, list[Any]]:
    """Split a `line` into the text before `SEPARATOR` and the list after it."""
    text, separator, annotation = line.rpartition(SEPARATOR)
    if not separator:
        raise ValueError(f"the line has no {SEPARATOR} between its text and its aspects")
    return text, parse_list(annotation)
