"""Prodigy's export: `spans` with character offsets, and an `answer` that accepts or rejects the record."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from trials.data.data_file import DataFile
from trials.data.formats.parsing import has_keys, list_matching_keys, parse_list, parse_records
from trials.data.oddities import Oddity
from trials.data.row_reader import Row, RowAspect


class _Span(BaseModel):
    start: int
    end: int
    label: str | int


def is_prodigy(file: DataFile) -> bool:
    """Return whether `spans` holds objects with offsets and a label."""
    return "spans" in list_matching_keys(file, lambda item: has_keys(item, *_Span.model_fields))


def read_prodigy(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record."""
    return parse_records(file, _add_aspects)


def _add_aspects(row: Row, record: dict[str, Any]) -> Row:
    answer = record.get("answer") or "accept"
    if answer in ("reject", "ignore"):
        return row._replace(oddities=[Oddity.NOT_ACCEPTED])
    if answer != "accept":
        raise ValueError(f"the answer {answer!r} is none of accept, reject and ignore")
    spans = map(_Span.model_validate, parse_list(record.get("spans")))
    return row._replace(aspects=[RowAspect(str(span.label), (span.start, span.end)) for span in spans])
