"""Finished cells as a directory that works without their sweep."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from orchestrator.results.ensembles import group_member_cells
from orchestrator.store.directory import Store, StoredCell
from orchestrator.store.tables import EnsembleRow, PlannedRow
from trials.cells.cell import DATASET
from trials.cells.migration import read_setup
from trials.cells.scoring import MAIN_SCORE
from trials.errors import InputError, create_unknown_name_error
from trials.logs import logger
from trials.networks import hub
from trials.plugins.plugin import Plugin
from trials.storage.files import FORMAT, read_json, write_json, write_text

MLMODEL = {"flavors": {"python_function": {"loader_module": "mabsa"}}}
PLUGIN_FILE = "plugin.py"


def export_cell(out: Path, cell_ids: str | Sequence[str] | None, to: Path) -> list[StoredCell]:
    """Export the cells `cell_ids` of `out` to the directory `to`, and return them. Several become one ensemble.

    If `cell_ids` is None, the cell of the tables that is best on dev is exported.
    """
    store = Store.open(out)
    if cell_ids is None:
        cells = [_select_best_cell(store.list_table_cells(), f"the tables of {out}")]
    else:
        cells = _find_members(store, [cell_ids] if isinstance(cell_ids, str) else cell_ids)
    if to.exists() and (to.is_file() or any(to.iterdir())):
        raise InputError(f"{to} exists already. Name a new directory.")
    # An empty directory that exists is filled and not replaced, since it may be the user's working directory.
    temp_parent = to if to.exists() else to.parent
    temp_parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=temp_parent) as temp_directory:
        staging_directory = Path(temp_directory) / "export"
        if len(cells) == 1:
            _write_cell(store, cells[0], staging_directory)
        else:
            members = {f"members/{stored.cell.id}": stored for stored in cells}
            for name, stored in members.items():
                _write_cell(store, stored, staging_directory / name)
            write_json(staging_directory / "model.json", {"format": FORMAT, "members": list(members)})
        write_json(staging_directory / "MLmodel", MLMODEL)  # JSON is YAML
        if temp_parent == to:
            for path in sorted(staging_directory.iterdir(), key=lambda path: path.name == "model.json"):
                path.replace(to / path.name)
        else:
            staging_directory.replace(to)
    return cells


def _write_cell(store: Store, stored: StoredCell, directory: Path) -> None:
    """Write the weights, metadata, tokenizers and plug-in of the cell `stored` to `directory`."""
    setup = read_setup(read_json(stored.files.setup), stored.cell)
    plugin = setup.pop("plugin", None)
    network_directories = {name: f"networks/{index}" for index, name in enumerate(setup["folders"])}
    for name, relative_path in network_directories.items():
        parts = tuple(setup["parts"].get(name, ()))
        source = hub.fetch(hub.pin_commit(name, setup.get("commits", {})), parts)
        for file in (file for pattern in hub.SMALL_FILES for file in source.rglob(pattern)):
            target = directory / relative_path / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    cell = stored.cell.model_copy(update={"departures": tuple(store.list_departures(stored))}).model_dump()
    metadata = {"format": FORMAT, "cell": cell, "setup": setup | {"folders": network_directories}}
    if plugin:
        metadata["plugin"] = _write_plugin(Plugin(**plugin), directory)
    elif stored.cell.content.code.model_plugin:
        logger.warning(f"Note: {stored.cell.id} has no copy of its plug-in, so MLflow cannot load this export")
    write_json(directory / "model.json", metadata | {"result": read_json(stored.files.result)})
    shutil.copyfile(stored.files.weights, directory / "weights.safetensors")


def _write_plugin(plugin: Plugin, directory: Path) -> str:
    """Copy the source of a plug-in file to `directory`. Return the copy's name, or that of an installed package."""
    if plugin.installed:
        return plugin.name
    write_text(directory / PLUGIN_FILE, plugin.source)
    return PLUGIN_FILE


