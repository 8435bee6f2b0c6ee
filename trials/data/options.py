"""How a user's file is to be read: what its columns and its labels are called."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trials.data.polarity import WORDS, Coding, create_unknown_label_error, infer_coding, read_polarity
from trials.data.post import POLARITIES
from trials.data.text import parse_number
from trials.errors import suggest_name

COLUMNS = ("text", "image", "aspect", "polarity", "start", "end", "ordinal", "category", "tokenized", "conflicting")
ASPECT_COLUMNS = ("aspect", "polarity", "start", "end", "ordinal", "category")
SIDE_COLUMNS = ("caption", "faces", "regions")
"""These columns hold a post's inputs for a model that was trained on imported features."""
DROP = "drop"
"""An aspect with this label, or with one that `labels` maps to it, is counted and left out."""

RESERVED_CLASS_NAMES = (
    *(DROP, "no aspect", "nan"),
    *("text", "image", "aspect", "start", "end", "polarity", "confidence", "error", "task", "gold", "prediction"),
    *("format", "posts", "aspects", "categories", "fingerprint"),
)
"""Special labels, and the columns beside those of the classes in `predict`, `evaluate` or `data check`."""

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ReadOptions:
    """The format, column names, classes, label names and error handling with which a file is read."""

    labelled: bool = True
    columns: Pairs = ()  # a column's standard name, and its name in the file
    labels: Pairs = ()  # the file's label, and its class or `DROP`
    classes: tuple[str, ...] = POLARITIES  # only these three have abbreviations and numeric codings
    format: str | None = None  # the name of the format, or None to detect it
    keeps_rows: bool = False  # each post keeps its row as typed
    tolerant: bool = False  # an invalid row gives a post with an `error` instead of ending the reading
    needs_aspects: bool = True  # if false, `category` and invalid aspect columns are ignored, as an extractor's input

    def to_standard_name(self, name: str) -> str:
        """Return the standard name of the column `name`, or "" if `columns` assigns that name to another column."""
        name = name.strip().lower()
        return self._standard_names.get(name) or ("" if name in self._standard_names.values() else name)

    def parse_polarity(self, label: str, coding: Coding | None = None) -> str | None:
        """Return the class of `label`, or None for an aspect that is to be dropped."""
        if mapped := self._classes_by_label.get(_normalise_label(label)):
            return None if mapped == DROP else mapped
        if self.classes != POLARITIES:
            raise create_unknown_label_error(label, self.classes)
        return read_polarity(label, coding)

    def maps_label(self, label: str) -> bool:
        """Return whether `label` is one of `classes`, or is named in `labels`."""
        return _normalise_label(label) in self._classes_by_label

    def names_class(self, label: str) -> bool:
        """Return whether `label` is one of `classes`, or abbreviates a polarity."""
        names = WORDS if self.classes == POLARITIES else map(_normalise_label, self.classes)
        return _normalise_label(label) in names

    def infer_coding(self, file_labels: Iterable[str]) -> Coding | None:
        """Return the numeric coding that `file_labels` prove, or None if there is none or `labels` contradicts it.

        A dropped label proves nothing, since -1 often stands for a missing label.
        """
        mapped = self._classes_by_label
        coding = infer_coding(label for label in file_labels if mapped.get(_normalise_label(label)) != DROP) or {}
        is_consistent = all(mapped.get(code, DROP) in (polarity, DROP) for code, polarity in coding.items())
        return coding if coding and is_consistent else None

    @cached_property
    def _standard_names(self) -> dict[str, str]:
        return {column_name.lower(): standard_name for standard_name, column_name in self.columns}

    @cached_property
    def _classes_by_label(self) -> dict[str | float, str]:
        pairs = [*((name, name) for name in (DROP, *self.classes)), *self.labels]
        return {_normalise_label(label): name for label, name in pairs}


def _normalise_label(label: str) -> str | float:
    """Return the lookup key of `label`. 5.0 equals 5, and an empty label equals `nan`, as pandas reads it."""
    code = parse_number(label)
    return (label.strip().lower() or "nan") if code is None or math.isnan(code) else code


def rename_reserved_columns(names: Collection[str], reserved_names: Collection[str]) -> dict[str, str]:
    """Map each input column to its output name. One in `reserved_names` gets the prefix `input_` until it is unique."""
    used_names = {str(name).lower() for name in (*names, *reserved_names)}
    output_names = {}
    for name in names:
        output_name = name
        if str(name).strip().lower() in reserved_names:
            output_name = f"input_{name}"
            while output_name.lower() in used_names:
                output_name = f"input_{output_name}"
            used_names.add(output_name.lower())
        output_names[name] = output_name
    return output_names


def parse_column_pairs(value: Any) -> Pairs:
    """Parse and validate the `value` of `--columns` or `columns`."""
    pairs = tuple(
        (standard_name.lower(), column_name)
        for standard_name, column_name in _parse_pairs(value, "text=sentence,aspect=target")
    )
    for standard_name, _ in pairs:
        if standard_name not in COLUMNS + SIDE_COLUMNS:
            hint = suggest_name(standard_name, COLUMNS)
            raise ValueError(f"expected FIELD=COLUMN, and {standard_name!r} is not a field. {hint}")
    _reject_repeated_keys(standard_name for standard_name, _ in pairs)
    _reject_repeated_keys(column_name.lower() for _, column_name in pairs)
    return pairs


def parse_classes(value: Any) -> tuple[str, ...]:
    """Parse and validate the `value` of `--classes` or `classes`: a sequence, or names separated by commas."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple | range) or not all(isinstance(item, str | int | float) for item in items):
        raise ValueError("expected a list of names, as in PER,LOC,ORG")
    classes = tuple(str(item).strip() for item in items)
    if len(classes) < 2 or not all(classes):
        raise ValueError("expected at least two classes, none of them empty")
    for name, count in Counter(map(_normalise_label, classes)).items():
        if count > 1:
            raise ValueError(f"the class {name!r} is listed {count} times")
        if name in RESERVED_CLASS_NAMES:
            raise ValueError(f"{name!r} is a reserved name. Rename the class, and map the label to it in `labels`")
    return classes


def parse_label_pairs(value: Any, *, classes: Sequence[str] = POLARITIES) -> Pairs:
    """Parse and validate the `value` of `--labels` or `labels`, which maps labels to `classes`."""
    pairs = _parse_pairs(value, "very positive=positive,conflict=drop")
    names = (WORDS if tuple(classes) == POLARITIES else {name.lower(): name for name in classes}) | {DROP: DROP}
    for label, name in pairs:
        if name.lower() not in names:
            raise ValueError(f"{label!r} must stand for {', '.join(classes)} or {DROP}")
    pairs = tuple((label, names[name.lower()]) for label, name in pairs)
    _reject_repeated_keys(key for key, _ in {(_normalise_label(label), name) for label, name in pairs})
    return pairs


def _reject_repeated_keys(keys: Iterable[object]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"{key!r} is mapped {count} times")


def _parse_pairs(value: Any, example: str) -> Pairs:
    """Parse a mapping, or text in the format of `example`."""
    if isinstance(value, str):
        value = [part.rpartition("=")[::2] for part in value.split(",") if part.strip()]
    items = list(value.items() if isinstance(value, Mapping) else value or ())
    if not all(isinstance(item, tuple) and str(item[0]).strip() and str(item[1]).strip() for item in items):
        raise ValueError(f"expected pairs as in {example!r}")
    return tuple((str(left).strip(), str(right).strip()) for left, right in items)
