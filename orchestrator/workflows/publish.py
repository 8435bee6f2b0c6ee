"""Keeps the views of an output directory up to date while cells finish, and completes them at the end."""

from contextlib import ExitStack, suppress
from time import monotonic

from orchestrator.report.page import write_report
from orchestrator.results.figures import write_figure
from orchestrator.results.filling import fill_table
from orchestrator.results.formats import write_table
from orchestrator.results.measures import FilledTable
from orchestrator.results.spreadsheet import build_results_frame
from orchestrator.store.csv_files import write_csv
from orchestrator.store.directory import Store
from orchestrator.store.tables import PlannedTable
from orchestrator.tracking.tracker import Tracker
from trials.errors import InputError

RESULTS_INTERVAL_SECONDS = 20


def publish(store: Store) -> None:
    """Write every view from what is finished. A running sweep stays MLflow's only writer."""
    with ExitStack() as stack:
        track = False
        with suppress(InputError):
            stack.enter_context(store.lock())
            track = True
        stack.enter_context(Publisher(store, track))


class Publisher:
    """A context manager that updates the tables, `results.csv` and MLflow, and writes the report on exit."""

    def __init__(self, store: Store, track: bool = True) -> None:
        self.store = store
        self.tracker = Tracker(store) if track else None
        self.last_write_time = monotonic()
        self.pending_ids_by_table = [
            (table, {cell_id for cell_id in table.get_cell_ids() if not store.get(cell_id).result})
            for table in store.list_tables()
        ]

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        tables = []
        try:
            self._write_results()
            tables = [self._write_table(table) for table, _ in self.pending_ids_by_table]
            write_report(self.store, tables)
        finally:
            if self.tracker:
                self.tracker.close(tables)

    def notify(self, cell_id: str, has_ended: bool) -> None:
        """Record that a cell has progressed or ended, and write each table that it completes."""
        if self.tracker:
            self.tracker.notify(cell_id)
        if not has_ended:
            return
        with suppress(OSError):  # a full disk is reported as the failure of the affected cells
            for table, pending_ids in self.pending_ids_by_table:
                if cell_id in pending_ids:
                    pending_ids.remove(cell_id)
                    if not pending_ids:
                        self._write_table(table)
            if monotonic() - self.last_write_time > RESULTS_INTERVAL_SECONDS:
                self._write_results()

    def _write_results(self) -> None:
        write_csv(build_results_frame(self.store), self.store.out / "results.csv")
        self.last_write_time = monotonic()

    def _write_table(self, table: PlannedTable) -> FilledTable:
        filled = fill_table(table, self.store)
        write_table(filled, self.store.out / "tables")
        if filled.has_figure:
            write_figure(filled, self.store.out / "tables")
        return filled
