"""`make gpu-check`: does each model compute on this GPU what it does on the CPU, and how fast?

It needs no Ray, dataset or download. Without a GPU it runs at a small size, which shows only that it works.
"""

import gc
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import torch

from benchmarks import gpu_profile
from benchmarks.gpu_profile import DeviceRates, time_call
from benchmarks.random_models import create_random_model, create_random_posts
from benchmarks.step import create_baseline_loop
from benchmarks.sweep_size import count_sweep_examples
from benchmarks.whole_run import time_whole_run
from orchestrator.settings.catalog import load_recipes
from trials.cells.settings import TrainingConfig
from trials.modeling.batches import Batches
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.networks import gpu
from trials.networks.hardware import get_device_name
from trials.training.evaluation import Evaluator
from trials.training.step import PLAIN_STEPS
from trials.training.trainer import Trainer

ON_GPU = torch.cuda.is_available()
POST_COUNT = 256 if ON_GPU else 8
COMPARED_POST_COUNT = 2
TIMED_BATCH_COUNT = 8 if ON_GPU else 1
TIMING_SECONDS = 0.2 if ON_GPU else 0.01
TOLERANCE = 0.02
HEADER = f"{'model':14}{'from CPU':>9}" + "".join(
    f"{title:>10}"
    for title in ("eager", "step", "floor", *gpu_profile.KERNEL_PATTERNS, gpu_profile.OTHER_KIND, "kernels", "hours")
)


class Timing(NamedTuple):
    """The measurements of one model."""

    eager_seconds: float  # of a step
    step_seconds: float
    floor_seconds: float
    kernels: list[tuple[str, float]]  # of a step, with their seconds
    hours: float  # that the model adds to `all`
    outcome: str  # how its steps ran

    def __str__(self) -> str:
        kind_seconds = gpu_profile.sum_seconds_by_kind(self.kernels).values()
        seconds = [self.eager_seconds, self.step_seconds, self.floor_seconds, *kind_seconds]
        milliseconds = "".join(f"{1000 * value:10.1f}" for value in seconds)
        return f"{milliseconds}{len(self.kernels):10,}{self.hours:10.2f}  {self.outcome}"


def build_model_and_posts(name: str, directory: Path) -> tuple[Model, Posts]:
    """Build the model `name` with random weights, and random posts for it."""
    posts = create_random_posts(name, POST_COUNT, ON_GPU, directory)
    torch.manual_seed(0)
    return create_random_model(name, load_recipes()[name].tasks[-1], posts, ON_GPU, directory), posts


def compare_with_cpu(model: Model, posts: Posts, device: torch.device) -> float:
    """Compare the loss and the gradient, in float32 and without dropout. The model stays on the device."""
    outputs = []
    for target_device in (torch.device("cpu"), device):
        model.to(target_device).eval()
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN's LSTM has no gradient outside training
            indices = range(COMPARED_POST_COUNT)
            loss = model.loss(Batches(model, posts.select_posts(indices))[indices])
            loss.backward()
        gradient = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
        outputs.append((loss.detach().to(device), gradient.to(device)))
        model.zero_grad()
    return max(float((actual - expected).norm() / expected.norm()) for expected, actual in zip(*outputs))


def create_warm_trainer(name: str, model: Model, posts: Posts) -> tuple[Trainer, list[list[int]]]:
    """Create a trainer and some batches, and record their graphs."""
    settings = TrainingConfig.model_validate(load_recipes()[name].train | {"epochs": 100_000})
    trainer = Trainer(model, posts, settings.model_copy(update={"warmup": 0}), seed=0)
    size = min(settings.batch_size, len(trainer.batches))
    generator = torch.Generator().manual_seed(0)
    orders = (torch.randperm(len(trainer.batches), generator=generator) for _ in range(TIMED_BATCH_COUNT))
    batches = [order[:size].tolist() for order in orders]
    trainer.run(batches[:PLAIN_STEPS] + batches)
    return trainer, batches


def time_step(trainer: Trainer, batches: list[list[int]]) -> float:
    """Return the mean seconds of a step on `batches`."""
    return time_call(partial(trainer.run, batches), TIMING_SECONDS) / len(batches)


