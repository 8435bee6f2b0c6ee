"""Where a training step's time goes, and the least time that the device needs for it."""

import re
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from trials.networks.hardware import use_precision
from trials.training.trainer import Trainer

OPTIMIZER_BYTES_PER_WEIGHT = 28  # Adam reads a weight, its gradient and two moments, and writes all but the gradient
KERNEL_PATTERNS = {
    "update": "multi_tensor|FusedOptimizer|lpnorm|triton.*lerp",
    "attention": "fmha|flash|sdpa",
    "products": "gemm|nvjet|cutlass|cublas|gemv|splitK|fprop|dgrad|wgrad|cudnn.*conv",
}
"""A kernel is of the first kind whose pattern its name matches."""
OTHER_KIND = "other"


class DeviceRates(NamedTuple):
    """A device's measured matrix rate and memory bandwidth."""

    flop_per_second: float
    bytes_per_second: float


def time_call(function: Callable[[], object], min_seconds: float) -> float:
    """Return the mean seconds of a call of `function`, over at least `min_seconds` after one warm-up call."""
    function()
    _synchronize()
    start_time = perf_counter()
    call_count = 0
    while perf_counter() - start_time < min_seconds:
        function()
        call_count += 1
    _synchronize()
    return (perf_counter() - start_time) / call_count


def _synchronize() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def measure_device_rates(device: torch.device) -> DeviceRates:
    """Time a large matrix product, in bfloat16 on a GPU, and a large copy."""
    size, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (512, torch.float32)
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    source = matrix.repeat(8, 1)
    target = torch.empty_like(source)
    return DeviceRates(
        2 * size**3 / time_call(lambda: matrix @ matrix, 0.001),
        2 * source.nbytes / time_call(lambda: target.copy_(source), 0.001),
    )


def compute_floor_seconds(trainer: Trainer, indices: list[int], rates: DeviceRates) -> float:
    """Compute the time of a step's products at the matrix rate, plus the optimizer's bytes at the bandwidth."""
    with FlopCounterMode(display=False) as counter:
        with use_precision(trainer.device, trainer.precision):
            loss = trainer.model.loss(trainer.batches[indices])
        loss.backward()
    weight_count = sum(weight.numel() for weight in trainer.update.parameters if weight.grad is not None)
    trainer.model.zero_grad()
    update_seconds = OPTIMIZER_BYTES_PER_WEIGHT * weight_count / rates.bytes_per_second
    return counter.get_total_flops() / rates.flop_per_second + update_seconds


def profile_kernels(function: Callable[[], object]) -> list[tuple[str, float]]:
    """List the name and the seconds of each GPU kernel of one call of `function`."""
    if not torch.cuda.is_available():
        return []
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        function()
        _synchronize()
    events = (event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA)
    return [(event.name, event.device_time / 1e6) for event in events]


def sum_seconds_by_kind(kernels: list[tuple[str, float]]) -> dict[str, float]:
    """Add up the seconds of `kernels` for each key of `KERNEL_PATTERNS`, and for `OTHER_KIND`."""
    seconds_by_kind = dict.fromkeys([*KERNEL_PATTERNS, OTHER_KIND], 0.0)
    for name, seconds in kernels:
        kinds = (kind for kind, pattern in KERNEL_PATTERNS.items() if re.search(pattern, name, re.IGNORECASE))
        seconds_by_kind[next(kinds, OTHER_KIND)] += seconds
    return seconds_by_kind
