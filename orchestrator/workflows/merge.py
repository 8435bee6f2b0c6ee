"""`merge`: copy the cells and tables of several output directories into one."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

from orchestrator.execution.progress import format_count
from orchestrator.store.directory import METADATA_FILE, Store, StoredCell
from orchestrator.store.joined_tables import join_tables
from orchestrator.store.searches import SEARCH_FILE
from trials.errors import InputError
from trials.experiment.workspace import CellFiles
from trials.logs import logger
from trials.networks import hub
from trials.storage.files import FORMAT, write_atomically, write_json

MAX_LISTED_CONFLICTS = 10


def merge_directories(source_paths: Sequence[Path], to: Path) -> Store:
    """Copy the cells and tables of `source_paths` into `to`, write its tables and report, and return it.

    `to` may be new, or an output directory, such as one of the sources. A conflict raises before anything is copied.
    """
    from orchestrator.workflows.publish import Publisher  # slow to import

    target = Store(to)
    resolved_paths = {path.resolve(): path for path in source_paths}
    sources = [Store.open(path) for resolved, path in resolved_paths.items() if resolved != to.resolve()]
    if not sources:
        raise InputError("merge needs an output directory to copy from, other than --to")
    with ExitStack() as stack:
        for source in sources:
            stack.enter_context(source.lock_for_reading())
        is_new = not (target.out / METADATA_FILE).exists()
        if not is_new:
            stack.enter_context(target.lock())
        commits = _join_commits([target, *sources])
        cells = _choose_cells([target, *sources])
        if is_new:  # it is created only once no conflict is found
            stack.enter_context(target.lock())
        if any(source.metadata.has_released_ids for source in sources):
            target.adopt_released_ids()
        write_json(target.out / hub.LOCK_FILE, commits)
        for source in sources:
            _copy_datasets(source, target)
            if (source.out / SEARCH_FILE).exists():
                logger.warning(f"Note: the search of {source.out} stays there. Only its cells are copied.")
        new_cells = [stored for stored in cells if stored.files.directory.parent.parent != target.out]
        for stored in new_cells:
            _copy_cell(stored.files, target.workspace.get_cell_files(stored.cell.id))
            target.invalidate(stored.cell.id)
        _merge_tables(sources, target)
        logger.info(f"Copied {format_count(len(new_cells), 'cell')} to {target.out}, which has {len(cells):,}")
        stack.enter_context(Publisher(target))
    return target


def _join_commits(stores: list[Store]) -> dict[str, str]:
    """Return the commit of each network. A cell's id does not cover it, so the directories must agree."""
    commits: dict[str, str] = {}
    directories: dict[str, Path] = {}
    for store in stores:
        for name, commit in hub.read_commits(store.out).items():
            directory = directories.setdefault(name, store.out)
            if commits.setdefault(name, commit) != commit:
                raise InputError(
                    f"{directory} was trained with {name} at commit {commits[name]}, but {store.out} at {commit}. "
                    "Nothing was merged."
                )
    return commits


def _choose_cells(stores: list[Store]) -> list[StoredCell]:
    """Return the most complete copy of each cell, and of equal ones the first. Raise if two results disagree."""
    copies_by_id = defaultdict(list)
    for stored in (stored for store in stores for stored in store.list_cells()):
        copies_by_id[stored.cell.id].append(stored)
    conflicts: list[str] = []
    for copies in copies_by_id.values():
        finished = [stored for stored in copies if stored.result]
        conflicts += filter(None, (_describe_conflict(finished[0], other) for other in finished[1:]))
    if conflicts:
        lines = "".join(f"\n  - {conflict}" for conflict in conflicts[:MAX_LISTED_CONFLICTS])
        raise InputError(
            f"nothing was merged, since the results of {format_count(len(conflicts), 'cell')} disagree:{lines}\n"
            "`mabsa clean DIR --cell ID` removes the result that is not to be kept."
        )
    return [max(copies, key=_rank_copy) for copies in copies_by_id.values()]


def _rank_copy(stored: StoredCell) -> tuple[bool, bool, bool]:
    if not stored.result:
        return False, stored.files.checkpoint.exists(), False
    return True, stored.has_weights, stored.has_weights and not stored.files.provisional.exists()


def _describe_conflict(first: StoredCell, second: StoredCell) -> str | None:
    """Describe how two results of one cell differ. Their times, devices and confidences may."""
    assert first.result and second.result
    first_out, second_out = (stored.files.directory.parent.parent for stored in (first, second))
    label = f"{first.cell.id} {first.cell.title}"
    splits = (("test", first.result.test, second.result.test), ("dev", first.result.dev, second.result.dev))
    for split, first_scores, second_scores in splits:
        for name, score in first_scores.items():
            if second_scores.get(name, score) != score:
                return f"{label}: {split} {name} is {score} in {first_out}, and {second_scores[name]} in {second_out}"
    if first.files.predictions.read_bytes() == second.files.predictions.read_bytes():
        return None
    first_spans, second_spans = (
        [prediction.predicted for prediction in stored.files.read_predictions()] for stored in (first, second)
    )
    return None if first_spans == second_spans else f"{label}: {first_out} and {second_out} predict differently"


def _copy_datasets(source: Store, target: Store) -> None:
    """Copy the snapshots, noise orders and thumbnails that `target` lacks. All are named by their content."""
    for path in (source.out / "datasets").rglob("[!.]*"):
        target_path = target.out / path.relative_to(source.out)
        if path.is_file() and not target_path.exists():
            _copy_file(path, target_path)


def _copy_cell(source: CellFiles, target: CellFiles) -> None:
    """Copy a cell, with its weights and its result last. A finished `target` only gains files."""
    is_finished = target.result.exists()
    for obsolete_path in (target.failure, target.provisional, target.checkpoint):
        obsolete_path.unlink(missing_ok=True)
    if not is_finished:
        target.weights.unlink(missing_ok=True)  # those of another run must never stand beside this result
    for path in sorted(
        source.directory.glob("[!.]*"), key=lambda path: (path == source.result, path == source.weights)
    ):
        target_path = target.directory / path.name
        if is_finished and target_path.exists():
            continue
        if path.is_dir():
            shutil.copytree(path, target_path, dirs_exist_ok=True)
        else:
            _copy_file(path, target_path)


def _copy_file(source: Path, target: Path) -> None:
    """Copy a file with its modification time, which is when a run of format 1 ended."""
    with write_atomically(target, durable=False) as temp_path:
        shutil.copyfile(source, temp_path)
        stat = source.stat()
        os.utime(temp_path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def _merge_tables(sources: list[Store], target: Store) -> None:
    """Join the tables of one name. One that has other settings is kept beside it, as NAME-2."""

    def get_group(cell_id: str) -> str:
        return target.get(cell_id).cell.group

    tables = {table.name: table for table in target.list_tables()}
    for source in sources:
        for table in source.list_tables():
            for name in chain([table.name], (f"{table.name}-{number}" for number in count(2))):
                renamed = table.model_copy(update={"name": name, "format": FORMAT})
                if joined := join_tables(tables.get(name, renamed), renamed, get_group):
                    break
            assert joined
            if name != table.name:
                logger.warning(f"Note: the table {table.name} of {source.out} has other settings, and is now {name}")
            tables[name] = joined
            target.save_table(joined)
