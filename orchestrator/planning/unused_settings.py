"""Finds the settings that the user gave, and that change no cell of the plan."""

from collections.abc import Iterator

from orchestrator.planning.plan import Plan
from orchestrator.settings.catalog import list_sweep_files
from orchestrator.settings.layers import GRID, merge
from orchestrator.settings.schema import SECTIONS
from orchestrator.settings.sweeps import TableSweep
from trials.cells.cell import Cell

ZERO_SHOT_TRAINING_KEYS = ("train.epochs", "train.batch_size", "train.precision")


def describe_unused_settings(plan: Plan, tables: list[TableSweep]) -> list[str]:
    """Return a note for each such setting. It is no error, since `model=` or `strategy=` may have left out its rows."""
    if not plan.cells:
        return []
    used_keys = {key for cell in plan.cells.values() for key in _iter_used_keys(cell, plan)}
    conditional_options = {name for cell in plan.cells.values() for name in plan.recipes[cell.model].unused_when}
    checked_sections = set(SECTIONS) | conditional_options
    if any(section.noise for table in plan.tables for section in table.sections):
        checked_sections.remove("features")  # a table's noise levels read them too
    tasks = {cell.task for cell in plan.cells.values()}
    notes = {}
    for table in tables:
        layer = merge(table.overrides) if table.name in list_sweep_files() else table.merged
        for layer_key in layer.values:
            key = layer_key.removeprefix(GRID)
            if key.partition(".")[0] in checked_sections and key not in used_keys:
                notes[key] = f"{layer.get_source(layer_key)}: {key} has no effect on any cell of this sweep"
        for task in layer.values.get("grid.task", []):
            if task not in tasks:
                notes[task] = f"{layer.get_source('task')}: no cell of this sweep does the task {task}"
    return list(notes.values())


def _iter_used_keys(cell: Cell, plan: Plan) -> Iterator[str]:
    """Yield the keys of the settings that reach `cell`, except those that another of its settings disables."""
    is_disabled = {
        "train.eps": cell.train.optimizer == "sgd",
        "train.auxiliary_factor": len(cell.content.data) == 1,  # it has no extra corpus
        "data.swapped": not cell.data.images,
    }
    values = cell.options | {"task": cell.task}
    for option, conditions in plan.recipes[cell.model].unused_when.items():
        is_disabled[option] = any(values[name] == value for name, value in conditions.items())
    for key in (setting.key for setting in plan.settings[cell.id]):
        needs_training = key.startswith("train.") and key not in ZERO_SHOT_TRAINING_KEYS
        if not is_disabled.get(key) and (cell.train.epochs or not needs_training):
            yield key
