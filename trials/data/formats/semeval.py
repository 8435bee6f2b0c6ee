"""SemEval's XML: the `aspectTerm`s and `aspectCategory`s of 2014, and the `Opinion`s of 2015 and 2016."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from trials.data.data_file import DataFile
from trials.data.formats.mentions import IMPLICIT_TERM, create_implicit_aspect
from trials.data.row_reader import Row, RowAspect
from trials.data.terms import Term
from trials.errors import InputError, create_line_error


@dataclass
class _Unit:
    """A sentence or a review, with the line and the attributes of each of its own annotations."""

    line: int
    text: str = ""
    annotations: list[tuple[int, dict[str, str]]] = field(default_factory=list)


class _Document:
    def __init__(self, file: DataFile) -> None:
        self.path = file.path
        self.sentences: list[_Unit] = []
        self.reviews: list[_Unit] = []
        self.element_names: dict[str, None] = {}
        self._open_units: list[_Unit] = []
        self._in_text = False
        content = file.text.lstrip()  # expat refuses white space before the declaration
        self._line_offset = file.text.count("\n", 0, len(file.text) - len(content))
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.CharacterDataHandler = self._add_characters
        self._parser.EntityDeclHandler = self._reject_entity
        try:
            self._parser.Parse(content.encode(), True)
        except expat.ExpatError as error:
            raise create_line_error(self.path, self._line, f"not XML: {expat.ErrorString(error.code)}") from None

    @property
    def _line(self) -> int:
        return self._line_offset + self._parser.CurrentLineNumber

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        self.element_names[name] = None
        self._in_text = self._in_text or name == "text"
        if name in ("sentence", "Review"):
            self._open_units.append(_Unit(self._line))
        elif name in ("aspectTerm", "aspectCategory", "Opinion") and self._open_units:
            self._open_units[-1].annotations.append((self._line, attributes))

    def _add_characters(self, characters: str) -> None:
        if self._in_text and self._open_units:
            self._open_units[-1].text += characters

    def _end_element(self, name: str) -> None:
        self._in_text = self._in_text and name != "text"
        if name in ("sentence", "Review"):
            unit = self._open_units.pop()
            (self.sentences if name == "sentence" else self.reviews).append(unit)
            if self._open_units:
                self._open_units[-1].text = f"{self._open_units[-1].text} {unit.text}".lstrip()

    def _reject_entity(self, *_: object) -> None:
        raise create_line_error(self.path, self._line, "the file declares an entity, which SemEval's do not")


def is_semeval(file: DataFile) -> bool:
    """Return whether `file` starts as XML does."""
    return bool(re.match(r"\s*<(\?xml|sentences|Reviews|!)", file.first_line))


def has_terms(file: DataFile) -> bool:
    """Return whether `file` is XML in which some aspect has a term, or none has a category."""
    term = rf"""<(aspectTerm|Opinion)\s[^<]*?\b(term|target)\s*=\s*["'](?!{IMPLICIT_TERM}["'])"""
    return is_semeval(file) and bool(re.search(term, file.text) or not re.search(r"\scategory\s*=", file.text))


def read_terms(file: DataFile) -> Iterator[Row]:
    """Yield a row for each sentence, with its terms. A target is listed once for each of its categories."""
    document = _Document(file)
    rows = [Row(unit.line, unit.text, aspects=list(_iter_terms(unit))) for unit in document.sentences]
    return _require_aspects(file, document, rows)


def read_categories(file: DataFile) -> Iterator[Row]:
    """Yield a row for each sentence with its categories, or for each review if the reviews have their own."""
    document = _Document(file)
    units = document.reviews if any(review.annotations for review in document.reviews) else document.sentences
    rows = [Row(unit.line, unit.text, aspects=list(_iter_categories(unit))) for unit in units]
    return _require_aspects(file, document, rows)


def _iter_terms(unit: _Unit) -> Iterator[RowAspect]:
    for line, attributes in unit.annotations:
        term = attributes.get("term", attributes.get("target"))
        label = attributes.get("polarity", "")
        if term is None:
            continue
        if term.strip() in ("", IMPLICIT_TERM):
            yield create_implicit_aspect(label, line)
        else:
            yield RowAspect(label, term=Term(term, attributes.get("from", ""), attributes.get("to", "")), line=line)


def _iter_categories(unit: _Unit) -> Iterator[RowAspect]:
    for line, attributes in unit.annotations:
        if "category" in attributes:
            yield RowAspect(attributes.get("polarity", ""), category=attributes["category"].strip(), line=line)


def _require_aspects(file: DataFile, document: _Document, rows: list[Row]) -> Iterator[Row]:
    if file.options.labelled and not any(row.aspects for row in rows):
        raise InputError(
            f"{file.path}: found no aspectTerm, aspectCategory or Opinion in a sentence or a Review; "
            f"it has the elements {', '.join(document.element_names)}"
        )
    return iter(rows)
