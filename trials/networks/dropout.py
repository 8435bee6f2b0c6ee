"""Dropout that is quick on a CPU, where torch draws a slow random double for each value."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 2**16


def apply_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Zero each value with probability `rate` and rescale the others, if `training` is true."""
    if not training or rate == 0:
        return values
    if not values.is_cpu:
        return nn.functional.dropout(values, rate)
    # Seeded from torch's generator, which a checkpoint saves. One draw decides four values.
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
    keep_mask = torch.from_numpy((draws >= round(rate * LEVELS)).view(np.uint8)).view(values.shape)
    return (values * keep_mask.to(values.dtype)).mul_(1 / (1 - rate))


class Dropout(nn.Module):
    """A replacement for `nn.Dropout` that uses `apply_dropout`."""

    def __init__(self, rate: float = 0.1) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.rate, self.training)
