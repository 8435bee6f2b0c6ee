"""Checks the `table` section as a whole: the rows that its rows name, and keys that would have no effect."""

from collections.abc import Collection

from orchestrator.settings.checks import COLLAPSE
from orchestrator.settings.schema import RowSpec
from orchestrator.settings.sweeps import TableSweep
from trials.errors import create_unknown_name_error

SCORE_TABLE_KEYS = ("gains", "protocol", "rates", "x")
SCORE_ROW_KEYS = ("baseline", "predictions", "ensemble", "cited")
"""A statistics table reads neither these keys of a row, nor `SCORE_TABLE_KEYS`."""
TRAINED_ROW_KEYS = ("only_on", "departures", "split")


def check_table_section(table: TableSweep) -> None:
    """Raise an `InputError` at the first key of the `table` section that names no suitable row, or has no effect."""
    spec = table.sweep.table
    for key in SCORE_TABLE_KEYS:
        if spec.statistics and getattr(spec, key):
            raise table.merged.create_error(f"table.{key}", f"table.{key} has no effect with table.statistics")
    # A later layer may draw a file's curve as bars, or not at all.
    layers = [table.file, *table.overrides]
    last_plot_layer = next((layer for layer in layers[::-1] if {"table.plot", "table.x"} & layer.values.keys()), None)
    if spec.x and spec.plot != "curve" and last_plot_layer and "table.x" in last_plot_layer.values:
        raise table.merged.create_error("table.x", "table.x has no effect without table.plot: curve")
    has_baseline = any(row.baseline for row in spec.rows) or len(table.grid.get("strategy", [])) > 1
    if spec.gains and not has_baseline:
        cause = "table.gains has no effect, since no row has a baseline and the grid compares no strategies"
        raise table.merged.create_error("table.gains", cause)
    _check_rates(table)
    for index, row in enumerate(spec.rows):
        _check_row(table, f"table.rows.{index}", row)


def _check_rates(table: TableSweep) -> None:
    """Where each row names its model, no override can add one."""
    spec = table.sweep.table
    models = {(row.model_extra or {}).get("model") for row in spec.rows if not row.trains_nothing}
    if None in models or any(row.only_on or "model" in row.departures for row in spec.rows):
        return
    for model in spec.rates:
        if models.isdisjoint((model, model + COLLAPSE)):
            key = f"table.rates.{model}"
            raise table.merged.create_error(key, f"{key} has no effect, since no row has model: {model}")


def _check_row(table: TableSweep, key: str, row: RowSpec) -> None:
    spec = table.sweep.table
    for applies, names, context in (
        (spec.statistics, SCORE_ROW_KEYS, "with table.statistics"),
        (row.trains_nothing, TRAINED_ROW_KEYS, "in a row that trains nothing"),
        (row.cited, ("baseline",), "in a cited row, which has no runs to test"),
    ):
        for name in names:
            if applies and getattr(row, name):
                raise table.merged.create_error(f"{key}.{name}", f"{name} has no effect {context}")
    if row.cited and not row.published:
        raise table.merged.create_error(key, f"the cited row {row.name!r} needs published values")
    for other in spec.rows:
        if other.cited and other.name in row.baseline:
            cause = f"the baseline {other.name!r} is a cited row, which has no runs to test against"
            raise table.merged.create_error(f"{key}.baseline", cause)
    other_rows = [other for other in spec.rows if other.name and other is not row]
    _check_names(table, f"{key}.baseline", "baseline", row.baseline, [other.name for other in other_rows])
    trained_names = [other.name for other in other_rows if not other.trains_nothing]
    _check_names(table, f"{key}.ensemble", "trained row", row.ensemble, trained_names)


def _check_names(table: TableSweep, key: str, kind: str, names: tuple[str, ...], known_names: Collection[str]) -> None:
    for name in names:
        if name not in known_names:
            raise table.merged.create_error(key, create_unknown_name_error(kind, name, known_names))
        if names.count(name) > 1:
            raise table.merged.create_error(key, f"{key.rpartition('.')[2]} lists the row {name!r} twice")
