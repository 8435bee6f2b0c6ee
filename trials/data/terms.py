"""Finds an aspect's term in its text."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from trials.data.text import parse_number
from trials.data.words import Characters

_THOUSANDS = regex.compile(r"(?<=^[1-9]\d?)[,.'’\s](?=\d{3}\b)")


class Term(NamedTuple):
    """An aspect's text, with the optional fields that select one of its mentions. All are as the file has them."""

    text: str
    start: str = ""
    end: str = ""
    ordinal: str = ""


def find_term(text: str, term: Term) -> Characters:
    """Return the span of `term` in `text`. Raise a `ValueError` unless its fields select exactly one mention."""
    name = term.text.strip()
    pattern = _build_term_pattern(name)
    if term.start and (occurrences := _list_matches(f"(?i){pattern}", text)):
        return _select_by_offsets(text, term, occurrences)
    mentions = list_mentions(text, name)
    if not mentions:
        raise ValueError(f"the aspect {name!r} does not occur in the text")
    if term.ordinal:
        return _select_mention(name, term.ordinal, mentions, [match.span() for match in regex.finditer(pattern, text)])
    if len(mentions) > 1:
        starts = " and ".join(str(start) for start, _ in mentions)
        raise ValueError(f"{name!r} occurs at characters {starts}; say which in a 'start' or 'ordinal' column")
    return mentions[0]


def list_mentions(text: str, term: str) -> list[Characters]:
    """List the spans of `term` as whole words, or else as whole words in another case, or else inside words."""
    pattern = _build_term_pattern(term)
    whole_word = rf"(?<!\w)(?:{pattern})(?!\w)"
    return _list_matches(whole_word, text) or _list_matches(f"(?i){whole_word}", text) or _list_matches(pattern, text)


def _list_matches(pattern: str, text: str) -> list[Characters]:
    return [match.span() for match in regex.finditer(pattern, text, overlapped=True)]


@lru_cache(maxsize=4096)
def _build_term_pattern(term: str) -> str:
    forms = {unicodedata.normalize(form, term) for form in ("NFC", "NFD")}
    pattern = "|".join(r"\s+".join(map(regex.escape, form.split())) for form in sorted(forms))
    for quotes in ("['‘’]", '["“”]'):  # editors curl them in one column and not in the other
        pattern = regex.sub(quotes, quotes, pattern)
    return pattern


def _select_by_offsets(text: str, term: Term, occurrences: list[Characters]) -> Characters:
    """Return the one of `occurrences` that has the offsets of `term`, under the first convention where any does."""
    for converted in zip(*(_iter_offset_conventions(text, term.text, span) for span in occurrences)):
        candidates = [span for span, offsets in zip(occurrences, converted) if _matches_offsets(offsets, term)]
        if len(candidates) > 1:
            raise ValueError(
                f"the offset {term.start!r} could be {candidates[0][0]} or {candidates[1][0]}; write only its digits"
            )
        if candidates:
            return candidates[0]
    given = f"{term.start} to {term.end}" if term.end else term.start
    first, last = min(occurrences, key=lambda span: abs(span[0] - max(_parse_offsets(term.start))))
    raise ValueError(f"{term.text.strip()!r} is at characters {first} to {last} (counting from 0), not at {given}")


def _iter_offset_conventions(text: str, term: str, span: Characters) -> Iterator[Sequence[int]]:
    """Yield `span` as each kind of annotation tool counts it."""
    yield span
    yield span[0] - (len(term) - len(term.lstrip())), span[1] + (len(term) - len(term.rstrip()))  # with white space
    yield [offset - text.count("\r\n", 0, offset) for offset in span]  # before line endings became CRLF
    yield [offset + sum(character > "\uffff" for character in text[:offset]) for offset in span]  # in UTF-16 units


def _matches_offsets(span: Sequence[int], term: Term) -> bool:
    return span[0] in _parse_offsets(term.start) and (not term.end or span[1] in _parse_offsets(term.end))


def _select_mention(term: str, ordinal: str, mentions: list[Characters], matches: list[Characters]) -> Characters:
    """Some tools also count the `matches` inside longer words. A file is read only where that changes nothing."""
    index = parse_number(ordinal)
    if index is None or not index.is_integer() or index < 0:
        raise ValueError(f"the ordinal {ordinal!r} is not a whole number from 0")
    candidates = {spans[int(index)] for spans in (mentions, matches) if index < len(spans)} & set(mentions)
    if not candidates:
        raise ValueError(f"{term!r} has {len(mentions)} mentions, and the ordinal {ordinal} counts from 0")
    if len(candidates) > 1:
        raise ValueError(f"{term!r} also lies inside a word, so its ordinal is ambiguous; give a 'start' column")
    return candidates.pop()


def _parse_offsets(value: str) -> set[float]:
    """A spreadsheet's 1,000 is a thousand or one, by its locale."""
    numbers = (parse_number(value), parse_number(_THOUSANDS.sub("", value)))
    offsets = {number for number in numbers if number is not None and number.is_integer()}
    if not offsets:
        raise ValueError(f"the offset {value!r} is not a whole number")
    return offsets
