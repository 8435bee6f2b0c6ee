"""CSV rows that read back unchanged."""

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO


def format_csv_value(value: Any) -> str:
    """Return `value` as the text of a CSV field. None is empty, and a list or a dictionary is JSON."""
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    return "" if value is None else str(value)


def write_csv_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Write `rows` to `file`. A row with a leading space or a CR is quoted, since readers would drop those."""
    minimal_writer = csv.writer(file, lineterminator="\n")
    quoting_writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        values = list(map(format_csv_value, row))
        needs_quotes = any(value.startswith(" ") or "\r" in value for value in values)
        (quoting_writer if needs_quotes else minimal_writer).writerow(values)
