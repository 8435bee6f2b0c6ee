"""From a rehearsal's timings to the time of the whole sweep."""

import heapq
import math
from collections.abc import Iterable
from typing import NamedTuple

from trials.cells.cell import Cell
from trials.cells.records import CellTiming

# The time that Ray and file I/O add to a cell, and to each of its turns.
CELL_OVERHEAD_SECONDS = 0.5
TURN_OVERHEAD_SECONDS = 0.03


class ForecastJob(NamedTuple):
    """One cell in the simulated schedule."""

    seconds: float
    max_concurrency: int  # how many such jobs the cluster runs concurrently


def estimate_cell_seconds(cell: Cell, timing: CellTiming, post_counts: dict[str, int], example_count: int) -> float:
    """Estimate the duration of `cell` from its rehearsal's `timing` and the number of posts in each split.

    About 2 ln n of n turns are assumed to improve the dev score, and therefore to copy the weights.
    """
    turn_count = len(cell.train.compute_turn_lengths(example_count))
    seconds = CELL_OVERHEAD_SECONDS + timing.setup + timing.prepare * sum(post_counts.values())
    seconds += cell.train.epochs * post_counts["train"] * timing.train + post_counts["test"] * timing.test
    return (
        seconds
        + turn_count * (post_counts["dev"] * timing.dev + TURN_OVERHEAD_SECONDS)
        + 2 * math.log1p(turn_count) * timing.best_copy
    )


def compute_makespan(jobs: Iterable[ForecastJob]) -> float:
    """Return when the last of `jobs` ends, if they start in order and each as soon as there is capacity."""
    running: list[tuple[float, float]] = []
    now = 0.0
    free_fraction = 1.0
    for job in jobs:
        while free_fraction < 1 / job.max_concurrency - 1e-9:
            now, fraction = heapq.heappop(running)
            free_fraction += fraction
        heapq.heappush(running, (now + job.seconds, 1 / job.max_concurrency))
        free_fraction -= 1 / job.max_concurrency
    return max((end for end, _ in running), default=0.0)
