"""TomBERT's table: a row for each aspect, labelled 0, 1 or 2. MASAD's has categories, and no `$T$` anywhere."""

import re
from collections.abc import Iterator
from functools import partial

from trials.data.data_file import DataFile
from trials.data.formats.markers import MARKER, MarkedRecord, read_marked_records
from trials.data.polarity import FROM_ZERO
from trials.data.row_reader import Row, RowAspect
from trials.data.text import Table, deduplicate_names
from trials.errors import create_line_error


def is_tombert(file: DataFile) -> bool:
    """Return whether `file` has the columns `#1 Label` and `#2 ImageID`."""
    return _find_table(file) is not None


def read_tombert(file: DataFile) -> Iterator[Row]:
    """Yield a row for each row of the table."""
    table = _find_table(file)
    if table is None:
        raise create_line_error(file.path, 1, "found no header with the columns '#1 Label' and '#2 ImageID'")
    if MARKER in table.text:
        return read_marked_records(partial(_iter_records, table))
    return map(_create_category_row, _iter_records(table))


def _find_table(file: DataFile) -> Table | None:
    return Table.find(file.path, file.text, {"#1 label", "#2 imageid"}.issubset, _add_label_heading)


def _add_label_heading(line: str) -> str:
    """Add the label column to a header `line`. The published test files have it, but their header leaves it out."""
    header = r'(?i)#1 ImageID("?\s*[\t,;|]\s*"?)#2 String\1#2 String'
    return re.sub(header, r"#1 Label\1#2 ImageID\1#3 String\1#3 String", line, count=1)


def _iter_records(table: Table) -> Iterator[MarkedRecord]:
    label_index = table.header.index("#1 label")
    image_index = table.header.index("#2 imageid")
    string_indices = [index for index, name in enumerate(table.header) if name.startswith("#3 string")]
    if len(string_indices) != 2:
        cause = "the header needs two '#3 String' columns: the text and the aspect"
        raise create_line_error(table.path, table.header_line, cause)
    marked_indices = (index for _, values in table.iter_rows() for index in string_indices if MARKER in values[index])
    text_index = next(marked_indices, string_indices[0])
    string_indices.remove(text_index)
    names = deduplicate_names(table.names)
    for line, values in table.iter_rows():
        row = Row(line, values[text_index], values[image_index], columns=dict(zip(names, values)), coding=FROM_ZERO)
        yield MarkedRecord(row, values[string_indices[0]], values[label_index], line)


def _create_category_row(record: MarkedRecord) -> Row:
    if not record.term.strip():
        return record.row._replace(error="the category is empty")
    return record.row._replace(aspects=[RowAspect(record.label, category=record.term)], is_tokenized=True)
