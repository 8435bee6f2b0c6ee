"""Texts with `$T$` in place of an aspect, which two formats hold."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from trials.data.formats.mentions import locate_term
from trials.data.oddities import Oddity
from trials.data.row_reader import Row, RowAspect
from trials.data.words import Characters, split_words

MARKER = "$T$"
_WHOLE_WORD_MARKER = re.compile(rf"(?<!\w){re.escape(MARKER)}(?!\w)")


class MarkedRecord(NamedTuple):
    """A row whose text has markers, with the term that they stand for."""

    row: Row
    term: str
    label: str
    label_line: int


def fill_markers(marked_text: str, term: str) -> tuple[str, Characters]:
    """Replace every marker with `term`. Return the text, and the span of the first marker that is a whole word."""
    term = term.strip()
    if not term:
        raise ValueError("the aspect is empty")
    if MARKER not in marked_text:
        raise ValueError(f"the text has no {MARKER}")
    whole_word = _WHOLE_WORD_MARKER.search(marked_text)
    index = whole_word.start() if whole_word else marked_text.index(MARKER)
    prefix = marked_text[:index].replace(MARKER, term)
    return prefix + marked_text[index:].replace(MARKER, term), (len(prefix), len(prefix) + len(term))


def read_marked_records(records: Callable[[], Iterable[MarkedRecord]]) -> Iterator[Row]:
    """Yield a row for each of `records`.

    These files come both tokenized and raw. A file is raw if some aspect is attached to punctuation or to unspaced
    script. All its texts are then split by the same rules, so that no post's words reveal where its aspect is.
    """
    is_raw = any(_has_attached_aspect(_parse_record(record)) for record in records())
    for record in records():
        if is_raw:
            row = _parse_record(record)
            yield row._replace(oddities=[*row.oddities, Oddity.ATTACHED_MARKER]) if _has_attached_aspect(row) else row
        else:
            row = record.row._replace(text=_normalise_text(record.row.text), is_tokenized=True)
            yield _parse_record(record._replace(row=row, term=_normalise_text(record.term)))


def _normalise_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _parse_record(record: MarkedRecord) -> Row:
    row = record.row
    marker_count = row.text.count(MARKER)
    if not record.term.strip():
        return row._replace(error="the aspect is empty")
    if not marker_count:
        aspect = locate_term(row.text, record.term, record.label)._replace(line=record.label_line)
        return row._replace(aspects=[aspect], oddities=[Oddity.NO_MARKER])
    text, span = fill_markers(row.text, record.term)
    aspects = [RowAspect(record.label, span, line=record.label_line)]
    return row._replace(text=text, aspects=aspects, oddities=[Oddity.SEVERAL_MARKERS] if marker_count > 1 else [])


def _has_attached_aspect(row: Row) -> bool:
    """Return whether an edge of the aspect has no space beside it, but is a word boundary of raw text."""
    for start, end in (aspect.span for aspect in row.aspects if aspect.span):
        neighbours = {start: row.text[:start][-1:], end: row.text[end : end + 1]}
        if attached_edges := {edge for edge, character in neighbours.items() if character.strip()}:
            with suppress(ValueError):  # the row reader reports a text that is too long
                return any(not attached_edges.isdisjoint(word) for word in split_words(row.text))
    return False
