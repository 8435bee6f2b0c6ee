"""A few steps of a cell, or a few entries of a feature, timed so that the whole can be forecast."""

import resource
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import torch
from torch import nn

from trials.cells.cell import DATASET, Cell, Feature
from trials.cells.records import CellTiming, FeatureTiming
from trials.curriculum.selector import EVERYTHING
from trials.experiment.run import Run
from trials.experiment.stage import CachedStage
from trials.experiment.workspace import Workspace
from trials.features.cache import ExtractionJob
from trials.features.extractor import extract, load_extractor
from trials.modeling.batches import Batches
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.plugins.registry import Registry
from trials.training.evaluation import Evaluator
from trials.training.step import PLAIN_STEPS
from trials.training.trainer import Trainer
from trials.training.weights import copy_weights

MAX_TIMED_SECONDS = 3
MAX_TIMED_STEPS = 40
"""Steps are timed until either is reached."""


@dataclass
class _ShortStage(CachedStage):
    """Takes a few steps where the real stage would take all, and keeps count of the seconds that this saves."""

    scales: dict[str, float] = field(default_factory=dict)  # for each corpus, how many real posts one stands for
    skipped_seconds: list[float] = field(default_factory=list)

    def fit(self, model: Model, posts: Posts, **changes: Any) -> None:
        started = perf_counter()
        settings = self.cell.train.model_copy(update=changes)
        trainer = Trainer(model, posts, settings, self.cell.seed)
        trainer.compile_if_long(round(trainer.total_steps * self.scales[posts.corpus.id]))
        example_count = settings.epochs * len(trainer.batches) * self.scales[posts.corpus.id]
        self.skipped_seconds.append(example_count * _measure_seconds_per_example(trainer) - (perf_counter() - started))

    def cached(self, module: nn.Module, train: Callable[[], None], corpus: str | None = None) -> None:
        train()


def rehearse_cell(
    cell: Cell, workspace: Workspace, scales: dict[str, float], device: torch.device, registry: Registry
) -> CellTiming:
    """Time each phase of `cell`.

    The cell's corpora are samples, in which the same training posts stand for dev and test.
    """
    registry.load_model_class(cell.architecture)  # a worker imports its libraries once, for all its cells
    stage_seconds: list[float] = []
    make_stage = partial(_ShortStage, scales=scales, skipped_seconds=stage_seconds)
    run, setup_seconds = _time_call(lambda: Run(cell, workspace, device, registry, make_stage=make_stage))
    post_count = len(run.test.posts)
    _, prepare_seconds = _time_call(lambda: Batches(run.model, run.test))
    train_seconds = copy_seconds = 0.0
    if cell.train.epochs:
        run.trainer.compile_if_long(round(run.trainer.total_steps * scales[cell.corpora[DATASET]]))
        train_seconds = _measure_seconds_per_example(run.trainer) * len(run.trainer.batches) / post_count
        copy_seconds = _time_call(lambda: copy_weights(run.model))[1]
    one_batch = run.test.select_posts(
        n % post_count for n in range(max(1, run.dev.batch_size * post_count // len(run.dev.batches)))
    )
    dev = Evaluator(run.model, one_batch, run.trainer.precision)
    test = Evaluator(run.model, one_batch)
    dev_seconds = min(_time_call(lambda: dev.predict(validating=True))[1] for _ in range(2))
    replayer = run.trainer.step.replayer
    return CellTiming(
        setup=setup_seconds + sum(stage_seconds),
        best_copy=copy_seconds,
        prepare=prepare_seconds / post_count,
        train=train_seconds,
        dev=dev_seconds / len(one_batch.posts),
        test=_time_call(test.predict)[1] / len(one_batch.posts),
        megabytes=measure_peak_megabytes(device),
        steps=replayer.outcome if replayer else "plain",
    )


def _measure_seconds_per_example(trainer: Trainer) -> float:
    """The first steps are left out, since they allocate, compile and record. Every batch is a full one."""
    example_count = len(trainer.batches)
    batch_size = min(trainer.sampler.batch_size, example_count)

    def time_step() -> float:
        indices = trainer.sampler.draw(EVERYTHING)
        return _time_call(lambda: trainer.run([(indices + torch.randperm(example_count).tolist())[:batch_size]]))[1]

    for _ in range(PLAIN_STEPS + 1 if trainer.step.replayer else 1):
        time_step()
    durations = [time_step()]
    while sum(durations) < MAX_TIMED_SECONDS and len(durations) < MAX_TIMED_STEPS:
        durations.append(time_step())
    return sorted(durations)[len(durations) // 2] / batch_size


def rehearse_feature(
    feature: Feature, chunks: list[list[ExtractionJob]], device: torch.device, registry: Registry
) -> FeatureTiming:
    """Time the loading of the extractor of `feature`, and one entry in the fastest of `chunks`."""
    setup_seconds = _time_call(lambda: load_extractor(feature, device, registry))[1]
    seconds_per_entry = [
        _time_call(partial(extract, feature, jobs, device, registry))[1] / len(jobs) for jobs in chunks
    ]
    return FeatureTiming(setup_seconds, min(seconds_per_entry), measure_peak_megabytes(device))


def _time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    started = perf_counter()
    return function(), perf_counter() - started


def measure_peak_megabytes(device: torch.device) -> float:
    """Return this process's peak memory: reserved GPU memory on CUDA, or else resident memory."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved() / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
