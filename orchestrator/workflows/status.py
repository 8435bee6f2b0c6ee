"""`status`: the state and the progress of the cells that an output directory's latest plans hold."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.store.directory import Store, StoredCell
from orchestrator.store.searches import read_trials
from trials.experiment.activity import is_running

State = Literal["finished", "running", "failed", "unfinished", "stopped early"]


@dataclass(frozen=True)
class CellStatus:
    """The state of one cell, and how far it has trained."""

    stored: StoredCell
    state: State
    progress: float  # the fraction of its turns that it has completed
    dev_score: float | None  # its result's, or else its best so far


@dataclass(frozen=True)
class Status:
    """The planned cells of an output directory."""

    cells: dict[str, CellStatus]  # by id
    ids_by_table: dict[str, set[str]]  # the trials of a search count as the table `(search)`


def read_status(store: Store) -> Status:
    """Read the state of each cell that a table or a search holds. Cells of earlier settings are left out."""
    ids_by_table = {table.name: table.get_cell_ids() for table in store.list_tables()}
    trials = read_trials(store.out)
    if trials:
        ids_by_table["(search)"] = {cell_id for trial in trials for cell_id in trial.cell_ids}
    stopped_ids = {cell_id for trial in trials if trial.state == "stopped early" for cell_id in trial.cell_ids}
    planned_ids = set().union(*ids_by_table.values())
    cells = {
        stored.cell.id: _read_cell_status(stored, stored.cell.id in stopped_ids)
        for stored in store.list_cells()
        if stored.cell.id in planned_ids
    }
    return Status(cells, ids_by_table)


def _read_cell_status(stored: StoredCell, is_stopped: bool) -> CellStatus:
    state: State = "stopped early" if is_stopped else "unfinished"
    if is_running(stored.files):
        state = "running"
    elif stored.result:
        return CellStatus(stored, "finished", 1.0, stored.result.dev_score)
    elif stored.failure:
        state = "failed"
    history = stored.files.read_history()
    best_score = max((turn.dev_score for turn in history.history), default=None)
    return CellStatus(stored, state, len(history.history) / max(history.turns, 1), best_score)
