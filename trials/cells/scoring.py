"""The one scorer. It reads what `predictions.jsonl` holds, so stored predictions can be scored again."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from trials.cells.records import STRING_MATCH, Prediction
from trials.cells.settings import Task

MAIN_SCORE: dict[Task, str] = {"mate": "f1", "masc": "macro_f1", "jmasa": "f1"}
"""The score by which each task chooses its best turn on dev."""


class Counts(NamedTuple):
    """The numbers of correct, predicted and gold aspects."""

    correct: int
    predicted: int
    gold: int


def score(task: Task, predictions: Sequence[Prediction]) -> dict[str, float]:
    """Compute the task's scores, in percent."""
    scores = _score_classification(predictions) if task == "masc" else _score_extraction(predictions)
    return {name: 100 * value for name, value in scores.items()}


def compute_constant_score(task: Task, polarities: Sequence[str | None]) -> float:
    """Compute the main score, in percent, of the best constant prediction for aspects with these gold `polarities`.

    On `masc` that is the most frequent polarity. On the other tasks it is no aspect at all.
    """
    counts = Counter(polarities)
    if task != "masc" or not counts:
        return 0.0
    majority_count = max(counts.values())
    return 100 * compute_precision_recall_f1(majority_count, len(polarities), majority_count)[2] / len(counts)


def count_matches(prediction: Prediction) -> Counts:
    """Count the distinct correct, predicted and gold aspects of one post."""
    gold = set(prediction.gold)
    predicted = set(prediction.predicted)
    return Counts(len(gold & predicted), len(predicted), len(gold))


def compute_precision_recall_f1(correct: float, predicted: float, gold: float) -> tuple[float, float, float]:
    """Return precision, recall and F1 as fractions. Each is 0 if its denominator is 0."""
    return (
        _compute_ratio(correct, predicted),
        _compute_ratio(correct, gold),
        _compute_ratio(2 * correct, predicted + gold),
    )


def _score_extraction(predictions: Sequence[Prediction]) -> dict[str, float]:
    total = Counts(*(sum(column) for column in zip(Counts(0, 0, 0), *map(count_matches, predictions))))
    scores = dict(zip(("precision", "recall", "f1"), compute_precision_recall_f1(*total)))
    if any(STRING_MATCH in prediction.notes for prediction in predictions):
        lenient = compute_precision_recall_f1(
            sum(_collect_notes(predictions, STRING_MATCH)), total.predicted, total.gold
        )
        scores |= zip(("string_precision", "string_recall", "string_f1"), lenient)
    return scores


def normalise_term(term: str) -> str:
    """Write an aspect as JML's scorer compares it: in lower case, without punctuation and articles."""
    unpunctuated = term.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", unpunctuated).split())


def _score_classification(predictions: Sequence[Prediction]) -> dict[str, float]:
    pairs = [(g.polarity, p.polarity) for post in predictions for g, p in zip(post.gold, post.predicted, strict=True)]
    gold = Counter(g for g, _ in pairs)
    predicted = Counter(p for _, p in pairs)
    correct = Counter(g for g, p in pairs if g == p)
    classes = [compute_precision_recall_f1(correct[name], predicted[name], gold[name]) for name in gold | predicted]
    precision, recall, f1 = map(fmean, zip(*classes or [(0, 0, 0)]))
    scores = {
        "accuracy": _compute_ratio(correct.total(), len(pairs)),
        "macro_f1": f1,
        "harmonic_f1": _compute_ratio(2 * precision * recall, precision + recall),
    }
    if extracted := _collect_notes(predictions, "extracted"):
        scores["extracted_accuracy"] = _compute_ratio(
            sum(g == p and e for (g, p), e in zip(pairs, extracted)), sum(extracted)
        )
    if instructions := _collect_notes(predictions, "instruction"):
        scores["related_share"] = instructions.count("related") / len(instructions)
    return scores


def _collect_notes(predictions: Sequence[Prediction], name: str) -> list[Any]:
    return [note for prediction in predictions for note in prediction.notes.get(name, [])]


def _compute_ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