def measure_model(name: str, trainer: Trainer, batches: list[list[int]], posts: Posts, rates: DeviceRates) -> Timing:
    """Time the steps and the validation of the warm `trainer` of the model `name`."""
    step_seconds = time_step(trainer, batches)
    kernels = gpu_profile.profile_kernels(partial(trainer.step, batches[0]))
    evaluator = Evaluator(trainer.model, posts, trainer.precision)
    validation_seconds = time_call(partial(evaluator.predict, validating=True), TIMING_SECONDS)
    counts = count_sweep_examples()
    architecture = load_recipes()[name].architecture
    seconds = counts.trained[architecture] * step_seconds / len(batches[0])
    seconds += counts.predicted[architecture] * validation_seconds / len(evaluator.batches)
    outcome = trainer.step.replayer.outcome if trainer.step.replayer else "plain"
    trainer.step.replayer = trainer.step.copies = None
    eager_seconds = time_step(trainer, batches[:2])
    floor_seconds = gpu_profile.compute_floor_seconds(trainer, batches[0], rates)
    return Timing(eager_seconds, step_seconds, floor_seconds, kernels, seconds / 3600, outcome)


def compare_with_transformers(trainer: Trainer, batches: list[list[int]], step_seconds: float) -> None:
    """Print the step's time of transformers' BERT classifier on CapBERT's `batches`, beside our `step_seconds`."""
    for compiled in (False, True):
        loop = partial(create_baseline_loop(trainer, compiled), batches)
        loop()
        seconds = time_call(loop, TIMING_SECONDS) / len(batches)
        mode = "compiled" if compiled else "eager"
        print(f"  transformers, {mode}: {1000 * seconds:.1f} ms, {seconds / step_seconds:.2f}× ours", flush=True)


def check_model(name: str, directory: Path, device: torch.device, rates: DeviceRates) -> tuple[bool, float]:
    """Print a model's line, and return whether it passed and its hours in `all`."""
    model, posts = build_model_and_posts(name, directory)
    difference = compare_with_cpu(model, posts, device)
    trainer, batches = create_warm_trainer(name, model, posts)
    timing = measure_model(name, trainer, batches, posts, rates)
    print(f"{name:14}{difference:9.0e}{timing}", flush=True)
    if name == "capbert" and ON_GPU:
        compare_with_transformers(trainer, batches, timing.step_seconds)
    return difference < TOLERANCE and "another result" not in timing.outcome, timing.hours


def list_trained_models() -> list[str]:
    """List a recipe for each architecture that trains. Of those that differ only in weights, the shortest name."""
    recipes = load_recipes()
    names_by_architecture = {recipes[name].architecture: name for name in sorted(recipes, key=len, reverse=True)}
    return sorted(name for name in names_by_architecture.values() if not recipes[name].is_zero_shot)


def main(names: list[str]) -> int:
    """Check the models in `names`, or else every trained architecture, and return the exit status."""
    device = gpu.open_gpu(1) if ON_GPU else torch.device("cpu")
    start_time = perf_counter()
    rates = gpu_profile.measure_device_rates(device)
    print(
        f"{get_device_name(device)}, torch {torch.__version__}, {'full' if ON_GPU else 'small'} size, "
        f"{rates.flop_per_second / 1e12:.3g} TFLOP/s, {rates.bytes_per_second / 1e12:.2g} TB/s. A step's milliseconds:"
    )
    print(HEADER)
    names = names or list_trained_models()
    failed = []
    total_hours = 0.0
    with tempfile.TemporaryDirectory() as temp_directory:
        for name in names:
            passed, hours = check_model(name, Path(temp_directory), device, rates)
            total_hours += hours
            failed += [] if passed else [name]
            gc.collect()
            torch.cuda.empty_cache()
        print(f"These models take {total_hours:.1f} hours of `all`, with validation.")
        if "vlp-mabsa" in names:
            time_whole_run(Path(temp_directory), device, ON_GPU)
    print(f"{'FAILED: ' + ', '.join(failed) if failed else 'All agree'}, in {perf_counter() - start_time:.0f} s.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
