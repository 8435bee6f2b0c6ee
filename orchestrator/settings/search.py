"""A sweep's `search`: the settings that `tune` chooses among."""

from typing import Any

from pydantic import StrictBool, StrictFloat, StrictInt, model_validator

from orchestrator.settings.layers import SettingsLayer, flatten
from orchestrator.settings.sweeps import TableSweep
from trials.cells.settings import Settings

SEARCH_KEYS = ("search", "trials", "seeds_per_trial")
"""The keys of a sweep that only `tune` reads."""


class Range(Settings):
    """An interval to sample from. It holds integers if both its bounds are integers."""

    low: StrictInt | StrictFloat
    high: StrictInt | StrictFloat
    log: StrictBool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> "Range":
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high


Space = dict[str, list[Any] | Range]


def read_space(table: TableSweep) -> Space:
    """Parse and validate the `search` section of `table`."""
    merged = table.merged
    space = Space()
    ranges = dict[str, dict[str, Any]]()
    for key, value in flatten(table.sweep.search).items():
        setting, _, last = key.rpartition(".")
        if isinstance(value, list) and value:
            space[key] = list({repr(choice): choice for choice in value}.values())
        elif setting and last in Range.model_fields:
            ranges.setdefault(setting, {})[last] = value
        else:
            example = "a list, or a range such as {low: 1.0e-5, high: 1.0e-3, log: true}"
            raise merged.create_error(f"search.{key}", f"search.{key} must be {example}")
    for key, bounds in ranges.items():
        if key.startswith(("features.", "datasets.", "data.")):
            raise merged.create_error(
                f"search.{key}", f"{key} takes a list, since its features are computed beforehand"
            )
        space[key] = merged.validate(Range, bounds, f"search.{key}.")
    for key in {"seed", "task", "dataset", "data.draw"} & space.keys():
        raise merged.create_error(f"search.{key}", f"dev scores do not compare across {key}, so it cannot be searched")
    if not space:
        raise merged.create_error("search", "the sweep has nothing to tune. Add 'search: {train.lr: [2.0e-5, 5.0e-5]}'")
    return space


def read_trial_seeds(table: TableSweep) -> list[int]:
    """Return the seeds that each trial averages: the first of the sweep's, or else those from 1."""
    seed_count = table.sweep.seeds_per_trial
    seeds = table.grid.get("seed", list(range(1, seed_count + 1)))
    if len(seeds) < seed_count:
        raise table.merged.create_error(
            "seeds_per_trial", f"seeds_per_trial is {seed_count}, but the seeds are {seeds}"
        )
    return seeds[:seed_count]


def as_layer(table: TableSweep, values: dict[str, Any]) -> SettingsLayer:
    """Convert a trial's `values` to a layer. A model and a strategy are always grid axes."""
    keys = {key: f"grid.{key}" if key in ("model", "strategy") else key for key in values}
    layer_values = {keys[key]: value if keys[key] == key else [value] for key, value in values.items()}
    return SettingsLayer(
        "the search", layer_values, {keys[key]: table.merged.get_source(f"search.{key}") for key in values}
    )
