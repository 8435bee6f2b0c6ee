"""The aspects of a prediction file, the gold posts that they are matched to, and the task that they are scored on."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

from trials.cells.records import Prediction, Span
from trials.cells.settings import Task
from trials.data.dataset import read_file
from trials.data.options import ReadOptions
from trials.data.polarity import Coding, create_unknown_label_error
from trials.data.post import Post
from trials.errors import InputError, create_line_error

TASKS = get_args(Task)
Records = list[tuple[int, Any]]
WordSpan = tuple[float, float]


class LabelledFile:
    """The gold posts of a file, which is read once for any number of prediction files."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        file = read_file(path, options)
        self.file = file._replace(rows=list(file.rows))
        self.posts = self.file.list_posts()


class PredictedAspect(NamedTuple):
    """One aspect of a prediction file."""

    line: int
    polarity: str | None
    probabilities: list[float] | None
    confidence: float | None  # NaN if the file's value is no number
    term: str = ""
    characters: tuple[int, int] = (0, 0)

    def get_confidence(self, classes: Sequence[str]) -> float:
        """Return `confidence`, or else the probability of `polarity`, or else NaN."""
        if self.confidence is None and self.probabilities and self.polarity:
            return self.probabilities[classes.index(self.polarity)]
        return math.nan if self.confidence is None else self.confidence


def check_aspect_classes(path: Path, aspects: list[PredictedAspect], classes: Sequence[str]) -> None:
    """Raise an `InputError` for an aspect whose label or probabilities do not fit `classes`."""
    for aspect in aspects:
        if aspect.polarity not in classes or len(aspect.probabilities or classes) != len(classes):
            raise create_line_error(path, aspect.line, f"its prediction is not over the classes {', '.join(classes)}")


def create_prediction(post: Post, predicted: Iterable[Span]) -> Prediction:
    """Pair the `predicted` spans with the gold spans of `post`."""
    return Prediction([Span(*aspect) for aspect in post.annotated], list(predicted), image=post.image)


def resolve_task(path: Path, recorded: set[Task], requested: Task | None, aspects: list[PredictedAspect]) -> Task:
    """Return the task on which a file is scored, and check that its `aspects` fit that task."""
    if len(recorded) > 1:
        raise InputError(f"{path} mixes the tasks {' and '.join(sorted(recorded))}")
    own_task = next(iter(recorded), None)
    if own_task and requested not in (None, own_task) and (own_task, requested) != ("jmasa", "mate"):
        raise InputError(f"{path} holds predictions for {own_task}, which cannot be scored on {requested}")
    task = requested or own_task or _get_task_of_form(path, aspects)
    for aspect in aspects:
        if task != "mate" and aspect.polarity is None:
            raise create_line_error(path, aspect.line, f"the aspect has no polarity, which {task} requires")
    return task


def _get_task_of_form(path: Path, aspects: list[PredictedAspect]) -> Task:
    """Return the task of a file that records none. Only an extractor gives a confidence without probabilities."""
    if any(aspect.probabilities for aspect in aspects):
        return "masc"
    if aspects and all(aspect.polarity is None for aspect in aspects):
        return "mate"
    if aspects and all(aspect.confidence is not None for aspect in aspects):
        return "jmasa"
    raise InputError(f"{path} records no task. Pass --task masc if its aspects were given, or else jmasa or mate.")


def parse_class(label: str, options: ReadOptions, coding: Coding | None = None) -> str:
    """Return the class of a predicted `label`, which cannot be dropped."""
    if name := options.parse_polarity(label, coding):
        return name
    raise create_unknown_label_error(label, options.classes)


def list_spans(aspects: Iterable[tuple[float, float, str | None]]) -> list[WordSpan]:
    """List the start and end of each aspect."""
    return [aspect[:2] for aspect in aspects]


def get_recorded_tasks(records: Iterable[dict[str, Any]]) -> set[Task]:
    """Return the tasks that `records` name."""
    return {cast(Task, record["task"]) for record in records if record.get("task") in TASKS}
