"""The Python functions that read and manage an output directory."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from orchestrator.results.spreadsheet import build_results_frame
from orchestrator.store.directory import Store
from orchestrator.workflows.api.arguments import PathLike
from orchestrator.workflows.clean import Selection, clean_directory
from orchestrator.workflows.merge import merge_directories
from orchestrator.workflows.status import read_status
from trials.errors import InputError

CELL_COLUMNS = ("dataset", "task", "model", "strategy", "variant", "seed")


def results(out: PathLike) -> pd.DataFrame:
    """Read the results of an output directory.

    Args:
        out: The output directory of a sweep.

    Returns:
        A row for each finished cell, with the columns of `results.csv`.

    Raises:
        InputError: If `out` does not exist, or is not the output directory of a sweep.
    """
    return build_results_frame(Store.open(Path(out)))


def status(out: PathLike) -> pd.DataFrame:
    """Read the progress of an output directory, in which a sweep or a search may be running.

    Args:
        out: The output directory of a sweep or a search.

    Returns:
        A row for each cell of the latest plans, with `cell`, `dataset`, `task`, `model`, `strategy`, `variant`, `seed`,
        `state` (finished, running, failed, unfinished or stopped early), `progress` from 0 to 1, `dev_score` and
        `failure`.

    Raises:
        InputError: If `out` does not exist, or is not the output directory of a sweep.
    """
    rows = []
    for cell_id, cell in read_status(Store.open(Path(out))).cells.items():
        settings = [getattr(cell.stored.cell, name) for name in CELL_COLUMNS]
        rows.append([cell_id, *settings, cell.state, cell.progress, cell.dev_score, cell.stored.failure])
    return pd.DataFrame(rows, columns=["cell", *CELL_COLUMNS, "state", "progress", "dev_score", "failure"])


def clean(
    out: PathLike,
    *,
    weights: bool = False,
    features: bool = False,
    failed: bool = False,
    cell: str | Iterable[str] | None = None,
    yes: bool = False,
) -> int:
    """Remove parts of an output directory, after logging how much that frees.

    Args:
        out: The output directory of a sweep.
        weights: Whether to remove the trained weights: those of all cells, or only of `cell`. Results stay.
        features: Whether to remove the feature cache inside `out`.
        failed: Whether to remove the failed cells, with their logs and checkpoints.
        cell: The id of a cell to remove with its result, or several ids.
        yes: Whether to skip the question on standard input.

    Returns:
        The number of bytes freed, which is 0 if the answer was no.

    Raises:
        InputError: If nothing is selected, a cell does not exist, the feature cache lies outside `out`, a sweep is
            running in `out`, or standard input gives no answer.
    """
    cell_ids = [] if cell is None else [cell] if isinstance(cell, str) else list(cell)
    if cell is not None and not cell_ids:  # with `weights`, it would stand for all cells
        raise InputError("cell is empty. Give the id of a cell, or leave the argument out.")
    return clean_directory(Path(out), Selection(weights, features, failed, cell_ids), is_confirmed=yes)


def merge(*directories: PathLike, to: PathLike) -> pd.DataFrame:
    """Copy the cells and tables of several output directories into one, and write its tables and report.

    Args:
        directories: The output directories to copy from.
        to: A new directory, or an output directory to add to.

    Returns:
        A row for each finished cell of `to`, with the columns of `results.csv`.

    Raises:
        InputError: If two results of one cell disagree, a network has two commits, or a sweep is running in one of the
            directories. Nothing is copied then.
    """
    return build_results_frame(merge_directories(list(map(Path, directories)), Path(to)))
