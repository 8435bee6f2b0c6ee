"""Keeps MLflow up to date from one thread of the driver. MLflow errors never interrupt training."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from time import monotonic, sleep

from orchestrator.results.measures import FilledTable
from orchestrator.settings.environment import override_environment
from orchestrator.store.directory import Store
from orchestrator.tracking.connection import get_local_uri, get_mlflow_environment, redact_password
from orchestrator.tracking.experiment import Experiment
from orchestrator.tracking.records import build_table_record
from trials.logs import logger

FLUSH_INTERVAL_SECONDS = 2
FLUSH_TIMEOUT_SECONDS = 30
"""How long the start and the end of a sweep wait for a response from MLflow."""
RETRY_DELAYS_SECONDS = (1, 1, 2, 4)
"""The delays of the final upload, indexed by consecutive attempts that wrote nothing. Retries stop after the last."""


class Tracker:
    """Logs the cells of an output directory to MLflow, from a background thread."""

    def __init__(self, store: Store) -> None:
        """Start the thread. If `MLFLOW_TRACKING_URI` is set, wait for the connection and report its failure."""
        self.exit_stack = ExitStack()
        self.exit_stack.enter_context(override_environment(get_mlflow_environment()))
        self.store = store
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or get_local_uri(store.out)
        self.dirty_cell_ids = dict.fromkeys(stored.cell.id for stored in store.list_cells())
        self.tables: list[FilledTable] = []
        self.experiment: Experiment | None = None
        self.error: Exception | None = None
        self.written_count = 0
        self.closing = threading.Event()
        self.last_progress_time = monotonic()
        self.thread = threading.Thread(target=self._run_upload_loop, daemon=True)
        self.thread.start()
        if self.uri != get_local_uri(store.out):
            self._wait_until(lambda: self.experiment is not None or self.error is not None)
            if self.experiment is None:
                logger.warning(
                    f"MLFLOW_TRACKING_URI does not work ({self._describe_error()}). "
                    "Results are still written to the output directory, and logging is retried."
                )

    def notify(self, cell_id: str) -> None:
        """Mark the cell `cell_id` as changed, so that the next flush logs it."""
        self.dirty_cell_ids[cell_id] = None

    def close(self, tables: Iterable[FilledTable]) -> None:
        """Flush the pending cells, log the runs of `tables`, and stop the thread."""
        self.dirty_cell_ids |= dict.fromkeys(stored.cell.id for stored in self.store.list_cells() if not stored.result)
        self.tables = list(tables)
        self._record_progress()
        self.closing.set()
        self._wait_until(lambda: not self.thread.is_alive())
        self.exit_stack.close()
        if self.error or self.thread.is_alive():
            logger.warning(
                f"MLflow is behind ({self._describe_error()}). `mabsa report {self.store.out}` catches it up."
            )

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition() and monotonic() - self.last_progress_time < FLUSH_TIMEOUT_SECONDS:
            self.thread.join(0.05)

    def _describe_error(self) -> str:
        message = str(self.error or f"no answer in {FLUSH_TIMEOUT_SECONDS} s")
        return redact_password(message).strip().partition("\n")[0][:300]

    def _record_progress(self) -> None:
        self.last_progress_time = monotonic()

    def _run_upload_loop(self) -> None:
        while not self.closing.is_set():
            self._try_write(is_final=False)
            self.closing.wait(FLUSH_TIMEOUT_SECONDS if self.error else FLUSH_INTERVAL_SECONDS)
        failure_count = 0
        while True:
            written_before = self.written_count
            self._try_write(is_final=True)
            failure_count = 0 if self.written_count > written_before else failure_count + 1
            if self.error is None or failure_count == len(RETRY_DELAYS_SECONDS):
                return
            sleep(RETRY_DELAYS_SECONDS[failure_count])

    def _try_write(self, is_final: bool) -> None:
        """Record a failure in `error`. The next write reads the experiment again, so that no run is created twice."""
        try:
            self._write(is_final)
            self.error = None
        except Exception as error:
            self.error = error
            self.experiment = None

    def _write(self, is_final: bool) -> None:
        experiment = self.experiment = self.experiment or Experiment(self.store, self.uri, self._record_progress)
        for cell_id in list(self.dirty_cell_ids):
            del self.dirty_cell_ids[cell_id]  # first, so that a change during the write is not lost
            try:
                stored = self.store.get(cell_id)
                experiment.write_cell(stored, "stopped" if is_final and stored.state == "unfinished" else stored.state)
            except Exception:
                self.notify(cell_id)
                raise
            self._count_write()
        while is_final and self.tables:
            experiment.write(build_table_record(self.store, self.tables[0]))
            del self.tables[0]
            self._count_write()

    def _count_write(self) -> None:
        self.written_count += 1
        self._record_progress()
