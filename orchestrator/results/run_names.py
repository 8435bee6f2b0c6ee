"""The name of a cell's run in the report and in MLflow, from the rows that show the cell."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.store.tables import PlannedTable
from trials.cells.cell import Cell


class RowReference(NamedTuple):
    """A row that shows a cell."""

    table: str
    row: str
    draw: int | None  # the cell's, if the row has several


def format_settings_name(cell: Cell) -> str:
    """Name the run of `cell` by its settings."""
    return f"{cell.model} {cell.strategy} {cell.task} s{cell.seed} {cell.dataset} {cell.variant}".strip()


class RunNames:
    """An index from each cell to the rows of `tables` that show it."""

    def __init__(self, tables: Iterable[PlannedTable]) -> None:
        self._rows_by_cell: dict[str, list[RowReference]] = defaultdict(list)
        for table in tables:
            for row in table.list_rows():
                has_draws = len({cell.replicate.draw for cell in row.list_cells()}) > 1
                for cell in row.list_cells():
                    draw = cell.replicate.draw if has_draws else None
                    self._rows_by_cell[cell.id].append(RowReference(table.name, row.name, draw))

    def list_rows(self, cell: Cell) -> list[RowReference]:
        """List the rows that show `cell`, in the order of their tables."""
        return self._rows_by_cell.get(cell.id, [])

    def format_name(self, cell: Cell, with_table: bool = True) -> str:
        """Name the run after its first row. A cell that no table shows is named by its settings.

        A list may truncate the name, so what is compared comes first.
        """
        if not (rows := self.list_rows(cell)):
            return format_settings_name(cell)
        table, row, draw = rows[0]
        replicate = f"seed {cell.seed}, draw {draw}" if draw else f"seed {cell.seed}"
        if cell.data.fold:
            replicate += f", fold {cell.data.fold}"
        return " · ".join([row, cell.task, replicate, cell.dataset, *([table] if with_table else [])])
