"""The errors of a run: their kinds, and the scores of each class."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from trials.cells.records import Prediction, Span
from trials.cells.scoring import compute_precision_recall_f1

ERROR_KINDS = ("missed", "spurious", "wrong boundary", "wrong polarity")
NO_ASPECT = "no aspect"


class ClassScores(NamedTuple):
    """The scores of one class in percent, and its number of gold aspects."""

    name: str
    precision: float
    recall: float
    f1: float
    gold: int


def count_errors(predictions: list[Prediction]) -> Counter[str]:
    """Count the errors in `predictions` by kind.

    A wrong prediction that overlaps a gold aspect has the wrong boundary, and that aspect is not also missed.
    """
    counts: Counter[str] = Counter()
    for prediction in predictions:
        gold = prediction.gold
        predicted = prediction.predicted
        for span in (span for span in predicted if span not in gold):
            if any((span.start, span.end) == (aspect.start, aspect.end) for aspect in gold):
                counts["wrong polarity"] += 1
            else:
                counts["wrong boundary" if _has_overlap(span, gold) else "spurious"] += 1
        counts["missed"] += sum(not _has_overlap(aspect, predicted) for aspect in gold)
    return +counts


def _has_overlap(span: Span, others: list[Span]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)


def count_confusions(predictions: list[Prediction]) -> Counter[tuple[str, str]]:
    """Count pairs of a gold and a predicted class. A span that only one side has is `NO_ASPECT` on the other."""
    pairs: Counter[tuple[str, str]] = Counter()
    for prediction in predictions:
        gold = {(start, end): polarity or "aspect" for start, end, polarity in prediction.gold}
        predicted = {(start, end): polarity or "aspect" for start, end, polarity in prediction.predicted}
        for span in gold | predicted:
            pairs[gold.get(span, NO_ASPECT), predicted.get(span, NO_ASPECT)] += 1
    return pairs


def list_classes(task: str, classes: Sequence[str]) -> list[str]:
    """List the classes of the confusion matrix for `task` on a dataset with `classes`."""
    return {"mate": ["aspect", NO_ASPECT], "masc": [*classes], "jmasa": [*classes, NO_ASPECT]}[task]


def score_classes(pairs: Counter[tuple[str, str]], classes: list[str]) -> list[ClassScores]:
    """Score each class, in percent."""
    scores = []
    for name in (name for name in classes if name != NO_ASPECT):
        predicted_count = sum(pairs[other, name] for other in classes)
        gold_count = sum(pairs[name, other] for other in classes)
        precision, recall, f1 = (
            100 * fraction for fraction in compute_precision_recall_f1(pairs[name, name], predicted_count, gold_count)
        )
        scores.append(ClassScores(name, precision, recall, f1, gold_count))
    return scores
