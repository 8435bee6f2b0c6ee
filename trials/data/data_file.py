"""A data file as the formats see it: as text, as a table or as records. Each view is computed on first use."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from trials.data.options import COLUMNS, ReadOptions
from trials.data.sheets import SPREADSHEETS, read_parquet, read_sheet
from trials.data.text import (
    Table,
    deduplicate_names,
    find_width_error,
    iter_json_records,
    iter_nonblank_lines,
    normalise_newlines,
    read_raw_text,
)
from trials.errors import InputError

MAX_RECORDS = 2_000_000
SAMPLE_LINE_COUNT = 24
TEXT_KEYS = ("text", "raw_text")
"""The second is InstructABSA's name for the text."""


class Grid(NamedTuple):
    """The header and the numbered rows of a delimited file or a sheet."""

    names: list[str]
    iter_rows: Callable[[], Iterable[tuple[int, list[str]]]]


@dataclass
class DataFile:
    """A file and the options with which it is read."""

    path: Path
    options: ReadOptions

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_binary(self) -> bool:
        return self.suffix in (*SPREADSHEETS, ".parquet")

    @cached_property
    def raw_text(self) -> str:
        """The text with its own line endings, which a table's quoted fields keep. A binary file has none."""
        return "" if self.is_binary else read_raw_text(self.path)

    @cached_property
    def text(self) -> str:
        return normalise_newlines(self.raw_text)

    @cached_property
    def first_lines(self) -> list[str]:
        """The first lines that are not blank, from which a text format is detected. JSON has none."""
        return [] if self.is_json else [line for _, line in islice(self.iter_lines(), SAMPLE_LINE_COUNT)]

    @property
    def first_line(self) -> str:
        return next(iter(self.first_lines), "")

    def iter_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and the content of each line that is not blank."""
        return iter_nonblank_lines(self.text)

    @cached_property
    def is_json(self) -> bool:
        """Whether the file holds JSON records, by its extension or by its first characters."""
        has_json_start = re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', self.text)
        return self.options.format != "table" and (self.suffix in (".json", ".jsonl") or bool(has_json_start))

    @property
    def has_objects(self) -> bool:
        """Whether the records are JSON objects or Parquet rows."""
        return self.is_json or self.suffix == ".parquet"

    @cached_property
    def grid(self) -> Grid | None:
        """The table under a header that has a text column. A spreadsheet without one gives its first row."""
        if self.suffix in SPREADSHEETS:
            names, rows = read_sheet(self.path, self._is_header)
            return Grid(names, lambda: rows)
        table = None if self.has_objects else Table.find(self.path, self.raw_text, self._is_header)
        if table is None:
            return None
        is_plain_text = self.suffix == ".txt" and not (self.options.format or self._has_clear_header(table))
        return None if is_plain_text else Grid(table.names, table.iter_ragged_rows)

    def _has_clear_header(self, table: Table) -> bool:
        """Return whether the header of `table` cannot be a post such as "Call, text, or write to us"."""
        if len(set(COLUMNS).intersection(map(self.options.to_standard_name, table.names))) > 1:
            return True
        is_first_line = table.header_line == next(self.iter_lines())[0]
        return is_first_line and (table.dialect["delimiter"] == "\t" or " " not in "".join(table.names))

    def _is_header(self, names: list[str]) -> bool:
        return any(self.options.to_standard_name(name) in TEXT_KEYS for name in names)

    def iter_records(self) -> Iterator[tuple[int, Any]]:
        """Yield each JSON value, Parquet row or table row, with its line. An invalid one may be an `InputError`."""
        if self.suffix == ".parquet":
            return enumerate(self._parquet_records, 1)
        if self.is_json:
            return self.iter_within_limit(iter_json_records(self.path, self.text, self.options.tolerant))
        if self.grid is None:
            raise InputError(f"{self.path} holds neither JSON records nor a table with a text column")
        names = deduplicate_names(self.grid.names)
        return (
            (line, InputError(error) if (error := find_width_error(names, values)) else dict(zip(names, values)))
            for line, values in self.iter_within_limit(self.grid.iter_rows())
        )

    @cached_property
    def _parquet_records(self) -> list[dict[str, Any]]:
        return read_parquet(self.path)

    @cached_property
    def samples(self) -> dict[str, Any]:
        """Each key of the records, with its first value that is not empty. A file without records has none."""
        samples: dict[str, Any] = {}
        for _, record in self.iter_records() if self.has_objects or self.grid else ():
            for key, value in record.items() if isinstance(record, dict) else ():
                if samples.get(key) in (None, "", [], "[]"):
                    samples[key] = value
        return samples

    @property
    def keys(self) -> list[str]:
        """The names in the header, or the keys of the records."""
        return self.grid.names if self.grid else list(self.samples)

    def iter_within_limit[T](self, records: Iterable[T]) -> Iterator[T]:
        """Yield `records`, and raise an `InputError` after `MAX_RECORDS`."""
        for count, record in enumerate(records, 1):
            if count > MAX_RECORDS:
                raise InputError(f"{self.path} has more than the limit of {MAX_RECORDS:,} rows")
            yield record
