"""M2DF's Equation 9, and the examples that a competence admits."""

import math

import numpy as np

from trials.cells.settings import Pacing


def compute_competence(step: int, total_steps: int, pacing: Pacing) -> float:
    """Compute p(t), with t on the curriculum's own clock."""
    progress = step / (pacing.duration * total_steps)
    if progress >= 1:
        return 1.0
    if pacing.pace == "linear":
        return pacing.start + progress * (1 - pacing.start)
    return math.sqrt(progress * (1 - pacing.start**2) + pacing.start**2)


def count_admitted(sorted_noise: np.ndarray, competence: float, batch_size: int, pacing: Pacing) -> int:
    """Count the admitted examples: those with noise at most `competence`, but at least one batch of the cleanest."""
    example_count = len(sorted_noise)
    admitted_count = (
        int(competence * example_count)
        if pacing.admit == "quantile"
        else int(np.searchsorted(sorted_noise, competence, side="right"))
    )
    return min(example_count, max(admitted_count, batch_size))
