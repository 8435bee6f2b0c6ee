"""Reads a stored table of any released format."""

from collections.abc import Callable
from typing import Any

from orchestrator.store.tables import STATISTICS, Column, PlannedCell, PlannedTable, Replicate
from trials.cells.cell import Cell

FORMAT_1_SYNTHETIC_DEPARTURE = "The data is synthetic"


def read_table(stored: dict[str, Any], read_cell: Callable[[str], Cell]) -> PlannedTable:
    """Return the table of a file in `plans/`. `read_cell` looks up a cell of the same directory by its id."""
    if "format" not in stored:
        stored = _migrate_format_1(stored, read_cell)
    if stored.get("format", 1) <= 2:
        stored = _migrate_format_2(stored)
    return PlannedTable.model_validate(stored)


def _migrate_format_1(table: dict[str, Any], read_cell: Callable[[str], Cell]) -> dict[str, Any]:
    """Format 1 keyed a row's cells by `SEED/DRAW`, with draws from 0, and left departures to the cells."""
    table_cells = []
    for section in table["sections"]:
        section["noise"] = {name.rpartition(".")[2]: feature for name, feature in section["noise"].items()} or None
        section_cells = []
        for row in section["rows"]:
            ids_by_task = row["cells"]
            row["cells"] = []
            row["departures"] = {}
            for task, ids_by_replicate in ids_by_task.items():
                for replicate, cell_id in ids_by_replicate.items():
                    seed, draw = map(int, replicate.split("/"))
                    row["cells"].append(PlannedCell(task, Replicate(seed, draw + 1), cell_id))
                cells = list(map(read_cell, ids_by_replicate.values()))
                row["departures"][task] = list(dict.fromkeys(item for cell in cells for item in cell.departures))
                section_cells += cells
        descriptions = {departure.description for cell in section_cells for departure in cell.departures}
        section["synthetic"] = FORMAT_1_SYNTHETIC_DEPARTURE in descriptions
        table_cells += section_cells
    columns = [Column.from_name(task, name) for task, name in table["columns"]]
    is_quick = any(cell.profile == "quick" for cell in table_cells)
    return table | {"columns": columns or STATISTICS, "statistics": not columns, "quick": is_quick}


def _migrate_format_2(table: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had one type for all rows, and a sentence for those that show the same cells."""
    for section in table["sections"]:
        for row in section["rows"]:
            row["kind"] = _infer_row_kind(row, table["statistics"])
            row["is_from_paper"] = table.get("from_paper", False)
            row["member"] = row.get("ensemble_of")
            row["scores"] = row.get("imported", {})
            if row.get("identical"):
                row["identical_rows"] = [other["name"] for other in section["rows"] if other["cells"] == row["cells"]]
    return table


def _infer_row_kind(row: dict[str, Any], is_statistics: bool) -> str:
    if is_statistics:
        return "statistics"
    if row.get("ensemble_of"):
        return "ensemble"
    if row.get("imported"):
        return "imported"
    return "trained" if row["cells"] or row.get("not_run") else "cited"
