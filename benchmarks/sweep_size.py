"""How many examples each architecture trains on and predicts in `all`. It needs no dataset."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.plan import make_plan
from orchestrator.settings.catalog import load_benchmarks
from orchestrator.settings.sweeps import load_sweep
from trials.data.post import POLARITIES
from trials.plugins.registry import Registry

POST_COUNTS = {
    "twitter2015": {"train": 2_101, "dev": 727, "test": 674},
    "twitter2017": {"train": 1_746, "dev": 577, "test": 587},
}


class ExampleCounts(NamedTuple):
    """Numbers of examples, by architecture."""

    trained: Counter[str]
    predicted: Counter[str]  # in every validation, and in the test


@cache
def count_sweep_examples() -> ExampleCounts:
    """Count the examples of all cells of `all`, under the `paper` profile."""
    counts = ExampleCounts(Counter(), Counter())
    for cell in make_plan(load_sweep("all", []), DatasetCache(), allow_departures=True).cells.values():
        sizes = dict(POST_COUNTS[cell.dataset])
        if Registry().load_model_class(cell.architecture).per_aspect:
            sizes = {split: sum(aspects) for split, aspects in load_benchmarks()[cell.dataset].aspects.items()}
        if cell.data.shots:
            few_shot_splits = ["train"] if cell.data.full_dev else ["train", "dev"]
            sizes |= dict.fromkeys(few_shot_splits, cell.data.shots * len(POLARITIES))
        turn_count = len(cell.train.compute_turn_lengths(sizes["train"]))
        counts.trained[cell.architecture] += cell.train.epochs * sizes["train"]
        counts.predicted[cell.architecture] += turn_count * sizes["dev"] + sizes["test"]
    return counts
