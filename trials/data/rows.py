"""Rows from records that have the standard columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from trials.data.options import ASPECT_COLUMNS, COLUMNS, DROP, SIDE_COLUMNS, ReadOptions
from trials.data.post import Post
from trials.data.row_reader import Row, RowAspect, RowReader
from trials.data.terms import Term
from trials.errors import InputError

Fields = dict[str, str]
"""The values of a record as text, by standard column name."""


def read_rows(path: Path, rows: Callable[[], Iterable[Row]], options: ReadOptions) -> Iterator[Post]:
    """Yield a post for each of the `rows` of `iter_record_rows`. Errors name `path`."""
    return RowReader(path, rows, options).iter_posts()


def iter_record_rows(records: Iterable[tuple[int, Any]], options: ReadOptions) -> Iterator[Row]:
    """Turn JSON objects into rows. One with a list of `aspects` gives a row for each."""
    for line, record in records:
        if not isinstance(record, dict):
            yield create_invalid_row(line, record)
            continue
        post_values = rename_keys(record, options)
        aspects = (options.needs_aspects and post_values.get("aspects")) or [{}]
        for aspect in aspects if isinstance(aspects, list) else [aspects]:
            yield parse_values(line, post_values | _get_aspect_values(aspect, options), record, options)


def create_invalid_row(line: int, record: Any) -> Row:
    """Return the row for a `record` that is not an object, or that is the error of parsing it."""
    return Row(line, error=str(record) if isinstance(record, InputError) else "expected a JSON object")


def rename_keys(record: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Return the values of `record` by standard column name."""
    return {options.to_standard_name(str(key)): value for key, value in record.items()}


def parse_values(line: int, values: Mapping[str, Any], columns: Mapping[str, Any], options: ReadOptions) -> Row:
    """Return the row for JSON `values` by standard column name. `columns` is the record as the file has it."""
    values = {key: value for key, value in values.items() if key in COLUMNS + SIDE_COLUMNS}
    fields = {key: "" if value is None else str(value) for key, value in values.items()}
    invalid_keys = [key for key, value in values.items() if isinstance(value, dict | list)]
    invalid_keys += [key for key in ("text", "image", "aspect", "polarity") if isinstance(values.get(key), bool)]
    invalid_keys = [key for key in invalid_keys if _is_column_used(key, fields, options)]
    row = parse_fields(line, fields, columns, options)
    return row._replace(error=f"{invalid_keys[0]} must be text or a number") if invalid_keys else row


def parse_fields(line: int, fields: Fields, columns: Mapping[str, Any], options: ReadOptions) -> Row:
    """Return the row for `fields`, which has one aspect at most."""
    label = fields.get("polarity", "")
    term = Term(fields.get("aspect", ""), *(fields.get(name, "").strip() for name in ("start", "end", "ordinal")))
    category = fields.get("category", "").strip() if _is_column_used("category", fields, options) else ""
    aspects = []
    error = ""
    if category:
        aspects = [RowAspect(label, category=category)]
    elif term.text.strip():
        aspects = [RowAspect(label, term=term)]
    elif options.labelled and label == DROP:
        aspects = [RowAspect(label)]
    elif options.labelled and (label.strip() or term.start or term.end):
        error = "the row has a polarity or an offset but no aspect"
    return Row(
        line,
        fields.get("text", ""),
        fields.get("image", ""),
        aspects,
        is_tokenized=_is_true(fields.get("tokenized", "")),
        may_conflict=_is_true(fields.get("conflicting", "")),
        columns=columns,
        side_values={name: fields[name] for name in SIDE_COLUMNS if name in fields} or None,
        error=error,
    )


def _is_true(value: str) -> bool:
    return value.strip().lower() in ("true", "1", "yes")


def _is_column_used(name: str, fields: Fields, options: ReadOptions) -> bool:
    """Return whether the standard column `name` affects the post of a row with these `fields`."""
    if name == "polarity":
        return options.labelled
    if name == "category" and "aspect" in fields:
        return False
    return options.needs_aspects or name not in ASPECT_COLUMNS


def _get_aspect_values(aspect: Any, options: ReadOptions) -> dict[str, Any]:
    if not isinstance(aspect, dict):
        return {"aspect": aspect}
    return {"aspect" if key == "text" else options.to_standard_name(key): value for key, value in aspect.items()}
