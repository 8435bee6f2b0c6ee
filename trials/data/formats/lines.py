"""Plain text with one post on each line, and no labels."""

from collections.abc import Iterator

from trials.data.data_file import DataFile
from trials.data.row_reader import Row


def is_lines(file: DataFile) -> bool:
    """Return whether `file` is a .txt file that needs no labels. Every other format is tried first."""
    return file.suffix == ".txt" and not file.options.labelled


def read_lines(file: DataFile) -> Iterator[Row]:
    """Yield a row for each line that is not blank."""
    return (Row(number, line) for number, line in file.iter_lines())
