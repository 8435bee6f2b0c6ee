"""doccano's exports: `label` with `[start, end, label]` lists, or `entities` with offsets in a relation project."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from trials.data.data_file import DataFile
from trials.data.formats.parsing import has_keys, iter_items, list_matching_keys, parse_records
from trials.data.row_reader import Row, RowAspect

KEYS = ("label", "labels", "entities")
ENTITY_KEYS = ("start_offset", "end_offset", "label")
_SPAN = TypeAdapter(tuple[int, int, str | int])


def is_doccano(file: DataFile) -> bool:
    """Return whether one of `KEYS` holds a list of spans."""
    return bool(_list_span_keys(file))


def read_doccano(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record."""
    return parse_records(file, partial(_add_aspects, _list_span_keys(file)))


def _list_span_keys(file: DataFile) -> list[str]:
    keys = list_matching_keys(file, lambda item: isinstance(item, list | tuple) or has_keys(item, *ENTITY_KEYS))
    return [key for key in keys if key.lower() in KEYS]


def _add_aspects(keys: list[str], row: Row, record: dict[str, Any]) -> Row:
    items = (list(map(item.get, ENTITY_KEYS)) if isinstance(item, dict) else item for item in iter_items(record, keys))
    spans = map(_SPAN.validate_python, items)
    return row._replace(aspects=[RowAspect(str(label), (start, end)) for start, end, label in spans])
