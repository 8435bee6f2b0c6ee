"""ASTE's triplets of aspect indices, opinion indices and polarity: `Tea was hot .####[([0], [2], 'POS')]`."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter

from trials.data.data_file import DataFile
from trials.data.formats.mentions import create_implicit_aspect
from trials.data.formats.parsing import SEPARATOR, iter_parsed_rows, split_annotation
from trials.data.row_reader import Row, RowAspect

_TRIPLETS = TypeAdapter(list[tuple[list[int], Any, str | int]])


def is_aste(file: DataFile) -> bool:
    """Return whether the first line ends with a list after `####`, and some line starts that list with an index."""
    has_indices = any(re.search(rf"{SEPARATOR}\s*\[\s*[(\[]\s*[(\[]\s*-?\d", line) for line in file.first_lines)
    return has_indices and SEPARATOR in file.first_line


def read_aste(file: DataFile) -> Iterator[Row]:
    """Yield a row for each line. The opinions are not used."""
    return iter_parsed_rows(file.iter_lines(), _parse_line)


def _parse_line(number: int, line: str) -> Row:
    text, triplets = split_annotation(line)
    aspects = [_parse_aspect(indices, str(label)) for indices, _, label in _TRIPLETS.validate_python(triplets)]
    return Row(number, aspects=aspects, words=text.split())


def _parse_aspect(indices: list[int], label: str) -> RowAspect:
    """Parse `indices`, which are those of every word of the aspect, or of its first and last word."""
    if set(indices) <= {-1}:
        return create_implicit_aspect(label)
    if len(indices) > 2 and indices != list(range(indices[0], indices[0] + len(indices))):
        raise ValueError(f"the word indices {indices} are not consecutive")
    return RowAspect(label, (indices[0], indices[-1] + 1))
