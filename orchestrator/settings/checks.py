"""Checks every layer of a table before any dataset is read, so that no key is silently ignored."""

from collections.abc import Collection
from typing import Any, get_args

from orchestrator.settings.catalog import load_benchmarks
from orchestrator.settings.layers import GRID, SettingsLayer, flatten
from orchestrator.settings.precedence import RowLayers, build_table_layer
from orchestrator.settings.schema import AXES, SECTIONS, SIDE_FILES, Recipe, RowSpec, Sweep
from orchestrator.settings.sweeps import TableSweep, select_cell_keys
from trials.cells.settings import Task
from trials.errors import suggest_name
from trials.plugins.registry import Registry

COLLAPSE = "-collapse"
"""The papers call a tagger NAME-collapse where it does `jmasa`."""

SECTION_KEYS = [f"{section}.{name}" for section, kind in SECTIONS.items() for name in kind.model_fields]
SYSTEM_KEYS = ("model", "strategy")


class Checker:
    """Validates the keys and values of one table's layers."""

    def __init__(self, table: TableSweep, recipes: dict[str, Recipe], registry: Registry) -> None:
        self.table = table
        self.recipes = recipes
        self.registry = registry
        self.options = {option for recipe in recipes.values() for option in recipe.options}
        side_files = [f"datasets.{name}.{key}" for name in table.sweep.datasets for key in SIDE_FILES]
        self.settings = {*SECTION_KEYS, *self.options, *side_files, "init_from"}

    def check(self) -> None:
        """Raise an `InputError` at the first invalid key or value of the table."""
        table = self.table
        spec = self.table.sweep.table
        for layer in (table.file, *table.overrides):
            self.check_layer(select_cell_keys(layer), {*self.settings, *AXES})
        self.check_layer(build_table_layer(table, "table.protocol", spec.protocol), {*SECTION_KEYS, *self.options})
        for model in spec.rates:
            self._check_name(table.merged, f"table.rates.{model}", "model", model, self.recipes)
        for name, files in table.sweep.datasets.items():
            if files.synthetic and files.path:
                cause = f"datasets.{name}.path would be ignored, since datasets.{name}.synthetic is true"
                raise table.merged.create_error(f"datasets.{name}.path", cause)
        if spec.statistics and spec.columns:
            raise table.merged.create_error("table.columns", "a statistics table has fixed columns")
        if spec.plot == "curve" and spec.x is None:
            raise table.merged.create_error("table.plot", "a curve needs table.x, the setting on its axis")
        if spec.x is not None:
            self._check_name(table.merged, "table.x", "setting", spec.x, {*self.settings, *SYSTEM_KEYS})
        for model in self.registry.get_recipes():
            quick = SettingsLayer(f"the recipe of {model}, under quick", flatten(self.recipes[model].quick))
            self.check_layer(quick, {*SECTION_KEYS, *self.options})
        for index, row in enumerate(spec.rows):
            self._check_row(index, row)

    def check_layer(self, layer: SettingsLayer, allowed_keys: Collection[str]) -> None:
        """Raise an `InputError` if `layer` has an invalid value, or a key outside `allowed_keys`."""
        for layer_key, layer_value in layer.values.items():
            key = layer_key.removeprefix(GRID)
            if key not in allowed_keys:
                raise layer.create_error(layer_key, self._describe_rejected_key(key, allowed_keys))
            for value in layer_value if layer_key != key else [layer_value]:
                self._check_value(layer, key, value)

    def _check_value(self, layer: SettingsLayer, key: str, value: Any) -> None:
        section, _, name = key.partition(".")
        if section in SECTIONS:
            layer.validate(SECTIONS[section], {name: value}, f"{section}.")
        elif key == "model":
            self._check_name(
                layer, key, key, value.removesuffix(COLLAPSE) if isinstance(value, str) else value, self.recipes
            )
        elif key == "strategy":
            self._check_name(layer, key, key, value, self.registry.list_strategy_names())
        elif key == "task":
            self._check_name(layer, key, key, value, get_args(Task))
        elif key == "seed" and (type(value) is not int or not 0 <= value < 2**32):
            raise layer.create_error(key, f"a seed is a whole number from 0, not {value!r}")
        elif section == "datasets" and not isinstance(value, str | None):
            raise layer.create_error(key, f"{key} is a path, not {value!r}")

    def _check_row(self, index: int, row: RowSpec) -> None:
        table = self.table
        spec = self.table.sweep.table
        key = f"table.rows.{index}"
        layers = RowLayers.from_table(table, index)
        file = table.file
        for layer in (layers.settings, layers.departures, *layers.only_on.values()):
            self.check_layer(layer, {*self.settings, *SYSTEM_KEYS})
            self._check_model_options(layer, layer.values.get("model") or layers.settings.values.get("model"))
        for part in ("published", "only_on", "predictions"):
            for dataset in getattr(row, part):
                self._check_name(
                    file, f"{key}.{part}.{dataset}", "dataset", dataset, {*load_benchmarks(), *table.sweep.datasets}
                )
        names = [other.name for other in spec.rows]
        if row.name and names.index(row.name) != index:
            raise file.create_error(key, f"two rows are named {row.name!r}")
        if row.trains_nothing:
            if not row.name or layers.settings.values or sum(map(bool, (row.predictions, row.ensemble, row.cited))) > 1:
                raise file.create_error(
                    key, "a row of predictions, an ensemble or a cited row has a name and no settings"
                )
            return
        if spec.statistics != (row.split is not None):
            raise file.create_error(key, "each row of a statistics table needs a split, and no other row takes one")
        if row.published and not spec.statistics and not (row.name and "model" in layers.settings.values):
            raise file.create_error(key, "a row with published values needs a name and a model")

    def _check_model_options(self, layer: SettingsLayer, model: str | None) -> None:
        if model is None:
            return
        for key in self.options.intersection(layer.values) - set(self.recipes[model.removesuffix(COLLAPSE)].options):
            raise layer.create_error(key, f"{model} has no setting {key!r}. `mabsa list` shows each model's.")

    def _describe_rejected_key(self, key: str, allowed_keys: Collection[str]) -> str:
        head = key.partition(".")[0]
        if key in AXES or key in self.settings:
            return f"{key} cannot be set here. Set it for the whole sweep."
        if dotted_keys := [name for name in SECTION_KEYS if name.endswith(f".{key}")]:
            return f"unknown key {key!r}. Did you mean {dotted_keys[0]!r}?"
        if (head in Sweep.model_fields and head != "datasets") or key.endswith((".path", ".synthetic")):
            return f"{key} cannot differ between the rows of a table"
        candidates = {*allowed_keys, "grid", *Sweep.model_fields, *RowSpec.model_fields}
        return f"unknown key {key!r}. {suggest_name(key if head in (*SECTIONS, 'datasets') else head, candidates)}"

    @staticmethod
    def _check_name(layer: SettingsLayer, key: str, kind: str, name: Any, allowed_names: Collection[str]) -> None:
        if not isinstance(name, str) or name not in allowed_names:
            raise layer.create_error(key, f"unknown {kind} {name!r}. {suggest_name(str(name), allowed_names)}")
