"""The output directory, as the driver reads and writes it."""

import os
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel

from orchestrator.store.migration import read_table
from orchestrator.store.tables import PlannedTable
from trials.cells.cell import DATASET, Cell
from trials.cells.departures import Departure, deduplicate_departures
from trials.cells.records import Result
from trials.cells.scoring import compute_constant_score
from trials.cells.settings import DataConfig, Task
from trials.data.dataset import require_path
from trials.data.views import apply_data_config
from trials.errors import InputError
from trials.experiment.workspace import CellFiles, Workspace
from trials.features.cache import RELEASED_ID_FORMAT
from trials.logs import logger
from trials.storage.files import FORMAT, check_format, read_json, write_json, write_text

METADATA_FILE = "mabsa.json"
LAST_RELEASED_ID_FORMAT = 2
SCORE_TOLERANCE = 1e-9
MANAGED_NAMES = (
    *("results.csv", "report.html", "unreadable_images.csv", "feature_actors.json", "trials.csv", "search.json"),
    *("tables", "cells", "plans", "synthetic", ".tune"),
)
"""A sweep may replace or delete these, so a directory that holds one and has no metadata file is rejected."""


class OutputMetadata(BaseModel):
    """The content of an output directory's `mabsa.json`."""

    format: int = FORMAT
    experiment: str  # a unique name for the directory, which is also its experiment's unless a sweep names one
    named_experiment: str | None = None
    features: str | None = None  # the feature cache, where it lies elsewhere
    has_released_ids: bool = False  # its cells and features have the ids of formats 1 and 2


@dataclass
class StoredCell:
    """A cell as it stands in the directory."""

    cell: Cell
    files: CellFiles
    result: Result | None
    failure: str | None

    @property
    def state(self) -> str:
        return "finished" if self.result else "failed" if self.failure else "unfinished"

    @property
    def rank(self) -> tuple[float, int]:
        """The sort key of a finished cell. It is higher for a better dev score, and then for an earlier seed."""
        assert self.result
        return self.result.dev_score, -self.cell.seed

    @property
    def has_weights(self) -> bool:
        return self.files.weights.exists()


class _CellUsage(NamedTuple):
    """A row of a table that shows a cell."""

    table: str
    departures: list[Departure]


def _read_metadata(out: Path) -> dict[str, Any]:
    """Read the metadata file, if `out` has one.

    It is empty in a feature cache of format 1, which is no sweep's directory.
    """
    return read_json(out / METADATA_FILE) if (out / METADATA_FILE).exists() else {}


