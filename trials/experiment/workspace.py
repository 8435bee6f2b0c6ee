"""The layout of an output directory."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from trials.cells.cell import Cell
from trials.cells.migration import read_cell, read_result
from trials.cells.records import History, Prediction, Result, parse_predictions
from trials.data.corpus import Corpus
from trials.features.cache import FeatureCache
from trials.storage.files import read_json, write_json


class CellFiles:
    """The files in one cell's directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.cell = directory / "cell.json"
        self.history = directory / "history.json"
        self.log = directory / "train.log"  # what the cell's code printed
        self.lock = directory / ".lock"  # held by the process that is training the cell
        self.checkpoint = directory / "checkpoint.pt"
        self.weights = directory / "weights.safetensors"
        self.provisional = directory / "weights.provisional"  # the weights stay only until another seed does better
        self.setup = directory / "setup.json"
        self.predictions = directory / "predictions.jsonl"
        self.dev_predictions = directory / "dev_predictions.jsonl"  # of the best weights
        self.noise = directory / "noise.json"
        self.failure = directory / "failure.json"
        self.result = directory / "result.json"  # written last: a cell is finished when this exists

    def read_cell(self) -> Cell:
        """Read the cell, migrated to the current format."""
        return read_cell(read_json(self.cell))

    def read_result(self) -> Result | None:
        """Read the result, or return None if the cell is not finished."""
        return read_result(self.result) if self.result.exists() else None

    def read_history(self) -> History:
        """Read the history, or return an empty one if its file is missing or incomplete."""
        try:
            return History.model_validate(read_json(self.history))
        except (FileNotFoundError, ValueError):  # it is written without waiting for the disk
            return History()

    def read_predictions(self) -> list[Prediction]:
        """Read the predictions for the test split."""
        return parse_predictions(self.predictions.read_bytes())


@dataclass(frozen=True)
class Workspace:
    """An output directory and its feature cache."""

    out: Path
    features: Path

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache(self.features)

    def get_cell_files(self, cell_id: str) -> CellFiles:
        """Return the files of the cell `cell_id`."""
        return CellFiles(self.out / "cells" / cell_id)

    def get_stage_path(self, key: str) -> Path:
        """Return the path of the cached weights of the stage `key`."""
        return self.features / "stages" / f"{key}.safetensors"

    def save_corpus(self, corpus: Corpus) -> None:
        """Write the snapshot of `corpus`."""
        write_json(self.out / "datasets" / f"{corpus.id}.json", corpus.to_json())

    def read_corpus(self, corpus_id: str) -> Corpus:
        """Read the snapshot `corpus_id`. It is cached in memory until its file changes."""
        path = self.out / "datasets" / f"{corpus_id}.json"
        return _read_corpus(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read_corpus(path: Path, _version: int) -> Corpus:
    return Corpus.from_json(read_json(path))
