"""The paired t-test over seeds, and its verdicts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from statistics import NormalDist, fmean, stdev
from typing import Any, ClassVar

import numpy as np

from orchestrator.store.tables import Replicate

ALPHA = 0.05
POWER = 0.8
MIN_SEEDS = 3
MAX_SEEDS = 1_000


class Verdict(StrEnum):
    """The outcome of a hypothesis test, as the report prints it."""

    AS_PUBLISHED = "as published"
    SMALLER_GAIN = "a gain, but smaller"
    NO_SUCH_GAIN = "no such gain"
    SMALLER_LOSS = "a loss, but smaller"
    NO_SUCH_LOSS = "no such loss"
    BETTER = "better"
    WORSE = "worse"
    UNDECIDED = "undecided"
    TOO_FEW_SEEDS = "too few seeds"
    COLLAPSED = "no verdict: a run collapsed"


@dataclass(frozen=True)
class Paired:
    """A t-test on gains that are paired by seed."""

    NAME: ClassVar[str] = "a t-test paired by seed"

    gains: dict[int, float]  # by seed
    min_deviation: float = 0.0
    """The deviation of the rounding error. It is a lower bound, since scores are discrete and gains can tie."""
    has_collapsed_run: bool = field(default=False, kw_only=True)
    post_error: float | None = field(default=None, kw_only=True)
    """The standard error of the gain over resamples of the test posts. No verdict depends on it."""

    @property
    def gain(self) -> float:
        return fmean(self.gains.values())

    @property
    def pair_count(self) -> int:
        return len(self.gains)

    @property
    def degrees_of_freedom(self) -> float:
        return self.pair_count - 1

    @cached_property
    def deviation(self) -> float:
        return max(stdev(self.gains.values()), self.min_deviation)

    @property
    def p(self) -> float | None:
        """The two-sided p-value, or None for a single pair or a deviation of zero."""
        from scipy.special import stdtr  # Student's t, since scipy.stats takes a second to import

        if self.pair_count == 1 or self.deviation == 0:
            return None
        return 2 * float(stdtr(self.degrees_of_freedom, -abs(self.gain) * math.sqrt(self.pair_count) / self.deviation))

    @property
    def significant(self) -> bool:
        return self.get_verdict(None) in (Verdict.BETTER, Verdict.WORSE)

    def compute_interval(self, alpha: float = ALPHA) -> tuple[float, float] | None:
        """Compute the `1 - alpha` confidence interval of the gain, or return None for a single pair."""
        from scipy.special import stdtrit

        if self.pair_count == 1:
            return None
        margin = float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2)) * self.deviation / math.sqrt(self.pair_count)
        return self.gain - margin, self.gain + margin

    def compute_combined_interval(self) -> tuple[float, float] | None:
        """Compute the 95% interval over both seeds and test posts, or return None if either part is unknown.

        The margins add in quadrature. Both hold the interaction of seeds with posts, so the interval is conservative.
        """
        seed_interval = self.compute_interval()
        if seed_interval is None or self.post_error is None:
            return None
        margin = math.hypot(seed_interval[1] - self.gain, NormalDist().inv_cdf(1 - ALPHA / 2) * self.post_error)
        return self.gain - margin, self.gain + margin

    def get_verdict(self, published: float | None, alpha: float = ALPHA) -> Verdict:
        """Return the verdict from comparing the confidence interval with zero and with the `published` gain."""
        if self.has_collapsed_run:
            return Verdict.COLLAPSED
        interval = self.compute_interval(alpha) if self.pair_count >= MIN_SEEDS else None
        if interval is None:
            return Verdict.TOO_FEW_SEEDS
        low, high = interval
        if not published:
            return Verdict.BETTER if low > 0 else Verdict.WORSE if high < 0 else Verdict.UNDECIDED
        smaller = Verdict.SMALLER_GAIN
        absent = Verdict.NO_SUCH_GAIN
        if published < 0:
            low, high = -high, -low
            smaller = Verdict.SMALLER_LOSS
            absent = Verdict.NO_SUCH_LOSS
        if high < abs(published):
            return smaller if low > 0 else absent
        return Verdict.AS_PUBLISHED if low > 0 else Verdict.UNDECIDED

    def estimate_seed_count(self, gain: float, alpha: float = ALPHA) -> int | None:
        """Estimate how many seeds detect `gain` with probability `POWER`. Return None if over `MAX_SEEDS`."""
        from scipy.special import stdtrit

        seed_counts = np.arange(self.pair_count + 1, MAX_SEEDS + 1)
        quantiles = stdtrit(seed_counts - 1, 1 - alpha / 2) + stdtrit(seed_counts - 1, POWER)
        detectable_gains = quantiles * self.deviation / np.sqrt(seed_counts)
        return next(iter(seed_counts[detectable_gains <= abs(gain)].tolist()), None)


@dataclass(frozen=True)
class Unpaired(Paired):
    """Welch's test, for rows whose seeds have nothing in common. The row with fewer seeds sets the number of pairs."""

    NAME: ClassVar[str] = "Welch's t-test"

    row_scores: tuple[float, ...] = ()
    baseline_scores: tuple[float, ...] = ()

    @classmethod
    def from_scores(
        cls, row_scores: dict[Replicate, float], baseline_scores: dict[Replicate, float], step: float
    ) -> "Unpaired":
        """Build the test from the scores of both rows. `step` is the score resolution."""
        row_means, baseline_means = (tuple(average_draws(scores).values()) for scores in (row_scores, baseline_scores))
        return cls({}, step / math.sqrt(12), row_means, baseline_means)

    @property
    def gain(self) -> float:
        return fmean(self.row_scores) - fmean(self.baseline_scores)

    @property
    def pair_count(self) -> int:
        return min(len(self.row_scores), len(self.baseline_scores))

    @cached_property
    def _variances(self) -> list[float]:
        return [
            max(stdev(runs), self.min_deviation) ** 2 / len(runs) for runs in (self.row_scores, self.baseline_scores)
        ]

    @property
    def degrees_of_freedom(self) -> float:
        parts = zip(self._variances, (self.row_scores, self.baseline_scores))
        return sum(self._variances) ** 2 / sum(variance**2 / (len(runs) - 1) for variance, runs in parts)

    @cached_property
    def deviation(self) -> float:
        return math.sqrt(sum(self._variances) * self.pair_count)


