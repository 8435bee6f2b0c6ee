"""Prediction files, matched to the gold posts of a labelled file.

A file's task comes from the file alone, and never from how well it matches the gold posts.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trials.cells.records import PROBABILITIES, TAGS, Prediction, Span
from trials.cells.settings import Task
from trials.cells.tag_distribution import TagDistribution
from trials.data.dataset import require_path
from trials.data.options import ReadOptions
from trials.data.output_matching import FLAT_COLUMNS, match_output_records
from trials.data.post import POLARITIES
from trials.data.predicted_aspects import (
    LabelledFile,
    PredictedAspect,
    Records,
    check_aspect_classes,
    create_prediction,
    get_recorded_tasks,
    list_spans,
    parse_class,
    resolve_task,
)
from trials.data.text import (
    Table,
    annotate_errors,
    iter_json_records,
    iter_nonblank_lines,
    read_raw_text,
)
from trials.errors import InputError, create_line_error
from trials.storage.files import read_json


def match_predictions(path: Path, gold: LabelledFile, task: Task | None) -> tuple[Task, list[Prediction]]:
    """Read `predict`'s output, a cell's `predictions.jsonl`, or one label a line.

    Returns:
        The task, which without `task` is the file's own, and a prediction for each post of `gold`.
    """
    text = read_raw_text(require_path(path))
    records = _parse_records(path, text)
    if records is None:
        if task not in (None, "masc"):
            raise InputError(f"{path} holds one label a line, which can be scored only on masc")
        return "masc", _match_labels(path, text, gold)
    if records and _is_cell_record(records[0][1]):
        task, predictions = _match_cell_records(path, records, gold, task)
    else:
        task, predictions = match_output_records(path, records, gold, task)
    return task, [prediction.remove_polarities() for prediction in predictions] if task == "mate" else predictions


def read_predictions(path: Path, gold: Path, options: ReadOptions, task: Task | None) -> tuple[Task, list[Prediction]]:
    """Read the labelled file `gold`, and match the predictions at `path` to it."""
    return match_predictions(path, LabelledFile(gold, options), task)


def get_recorded_classes(cell: dict[str, Any]) -> tuple[str, ...]:
    """Return the classes of a stored `cell`, which omits the default ones."""
    return tuple(cell.get("classes", POLARITIES))


def check_same_classes(source: Path, classes: Sequence[str], gold_classes: Sequence[str]) -> None:
    """Raise an `InputError` unless the `classes` of `source` are `gold_classes`, in the same order."""
    if classes != gold_classes:
        raise InputError(
            f"{source} has the classes {', '.join(classes)}, but the labelled file is read with "
            f"{', '.join(gold_classes)}"
        )


def _parse_records(path: Path, text: str) -> Records | None:
    """Return the numbered JSON objects or table rows of `text`, or None if it has neither."""
    if re.match(r"\s*\{", text):
        return list(iter_json_records(path, text))
    table = Table.find(path, text, FLAT_COLUMNS.issubset)
    return list(table.iter_named_rows()) if table else None


def _is_cell_record(record: Any) -> bool:
    return isinstance(record, dict) and "predicted" in record and "text" not in record


def _match_labels(path: Path, text: str, gold: LabelledFile) -> list[Prediction]:
    """Assign the labels in `text` to the aspects of `gold` in order. Dropped aspects may all have one, or none."""
    file = gold.file
    polarities = _parse_labels(path, text, gold.options)
    row_aspects = [row.list_row_aspects() for row in file.rows]
    if len(polarities) != sum(map(len, row_aspects)):
        row_aspects = [[aspect for aspect in aspects if aspect] for aspects in row_aspects]
    aspect_count = sum(map(len, row_aspects))
    if len(polarities) != aspect_count:
        raise InputError(f"{path} has {len(polarities):,} labels, but {gold.path} has {aspect_count:,} aspects")
    labels = iter(polarities)
    relabelled_rows = []
    for row, aspects in zip(file.rows, row_aspects):
        new_polarities = {aspect: next(labels) for aspect in aspects}
        new_aspects = tuple(aspect._replace(polarity=new_polarities[aspect]) for aspect in row.aspects)
        fragments = tuple(fragment._replace(polarity=new_polarities[fragment]) for fragment in row.fragments)
        relabelled_rows.append(replace(row, aspects=new_aspects, fragments=fragments))
    return [
        create_prediction(post, (Span(*aspect) for aspect in relabelled.annotated))
        for post, relabelled in zip(gold.posts, file._replace(rows=relabelled_rows).list_posts(), strict=True)
    ]


def _parse_labels(path: Path, text: str, options: ReadOptions) -> list[str]:
    """Parse one label a line, all in one coding. `options.labels` does not apply to a file of class names."""
    lines = list(iter_nonblank_lines(text))
    unmapped = ReadOptions(classes=options.classes)
    if all(map(unmapped.names_class, (label for _, label in lines))):
        options = unmapped
    coding = options.infer_coding(label for _, label in lines)
    polarities = []
    for line, label in lines:
        with annotate_errors(path, line):
            polarities.append(options.parse_polarity(label, coding) or parse_class(label, unmapped, coding))
    return polarities


def _match_cell_records(
    path: Path, records: Records, gold: LabelledFile, requested: Task | None
) -> tuple[Task, list[Prediction]]:
    """Match a cell's `predictions.jsonl`, which has no text, to `posts` in order. Its `cell.json` has the task."""
    posts = gold.posts
    if len(records) != len(posts):
        raise InputError(f"{path} has {len(records):,} posts, but {gold.path} has {len(posts):,}")
    stored_predictions = []
    aspects = []
    for line, record in records:
        try:
            stored = Prediction([Span(*span) for span in record["gold"]], [Span(*span) for span in record["predicted"]])
            stored.confidence = [float(value) for value in record.get("confidence", [])]
            stored.tags = TagDistribution.from_json(record[TAGS]) if TAGS in record else None
            probabilities = record.get(PROBABILITIES) or [None] * len(stored.predicted)
            pairs = zip(stored.predicted, probabilities, strict=True)
            aspects += [PredictedAspect(line, span.polarity, values, math.nan) for span, values in pairs]
        except (KeyError, TypeError, ValueError):
            raise create_line_error(path, line, "expected gold and predicted spans, as a cell stores them") from None
        if all(probabilities):
            stored.notes[PROBABILITIES] = probabilities
        stored_predictions.append(stored)
    cell_path = path.with_name("cell.json")
    cells = [read_json(cell_path)] if cell_path.is_file() else []
    task = resolve_task(path, get_recorded_tasks(cells), requested, aspects)
    if task != "mate":
        if cells:
            check_same_classes(path, get_recorded_classes(cells[0]), gold.options.classes)
        check_aspect_classes(path, aspects, gold.options.classes)
    predictions = []
    for (line, _), stored, post in zip(records, stored_predictions, posts):
        # On masc, a cell's spans index words that were split at the aspect boundaries.
        expected = (post.split_at_aspects() if task == "masc" else post).annotated
        if list_spans(stored.gold) != list_spans(expected):
            raise create_line_error(path, line, f"its gold aspects differ from line {post.origin.line} of {gold.path}")
        prediction = replace(stored, gold=[Span(*aspect) for aspect in post.annotated], image=post.image)
        if task == "masc":
            if list_spans(stored.predicted) != list_spans(expected):
                raise create_line_error(path, line, "its predicted spans are not the given aspects, as masc requires")
            spans = zip(prediction.gold, stored.predicted)
            prediction.predicted = [span._replace(polarity=predicted.polarity) for span, predicted in spans]
        predictions.append(prediction)
    return task, predictions
