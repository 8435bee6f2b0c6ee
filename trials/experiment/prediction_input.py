"""The input of a prediction, from a file or from Python values. Every interface parses it here."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from trials.data.dataset import read_file
from trials.data.frames import format_json_lines
from trials.data.options import ReadOptions
from trials.data.post import Post, join_rows
from trials.data.rows import iter_record_rows, read_rows
from trials.errors import InputError

VALUES_PATH = Path("posts")
"""Error messages give this name to posts that come from Python values."""


@dataclass
class InputGroup:
    """Consecutive input rows of one post, which share one output record."""

    post_index: int
    rows: list[Post]


@dataclass
class PredictionInput:
    """The posts that a model reads, and the input rows that their predictions are mapped back to."""

    posts: list[Post]  # in order of first occurrence, each with the distinct aspects of all its rows
    groups: list[InputGroup]  # in the input's order
    options: ReadOptions

    @classmethod
    def from_file(cls, path: Path, options: ReadOptions, aspects_given: bool) -> "PredictionInput":
        """Read the rows of a file. An invalid row gives a post with an error."""
        options = replace(options, labelled=False, keeps_rows=True, tolerant=True, needs_aspects=aspects_given)
        file = read_file(path, options)
        result = cls([], [], options)
        index_by_key: dict[object, int] = {}
        for row_index, row in enumerate(file.rows):
            key = row_index if file.whole_posts or row.origin.error else _get_post_key(row)
            result._add_row(index_by_key.setdefault(key, len(index_by_key)), row)
        if not result.posts:
            raise InputError(f"{path} holds no posts")
        return result

    @classmethod
    def from_values(
        cls, values: Any, classes: tuple[str, ...], aspects_given: bool, tolerant: bool
    ) -> "PredictionInput":
        """Read one post for each text, mapping or DataFrame row. If `tolerant`, an invalid one carries an error."""
        options = ReadOptions(
            classes=classes, labelled=False, keeps_rows=True, tolerant=tolerant, needs_aspects=aspects_given
        )
        result = cls([], [], options)
        for index, record in enumerate(_iter_records(values)):
            file_rows = list(iter_record_rows([(index + 1, record)], options))
            rows = list(read_rows(VALUES_PATH, file_rows.copy, options))
            rows = [row for row in rows if row.origin.error][:1] or rows
            result.posts.append(reduce(_add_new_aspects, rows))
            result.groups.append(InputGroup(index, rows))
        return result

    def iter_rows(self) -> Iterator[Post]:
        """Yield the input's rows in order."""
        return (row for group in self.groups for row in group.rows)

    def count_rows_with_aspects(self) -> int:
        """Count the rows that give an aspect, whether or not it was read."""
        return sum(
            bool(row.annotated)
            or any(
                value and self.options.to_standard_name(str(name)) in ("aspect", "aspects")
                for name, value in (row.origin.columns or {}).items()
            )
            for row in self.iter_rows()
        )

    def _add_row(self, post_index: int, row: Post) -> None:
        """Append `row`. It starts a new group unless it adds an aspect to the post of the previous row."""
        if post_index == len(self.posts):
            self.posts.append(row)
        else:
            self.posts[post_index] = _add_new_aspects(self.posts[post_index], row)
        group = self.groups[-1] if self.groups else None
        if group and group.post_index == post_index and _get_spans(row) not in map(_get_spans, group.rows):
            group.rows.append(row)
        else:
            self.groups.append(InputGroup(post_index, [row]))


def _get_post_key(row: Post) -> object:
    """Return a key that is equal for rows that give a model the same input, apart from the aspect."""
    return row.original_text, row.words, row.image, frozenset((row.origin.side_values or {}).items())


def _get_spans(post: Post) -> set[tuple[float, float]]:
    return {aspect[:2] for aspect in post.annotated}


def _add_new_aspects(post: Post, row: Post) -> Post:
    return post if _get_spans(row) <= _get_spans(post) else join_rows(post, row)


def _iter_records(values: Any) -> Iterator[dict[str, Any]]:
    if hasattr(values, "columns"):  # a DataFrame
        values = map(json.loads, format_json_lines(values).splitlines())
    elif hasattr(values, "to_json"):  # a Series
        values = json.loads(values.convert_dtypes().to_json(orient="records"))
    for value in [values] if isinstance(values, str | Mapping) else values:
        yield dict(value) if isinstance(value, Mapping) else {"text": value}