def _find_members(store: Store, names: Sequence[str]) -> list[StoredCell]:
    """Find the cells that the ids or row `names` stand for, and check that they can be ensembled."""
    cells = store.list_cells()
    members = [_find_cell(cells, cell_id) for name in names for cell_id in _list_row_cell_ids(store, name) or [name]]
    if not members:
        raise InputError("the list of cells to export is empty")
    for cell_id, count in Counter(stored.cell.id for stored in members).items():
        if count > 1:
            raise InputError(f"the cell {cell_id} is named {count} times")
    if len({stored.cell.task for stored in members}) > 1:
        listing = ", ".join(f"{stored.cell.id} does {stored.cell.task}" for stored in members)
        raise InputError(f"the cells of an ensemble must have one task, but {listing}")
    if len({stored.cell.classes for stored in members}) > 1:
        listing = "; ".join(f"{stored.cell.id} has {', '.join(stored.cell.classes)}" for stored in members)
        raise InputError(f"the cells of an ensemble must have the same classes, but {listing}")
    return members


def _list_row_cell_ids(store: Store, name: str) -> list[str]:
    """List the cells that the row `name` stands for: an ensemble's members, or else its best cell on dev, if any."""
    cells: list[StoredCell] = []
    ensembles: dict[tuple[str, ...], str] = {}
    for section in (section for table in store.list_tables() for section in table.sections):
        for row in (row for row in section.rows if row.name == name):
            cells += [store.get(cell.id) for cell in row.list_cells()]
            if not isinstance(row, EnsembleRow):
                continue
            members: list[PlannedRow] = list(map(section.get_row, row.members))
            for task in MAIN_SCORE:
                for replicate, ids in group_member_cells(members, task).items():
                    ensembles[tuple(ids)] = f"{section.dataset} {task}, draw {replicate.draw}"
    if len(ensembles) > 1:
        listing = "".join(f"\n  {' '.join(ids)}  {title}" for ids, title in ensembles.items())
        raise InputError(f"the row {name!r} has several ensembles, so name the cells of one:{listing}")
    if ensembles:
        return list(next(iter(ensembles)))
    return [_select_best_cell(cells, f"the row {name!r}").cell.id] if cells else []


def _select_best_cell(cells: list[StoredCell], scope: str) -> StoredCell:
    """Return the cell that is best on dev. Dev scores are comparable only within one task and one dev split."""
    best: dict[object, StoredCell] = {}
    exportable = [stored for stored in cells if stored.result and stored.has_weights]
    for stored in sorted(exportable, key=lambda stored: stored.rank):
        cell = stored.cell
        best[cell.task, cell.content.data[DATASET]["dev"], cell.data] = stored
    if not best:
        raise InputError(f"no finished cell in {scope} has kept its weights")
    if len(best) > 1:
        listing = "".join(f"\n  {stored.cell.id}  {stored.cell.title}" for stored in best.values())
        raise InputError(
            f"there are several tasks or datasets in {scope}, so name a cell. The best of each on dev:{listing}"
        )
    return best.popitem()[1]


def _find_cell(cells: list[StoredCell], cell_id: str) -> StoredCell:
    matches = [stored for stored in cells if stored.cell.id.startswith(cell_id)]
    if not matches:
        raise create_unknown_name_error("cell", cell_id, [stored.cell.id for stored in cells[:20]])
    if len(matches) > 1:
        raise InputError(f"{len(matches)} cells start with {cell_id!r}. Give more of the id.")
    (stored,) = matches
    if not stored.result:
        raise InputError(f"the cell {stored.cell.id} is not finished")
    if not stored.has_weights:
        ids_with_weights = [
            other.cell.id for other in cells if other.cell.group == stored.cell.group and other.has_weights
        ]
        hint = "Running the sweep with keep=all trains it again."
        if ids_with_weights:
            hint += f" Another of its seeds, {ids_with_weights[0]}, has its weights."
        raise InputError(f"the weights of {stored.cell.id} were not kept. {hint}")
    return stored
