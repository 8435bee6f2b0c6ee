"""`data split`: one labelled file into train, dev and test."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.planning.datasets import get_read_options, open_dataset
from orchestrator.planning.partition import assign_splits
from orchestrator.settings.schema import DatasetFiles
from orchestrator.workflows.csv_rows import format_csv_value, write_csv_rows
from trials.data.dataset import read_file, read_posts
from trials.data.options import COLUMNS, DROP, SIDE_COLUMNS, ReadOptions, rename_reserved_columns
from trials.data.post import Post, assign_post_indices
from trials.data.words import compute_word_offsets, to_character_span
from trials.errors import InputError

TOMBERT_COLUMNS = ("#1 label", "#2 imageid", "#1 imageid")
"""A CSV file with these columns would be read as TomBERT's table."""


def split_file(files: DatasetFiles, to: Path, dev: float, test: float, seed: int) -> None:
    """Write the posts of `files.path` to a CSV file for each split in `to`. `dev` and `test` are fractions."""
    assert files.path
    fractions = {
        name: fraction for name, fraction in (("train", 1 - dev - test), ("dev", dev), ("test", test)) if fraction
    }
    if min(dev, test) < 0 or dev + test >= 1:
        raise InputError(f"--dev and --test must be at least 0 and sum to less than 1; got {dev} and {test}.")
    if not files.path.is_file() and files.path.exists():
        raise InputError(f"{files.path} is a directory. Name the one file to split.")
    if to.exists() and (to.is_file() or any(to.iterdir())):
        raise InputError(f"{to} exists already. Name a new directory.")
    dataset = open_dataset(files.path.stem, files)
    options = get_read_options(files, keeps_rows=True)
    assert dataset.corpus
    file = read_file(files.path, options)
    file = file._replace(rows=list(file.rows))
    assignments = assign_splits(file.list_posts(), dataset.corpus.sources.get("image", {}), fractions, seed)
    if empty_splits := [name for name in fractions if name not in assignments]:
        raise InputError(
            f"{files.path} has too few posts with different texts and images to fill a {empty_splits[0]} split"
        )
    indexed_rows = enumerate(file.rows) if file.whole_posts else assign_post_indices(file.rows)
    output_rows = [
        (assignments[post_index], row.origin.columns or {}, fields)
        for post_index, row in indexed_rows
        for fields in _iter_standard_fields(row, options)
    ]
    _mark_conflicts(fields for _, _, fields in output_rows)
    standard_names = list(dict.fromkeys(name for _, _, fields in output_rows for name in fields))
    output_names = _name_input_columns([row[1:] for row in output_rows], standard_names, options)
    tables: dict[str, list[list[Any]]] = {name: [[*output_names.values(), *standard_names]] for name in fractions}
    for split, columns, fields in output_rows:
        tables[split].append([*map(columns.get, output_names), *map(fields.get, standard_names)])
    _write_dataset(to, tables, dataset.images, files.classes)


def _iter_standard_fields(row: Post, options: ReadOptions) -> Iterator[dict[str, Any]]:
    """Yield the standard columns for each aspect of `row`, or once if it has none. A dropped aspect has `DROP`."""
    text = row.original_text
    fields: dict[str, Any] = {"text": text, "image": row.image} | dict(row.origin.side_values or {})
    if row.origin.is_tokenized:
        fields["tokenized"] = "true"
    aspects = row.list_row_aspects()
    if not aspects:
        yield fields | {"polarity": ""}
    for aspect in aspects:
        if aspect is None:
            columns = {options.to_standard_name(name): value for name, value in (row.origin.columns or {}).items()}
            names = ("aspect", "start", "end") if "aspect" in columns else ("category",)
            yield fields | {name: columns[name] for name in names if name in columns} | {"polarity": DROP}
        elif row.origin.has_category:
            yield fields | {"category": row.get_term(aspect), "polarity": aspect.polarity}
        else:
            start, end = to_character_span(text, compute_word_offsets(row), aspect.start, aspect.end)
            yield fields | {"aspect": text[start:end], "polarity": aspect.polarity, "start": start, "end": end}


def _mark_conflicts(rows: Iterable[dict[str, Any]]) -> None:
    """Set `conflicting` in each of `rows` that gives an earlier row's aspect another label, as published files do."""
    first_labels: dict[object, str] = {}
    for fields in rows:
        if fields["polarity"] not in ("", DROP):
            key = tuple(map(fields.get, ("text", "image", "start", "end", "category")))
            if first_labels.setdefault(key, fields["polarity"]) != fields["polarity"]:
                fields["conflicting"] = "true"


def _name_input_columns(
    rows: list[tuple[Mapping[str, Any], dict[str, Any]]], standard_names: list[str], options: ReadOptions
) -> dict[str, str]:
    """Map each input column to its output name, unless a standard column of the same name repeats its values.

    Each of `rows` is a pair of input columns and standard columns.
    """
    reserved_names = {*COLUMNS, *SIDE_COLUMNS, *TOMBERT_COLUMNS, "aspects"}
    if "aspect" in standard_names and "category" not in standard_names:
        reserved_names.remove("category")  # the reader ignores it beside `aspect`
    names: dict[str, None] = {}
    copied_names = set()
    for columns, fields in rows:
        for name, value in columns.items():
            names[name] = None
            standard_name = name.strip().lower()
            is_source = standard_name in standard_names and options.to_standard_name(name) == standard_name
            if not is_source or format_csv_value(value) not in ("", format_csv_value(fields.get(standard_name))):
                copied_names.add(name)
    return rename_reserved_columns([name for name in names if name in copied_names], reserved_names)


def _write_dataset(to: Path, tables: dict[str, list[list[Any]]], images: Path | None, classes: tuple[str, ...]) -> None:
    """Write a CSV file for each of `tables` and a link to `images` into `to`. A failure leaves nothing behind."""
    new_directories = [path for path in (to, *to.parents) if not path.exists()]
    with tempfile.TemporaryDirectory() as temp_directory:
        staged_paths = [Path(temp_directory) / f"{split}.csv" for split in tables]
        for path, rows in zip(staged_paths, tables.values()):
            with path.open("w", encoding="utf-8", newline="") as file:
                write_csv_rows(file, rows)
            try:
                read_posts(path, ReadOptions(classes=classes))
            except InputError as error:
                cause = str(error).replace(str(path), path.name)
                raise InputError(f"the posts cannot be written as CSV, so {to} was not created: {cause}") from None
        try:
            to.mkdir(parents=True, exist_ok=True)
            for path in staged_paths:
                shutil.copyfile(path, to / path.name)
            if images:
                (to / "images").symlink_to(images.absolute(), target_is_directory=True)
        except BaseException:
            with suppress(OSError):
                for path in staged_paths:
                    (to / path.name).unlink(missing_ok=True)
                for directory in new_directories:
                    directory.rmdir()
            raise
