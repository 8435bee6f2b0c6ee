"""The standard error that the sample of test posts gives a gain, from the paired bootstrap."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from orchestrator.results.bootstrap import RESAMPLE_COUNT, PostCounts, Scores
from orchestrator.results.statistics import average_draws
from orchestrator.store.directory import Store
from orchestrator.store.tables import ImportedRow, PlannedRow, Replicate
from trials.cells.records import parse_predictions
from trials.storage.digests import compute_digest, digest_bytes
from trials.storage.files import read_json, write_json

MAX_CACHED_RUNS = 256

Runs = dict[Replicate, Path | str]
"""A row's predictions on one task: for each replicate, the path of a `predictions.jsonl` or the content of one."""


def compute_post_errors(
    row_scores: dict[Replicate, Scores], baseline_scores: dict[Replicate, Scores]
) -> dict[str, float]:
    """Compute the standard error of the gain in each metric, from each run's scores on the same resamples."""
    sides = (row_scores, baseline_scores)
    errors = {}
    for metric in set.intersection(*(set(scores) for side in sides for scores in side.values())):
        row_mean, baseline_mean = (
            np.mean(list(average_draws({run: scores[metric] for run, scores in side.items()}).values()), axis=0)
            for side in sides
        )
        errors[metric] = float(np.std(row_mean - baseline_mean, ddof=1))
    return errors


class PostErrorCache:
    """The standard errors of one table's gains, stored by the content of the predictions that they rest on."""

    def __init__(self, store: Store, table_name: str) -> None:
        self.store = store
        table_path = store.out / "tables" / table_name
        self.path = table_path.with_name(f".{table_path.name}.bootstrap.json")
        self.stored: dict[str, dict[str, float]] = {}
        with suppress(FileNotFoundError, ValueError):  # it is written without waiting for the disk
            self.stored = read_json(self.path)
        self.used: dict[str, dict[str, float]] = {}
        self._digest_run = cache(lambda run: digest_bytes(_read_run(run)))
        self._count_posts = lru_cache(MAX_CACHED_RUNS)(_count_posts)

    def list_runs(self, row: PlannedRow, task: str, replicates: Iterable[Replicate]) -> Runs:
        """Return the predictions of those `replicates` of `row` that have any."""
        runs: Runs = {}
        if isinstance(row, ImportedRow):
            runs |= {Replicate(index): content for index, content in enumerate(row.predictions.get(task, []))}
        for replicate, cell_id in row.get_cell_ids(task).items():
            runs[replicate] = self.store.get(cell_id).files.predictions
        return {replicate: runs[replicate] for replicate in sorted(replicates) if replicate in runs}

    def get_errors(self, task: str, row: Runs, baseline: Runs, post_indices: list[int] | None) -> dict[str, float]:
        """Return the standard errors of the gain of `row` over `baseline`, by metric.

        `post_indices` selects a part of the test split. The result is empty unless both rows have the same posts, and
        each seed has every fold. Folds have disjoint test posts, so their errors add in quadrature.
        """
        folds = sorted({replicate.fold for side in (row, baseline) for replicate in side})
        for side in (row, baseline):
            if len(side) != len(folds) * len({(replicate.seed, replicate.draw) for replicate in side}):
                return {}
        fold_errors = [
            self._get_fold_errors(task, _select_fold(row, fold), _select_fold(baseline, fold), post_indices)
            for fold in folds
        ]
        metrics = {metric for errors in fold_errors for metric in errors}
        return {
            metric: math.hypot(*(errors[metric] for errors in fold_errors)) / len(folds)
            for metric in metrics
            if all(metric in errors for errors in fold_errors)
        }

    def _get_fold_errors(
        self, task: str, row: Runs, baseline: Runs, post_indices: list[int] | None
    ) -> dict[str, float]:
        digests = [[(replicate, self._digest_run(run)) for replicate, run in side.items()] for side in (row, baseline)]
        key = compute_digest([RESAMPLE_COUNT, task, digests, post_indices])
        if key not in self.used:
            is_stored = key in self.stored
            self.used[key] = self.stored[key] if is_stored else self._compute_errors(task, row, baseline, post_indices)
        return self.used[key]

    def save(self) -> None:
        """Store the errors that were used, and drop all others. A read-only directory goes without the cache."""
        if self.used != self.stored:
            with suppress(OSError):
                write_json(self.path, self.used, durable=False)

    def _compute_errors(self, task: str, row: Runs, baseline: Runs, post_indices: list[int] | None) -> dict[str, float]:
        sides = [{key: self._count_posts(task, run) for key, run in side.items()} for side in (row, baseline)]
        row_sizes, baseline_sizes = ({counts.post_count for counts in side.values()} for side in sides)
        if row_sizes != baseline_sizes:  # also for an imported row whose plan holds no predictions
            return {}
        row_scores, baseline_scores = (
            {
                replicate: (counts.select_posts(post_indices) if post_indices else counts).resample_scores()
                for replicate, counts in side.items()
            }
            for side in sides
        )
        return compute_post_errors(row_scores, baseline_scores)


def _select_fold(runs: Runs, fold: int) -> Runs:
    return {replicate: run for replicate, run in runs.items() if replicate.fold == fold}


def _read_run(run: Path | str) -> bytes:
    return run.read_bytes() if isinstance(run, Path) else run.encode()


def _count_posts(task: str, run: Path | str) -> PostCounts:
    return PostCounts.from_predictions(task, parse_predictions(_read_run(run)))
