"""`clean`: remove weights, cached features or cells from an output directory."""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.execution.progress import format_count, format_size
from orchestrator.store.directory import Store
from orchestrator.store.searches import read_trials, write_trials
from trials.errors import InputError
from trials.logs import logger

CACHE_PATTERNS = ("v[0-9]", "stages")
"""What `--features` removes of a feature cache. The commits of its networks stay."""


@dataclass(frozen=True)
class Selection:
    """The options of `clean`. With `weights`, `cell_ids` says whose weights are removed, and those cells stay."""

    weights: bool = False
    features: bool = False
    failed: bool = False
    cell_ids: Collection[str] = ()


@dataclass(frozen=True)
class Removal:
    """Files and directories that are removed for one reason, in this order."""

    description: str
    paths: list[Path]

    @cached_property
    def byte_count(self) -> int:
        files = (file for path in self.paths for file in ([path, *path.rglob("*")] if _is_directory(path) else [path]))
        return sum(file.lstat().st_size for file in files if not _is_directory(file))


def clean_directory(out: Path, selection: Selection, is_confirmed: bool) -> int:
    """Remove `selection` from `out`, and return the bytes freed. Unless `is_confirmed`, ask on standard input first."""
    if not (selection.weights or selection.features or selection.failed or selection.cell_ids):
        raise InputError("name what to remove: --weights, --features, --failed or --cell ID")
    store = Store.open(out)
    with store.lock():
        cell_ids = _select_cells(store, selection)
        removals = [removal for removal in _iter_removals(store, selection, cell_ids) if removal.paths]
        if not removals:
            logger.info("Nothing to remove.")
            return 0
        for removal in removals:
            logger.info(f"{format_size(removal.byte_count):>9}  {removal.description}")
        byte_count = sum(removal.byte_count for removal in removals)
        if not (is_confirmed or _ask_confirmation(f"Remove these, and free {format_size(byte_count)}?")):
            logger.info("Nothing was removed.")
            return 0
        _reset_trials(store, cell_ids)
        for path in (path for removal in removals for path in removal.paths):
            if _is_directory(path):
                shutil.rmtree(path)
            else:
                path.unlink()
        for directory in (store.workspace.get_cell_files(cell_id).directory for cell_id in cell_ids):
            if not any(directory.iterdir()):
                directory.rmdir()
    logger.info(f"Freed {format_size(byte_count)}.")
    if cell_ids and (store.out / "results.csv").exists():
        from orchestrator.workflows.publish import publish  # slow to import

        logger.info("Writing the tables and the report again")
        publish(Store.open(out))
    return byte_count


def _select_cells(store: Store, selection: Selection) -> list[str]:
    """Return the ids of the cells to remove. One that failed while it trained again for its weights has a result."""
    known_ids = {path.parent.name for path in store.out.glob("cells/*/cell.json")}
    for cell_id in selection.cell_ids:
        if cell_id not in known_ids:
            raise InputError(f"{store.out} has no cell {cell_id!r}. results.csv and `mabsa status` list the ids.")
    failures = store.out.glob("cells/*/failure.json") if selection.failed else ()
    failed_ids = {path.parent.name for path in failures if not path.with_name("result.json").exists()}
    return sorted(failed_ids.union(() if selection.weights else selection.cell_ids))


def _iter_removals(store: Store, selection: Selection, cell_ids: list[str]) -> Iterator[Removal]:
    if selection.features:
        yield Removal("the feature cache", _list_cache_paths(store))
    if selection.weights:
        paths = [
            path
            for path in store.out.glob("cells/*/weights.safetensors")
            if path.parent.name not in cell_ids and (not selection.cell_ids or path.parent.name in selection.cell_ids)
        ]
        yield Removal(f"the weights of {format_count(len(paths), 'cell')}, without which none can be exported", paths)
    if not cell_ids:
        return
    planned_ids = {cell_id for table in store.list_tables() for cell_id in table.get_cell_ids()}
    planned_ids |= {cell_id for trial in read_trials(store.out) for cell_id in trial.cell_ids}
    failed_ids = [cell_id for cell_id in cell_ids if cell_id not in selection.cell_ids]
    failed_paths = [path for cell_id in failed_ids for path in _list_cell_paths(store, cell_id, planned_ids)]
    yield Removal(f"{format_count(len(failed_ids), 'failed cell')}, with their logs and checkpoints", failed_paths)
    for stored in (store.get(cell_id) for cell_id in cell_ids if cell_id in selection.cell_ids):
        description = f"the {stored.state} cell {stored.cell.id}: {stored.cell.title}"
        yield Removal(description, _list_cell_paths(store, stored.cell.id, planned_ids))


def _list_cache_paths(store: Store) -> list[Path]:
    cache = store.workspace.features
    if not cache.resolve().is_relative_to(store.out.resolve()):
        raise InputError(
            f"the feature cache of {store.out} is {cache.resolve()}, which other sweeps may share. "
            "--features removes only a cache inside the output directory."
        )
    return [path for pattern in CACHE_PATTERNS for path in cache.glob(pattern)]


def _list_cell_paths(store: Store, cell_id: str, planned_ids: Collection[str]) -> list[Path]:
    """List a cell's files, with the result first, so that an interruption leaves no finished cell incomplete.

    A cell that a plan holds keeps its `cell.json`, and so becomes unfinished.
    """
    files = store.workspace.get_cell_files(cell_id)
    paths = sorted(set(files.directory.iterdir()) - {files.cell}, key=lambda path: path != files.result)
    return paths if cell_id in planned_ids else [*paths, files.cell]


def _reset_trials(store: Store, cell_ids: Collection[str]) -> None:
    """Mark the trials that have one of `cell_ids` as unfinished, so that `tune` trains them again."""
    trials = read_trials(store.out)
    affected_trials = [trial for trial in trials if not set(trial.cell_ids).isdisjoint(cell_ids)]
    for trial in affected_trials:
        trial.state = "unfinished"
    if affected_trials:
        write_trials(store.out, trials)


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _ask_confirmation(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        raise InputError("standard input gave no answer, so nothing was removed. --yes skips the question.") from None
