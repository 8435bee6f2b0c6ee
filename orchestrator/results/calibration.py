"""How far a model's confidences are from the fraction of its answers that are correct."""

from collections.abc import Sequence

import numpy as np

from trials.cells.records import Prediction

BIN_COUNT = 15


def compute_calibration_error(predictions: Sequence[Prediction]) -> float | None:
    """Compute the expected calibration error of the predicted aspects in percent, over bins of equal width.

    Returns None if there is no predicted aspect, or if one has no confidence from 0 to 1.
    """
    is_correct = np.array([span in post.gold for post in predictions for span in post.predicted])
    confidences = np.array([confidence for post in predictions for confidence in post.confidence], float)
    if not 0 < len(confidences) == len(is_correct) or not ((confidences >= 0) & (confidences <= 1)).all():
        return None
    bins = np.ceil(confidences * BIN_COUNT).clip(min=1).astype(int)
    return 100 * float(np.abs(np.bincount(bins, is_correct - confidences)).sum()) / len(confidences)
