"""The datasets of a plan. Each is read once, however many tables and rows use it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.planning.datasets import Dataset, add_fetched_files, open_dataset, open_extra
from orchestrator.planning.folds import read_fold_config
from orchestrator.planning.partition import create_folds
from orchestrator.settings.catalog import get_data_directory, load_benchmarks
from orchestrator.settings.layers import flatten
from orchestrator.settings.schema import DatasetFiles
from orchestrator.settings.sweeps import TableSweep
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS
from trials.errors import InputError, suggest_name


class DatasetCache:
    """Opens datasets, and records those that are missing."""

    def __init__(
        self, allow_missing: bool = False, splits: tuple[str, ...] = SPLITS, synthetic_path: Path | None = None
    ) -> None:
        """Only `splits` are read. With `allow_missing`, a dataset that is absent is planned all the same."""
        self.allow_missing = allow_missing
        self.splits = splits
        self.synthetic_path = synthetic_path
        self.opened: dict[tuple[str, DatasetFiles], Dataset] = {}
        self.folds: dict[tuple[str, DatasetFiles, int], list[Dataset]] = {}
        self.unmet_needs: list[str] = []

    def get_corpora(self) -> dict[str, Corpus]:
        """Return the corpus of each opened dataset by its id, in both the forms that tasks read."""
        datasets = [*self.opened.values(), *(fold for folds in self.folds.values() for fold in folds)]
        forms = (dataset.resolve_for_task(task) for dataset in datasets for task in ("jmasa", "masc"))
        return {dataset.corpus.id: dataset.corpus for dataset in forms if dataset.corpus}

    def list_notes(self) -> list[str]:
        """List a note for each synthetic dataset."""
        names = (dataset.name for dataset in self.opened.values() if dataset.files.synthetic)
        return [f"The {name} data is synthetic: generated posts over real photographs" for name in names]

    def open_table_datasets(self, table: TableSweep) -> list[Dataset]:
        """Open the datasets that the grid of `table` selects, or else all that it declares."""
        files_by_name = table.sweep.datasets
        merged = table.merged
        if not files_by_name:
            raise merged.create_error(
                "datasets", "the sweep names no dataset. Add 'datasets: {mine: {path: DIRECTORY}}'"
            )
        names = [str(name) for name in table.grid.get("dataset", files_by_name)]
        for name in names:
            if name not in files_by_name:
                raise merged.create_error("dataset", f"unknown dataset {name!r}. {suggest_name(name, files_by_name)}")
            if not (files_by_name[name].path or files_by_name[name].train or files_by_name[name].synthetic):
                raise merged.create_error(f"datasets.{name}", f"datasets.{name}.path is missing")
        datasets = [self.open_dataset(table, name) for name in names]
        required_splits = ("train", "dev") if read_fold_config(table).folds else self.splits
        for dataset in datasets:
            _require_splits(dataset, required_splits)
        return datasets

    def open_fold(self, table: TableSweep, dataset: Dataset, fold_count: int, fold: int) -> Dataset:
        """Return `dataset` with the training posts of `fold` held out.

        They become its test split. A cache that opens no test split discards them.
        """
        if dataset.corpus is None:
            return dataset
        key = (dataset.name, dataset.files, fold_count)
        if key not in self.folds:
            try:
                corpora = create_folds(dataset.corpus, fold_count)
            except InputError as error:
                cause = f"data.folds={fold_count} is too high for {dataset.name}: {error}"
                raise table.merged.create_error("data.folds", cause) from None
            split_rows = {split: dataset.split_rows[split] for split in ("train", "dev")}
            corpora = [
                replace(corpus, splits={name: corpus.splits[name] for name in self.splits}) for corpus in corpora
            ]
            self.folds[key] = [replace(dataset, corpus=corpus, split_rows=split_rows) for corpus in corpora]
        return self.folds[key][fold - 1]

    def open_dataset(self, table: TableSweep, name: str, side_files: Mapping[str, Any] | None = None) -> Dataset:
        """Open the dataset `name` of `table`.

        `side_files` replace some of the files that the sweep gives this dataset.
        """
        files = table.sweep.datasets[name]
        if side_files:
            files = table.merged.validate(DatasetFiles, flatten(files.model_dump()) | dict(side_files))
        if (name, files) not in self.opened:
            self.opened[name, files] = self._read_dataset(name, files)
        return self.opened[name, files]

    def open_extras(self, table: TableSweep) -> dict[str, Dataset]:
        """Open the extra corpora that `table` declares, by role."""
        files_by_role = {role: files for role, files in table.sweep.extras if files}
        for role, files in files_by_role.items():
            if (f"extras.{role}", files) not in self.opened:
                self.opened[f"extras.{role}", files] = open_extra(role, files)
        return {role: self.opened[f"extras.{role}", files] for role, files in files_by_role.items()}

    def _read_dataset(self, name: str, files: DatasetFiles) -> Dataset:
        if files.synthetic:
            files = files.model_copy(update={"path": self.synthetic_path})
        if files.path and not files.path.exists() and (self.allow_missing or files.path == get_data_directory() / name):
            return self._create_missing_dataset(name, files)
        return open_dataset(name, files, split_names=self.splits)

    def _create_missing_dataset(self, name: str, files: DatasetFiles) -> Dataset:
        """A benchmark is planned as if it held what `data fetch` brings."""
        remedy = f"Key: datasets.{name}.path"
        if name in load_benchmarks():
            remedy = f"`mabsa data fetch {name}` downloads it. {remedy}"
            files = add_fetched_files(files, files.path or Path())
        self.unmet_needs.append(f"The dataset {name} is not at {files.path}. {remedy}")
        return Dataset(name, files, None)


def _require_splits(dataset: Dataset, splits: tuple[str, ...]) -> None:
    for split in splits:
        if dataset.corpus and not any(post.annotated for post in dataset.corpus.splits.get(split, [])):
            remedy = f"Name one in {dataset.key}.{split}, or make one with `mabsa data split`"
            raise InputError(f"{dataset.files.path or dataset.name} has no {split} split with aspects. {remedy}")
