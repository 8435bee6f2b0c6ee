"""The order of the layers of a cell's settings. This is the only module that decides what overrides what."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.settings.layers import SettingsLayer, flatten, merge
from orchestrator.settings.reading import resolve_path
from orchestrator.settings.resolver import DEFAULTS
from orchestrator.settings.schema import Recipe
from orchestrator.settings.sweeps import TableSweep, select_cell_keys

DRAW = "data.draw"


@dataclass(frozen=True)
class RowLayers:
    """The settings that a table gives one of its rows."""

    settings: SettingsLayer
    only_on: dict[str, SettingsLayer]
    departures: SettingsLayer

    @classmethod
    def from_table(cls, table: TableSweep, index: int) -> "RowLayers":
        """Build the layers of the row at `index` in `table`."""
        row = table.sweep.table.rows[index]
        key = f"table.rows.{index}"
        return cls(
            build_table_layer(table, key, row.model_extra or {}),
            {name: build_table_layer(table, f"{key}.only_on.{name}", values) for name, values in row.only_on.items()},
            build_table_layer(table, f"{key}.departures", row.departures),
        )

    def list_defining_layers(self, dataset: str | None) -> list[SettingsLayer]:
        """List the layers that define the row on `dataset`, which leaves out its departures."""
        return [self.settings, self.only_on[dataset]] if dataset in self.only_on else [self.settings]


def build_table_layer(table: TableSweep, key: str, settings: Mapping[str, Any]) -> SettingsLayer:
    """Make a layer of the settings that stand under `key` in a table's declaration."""
    values = {name: resolve_path(name, value, table.directory) for name, value in flatten(settings).items()}
    file = table.file if table.file.get_section("table") else table.merged
    return SettingsLayer(file.get_source(key), values, {name: file.get_source(f"{key}.{name}") for name in values})


@dataclass(frozen=True)
class Stacks:
    """Three ordered lists of layers. In each, a later layer overrides an earlier one."""

    actual: list[SettingsLayer]  # what is run
    published: list[SettingsLayer]  # what the row stands for, under this profile
    recipe: list[SettingsLayer]  # what its model would be in no table, under this profile


def list_override_layers(
    table: TableSweep, row: RowLayers, dataset: str | None, point: Mapping[str, Any]
) -> list[SettingsLayer]:
    """List the layers above the profile. `point` holds a value for each grid axis that applies to the row."""
    return [
        select_cell_keys(table.file).select_grid_point(point),
        *row.list_defining_layers(dataset),
        row.departures,
        *(select_cell_keys(layer).select_grid_point(point) for layer in table.overrides),
    ]


def build_stacks(
    table: TableSweep, model: str, recipe: Recipe, row: RowLayers, dataset: str | None, point: Mapping[str, Any]
) -> Stacks:
    """Order the layers of the cell of `model`, for `row` on `dataset` at one `point` of the grid."""
    spec = table.sweep.table
    # Which model and which draw a row has is no departure where the row leaves that to the grid.
    grid_layer = SettingsLayer("the grid", {key: point[key] for key in ("model", DRAW) if key in point})
    defining_layers = [grid_layer, *row.list_defining_layers(dataset)]
    overrides = list_override_layers(table, row, dataset, point)
    recipe_values = recipe.options | flatten({"train": recipe.train, "features": recipe.features})
    recipe_layers = [DEFAULTS, SettingsLayer(describe_recipe(model), recipe_values)]
    paper_layers = [*recipe_layers, build_table_layer(table, "table.protocol", spec.protocol)]
    if model in spec.rates:
        paper_layers.append(build_table_layer(table, f"table.rates.{model}", {"train.lr": spec.rates[model]}))
    profile_layers = add_profile_layer(table, paper_layers, recipe)
    return Stacks(
        [*profile_layers, *overrides],
        [*profile_layers, *defining_layers],
        add_profile_layer(table, recipe_layers, recipe),
    )


def build_statistics_stacks(table: TableSweep, row: RowLayers, dataset: str | None) -> Stacks:
    """Order the layers of a row that counts a split. It has no recipe, and no profile changes it."""
    published = [DEFAULTS, *row.list_defining_layers(dataset)]
    return Stacks([DEFAULTS, *list_override_layers(table, row, dataset, {})], published, published)


def list_noise_layers(table: TableSweep) -> list[SettingsLayer]:
    """Order the layers for noise that belongs to a dataset, and not to one of its cells."""
    overrides = (select_cell_keys(layer).select_grid_point({}) for layer in (table.file, *table.overrides))
    return [*add_profile_layer(table, [DEFAULTS]), *overrides]


def add_trial_layer(table: TableSweep, trial: SettingsLayer) -> TableSweep:
    """Return `table` with the values of a search's `trial` above all its other layers."""
    return TableSweep(table.name, table.file, [*table.overrides, trial], table.directory)


def add_profile_layer(
    table: TableSweep, lower_layers: list[SettingsLayer], recipe: Recipe | None = None
) -> list[SettingsLayer]:
    """Return `lower_layers` followed by the profile's stand-ins and settings, and any `quick` settings of `recipe`."""
    profile = table.profile
    values = {
        key: profile.stand_ins[value]
        for key, value in merge(lower_layers).values.items()
        if isinstance(value, str) and value in profile.stand_ins
    }
    values |= profile.settings
    if recipe and recipe.is_zero_shot:
        values.pop("train.epochs", None)
    if recipe and profile.quick:
        values |= flatten(recipe.quick)
    return [*lower_layers, SettingsLayer(describe_profile(table), values)]


def describe_recipe(model: str) -> str:
    """Return the source of the settings that the recipe of `model` gives."""
    return f"the recipe of {model}"


def describe_profile(table: TableSweep) -> str:
    """Return the name of the profile's layer, as messages show it."""
    return f"the {table.sweep.profile} profile"
