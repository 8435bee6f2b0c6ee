"""The records that `predict` writes, matched to gold posts by their text and offsets."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trials.cells.records import PROBABILITIES, Prediction, Span
from trials.cells.settings import Task
from trials.data.options import ReadOptions
from trials.data.post import Post, assign_post_indices
from trials.data.predicted_aspects import (
    LabelledFile,
    PredictedAspect,
    Records,
    WordSpan,
    create_prediction,
    get_recorded_tasks,
    parse_class,
    resolve_task,
)
from trials.data.text import (
    annotate_errors,
    parse_number,
    remove_formula_escape,
)
from trials.data.words import compute_word_offsets, to_word_span
from trials.errors import InputError, create_line_error

FLAT_COLUMNS = {"text", "image", "aspect", "start", "end", "polarity"}


@dataclass
class PostPredictions:
    """What `predict`'s output holds for one text and image."""

    aspects: list[PredictedAspect] = field(default_factory=list)
    error: InputError | None = None


def match_output_records(
    path: Path, records: Records, gold: LabelledFile, requested: Task | None
) -> tuple[Task, list[Prediction]]:
    """Match `predict`'s output to the posts of `gold` by text and image."""
    by_post: dict[tuple[str, str], PostPredictions] = defaultdict(PostPredictions)
    unmapped = ReadOptions(classes=gold.options.classes)
    for line, record in records:
        with annotate_errors(path, line):
            aspects = _parse_aspects(line, record, unmapped)
        entry = by_post[_get_post_key(record["text"], record["image"])]
        entry.aspects += aspects
        if record.get("error"):
            entry.error = create_line_error(path, line, f"this post has no prediction: {record['error']}")
    all_aspects = [aspect for entry in by_post.values() for aspect in entry.aspects]
    task = resolve_task(path, get_recorded_tasks(record for _, record in records), requested, all_aspects)
    matcher = _OutputMatcher(path, gold.path, by_post)
    file = gold.file
    rows_by_post = defaultdict(list)
    for index, row in enumerate(file.rows) if file.whole_posts else assign_post_indices(file.rows):
        rows_by_post[index].append(row)
    match_rows = matcher.match_given_aspects if task == "masc" else matcher.match_extracted_aspects
    predictions = []
    for post, rows in zip(gold.posts, rows_by_post.values(), strict=True):
        by_span = {Span(*span, aspect.polarity): aspect for span, aspect in match_rows(rows)}
        prediction = create_prediction(post, sorted(by_span, key=lambda span: span[:2]))
        aspects = [by_span[span] for span in prediction.predicted]
        prediction.confidence = [aspect.get_confidence(gold.options.classes) for aspect in aspects]
        if all(aspect.probabilities for aspect in aspects):
            prediction.notes[PROBABILITIES] = [aspect.probabilities for aspect in aspects]
        predictions.append(prediction)
    return task, predictions


def _remove_formula_escape(value: Any) -> str:
    return remove_formula_escape("" if value is None else str(value))


def _get_post_key(text: Any, image: Any) -> tuple[str, str]:
    return _remove_formula_escape(text), _remove_formula_escape(image)


def _parse_aspects(line: int, record: Any, options: ReadOptions) -> list[PredictedAspect]:
    """Parse the aspects of a flat row, or of a record with `aspects`. Any other `record` is a `ValueError`."""
    try:
        if record.keys() >= {"text", "image", "aspects"}:
            return [_parse_aspect(line, aspect, options) for aspect in record["aspects"]]
        if record.keys() >= FLAT_COLUMNS:
            columns = {_remove_formula_escape(name).lower(): value for name, value in record.items()}
            probabilities = {name: columns.get(name.lower()) for name in options.classes}
            has_probabilities = all(value not in (None, "") for value in probabilities.values())
            aspect = record | {"text": record["aspect"], PROBABILITIES: probabilities if has_probabilities else None}
            has_aspect = record["aspect"] not in (None, "") and not record.get("error")
            return [_parse_aspect(line, aspect, options)] if has_aspect else []
    except (AttributeError, KeyError, TypeError):
        pass
    raise ValueError("expected text, image and aspects, as `mabsa predict` writes them")


