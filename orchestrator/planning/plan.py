"""The plan: everything that a sweep will do, computed before any of it starts."""

import math
from dataclasses import dataclass

from orchestrator.planning.cells import CellBuilder
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.folds import read_fold_config
from orchestrator.planning.requirements import CellRequirements, ResourceRequest
from orchestrator.planning.table_planner import CellRequest, TablePlanner
from orchestrator.settings.catalog import load_recipes
from orchestrator.settings.checks import SYSTEM_KEYS, Checker
from orchestrator.settings.difference import UsedSetting
from orchestrator.settings.layers import GRID
from orchestrator.settings.schema import Recipe
from orchestrator.settings.sweeps import TableSweep
from orchestrator.store.tables import PlannedTable
from trials.cells.cell import Cell
from trials.cells.departures import deduplicate_departures
from trials.data.corpus import Corpus
from trials.plugins.registry import Registry

MAX_CELLS = 50_000


@dataclass(frozen=True)
class Plan:
    """The tables of a sweep, with their cells and the data that those read."""

    registry: Registry
    recipes: dict[str, Recipe]
    feature_resources: ResourceRequest
    experiment: str | None  # the name that the sweep asks for in MLflow
    cells: dict[str, Cell]  # by id, as are the next two
    requirements: dict[str, CellRequirements]
    settings: dict[str, list[UsedSetting]]  # as the cell's first table gives them
    tables: list[PlannedTable]
    corpora: dict[str, Corpus]
    unmet_needs: list[str]
    notes: list[str]


def make_plan(tables: list[TableSweep], dataset_cache: DatasetCache, allow_departures: bool = False) -> Plan:
    """Plan `tables` on the datasets of `dataset_cache`. Nothing is written."""
    registry = load_registry(tables)
    recipes = load_recipes(registry)
    experiment = _get_experiment_name(tables)
    for table in tables:
        _check_table(table, recipes, registry)
    builders = (CellBuilder(table, dataset_cache.open_extras(table), registry, allow_departures) for table in tables)
    planners = [TablePlanner(builder, recipes, dataset_cache) for builder in builders]
    planned_tables = [planner.plan() for planner in planners]
    requests = _merge_requests([request for planner in planners for request in planner.cell_requests])
    unmet_needs = [*dataset_cache.unmet_needs, *(need for planner in planners for need in planner.unmet_needs)]
    notes = [*(note for planner in planners for note in planner.notes), *dataset_cache.list_notes()]
    plan = Plan(
        registry=registry,
        recipes=recipes,
        feature_resources=max(map(ResourceRequest.from_table, tables), key=lambda request: request.size),
        experiment=experiment,
        cells={cell_id: request.cell for cell_id, request in requests.items()},
        requirements={cell_id: request.requirements for cell_id, request in requests.items()},
        settings={cell_id: request.settings for cell_id, request in requests.items()},
        tables=planned_tables,
        corpora=dataset_cache.get_corpora(),
        unmet_needs=list(dict.fromkeys(unmet_needs)),
        notes=list(dict.fromkeys(notes)),
    )
    _reject_empty_selection(plan, tables)
    _reject_unused_options(plan, tables)
    return plan


def load_registry(tables: list[TableSweep]) -> Registry:
    """Run the plug-ins that any of `tables` names, and return their registry."""
    return Registry.from_names(dict.fromkeys(name for table in tables for name in table.sweep.plugins))


def _merge_requests(requests: list[CellRequest]) -> dict[str, CellRequest]:
    """Give a cell that several rows share the departures and the largest requirements of them all."""
    merged: dict[str, CellRequest] = {}
    for request in requests:
        first = merged.setdefault(request.cell.id, request)
        if first is not request:
            departures = deduplicate_departures([*first.cell.departures, *request.cell.departures])
            cell = first.cell.model_copy(update={"departures": tuple(departures)})
            merged[cell.id] = CellRequest(cell, first.requirements.merge(request.requirements), first.settings)
    return merged


def _get_experiment_name(tables: list[TableSweep]) -> str | None:
    tables_by_name = {table.sweep.experiment: table for table in tables if table.sweep.experiment}
    if len(tables_by_name) > 1:
        first, second, *_ = tables_by_name
        first_file = tables_by_name[first].file.name
        cause = f"an output directory has one experiment, but {first_file} names {first!r} and this {second!r}"
        raise tables_by_name[second].merged.create_error("experiment", cause)
    return next(iter(tables_by_name), None)


def _check_table(table: TableSweep, recipes: dict[str, Recipe], registry: Registry) -> None:
    dataset_count = max(1, len(table.sweep.datasets))
    fold_config = read_fold_config(table)
    fold_count = 1 if fold_config.fold else fold_config.folds or 1
    if len(table.sweep.table.rows) * dataset_count * fold_count * math.prod(map(len, table.grid.values())) > MAX_CELLS:
        raise table.merged.create_error("grid", f"the grid has more than the limit of {MAX_CELLS:,} cells")
    Checker(table, recipes, registry).check()


def _reject_empty_selection(plan: Plan, tables: list[TableSweep]) -> None:
    """Raise if the sweep's models, strategies and tasks select no row of any table of scores."""
    pairs = [(table, planned) for table, planned in zip(tables, plan.tables) if not planned.statistics]
    if not pairs or any(planned.list_rows() for _, planned in pairs):
        return
    table = pairs[0][0]
    if not table.merged.get_section("table"):
        raise table.merged.create_error("task", "no model of the grid supports any of its tasks. See `mabsa list`")
    selection = {key: table.grid[key] for key in (*SYSTEM_KEYS, "task") if key in table.grid}
    description = " and ".join(f"{key}={','.join(values)}" for key, values in selection.items())
    cause = f"no row of the sweep has {description or 'a task of its columns'}"
    raise table.merged.create_error(next(iter(selection), "table"), cause)


def _reject_unused_options(plan: Plan, tables: list[TableSweep]) -> None:
    """Raise if the sweep sets an option that none of its models has."""
    known_options = {option for recipe in plan.recipes.values() for option in recipe.options}
    unused_options = known_options - {option for cell in plan.cells.values() for option in cell.options}
    for table in tables if plan.cells else []:
        for key in table.merged.values:
            option = key.removeprefix(GRID)
            if option in unused_options:
                raise table.merged.create_error(key, f"no model of this sweep has the setting {option!r}")
