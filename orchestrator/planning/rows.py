"""A table's rows on one dataset: those that it declares, crossed with the grid."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from orchestrator.planning.cells import BuiltCell, CellBuilder
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.datasets import Dataset
from orchestrator.planning.folds import add_fold_layer, list_folds, read_fold_config
from orchestrator.planning.row_index import RowIndex
from orchestrator.settings.checks import COLLAPSE, SYSTEM_KEYS
from orchestrator.settings.difference import format_key, format_value
from orchestrator.settings.layers import GRID, merge
from orchestrator.settings.precedence import DRAW, RowLayers, build_stacks, list_override_layers
from orchestrator.settings.schema import Recipe, RowSpec
from orchestrator.settings.sweeps import TableSweep
from trials.cells.departures import Departure, deduplicate_departures
from trials.cells.settings import Task

NON_ROW_AXES = ("task", "dataset", "seed", DRAW)
"""These axes give a table's columns, its sections and the runs that it averages. Every other axis gives rows."""


@dataclass
class GridPoint:
    """A declared row at one point of the grid."""

    spec: RowSpec
    layers: RowLayers
    point: dict[str, Any]


@dataclass
class ExpandedRow:
    """A labelled row at one point of the grid, with its cells."""

    choice: GridPoint
    built: list[BuiltCell]  # one for each task, draw and fold
    label_keys: list[str]  # the axes that its label states
    name: str
    series: str
    label_parts: list[str]  # what the grid adds to its declared name
    baselines: list[str] = field(default_factory=list)

    @property
    def spec(self) -> RowSpec:
        return self.choice.spec

    @property
    def is_as_published(self) -> bool:
        """Whether the published numbers apply. A row whose label had to change is another system."""
        return not self.label_keys

    def list_departures(self, built: BuiltCell, is_from_paper: bool) -> list[Departure]:
        """List the departures of one of the row's cells.

        A row that stands for no paper's system has no published settings. Its only changed settings are those that
        it declares as `departures`.
        """
        if is_from_paper:
            excluded_keys = [] if self.spec.published else self.label_keys
            settings = built.difference.list_departures(excluded_keys)
            return deduplicate_departures([*built.departures, *built.paper_departures, *settings])
        undeclared_keys = set(built.difference.list_changed_keys()) - self.choice.layers.departures.values.keys()
        return deduplicate_departures([*built.departures, *built.difference.list_departures(undeclared_keys)])


@dataclass
class ExpandedEnsemble:
    """An ensemble row at one point of the grid."""

    spec: RowSpec
    name: str
    point: dict[str, Any]
    members: list[ExpandedRow]


@dataclass
class ExpandedSection:
    """The trained rows and the ensembles on one dataset. `index` also holds the imported rows."""

    rows: list[ExpandedRow]
    ensembles: list[ExpandedEnsemble]
    index: RowIndex


def iter_grid_points(table: TableSweep, dataset: str) -> Iterator[GridPoint]:
    """Yield each trained row of `table` at each point of the grid that applies to it on `dataset`.

    `model` and `strategy` pick among the rows that set them. Other axes multiply the rows that they override.
    """
    specs = table.sweep.table.rows
    rows = [RowLayers.from_table(table, index) for index in range(len(specs))]
    implied_values = {"strategy": "none"} if any("strategy" in row.settings.values for row in rows) else {}
    override_values = merge(table.overrides).values
    axes = {
        key: values
        for key, values in table.grid.items()
        if key not in NON_ROW_AXES and (not key.startswith("datasets.") or key.startswith(f"datasets.{dataset}."))
    }
    for spec, row in zip(specs, rows):
        if spec.trains_nothing:
            continue
        row_values = implied_values | row.settings.values | row.departures.values
        if any(key in row_values and key in axes and row_values[key] not in axes[key] for key in SYSTEM_KEYS):
            continue
        free_axes = {
            key: values
            for key, values in axes.items()
            if key not in row_values or (key not in SYSTEM_KEYS and GRID + key in override_values)
        }
        for values in product(*free_axes.values()):
            yield GridPoint(spec, row, dict(zip(free_axes, values)))


