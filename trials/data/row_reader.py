"""The one kind of row that every format yields, and its conversion to posts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from trials.data.oddities import Oddity
from trials.data.options import ReadOptions
from trials.data.polarity import Coding
from trials.data.post import Aspect, Fragment, Origin, Post, check_length, get_placeholder_class, normalise_words
from trials.data.terms import Term, find_term
from trials.data.text import parse_number
from trials.data.words import Characters, assemble_post, create_aspect, split_at_spaces, split_words, to_word_span
from trials.errors import create_line_error

CONFLICT = "conflict"
"""The label of a span to which one record gives several classes."""


class RowAspect(NamedTuple):
    """An aspect as a file gives it. One with neither `span`, `term` nor `category` is dropped."""

    label: str
    span: tuple[int, int] | None = None  # in words if its row has `words`, and otherwise in characters
    term: Term | None = None
    category: str = ""
    line: int = 0  # if it is not the line of its row
    oddity: Oddity | None = None


class Row(NamedTuple):
    """One record of a file, before its text is split and its labels are parsed."""

    line: int
    text: str = ""
    image: str = ""
    aspects: Sequence[RowAspect] = ()
    words: Sequence[str] | None = None  # instead of `text`, where the file gives a list of words
    is_tokenized: bool = False  # `text` is split only at its spaces
    columns: Mapping[str, Any] | None = None  # as the file has them
    side_values: Mapping[str, str] | None = None
    coding: Coding | None = None  # of numeric labels, where the format defines it
    may_conflict: bool = False  # an earlier row may give its span another label, even in a strict format
    oddities: Sequence[Oddity] = ()
    error: str = ""


class _AspectError(ValueError):
    def __init__(self, cause: ValueError, line: int) -> None:
        super().__init__(cause)
        self.line = line


class _ParsedAspect(NamedTuple):
    target: tuple[float, float] | str | None  # word positions, a category, or None if it has neither
    polarity: str | None  # None if it is dropped
    merged_count: int = 0


@dataclass
class RowReader:
    """Converts the rows of one file to posts. `rows` is called again if the labels' meaning needs the whole file."""

    path: Path
    rows: Callable[[], Iterable[Row]]
    options: ReadOptions
    whole_posts: bool = False  # a row gives one post; otherwise it gives one for each of its aspects
    is_strict: bool = True  # a row that contradicts another, or looks like a remark, is an error
    numbers_records: bool = False  # an error also has the number of its row, since a JSON array may be one line
    oddity_lines: dict[Oddity, list[int]] = field(default_factory=lambda: defaultdict(list))
    _first_labels: dict[object, tuple[str, int]] = field(default_factory=dict)

    def iter_posts(self) -> Iterator[Post]:
        """Yield the posts of each row. An invalid row is an `InputError`, or if tolerant a post with an `error`."""
        for number, row in enumerate(self.rows(), 1):
            try:
                yield from self._convert_row(row)
            except ValueError as error:
                line = error.line if isinstance(error, _AspectError) else row.line
                if not self.options.tolerant:
                    cause = f"record {number}: {error}" if self.numbers_records else error
                    raise create_line_error(self.path, line, cause) from None
                origin = Origin(row.line, row.text, columns=self._get_columns(row), error=str(error))
                yield Post((), row.image, origin=origin)
        self._first_labels.clear()

    @cached_property
    def _inferred_coding(self) -> Coding | None:
        return self.options.infer_coding({aspect.label for row in self.rows() for aspect in row.aspects})

    @cached_property
    def _has_images(self) -> bool:
        return any(row.image.strip() for row in self.rows())

    def _get_columns(self, row: Row) -> Mapping[str, Any] | None:
        return row.columns if self.options.keeps_rows else None

    def _convert_row(self, row: Row) -> list[Post]:
        if row.error:
            raise ValueError(row.error)
        for oddity in row.oddities:
            self.oddity_lines[oddity].append(row.line)
        if self.options.labelled and Oddity.NOT_ACCEPTED in row.oddities:
            return []
        if row.words is None:
            offsets = split_at_spaces(row.text) if row.is_tokenized else split_words(row.text)
            words = normalise_words([row.text[start:end] for start, end in offsets])
        else:
            check_length(row.words, sum(map(len, row.words)))
            offsets = []
            words = normalise_words(row.words)
        if self.is_strict and self.options.labelled and not (row.aspects or row.image.strip()) and self._has_images:
            raise ValueError("the row has neither an image nor an aspect. If it is a total or a remark, remove it")
        aspects = self._merge_repeats(row, list(self._parse_aspects(row, offsets)))
        groups = [aspects] if self.whole_posts or not aspects else [[aspect] for aspect in aspects]
        posts = [self._create_post(row, words, group) for group in groups]
        if self.options.labelled and not self.whole_posts:
            for post in posts:
                self._check_earlier_labels(post, is_allowed=row.may_conflict or not self.is_strict)
        return posts

    def _parse_aspects(self, row: Row, offsets: list[Characters]) -> Iterator[_ParsedAspect]:
        for aspect in row.aspects:
            if aspect.oddity:
                self.oddity_lines[aspect.oddity].append(aspect.line or row.line)
            try:
                yield self._parse_aspect(row, offsets, aspect)
            except ValueError as error:
                if self.options.needs_aspects:
                    raise _AspectError(error, aspect.line or row.line) from None

    def _parse_aspect(self, row: Row, offsets: list[Characters], aspect: RowAspect) -> _ParsedAspect:
        if not (aspect.span or aspect.term or aspect.category):
            if aspect.oddity == Oddity.ABSENT_TERM and not self.options.labelled:
                raise ValueError("the aspect does not occur in the text")
            return _ParsedAspect(None, None)
        polarity = self._parse_label(aspect.label, row.coding)
        try:
            return _ParsedAspect(aspect.category or self._locate_aspect(row, offsets, aspect), polarity)
        except ValueError:
            if polarity:
                raise
            return _ParsedAspect(None, None)  # a dropped aspect needs no valid span

    def _parse_label(self, label: str, coding: Coding | None) -> str | None:
        if not self.options.labelled:
            return get_placeholder_class(self.options.classes)
        if coding is None and parse_number(label) is not None:
            coding = self._inferred_coding
        return self.options.parse_polarity(label, coding)

    def _locate_aspect(self, row: Row, offsets: list[Characters], aspect: RowAspect) -> tuple[float, float]:
        """Return the word positions of an aspect that has a `span` or a `term`."""
        if aspect.term:
            start, end = find_term(row.text, aspect.term)
            if aspect.term.start and aspect.term.text != aspect.term.text.strip():
                self.oddity_lines[Oddity.PADDED_SPAN].append(aspect.line or row.line)
            return to_word_span(row.text, offsets, (start, end))
        assert aspect.span
        start, end = aspect.span
        length, unit = (len(row.text), "characters") if row.words is None else (len(row.words), "words")
        if not 0 <= start < end <= length:
            raise ValueError(f"the span {start} to {end} does not fit a post of {length} {unit}")
        if row.words is not None:
            return start, end
        term = row.text[start:end]
        if term != term.strip():
            self.oddity_lines[Oddity.PADDED_SPAN].append(aspect.line or row.line)
        return to_word_span(row.text, offsets, (end - len(term.lstrip()), start + len(term.rstrip())))

    def _merge_repeats(self, row: Row, aspects: list[_ParsedAspect]) -> list[_ParsedAspect]:
        """Merge the aspects that have one target. If their classes differ, the merged label is `CONFLICT`."""
        if len(aspects) < 2:
            return aspects
        groups = defaultdict(list)
        for index, aspect in enumerate(aspects):
            groups[aspect.target or index].append(aspect)
        merged = []
        for first, *others in groups.values():
            polarity = first.polarity
            if any(other.polarity != polarity for other in others):
                self.oddity_lines[Oddity.CONFLICT].append(row.line)
                polarity = self.options.parse_polarity(CONFLICT) if self.options.maps_label(CONFLICT) else None
            merged.append(_ParsedAspect(first.target, polarity, len(others)))
        return merged

    def _create_post(self, row: Row, words: tuple[str, ...], parsed_aspects: list[_ParsedAspect]) -> Post:
        """Create a post. A category is appended to `words` in brackets, where a model finds it as an aspect."""
        aspects: list[Aspect | Fragment | None] = []
        has_category = False
        for target, polarity, _ in parsed_aspects:
            if polarity and isinstance(target, str):
                start = len(words) + 1
                words = (*words, "(", *normalise_words(target.split()), ")")
                aspects.append(Aspect(start, len(words) - 1, polarity))
                has_category = True
            else:
                aspects.append(create_aspect(target, polarity) if polarity and isinstance(target, tuple) else None)
        origin = Origin(
            row.line,
            row.text,
            side_values=row.side_values,
            columns=self._get_columns(row),
            dropped_count=aspects.count(None),
            merged_count=sum(aspect.merged_count for aspect in parsed_aspects),
            file_aspects=tuple(aspects) if self.whole_posts else (),
            has_category=has_category,
            is_tokenized=row.is_tokenized or row.words is not None,
        )
        return assemble_post(words, row.image, list(filter(None, aspects)), origin)

    def _check_earlier_labels(self, post: Post, is_allowed: bool) -> None:
        """Reject or count an aspect to which an earlier row gave another class."""
        for aspect in post.annotated:
            key = (post.origin.raw_text, post.words, post.image, *aspect[:2])
            polarity, line = self._first_labels.setdefault(key, (aspect.polarity, post.origin.line))
            if polarity == aspect.polarity:
                continue
            if not is_allowed:
                raise ValueError(f"{post.get_term(aspect)!r} is {aspect.polarity} here but {polarity} on line {line}")
            self.oddity_lines[Oddity.CONFLICTING_RECORD].append(post.origin.line)
