"""The cross-validation settings of a table. All its rows share them, so that they are tested on the same posts."""

from dataclasses import replace

from orchestrator.settings.layers import GRID, SettingsLayer, flatten
from orchestrator.settings.precedence import Stacks
from orchestrator.settings.sweeps import TableSweep
from orchestrator.store.tables import Column
from trials.cells.settings import DataConfig

FOLD_KEYS = ("data.folds", "data.fold")


def read_fold_config(table: TableSweep) -> DataConfig:
    """Return the `folds` and `fold` of `table`, with the defaults of the other data settings."""
    values = {key: value for key, value in table.merged.get_section("data").items() if f"data.{key}" in FOLD_KEYS}
    return table.merged.validate(DataConfig, values, "data.")


def list_folds(config: DataConfig) -> list[int]:
    """List the folds to run, counted from 1. There are none without cross-validation."""
    return [config.fold] if config.fold else list(range(1, (config.folds or 0) + 1))


def add_fold_layer(stacks: Stacks, fold: int) -> Stacks:
    """Return `stacks` with `data.fold` set. `data.folds` is the departure, so the published stack gets it too."""
    layer = SettingsLayer("the cross-validation", {"data.fold": fold})
    return replace(stacks, actual=[*stacks.actual, layer], published=[*stacks.published, layer])


def check_fold_settings(table: TableSweep, columns: list[Column]) -> None:
    """Raise an `InputError` if the rows of `table` differ in their folds, or need the dataset's test split."""
    spec = table.sweep.table
    merged = table.merged
    sections = [spec.protocol, table.sweep.search]
    sections += [part for row in spec.rows for part in (row.model_extra or {}, row.departures, *row.only_on.values())]
    for key in FOLD_KEYS:
        if GRID + key in merged.values or any(key in flatten(section) for section in sections):
            raise merged.create_error(
                key, f"{key} takes one value for the whole sweep, so that all rows are comparable"
            )
    config = read_fold_config(table)
    if config.fold and config.fold > (config.folds or 0):
        raise merged.create_error("data.fold", f"data.fold={config.fold} needs data.folds of at least {config.fold}")
    for is_present, name in (
        (spec.statistics, "a statistics table"),
        (any(row.predictions for row in spec.rows), "a row of imported predictions"),
        (any(column.level for column in columns), "a column by noise level"),
    ):
        if config.folds and is_present:
            raise merged.create_error("data.folds", f"data.folds replaces the dataset's test split, which {name} reads")
