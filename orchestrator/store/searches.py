"""The trials of a search, as `search.json` stores them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from trials.storage.files import read_json, write_json

SEARCH_FILE = "search.json"


class Trial(BaseModel):
    """One point of a search, with the ids of its cells and its outcome."""

    cell: str  # of the first seed, which alone decides whether the trial stops early
    other_cells: list[str] = Field(default_factory=list)  # of its further seeds
    values: dict[str, Any]
    state: Literal["unfinished", "finished", "stopped early", "collapsed", "failed"] = "unfinished"
    dev_score: float = 0.0  # the mean over its cells
    dev_deviation: float | None = None  # their sample deviation, where it has finished several
    steps: int = 0

    @property
    def cell_ids(self) -> list[str]:
        return [self.cell, *self.other_cells]


def read_trials(out: Path) -> list[Trial]:
    """Read the trials of the output directory `out`. It has none unless `tune` has run in it."""
    path = out / SEARCH_FILE
    return [Trial(**record) for record in read_json(path)] if path.exists() else []


def write_trials(out: Path, trials: Iterable[Trial]) -> None:
    """Replace the trials of the output directory `out`."""
    write_json(out / SEARCH_FILE, [trial.model_dump() for trial in trials])
