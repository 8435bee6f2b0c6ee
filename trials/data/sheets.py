"""Spreadsheets and Parquet files."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from trials.data.text import MAX_BYTES, MAX_TITLE_LINES
from trials.errors import InputError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_UNPACKED_BYTES = 4 * MAX_BYTES


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Return the header and the numbered rows of the one sheet that has such a header, or else of the first sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                _check_size(path, sum(part.file_size for part in archive.infolist()))
        workbook = CalamineWorkbook.from_path(path)
        worksheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
        sheets = {name: sheet.to_python(skip_empty_area=False) for name, sheet in worksheets.items()}
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a spreadsheet: {error}") from None
    tables = {}
    for name, cells in sheets.items():
        rows = [
            (n, list(map(_format_value, row))) for n, row in enumerate(cells, 1) if any(str(c).strip() for c in row)
        ]
        for index, (_, row) in enumerate(islice(rows, MAX_TITLE_LINES)):
            if is_header([value.strip().lower() for value in row]):
                tables[name] = [value.strip() for value in row], rows[index + 1 :]
                break
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {' and '.join(map(repr, tables))} each hold posts. Save each by itself.")
    first_row = next((list(map(_format_value, cells[0])) for cells in sheets.values() if cells), [])
    return next(iter(tables.values()), (first_row, []))


def _format_value(value: Any) -> str:
    """A spreadsheet keeps every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_parquet(path: Path) -> list[dict[str, Any]]:
    """Read the records of a Parquet file, within the size limits."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(path)
        _check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        records: list[dict[str, Any]] = []
        size = 0
        for batch in file.iter_batches(1024):  # a repeated value is stored once, so the metadata may understate
            size += batch.nbytes
            _check_size(path, size)
            records += batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
    return records


def _check_size(path: Path, unpacked_bytes: int) -> None:
    if path.stat().st_size > MAX_BYTES or unpacked_bytes > MAX_UNPACKED_BYTES:
        limits = f"{MAX_BYTES // 2**20} MB, or {MAX_UNPACKED_BYTES // 2**20} MB unpacked"
        raise InputError(f"{path} is larger than the limit of {limits}")
