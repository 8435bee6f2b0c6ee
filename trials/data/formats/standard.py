"""The standard columns, with a row for each aspect: in a table, in JSON or in Parquet."""

import re
from collections.abc import Iterator

from trials.data.data_file import DataFile
from trials.data.options import COLUMNS
from trials.data.row_reader import Row
from trials.data.rows import iter_record_rows, parse_fields
from trials.data.text import deduplicate_names, find_width_error
from trials.errors import InputError

COLUMNS_HINT = "Other names of columns go in --columns text=sentence,aspect=target, or in `columns` under a dataset"
_HEADER = re.compile(r"(?:[^,;|\t]{0,40}[,;|\t]){1,100}[^,;|\t]{0,40}")


def is_records(file: DataFile) -> bool:
    """Return whether `file` is JSON or Parquet."""
    return file.has_objects


def read_records(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record, or for each item of its `aspects`."""
    if file.keys and "aspects" not in map(file.options.to_standard_name, file.keys):
        _check_header(file, list({key.lower(): key for key in file.keys}.values()))
    return iter_record_rows(file.iter_records(), file.options)


def is_table(file: DataFile) -> bool:
    """Return whether `file` has a header with a text column, or is a CSV or TSV file that starts with any header."""
    return bool(file.grid or (file.suffix in (".csv", ".tsv") and _HEADER.fullmatch(file.first_line)))


def read_table(file: DataFile) -> Iterator[Row]:
    """Yield a row for each row of the table."""
    grid = file.grid
    _check_header(file, grid.names if grid else [name.strip(' "') for name in re.split(r"[,;|\t]", file.first_line)])
    if grid is None:
        raise InputError(f"{file.path} has no table with a text column")
    standard_names = list(map(file.options.to_standard_name, grid.names))
    unique_names = deduplicate_names(grid.names)
    for line, values in grid.iter_rows():
        row = parse_fields(line, dict(zip(standard_names, values)), dict(zip(unique_names, values)), file.options)
        yield row._replace(error=find_width_error(grid.names, values) or row.error)


def _check_header(file: DataFile, names: list[str]) -> None:
    options = file.options
    header = list(map(options.to_standard_name, names))
    for name in COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"{file.path}: the header names the column {name!r} twice")
    required = {"text": "text", **dict(options.columns)}
    # A file with neither holds posts without aspects, unless they stand under other names.
    if options.labelled and set(header) - {"", "text", "image"}:
        required.setdefault("category" if "category" in header else "aspect", "")
        required.setdefault("polarity", "")
    if missing := [required[name] or name for name in required if name not in header]:
        missing_names = " and ".join(map(repr, missing))
        raise InputError(f"{file.path}: the header lacks {missing_names}; it has {', '.join(names)}. {COLUMNS_HINT}")