@dataclass
class RowExpander:
    """Crosses a table's declared rows with its grid, and builds the cells of each resulting row."""

    builder: CellBuilder
    recipes: dict[str, Recipe]
    dataset_cache: DatasetCache
    tasks: list[Task]  # those that the table shows
    notes: list[str] = field(default_factory=list)

    def expand(self, dataset: Dataset) -> ExpandedSection:
        """Return the rows on `dataset`, each with its baselines.

        Points that differ only in settings that their model does not read give one row.
        """
        table = self.builder.table
        specs = table.sweep.table.rows
        rows: dict[str, ExpandedRow] = {}
        index = RowIndex()
        for choice in iter_grid_points(table, dataset.name):
            if built := self._build_cells(dataset, choice):
                row = self._label_row(choice, built)
                if rows.setdefault(row.name, row).choice.spec is not choice.spec:
                    raise table.merged.create_error(
                        "table.rows", f"two rows would be called {row.name!r}. Name each row."
                    )
                index.add_row(choice.spec.name, choice.point, row.name)
        ensembles = [ensemble for spec in specs for ensemble in self._expand_ensemble(spec, rows, index)]
        for spec in specs:
            if spec.predictions:
                index.add_row(spec.name, {}, spec.name)
        for row in rows.values():
            point = row.choice.point
            if point.get("strategy", "none") != "none":
                row.baselines = index.find_rows([row.spec.name], point | {"strategy": "none"})
            row.baselines = row.baselines or index.find_rows(row.spec.baseline, point)
        return ExpandedSection(list(rows.values()), ensembles, index)

    def _expand_ensemble(self, spec: RowSpec, rows: dict[str, ExpandedRow], index: RowIndex) -> list[ExpandedEnsemble]:
        """Make an ensemble at each point at which all members of `spec` have a row, and add it to `index`."""
        ensembles: dict[str, ExpandedEnsemble] = {}
        for point in index.list_points(spec.ensemble):
            members = [rows[name] for name in index.find_rows(spec.ensemble, point)]
            if len(members) < len(spec.ensemble):
                self.notes.append(
                    f"the ensemble {spec.name} is left out, since the sweep selects only some of its rows"
                )
                continue
            name = ", ".join([spec.name, *dict.fromkeys(part for member in members for part in member.label_parts)])
            full_point = {key: value for member in members for key, value in member.choice.point.items()} | point
            ensembles.setdefault(name, ExpandedEnsemble(spec, name, full_point, members))
            index.add_row(spec.name, full_point, name)
        return list(ensembles.values())

    def _build_cells(self, dataset: Dataset, choice: GridPoint) -> list[BuiltCell]:
        table = self.builder.table
        fold_config = read_fold_config(table)
        built = []
        for draw in table.grid.get(DRAW, [None]):
            point = choice.point if draw is None else choice.point | {DRAW: draw}
            merged = merge(list_override_layers(table, choice.layers, dataset.known_as, point))
            if "model" not in merged.values:
                cause = "the sweep names no model. Add 'grid: {model: [bert]}'; `mabsa list` shows them"
                raise table.merged.create_error("grid", cause)
            model = merged.values["model"].removesuffix(COLLAPSE)
            recipe = self.recipes[model]
            stacks = build_stacks(table, model, recipe, choice.layers, dataset.known_as, point)
            row_dataset = self.dataset_cache.open_dataset(table, dataset.name, merged.get_section(dataset.key))
            views = [
                (
                    self.dataset_cache.open_fold(table, row_dataset, fold_config.folds or 0, fold),
                    add_fold_layer(stacks, fold),
                )
                for fold in list_folds(fold_config)
            ] or [(row_dataset, stacks)]
            for task, (cell_dataset, cell_stacks) in product(self._select_tasks(merged.values["model"], recipe), views):
                built.append(self.builder.build(cell_dataset, task, model, recipe, cell_stacks))
        return built

    def _select_tasks(self, model: str, recipe: Recipe) -> list[Task]:
        supported_tasks = [task for task in recipe.tasks if task == "jmasa" or not model.endswith(COLLAPSE)]
        for task in self.builder.table.grid.get("task", []):
            if task not in supported_tasks:
                self.notes.append(f"{model} does not do {task}, so that pair is left out")
        return [task for task in self.tasks if task in supported_tasks]

    def _label_row(self, choice: GridPoint, built: list[BuiltCell]) -> ExpandedRow:
        table = self.builder.table
        x_key = self.builder.table.sweep.table.x
        used_keys = {setting.key for built_cell in built for setting in built_cell.difference.settings}
        changed_keys = {key for built_cell in built for key in built_cell.difference.list_changed_keys()}

        def is_in_label(key: str) -> bool:
            if key == "model" or (key == x_key and not choice.spec.published):
                return True
            if not choice.spec.name:
                return key in used_keys
            return key in changed_keys and (key == "strategy" or len(table.grid[key]) > 1)

        def format_part(key: str) -> str:
            text = format_value(choice.point[key], table.grid[key])
            return text if key in SYSTEM_KEYS else f"{format_key(key)}={text}"

        def format_label(keys: list[str]) -> str:
            model = format_part("model") if "model" in keys else ""
            parts = (format_part(key) for key in keys if key != "model")
            return ", ".join(filter(None, [model, choice.spec.name, *parts])) or built[0].cell.model

        keys = sorted(filter(is_in_label, choice.point), key=lambda key: key != "strategy")
        series = format_label([key for key in keys if key != x_key])
        return ExpandedRow(choice, built, keys, format_label(keys), series, list(map(format_part, keys)))