def average_draws(values: dict[Replicate, Any]) -> dict[int, Any]:
    """Average the numbers or arrays of each seed. Its draws and folds are not independent, so it is the unit."""
    values_by_seed = defaultdict(list)
    for replicate, value in values.items():
        values_by_seed[replicate.seed].append(value)
    return {seed: sum(draws) / len(draws) for seed, draws in values_by_seed.items()}


def compute_contrast(terms: Sequence[tuple[int, dict[Replicate, float]]], step: float) -> Paired | None:
    """Sum signed scores for each seed. `step` is the number of points that one test example contributes."""
    replicates = sorted(set.intersection(*(set(values) for _, values in terms)))
    gains = {replicate: sum(sign * values[replicate] for sign, values in terms) for replicate in replicates}
    return Paired(average_draws(gains), step * math.sqrt(len(terms) / 12)) if gains else None


def pool_gains(parts: Sequence[Paired]) -> Paired:
    """Average comparisons of the same seeds. The seed stays the unit, so comparisons may share runs."""
    gains = {seed: fmean(part.gains[seed] for part in parts) for seed in parts[0].gains}
    min_deviation = math.hypot(*(part.min_deviation for part in parts)) / len(parts)
    return Paired(gains, min_deviation, has_collapsed_run=any(part.has_collapsed_run for part in parts))


def mark_collapsed(test: Paired | None, has_collapsed_run: bool) -> Paired | None:
    """Return `test`, which gives no verdict if it rests on a collapsed run."""
    return test and replace(test, has_collapsed_run=has_collapsed_run)
