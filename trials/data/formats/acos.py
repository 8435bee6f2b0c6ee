"""Quadruples of aspect, category, polarity and opinion on one line, of which the aspect and polarity are used.

ACOS has word offsets, `Tea was hot<TAB>0,1 DRINK#QUALITY 2 2,3`, and ASQP has terms,
`Tea was hot####[['Tea', 'drink quality', 'positive', 'hot']]`.
"""

import re
from collections.abc import Iterator

from pydantic import TypeAdapter

from trials.data.data_file import DataFile
from trials.data.formats.mentions import create_implicit_aspect, locate_term
from trials.data.formats.parsing import SEPARATOR, iter_parsed_rows, split_annotation
from trials.data.polarity import FROM_ZERO
from trials.data.row_reader import Row, RowAspect

_OFFSET_QUADRUPLE = re.compile(r"(-?\d{1,9}),(-?\d{1,9}) \S+ (\S+) -?\d+,-?\d+")
_FIELD_SEPARATOR = re.compile(rf"\t|{SEPARATOR}(?=-?\d+,)")
_TERM_QUADRUPLES = TypeAdapter(list[tuple[str, str, str, str]])


def is_acos(file: DataFile) -> bool:
    """Return whether the first line ends with quadruples of either kind."""
    last_field = _FIELD_SEPARATOR.split(file.first_line.rstrip())[-1]
    return _has_terms(file) or bool(_OFFSET_QUADRUPLE.fullmatch(last_field))


def read_acos(file: DataFile) -> Iterator[Row]:
    """Yield a row for each line."""
    return iter_parsed_rows(file.iter_lines(), _parse_terms if _has_terms(file) else _parse_offsets)


def _has_terms(file: DataFile) -> bool:
    return bool(re.search(rf"""{SEPARATOR}\s*\[\s*[(\[]\s*['"]""", file.first_line))


def _parse_terms(number: int, line: str) -> Row:
    text, items = split_annotation(line)
    quadruples = _TERM_QUADRUPLES.validate_python(items)
    return Row(
        number, text, aspects=[locate_term(text, term, label, opinion) for term, _, label, opinion in quadruples]
    )


def _parse_offsets(number: int, line: str) -> Row:
    text, *quadruples = _FIELD_SEPARATOR.split(line)
    if not quadruples:
        raise ValueError("the line has no tab between its text and its quadruples")
    aspects = []
    for quadruple in filter(str.strip, quadruples):
        match = _OFFSET_QUADRUPLE.fullmatch(quadruple.strip())
        if not match:
            raise ValueError(f"expected a quadruple such as '0,1 DRINK#QUALITY 2 2,3', not {quadruple[:80]!r}")
        span = (int(match[1]), int(match[2]))
        aspects.append(create_implicit_aspect(match[3]) if span == (-1, -1) else RowAspect(match[3], span))
    return Row(number, aspects=aspects, words=text.split(), coding=FROM_ZERO)
