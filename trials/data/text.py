"""Users' files as text, JSON and tables, with the line of any error."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trials.errors import InputError, create_line_error

MAX_BYTES = 100 * 2**20
MAX_HEADER_CHARACTERS = 100_000
MAX_TITLE_LINES = 20


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes with its line endings as LF, or raise an `InputError`."""
    return normalise_newlines(read_raw_text(path, limit))


def normalise_newlines(text: str) -> str:
    """Replace each CRLF and CR in `text` with LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_raw_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes with its line endings unchanged, or raise an `InputError`."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 2**20} MB")
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise create_line_error(
            path, error.object.count(b"\n", 0, error.start) + 1, "not UTF-8; save it as UTF-8"
        ) from None
    if "\0" in text:
        raise create_line_error(path, text.count("\n", 0, text.index("\0")) + 1, "not UTF-8 text; save it as UTF-8")
    return text


def remove_formula_escape(value: str) -> str:
    """Remove the apostrophe that our CSV files put before text that a spreadsheet would run as a formula."""
    return re.sub(r"^'(?=[-=+@\t\r])", "", value)


def parse_number(value: str) -> float | None:
    """Parse a number, also with a decimal comma or a Unicode minus. Return None if `value` is not a number."""
    try:
        return float(value.replace("−", "-").replace(",", "."))
    except ValueError:
        return None


@contextmanager
def annotate_errors(path: Path, line: int, prefix: str = "") -> Iterator[None]:
    """Turn a ValueError into an InputError that names this line."""
    try:
        yield
    except ValueError as error:
        raise create_line_error(path, line, f"{prefix}{format_value_error(error)}") from None


def format_value_error(error: ValueError) -> str:
    """Return the message of `error`. That of a pydantic error is its first invalid field and the cause."""
    if not isinstance(error, ValidationError):
        return str(error)
    first_error = error.errors()[0]
    return f"{'.'.join(map(str, first_error['loc'])) or 'record'}: {first_error['msg']}"


def parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    """Parse `text`, which starts at `first_line` of `path`. Invalid JSON or conflicting keys are an `InputError`."""
    try:
        return json.loads(text, object_pairs_hook=_check_unique_keys)
    except json.JSONDecodeError as error:
        raise create_line_error(
            path, first_line + error.lineno - 1, f"not JSON: {error.msg} (column {error.colno})"
        ) from None
    except (ValueError, RecursionError) as error:
        raise create_line_error(path, first_line, error) from None


def _check_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    for key, value in pairs if len(result) < len(pairs) else ():
        if result[key] != value:
            raise ValueError(f"the key {key!r} is given twice, with different values")
    return result


def iter_lines(text: str, start: int = 0) -> Iterator[str]:
    """Yield each line with its end. A list of them would take several times the file's size."""
    return (match[0] for match in re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+").finditer(text, start))


def iter_nonblank_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the content of each line that is not blank."""
    return ((number, line.rstrip("\r\n")) for number, line in enumerate(iter_lines(text), 1) if line.strip())


def iter_json_records(path: Path, text: str, tolerant: bool = False) -> Iterator[tuple[int, Any]]:
    """Yield each item of a JSON array or of JSON Lines, with its line. If `tolerant`, a bad line yields its error."""
    if not re.match(r"\s*\[", text):
        for line_number, content in iter_nonblank_lines(text):
            try:
                yield line_number, parse_json(path, content, line_number)
            except InputError as error:
                if not tolerant:
                    raise
                yield line_number, InputError(str(error).removeprefix(f"{path}, line {line_number}: "))
        return
    line = 1
    start = 0
    end = text.index("[") + 1
    decoder = json.JSONDecoder()
    item_start = re.compile(r"[^\s,]")
    for record in parse_json(path, text):
        previous = start
        start = next(item_start.finditer(text, end)).start()
        line += text.count("\n", previous, start)
        yield line, record
        end = decoder.raw_decode(text, start)[1]


@dataclass
class Table:
    """A file of separated values, below any title."""

    path: Path
    text: str
    names: list[str]  # the header as typed
    header_line: int
    body_start: int  # in characters
    dialect: dict[str, Any]

    @classmethod
    def find(
        cls,
        path: Path,
        text: str,
        is_header: Callable[[list[str]], bool],
        fix_header: Callable[[str], str] = str,
        **dialect: Any,
    ) -> "Table | None":
        """Return the table under the first line that satisfies `is_header` with any separator, or None.

        `fix_header` corrects a header that is known to be wrong.
        """
        if text.startswith("```"):  # a Markdown code block, whose first line is skipped as a title
            text = text.rstrip().removesuffix("```")
        end = 0
        for number, line in enumerate(islice(iter_lines(text), MAX_TITLE_LINES), 1):
            end += len(line)
            for delimiter in "\t,;|":
                names = _split_header(fix_header(line[:MAX_HEADER_CHARACTERS]), delimiter)
                if is_header([name.lower() for name in names]):
                    if delimiter == "\t" and not _is_quoted(text, end, len(names)):
                        dialect["quoting"] = csv.QUOTE_NONE
                    dialect |= {"delimiter": delimiter, "skipinitialspace": delimiter != "\t"}
                    return cls(path, text, names, number, end, dialect)
        return None

    @property
    def header(self) -> list[str]:
        return [name.lower() for name in self.names]

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the values of each row. A value beyond the header's width is an `InputError`."""
        for line, row in self.iter_ragged_rows():
            if error := find_width_error(self.names, row):
                raise create_line_error(self.path, line, error)
            yield line, row[: len(self.names)]

    def iter_ragged_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty, with its line."""
        reader = csv.reader(iter_lines(self.text, self.body_start), strict=True, **self.dialect)
        line = self.header_line + 1
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield line, row + [""] * (len(self.names) - len(row))
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise create_line_error(self.path, line, f"{error}; check the quotes in this row") from None

    def iter_named_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line of each row, and its values by lower-case column name."""
        header = self.header
        return ((line, dict(zip(header, row))) for line, row in self.iter_rows())


def _split_header(line: str, delimiter: str) -> list[str]:
    """Split a header `line` into names. A quoted name may contain `delimiter`."""
    has_paired_quotes = line.count('"') % 2 == 0
    names = next(csv.reader([line], delimiter=delimiter)) if has_paired_quotes else line.split(delimiter)
    return [name.strip().strip("\"'").strip() for name in names]


def deduplicate_names(names: list[str]) -> list[str]:
    """Return the column `names` with a suffix on each repeat, as pandas does: `note`, `note.1`."""
    unique_names: dict[str, None] = {}
    for name in names:
        candidates = chain([name], (f"{name}.{number}" for number in count(1)))
        unique_names[next(candidate for candidate in candidates if candidate not in unique_names)] = None
    return list(unique_names)


def _is_quoted(text: str, start: int, width: int) -> bool:
    """Return whether the tab-separated rows from `start` use quoting. Otherwise a tweet's own quotes are text."""
    quoted_field = re.compile(r'(?<![^\t\r\n])(?=")("(?:[^"]|"")*+"(?![^\t\r\n]))?')
    has_escaped_quote = has_spaced_quotes = has_tab = False
    for match in quoted_field.finditer(text, start):
        if not match[1]:
            return False
        content = match[1][1:-1]
        has_escaped_quote |= '""' in content
        has_spaced_quotes |= content.startswith(" ") and content.endswith(" ")  # as in tokenized text
        has_tab |= "\t" in content
    if has_tab:  # it may instead lie between the stray quotes of two rows, and then every line is a full row
        return any(line.count("\t") != width - 1 for line in iter_lines(text, start) if line.strip())
    return has_escaped_quote or not has_spaced_quotes


def find_width_error(names: list[str], values: list[str]) -> str:
    """Return the error of a row with `values` beyond the header `names`, or an empty string."""
    if any(map(str.strip, values[len(names) :])):
        return f"{len(values)} fields under a header of {len(names)}; quote text that holds the separator"
    return ""