def _parse_aspect(line: int, aspect: dict[str, Any], options: ReadOptions) -> PredictedAspect:
    probabilities = aspect.get(PROBABILITIES)
    if probabilities and not probabilities.keys() >= set(options.classes):
        raise ValueError(f"its probabilities are of {', '.join(probabilities)}, not of {', '.join(options.classes)}")
    label = _remove_formula_escape(aspect.get("polarity"))
    return PredictedAspect(
        line,
        polarity=parse_class(label, options) if label else None,
        probabilities=[float(probabilities[name]) for name in options.classes] if probabilities else None,
        confidence=_parse_confidence(aspect.get("confidence")),
        term=_remove_formula_escape(aspect.get("text")),
        characters=(int(aspect.get("start") or 0), int(aspect.get("end") or 0)),
    )


def _parse_confidence(value: Any) -> float | None:
    if value in (None, ""):
        return None
    number = parse_number(str(value))
    return math.nan if number is None else number


@dataclass
class _OutputMatcher:
    """Looks up the predictions for the rows of each gold post."""

    path: Path
    gold: Path
    by_post: dict[tuple[str, str], PostPredictions]
    use_counts: Counter[object] = field(default_factory=Counter)  # of each given aspect, which a file may repeat

    def match_given_aspects(self, rows: list[Post]) -> Iterator[tuple[WordSpan, PredictedAspect]]:
        """Yield the prediction for each aspect of `rows`. A repeated aspect takes its predictions in order."""
        located_by_text: dict[object, list[tuple[WordSpan, PredictedAspect]]] = {}
        for row in rows:
            for given in row.annotated:
                source_row = self._find_predicted_row([row, *rows])
                text_key = (source_row.original_text, source_row.origin.has_category and source_row.aspects)
                if text_key not in located_by_text:
                    located_by_text[text_key] = list(self._locate_aspects(source_row))
                matches = [aspect for span, aspect in located_by_text[text_key] if span == given[:2]]
                key = (source_row.original_text, row.image, row.words, given[:2])
                index = self.use_counts[key]
                self.use_counts[key] += 1
                if index >= len(matches) and len({aspect.polarity for aspect in matches}) != 1:
                    raise self._get_entry(source_row).error or InputError(
                        f"{self.path} has no masc prediction for {row.get_term(given)!r} on line {row.origin.line} of "
                        f"{self.gold}. If its aspects were extracted, pass --task jmasa."
                    )
                yield given[:2], matches[min(index, len(matches) - 1)]

    def match_extracted_aspects(self, rows: list[Post]) -> list[tuple[WordSpan, PredictedAspect]]:
        """Return the aspects that were extracted from the post of `rows`."""
        row = self._find_predicted_row(rows)
        if error := self._get_entry(row).error:
            raise error
        return list(self._locate_aspects(row))

    def _find_predicted_row(self, rows: list[Post]) -> Post:
        """Return the first of `rows` whose text is in the file. The rows of one post may differ in whitespace."""
        for row in rows:
            if _get_post_key(row.original_text, row.image) in self.by_post:
                return row
        location = f"line {rows[0].origin.line} of {self.gold}"
        raise InputError(f"{self.path} has no prediction for the post {rows[0].original_text[:60]!r} on {location}")

    def _get_entry(self, row: Post) -> PostPredictions:
        return self.by_post[_get_post_key(row.original_text, row.image)]

    def _locate_aspects(self, row: Post) -> Iterator[tuple[WordSpan, PredictedAspect]]:
        """Yield each predicted aspect of the text of `row`, with its span in words."""
        word_offsets = compute_word_offsets(row)
        for aspect in self._get_entry(row).aspects:
            if row.origin.has_category:
                yield from ((given[:2], aspect) for given in row.aspects if row.get_term(given) == aspect.term)
            else:
                with annotate_errors(self.path, aspect.line):
                    span = to_word_span(row.original_text, word_offsets, aspect.characters)
                yield span, aspect
