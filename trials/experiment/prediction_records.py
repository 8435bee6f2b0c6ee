"""A post's prediction as `predict` gives it: in characters, beside the other columns of its rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from trials.cells.records import PROBABILITIES, Prediction
from trials.cells.settings import Task
from trials.data.options import rename_reserved_columns
from trials.data.post import Post
from trials.data.words import compute_word_offsets, to_character_span
from trials.experiment.prediction_input import InputGroup, PredictionInput

INPUT_ROWS = "input_rows"
"""This key of a record lists the columns in which its input rows differ, if they cannot be stored with the aspects."""

PredictionRecord = dict[str, Any]


def list_output_columns(classes: Sequence[str]) -> list[str]:
    """List the columns of a flat row, among them one for the probability of each of `classes`."""
    return ["text", "image", "aspect", "start", "end", "polarity", "confidence", *classes, "error", "task"]


def build_record(post: Post, prediction: Prediction | str, task: Task, classes: Sequence[str]) -> PredictionRecord:
    """Return the output record of `post`. A string as `prediction` is the error that prevented it."""
    record: PredictionRecord = {"text": post.original_text, "image": post.image, "aspects": [], "task": task}
    if isinstance(prediction, str):
        return record | {"error": prediction}
    spans = post.annotated if task == "masc" else prediction.predicted
    word_offsets = compute_word_offsets(post)
    for index, (span, predicted) in enumerate(zip(spans, prediction.predicted, strict=True)):
        aspect: PredictionRecord = {"text": post.get_term(span), "start": None, "end": None}
        if not post.origin.has_category:
            start, end = to_character_span(record["text"], word_offsets, span.start, span.end)
            aspect = {"text": record["text"][start:end], "start": start, "end": end}
        aspect |= {"polarity": predicted.polarity, "confidence": prediction.confidence[index]}
        if probabilities := prediction.list_probabilities()[index]:
            aspect[PROBABILITIES] = dict(zip(classes, probabilities, strict=True))
        record["aspects"].append(aspect)
    return record


class RecordFormatter:
    """Maps the record of a post back to its input rows, in their order and with their columns."""

    def __init__(self, prediction_input: PredictionInput) -> None:
        self.posts = prediction_input.posts
        self.options = prediction_input.options
        self.aspects_given = self.options.needs_aspects
        names = {
            name: None
            for row in prediction_input.iter_rows()
            for name, value in (row.origin.columns or {}).items()
            if not self._is_repeated_by_output(name, value)
        }
        reserved_names = [
            *map(str.lower, list_output_columns(self.options.classes)),
            "aspects",
            PROBABILITIES,
            INPUT_ROWS,
        ]
        output_names = rename_reserved_columns(names, reserved_names)
        self.input_names = {output_name: name for name, output_name in output_names.items()}
        """This maps each output column that is copied from the input to its name there."""
        label_names = [name for name in names if self.options.to_standard_name(str(name)) == "polarity"]
        if self.aspects_given and label_names and "gold" not in names:
            if output_names[label_names[0]] != label_names[0]:
                del self.input_names[output_names[label_names[0]]]
            self.input_names["gold"] = label_names[0]

    def format_record(self, record: PredictionRecord, group: InputGroup) -> PredictionRecord:
        """Return the record of `group`, given the `record` of its post.

        Columns in which the rows agree are stored beside the text. The others are stored with each row's aspect, or
        under `INPUT_ROWS` unless every row has one.
        """
        rows = [self._get_input_columns(row) for row in group.rows]
        shared = {name: value for name, value in rows[0].items() if all(row.get(name) == value for row in rows[1:])}
        differing = [{name: value for name, value in row.items() if name not in shared} for row in rows]
        row_aspects = [self._select_aspects(record, group, row) for row in group.rows]
        if self.aspects_given and all(row_aspects):
            pairs = zip(row_aspects, differing)
            return shared | record | {"aspects": [aspect | columns for aspects, columns in pairs for aspect in aspects]}
        if self.aspects_given:
            record = record | {"aspects": [aspect for aspects in row_aspects for aspect in aspects]}
        return shared | record | ({INPUT_ROWS: differing} if any(differing) else {})

    def iter_flat_rows(self, record: PredictionRecord, group: InputGroup) -> Iterator[tuple[int, PredictionRecord]]:
        """Yield the input line and an output row for each aspect of each row of `group`, or for a row without any."""
        post_columns = {name: record.get(name) for name in ("text", "image", "error", "task")}
        # Without columns, as in SemEval's XML, an extractor's output for the rows of a post would be identical.
        has_distinct_rows = self.aspects_given or any(row.origin.columns for row in group.rows)
        for row in group.rows if has_distinct_rows else group.rows[:1]:
            for aspect in self._select_aspects(record, group, row) or [{"text": self._get_given_term(row)}]:
                aspect_columns = {name: aspect.get(name) for name in ("start", "end", "polarity", "confidence")}
                aspect_columns |= {"aspect": aspect["text"]} | aspect.get(PROBABILITIES, {})
                yield row.origin.line, self._get_input_columns(row) | post_columns | aspect_columns

    def _select_aspects(self, record: PredictionRecord, group: InputGroup, row: Post) -> list[PredictionRecord]:
        """Return the predictions in `record` for the given aspects of `row`, or all that were extracted."""
        if not self.aspects_given or "error" in record:
            return list(record["aspects"])
        spans = (aspect[:2] for aspect in self.posts[group.post_index].annotated)
        by_span = dict(zip(spans, record["aspects"], strict=True))
        return [by_span[aspect[:2]] for aspect in row.list_row_aspects() if aspect]

    def _get_given_term(self, row: Post) -> Any:
        """Return the aspect of a row that has no prediction."""
        if not self.aspects_given:
            return None
        if row.annotated:
            return row.get_term(row.annotated[0])
        columns = (row.origin.columns or {}).items()
        return next((value for name, value in columns if self.options.to_standard_name(str(name)) == "aspect"), None)

    def _get_input_columns(self, row: Post) -> dict[str, Any]:
        columns = row.origin.columns or {}
        return {output_name: columns[name] for output_name, name in self.input_names.items() if name in columns}

    def _is_repeated_by_output(self, name: str, value: Any) -> bool:
        """Return whether the output column of the same name already holds this `value` of the input column `name`."""
        standard_name = self.options.to_standard_name(str(name))
        if standard_name != str(name).strip().lower():
            return False
        if standard_name == "aspects":
            terms = value if isinstance(value, list) else [value]
            return self.aspects_given and all(isinstance(term, str) for term in terms)
        return standard_name in ("text", "image") or (standard_name == "aspect" and self.aspects_given)
