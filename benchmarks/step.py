"""One full-size training step on this CPU: where its time goes, and a plain transformers loop on the same batches."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
from transformers import BertConfig, BertForSequenceClassification

from benchmarks.measure import measure_matmul_rate
from benchmarks.random_models import create_random_model, create_random_posts
from orchestrator.settings.catalog import load_recipes
from trials.cells.settings import TrainingConfig
from trials.networks.hardware import configure_allocator, use_precision
from trials.training.trainer import Trainer

MATMUL_OPERATORS = ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm")
STEP_COUNT = 4
ROUND_COUNT = 3
WARM_UP_ROUNDS = 2

Loop = Callable[[list[list[int]]], object]


def profile_step(temp_directory: Path) -> None:
    """Print the fraction of a step that matrix products take, and compare the step with a plain loop's.

    The weights and the words are random, which changes no operation.
    """
    configure_allocator()
    for name in ("capbert", "vlp-mabsa"):
        posts = create_random_posts(name, 128, True, temp_directory)
        model = create_random_model(name, load_recipes()[name].tasks[-1], posts, True, temp_directory)
        trainer = Trainer(model, posts, TrainingConfig.model_validate(load_recipes()[name].train), seed=0)
        batches = [trainer.sampler.draw() for _ in range(STEP_COUNT)]
        trainer.run(batches * WARM_UP_ROUNDS)
        print(f"{name}, {trainer.precision} at {measure_matmul_rate(trainer.precision):.0f} GFLOP/s:", end=" ")
        print(f"matrix products are {_measure_matmul_fraction(trainer.run, batches):.0%} of a step", flush=True)
        if name == "capbert":
            baseline = create_baseline_loop(trainer)
            baseline(batches * WARM_UP_ROUNDS)
            rounds = [
                [_time_loop(loop, batches) / STEP_COUNT for loop in (trainer.run, baseline)] for _ in range(ROUND_COUNT)
            ]
            trainer_seconds, baseline_seconds = map(median, zip(*rounds))
            print(
                f"  a step takes {trainer_seconds:.2f} s, and {baseline_seconds:.2f} s in a plain loop: "
                f"{baseline_seconds / trainer_seconds:.2f}×",
                flush=True,
            )


def _time_loop(loop: Loop, batches: list[list[int]]) -> float:
    start_time = perf_counter()
    loop(batches)
    return perf_counter() - start_time


def _measure_matmul_fraction(loop: Loop, batches: list[list[int]]) -> float:
    """Return the fraction of the loop's time that matrix products take.

    The whole is timed without the profiler, whose own allocations make the other operations fault in new memory.
    """
    seconds = _time_loop(loop, batches)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        loop(batches)
    microseconds = sum(event.self_cpu_time_total for event in profile.key_averages() if event.key in MATMUL_OPERATORS)
    return microseconds / 1e6 / seconds


def create_baseline_loop(trainer: Trainer, compiled: bool = False) -> Loop:
    """Create a plain transformers loop, which runs under `torch.compile` with CUDA graphs if `compiled` is true.

    It has the same precision, clipping and fused AdamW, and pads each batch to its longest example or, if it is
    compiled, to our fixed shapes.
    """
    network = BertForSequenceClassification(BertConfig(num_labels=3)).to(trainer.device).train()
    optimizer = torch.optim.AdamW(network.parameters(), 5e-5, fused=True)
    forward = torch.compile(network, mode="reduce-overhead", dynamic=False) if compiled else network
    collate = trainer.batches.collate_in_fixed_shape if compiled else trainer.batches.__getitem__

    def run_batches(batches: list[list[int]]) -> None:
        for batch in map(collate, batches):
            with use_precision(trainer.device, trainer.precision):
                loss = forward(batch["text"]["ids"], batch["text"]["mask"], labels=batch["label"]).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return run_batches
