"""The paired bootstrap over posts. Each score is a function of per-post counts, so a resample is a weighted sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.results.statistics import ALPHA
from trials.cells.records import STRING_MATCH, Prediction
from trials.cells.scoring import count_matches

RESAMPLE_COUNT = 2_000
MAX_BLOCK_SIZE = 4_000_000
"""The most entries in one block of the resampling matrix, which bounds the memory for a large file."""

Scores = dict[str, NDArray[np.floating]]
"""For each metric, its value in percent on each resample."""


class Gain(NamedTuple):
    """A difference between two scores in points, with the bounds of its confidence interval."""

    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class PostCounts:
    """The sufficient statistics of one run's scores. Each array has a row for each post.

    On `masc`, `correct`, `predicted` and `gold` have a column for each class. All other arrays have one column.
    """

    task: str
    arrays: dict[str, NDArray[np.integer]]

    @classmethod
    def from_predictions(cls, task: str, predictions: Sequence[Prediction]) -> "PostCounts":
        """Count the aspects of each post. The classes are those that occur in `predictions`."""
        return cls(task, _count_classification(predictions) if task == "masc" else _count_extraction(predictions))

    @property
    def post_count(self) -> int:
        return len(self.arrays["gold"])

    def select_posts(self, indices: Sequence[int]) -> "PostCounts":
        """Return the counts of the posts at `indices`."""
        return PostCounts(self.task, {name: array[list(indices)] for name, array in self.arrays.items()})

    def compute_scores(self) -> dict[str, float]:
        """Compute the scores on all posts, in percent. They equal those of `trials.cells.scoring.score`."""
        totals = {name: array.sum(axis=0)[:, None] for name, array in self.arrays.items()}
        return {metric: float(values[0]) for metric, values in self._score_totals(totals).items()}

    def resample_scores(self) -> Scores:
        """Compute the scores on `RESAMPLE_COUNT` resamples of the posts.

        The resamples depend only on `post_count`, so those of two runs on the same posts are paired.
        """
        counts = np.hstack(list(self.arrays.values()), dtype=np.float32).T
        block_size = max(1, MAX_BLOCK_SIZE // self.post_count)
        blocks = [
            counts @ _draw_weights(self.post_count, start, min(start + block_size, RESAMPLE_COUNT))
            for start in range(0, RESAMPLE_COUNT, block_size)
        ]
        boundaries = np.cumsum([array.shape[1] for array in self.arrays.values()])[:-1]
        return self._score_totals(dict(zip(self.arrays, np.split(np.hstack(blocks, dtype=float), boundaries))))

    def _score_totals(self, totals: dict[str, NDArray[np.floating]]) -> Scores:
        """Score `totals`, whose arrays have the shape (columns, resamples)."""
        scores = _score_classification(totals) if self.task == "masc" else _score_extraction(totals)
        return {metric: 100 * values for metric, values in scores.items()}


def compare_predictions(
    task: str, predictions: Sequence[Prediction], baseline: Sequence[Prediction]
) -> dict[str, Gain]:
    """Return the gain of `predictions` over `baseline` in each metric that both have, with its 95% interval.

    Both must list the same posts in the same order. The interval covers the sampling of posts, but not of seeds.
    """
    if len(predictions) != len(baseline):
        raise ValueError(f"predictions has {len(predictions)} posts, but baseline has {len(baseline)}")
    runs = [PostCounts.from_predictions(task, run) for run in (predictions, baseline)]
    scores, baseline_scores = (run.compute_scores() for run in runs)
    resampled, baseline_resampled = (run.resample_scores() for run in runs)
    return {
        metric: Gain(
            scores[metric] - baseline_scores[metric],
            *compute_percentile_interval(resampled[metric] - baseline_resampled[metric]),
        )
        for metric in scores
        if metric in baseline_scores
    }


def compute_percentile_interval(resampled_gains: NDArray[np.floating]) -> tuple[float, float]:
    """Return the interval that holds the central `1 - ALPHA` of `resampled_gains`."""
    low, high = np.quantile(resampled_gains, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return low, high


@lru_cache(maxsize=16)
def _draw_weights(post_count: int, start: int, stop: int) -> NDArray[np.float32]:
    """Return how often each post is drawn in the resamples from `start` to `stop`, as (posts, resamples)."""
    draws = np.random.default_rng([post_count, start]).integers(post_count, size=(stop - start, post_count))
    return np.stack([np.bincount(resample, minlength=post_count) for resample in draws], axis=1, dtype=np.float32)


def _to_column(values: Sequence[int]) -> NDArray[np.integer]:
    return np.array(values, dtype=np.int32).reshape(-1, 1)


def _count_extraction(predictions: Sequence[Prediction]) -> dict[str, NDArray[np.integer]]:
    arrays = dict(zip(("correct", "predicted", "gold"), map(_to_column, zip(*map(count_matches, predictions)))))
    if any(STRING_MATCH in post.notes for post in predictions):
        arrays["string_correct"] = _to_column([sum(post.notes.get(STRING_MATCH, [])) for post in predictions])
    return arrays


def _count_classification(predictions: Sequence[Prediction]) -> dict[str, NDArray[np.integer]]:
    post_indices = np.repeat(np.arange(len(predictions)), [len(post.gold) for post in predictions])
    labels = [span.polarity for post in predictions for span in post.gold]
    labels += [span.polarity for post in predictions for span in post.predicted]
    class_indices = {name: index for index, name in enumerate(dict.fromkeys(labels))}
    one_hot = np.eye(len(class_indices), dtype=np.int32)[[class_indices[label] for label in labels]]
    gold, predicted = np.split(one_hot, [len(post_indices)])
    by_aspect: dict[str, NDArray[np.integer]] = {"correct": gold * predicted, "predicted": predicted, "gold": gold}
    if extracted := [note for post in predictions for note in post.notes.get("extracted", [])]:
        by_aspect["extracted"] = _to_column(extracted)
        by_aspect["extracted_correct"] = by_aspect["extracted"] * by_aspect["correct"].sum(axis=1, keepdims=True)
    if instructions := [note for post in predictions for note in post.notes.get("instruction", [])]:
        by_aspect["related"] = _to_column([instruction == "related" for instruction in instructions])
    arrays: dict[str, NDArray[np.integer]] = {}
    for name, values in by_aspect.items():
        arrays[name] = np.zeros((len(predictions), values.shape[1]), dtype=np.int32)
        np.add.at(arrays[name], post_indices, values)
    return arrays


def _compute_precision_recall_f1(correct: NDArray[np.floating], totals: Scores) -> Scores:
    return {
        "precision": _divide(correct, totals["predicted"]),
        "recall": _divide(correct, totals["gold"]),
        "f1": _divide(2 * correct, totals["predicted"] + totals["gold"]),
    }


def _score_extraction(totals: Scores) -> Scores:
    return {
        prefix + metric: values[0]
        for prefix in ("", "string_")
        if f"{prefix}correct" in totals
        for metric, values in _compute_precision_recall_f1(totals[f"{prefix}correct"], totals).items()
    }


def _score_classification(totals: Scores) -> Scores:
    """A macro average covers the classes that are gold or predicted in its resample."""
    class_counts = np.count_nonzero(totals["gold"] + totals["predicted"], axis=0)
    precision, recall, f1 = (
        _divide(values.sum(axis=0), class_counts)
        for values in _compute_precision_recall_f1(totals["correct"], totals).values()
    )
    aspect_counts = totals["gold"].sum(axis=0)
    scores = {
        "accuracy": _divide(totals["correct"].sum(axis=0), aspect_counts),
        "macro_f1": f1,
        "harmonic_f1": _divide(2 * precision * recall, precision + recall),
    }
    if "extracted" in totals:
        scores["extracted_accuracy"] = _divide(totals["extracted_correct"][0], totals["extracted"][0])
    if "related" in totals:
        scores["related_share"] = _divide(totals["related"][0], aspect_counts)
    return scores


def _divide(numerators: NDArray[np.floating], denominators: NDArray[np.number]) -> NDArray[np.floating]:
    """Divide element by element. A ratio is 0 where its denominator is 0."""
    return np.divide(numerators, denominators, out=np.zeros(numerators.shape), where=denominators != 0)
