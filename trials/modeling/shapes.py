"""A few fixed shapes that every batch of a split can be padded to, so that its step can be replayed."""

from collections.abc import Sequence

import numpy as np

from trials.modeling.examples import CachedArray
from trials.modeling.model import ModelInput
from trials.networks.cuda_graphs import iter_leaves

QUANTILES = (0.95, 0.995, 1.0)
"""Each shape holds this fraction of the examples, in every axis of every input."""


class FixedShapes:
    """One padded shape for each of `QUANTILES` of the input sizes in a split."""

    def __init__(self, rows: Sequence[ModelInput]) -> None:
        self.sizes = np.array([_list_axis_sizes(row) for row in rows])
        self.shapes = np.quantile(self.sizes, QUANTILES, axis=0, method="higher")

    def get_shape(self, indices: Sequence[int]) -> list[int]:
        """List the size of each axis of each input, in the smallest shape that holds these examples."""
        required_sizes = self.sizes[list(indices)].max(0)
        return list(map(int, next(shape for shape in self.shapes if (required_sizes <= shape).all())))


def _list_axis_sizes(row: ModelInput) -> list[int]:
    """List the size of each axis of each input, except for cached arrays, which are never padded."""
    return [size for value in iter_leaves(row) if not isinstance(value, CachedArray) for size in np.shape(value)]
