"""Records of three lines: a text with `$T$`, its aspect and a label. TomBERT's have the image as a fourth."""

from collections.abc import Iterator
from functools import partial
from itertools import batched

from trials.data.data_file import DataFile
from trials.data.formats.markers import MARKER, MarkedRecord, read_marked_records
from trials.data.polarity import SIGNED
from trials.data.row_reader import Row
from trials.errors import create_line_error


def is_marked(file: DataFile) -> bool:
    """Return whether the first markers are all on the first lines of records."""
    indices = _list_marker_indices(file)
    length = _detect_record_length(file)
    if not indices or 1 in indices:
        return False
    # Without a marker on the first line, most records must have one, since other formats may quote a marker.
    is_regular = all(index % length == 0 for index in indices) and 2 * length * len(indices) >= len(file.first_lines)
    return indices[0] == 0 or is_regular


def read_marked(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record."""
    return read_marked_records(partial(_iter_records, file, _detect_record_length(file)))


def _list_marker_indices(file: DataFile) -> list[int]:
    return [index for index, line in enumerate(file.first_lines) if MARKER in line]


def _detect_record_length(file: DataFile) -> int:
    """Return 3 or 4, by the first marker that fits only one of them, or else by the number of lines."""
    indices = (index for index in _list_marker_indices(file) if (index % 3 == 0) != (index % 4 == 0))
    return 4 if next(indices, len(file.first_lines)) % 3 else 3


def _iter_records(file: DataFile, length: int) -> Iterator[MarkedRecord]:
    for record in batched(file.iter_lines(), length):
        line, text = record[0]
        if len(record) < length:
            raise create_line_error(file.path, line, f"the last record has {len(record)} lines instead of {length}")
        for number, content in record[2:]:
            if MARKER in content:
                raise create_line_error(file.path, number, f"expected {length} lines a record, but a text starts here")
        row = Row(line, text, record[3][1], coding=SIGNED) if length == 4 else Row(line, text)
        yield MarkedRecord(row, term=record[1][1], label=record[2][1], label_line=record[2][0])