class Store:
    """Reads and writes the cells, tables and metadata of an output directory."""

    def __init__(self, out: Path, features: Path | None = None) -> None:
        self.out = out.absolute()
        if stored := _read_metadata(self.out):
            check_format(self.out, stored["format"])
            self.metadata = OutputMetadata(**stored)
        else:
            self.metadata = OutputMetadata(experiment=f"{self.out.name}-{secrets.token_hex(3)}")
            conflicts = [name for name in MANAGED_NAMES if (self.out / name).exists()]
            if conflicts and not (self.out / METADATA_FILE).exists():
                raise InputError(
                    f"{self.out} is not a sweep's directory, and its {conflicts[0]} would be lost. Name another."
                )
        if features:
            self.metadata.features = str(features.absolute())
        self.workspace = Workspace(self.out, self.out / (self.metadata.features or "features"))
        if self.metadata.format <= LAST_RELEASED_ID_FORMAT or self.workspace.cache.format == RELEASED_ID_FORMAT:
            self.metadata.has_released_ids = True
        self._finished: dict[str, StoredCell] = {}
        self._constant_scores: dict[tuple[str, DataConfig, Task], float] = {}

    @classmethod
    def open(cls, out: Path) -> "Store":
        """Open `out`, which must already be the output directory of a sweep."""
        if not _read_metadata(require_path(out)) and not ((out / METADATA_FILE).exists() and (out / "plans").exists()):
            raise InputError(f"{out} is not the output directory of a sweep")
        return cls(out)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the directory's exclusive lock, and write its metadata.

        The system releases the lock when its process dies, however that happens.
        """
        self.out.mkdir(parents=True, exist_ok=True)
        with self._acquire_lock():
            self.metadata.experiment = _read_metadata(self.out).get("experiment", self.metadata.experiment)
            self._write_metadata()
            yield

    def lock_for_reading(self) -> AbstractContextManager[Any]:
        """Return a context that holds the lock of an existing directory, without changing its metadata."""
        if os.access(self.out, os.W_OK):
            return self._acquire_lock()
        logger.warning(f"Note: {self.out} is read-only, so it is read without its lock")
        return nullcontext()

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        lock = FileLock(self.out / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"a sweep is running in {self.out}. Wait for it, or use another directory.") from None
        try:
            yield
        finally:
            lock.release()

    def adopt_released_ids(self) -> None:
        """Plan with the ids of formats 1 and 2 from now on, since the directory receives cells that have them."""
        self.metadata.has_released_ids = True
        self._upgrade_format()
        self._write_metadata()

    def set_experiment_name(self, name: str) -> None:
        """Record `name` as the directory's experiment in MLflow."""
        self.metadata.named_experiment = name
        self._upgrade_format()
        self._write_metadata()

    @property
    def experiment(self) -> str:
        return self.metadata.named_experiment or self.metadata.experiment

    @property
    def directories(self) -> list[Path]:
        return [self.out, self.workspace.features]

    def _write_metadata(self) -> None:
        write_json(self.out / METADATA_FILE, self.metadata.model_dump(exclude_none=True))

    def prepare(self, cell: Cell) -> None:
        """Write the record of `cell`, and delete its failure and partial files, so that it can be run or rerun."""
        files = self.workspace.get_cell_files(cell.id)
        for stale in (files.failure, *files.directory.glob(".*.partial")):
            stale.unlink(missing_ok=True)
        self._upgrade_format()
        write_text(files.cell, cell.model_dump_json(indent=1))
        self.invalidate(cell.id)

    def _upgrade_format(self) -> None:
        """Once the directory holds a file of the current format, older versions must refuse it."""
        if self.metadata.format < FORMAT:
            self.metadata.format = FORMAT
            self._write_metadata()

    def invalidate(self, cell_id: str) -> None:
        """Read this cell from the disk the next time, since its result may have been replaced."""
        self._finished.pop(cell_id, None)

    def get(self, cell_id: str) -> StoredCell:
        """Return the cell `cell_id`, with its result or failure. Finished cells are cached."""
        if stored := self._finished.get(cell_id):
            return stored
        files = self.workspace.get_cell_files(cell_id)
        result = files.read_result()
        failure = read_json(files.failure)["cause"] if files.failure.exists() else None
        stored = StoredCell(files.read_cell(), files, result, failure)
        if result:
            self._finished[cell_id] = stored
        return stored

    def list_cells(self, finished: bool = False) -> list[StoredCell]:
        """List all cells, or only the `finished` ones."""
        files = (self.out / "cells").glob("*/result.json" if finished else "*/cell.json")
        cells = [self.get(path.parent.name) for path in files]
        keys = ("dataset", "task", "model", "variant", "strategy", "seed", "id")
        return sorted(cells, key=lambda stored: [getattr(stored.cell, key) for key in keys])

    def list_table_cells(self) -> list[StoredCell]:
        """List the cells of each table's latest plan. Others are left from earlier settings, data or plug-ins."""
        planned_ids = {cell for table in self.list_tables() for cell in table.get_cell_ids()}
        return [stored for stored in self.list_cells() if stored.cell.id in planned_ids]

    @cached_property
    def _usages_by_cell(self) -> dict[str, list[_CellUsage]]:
        usages = defaultdict(list)
        for table in self.list_tables():
            for row in table.list_rows():
                for cell in row.list_cells():
                    usages[cell.id].append(_CellUsage(table.name, row.departures[cell.task]))
        return dict(usages)

    def list_tables_of_cell(self, cell_id: str) -> list[str]:
        """List the names of the tables that show the cell `cell_id`."""
        return list(dict.fromkeys(usage.table for usage in self._usages_by_cell.get(cell_id, [])))

    def list_departures(self, stored: StoredCell) -> list[Departure]:
        """Join the departures of every row that shows the cell. One that no table names keeps its own."""
        planned = stored.cell.departures
        if usages := self._usages_by_cell.get(stored.cell.id):
            planned = tuple(departure for usage in usages for departure in usage.departures)
        return deduplicate_departures([*planned, *(stored.result.departures if stored.result else [])])

    def is_collapsed(self, stored: StoredCell) -> bool:
        """Return whether the cell has finished with a dev score no better than that of a constant prediction."""
        if stored.result is None:
            return False
        cell = stored.cell
        key = (cell.corpora[DATASET], cell.data, cell.task)
        if key not in self._constant_scores:
            corpus = self.workspace.read_corpus(cell.corpora[DATASET])
            posts = apply_data_config(corpus, cell.data, cell.seed, cell.task)["dev"]
            polarities = [aspect.polarity for post in posts for aspect in post.aspects]
            self._constant_scores[key] = compute_constant_score(cell.task, polarities)
        return stored.result.dev_score <= self._constant_scores[key] + SCORE_TOLERANCE

    def save_table(self, table: PlannedTable) -> None:
        """Write `table` to `plans/`, replacing its earlier plan."""
        self._upgrade_format()
        write_text(self.out / "plans" / f"{table.name}.json", table.model_dump_json())
        self.__dict__.pop("_usages_by_cell", None)

    def list_tables(self) -> list[PlannedTable]:
        """List the tables by directory, with table9 before table10."""
        paths = (self.out / "plans").rglob("*.json")
        tables = [read_table(read_json(path), lambda cell_id: self.get(cell_id).cell) for path in paths]
        return sorted(tables, key=lambda table: (table.name.rpartition("/")[0], len(table.name), table.name))
