"""Which cells keep their weights. Only weights that were kept provisionally, under `keep: best`, are ever deleted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from orchestrator.settings.schema import Keep
from orchestrator.store.directory import Store, StoredCell


def find_cells_with_lost_weights(store: Store, keep_by_cell: Mapping[str, Keep]) -> set[str]:
    """Return the finished cells whose weights are gone, although their `keep` asks for them."""
    finished_ids = [cell_id for cell_id in keep_by_cell if store.workspace.get_cell_files(cell_id).result.exists()]
    required_ids = {cell_id for cell_id in finished_ids if keep_by_cell[cell_id] == "all"}
    groups = defaultdict(list)
    for stored in map(store.get, finished_ids):
        groups[stored.cell.group].append(stored)
    for seeds in groups.values():
        best = max(seeds, key=lambda stored: stored.rank)
        if not best.has_weights and not _has_better_seed_with_weights(store, best):
            required_ids.add(best.cell.id)
    return {cell_id for cell_id in required_ids if not store.get(cell_id).has_weights}


def mark_provisional(store: Store, keep_by_cell: Mapping[str, Keep], ids_to_train: Iterable[str]) -> None:
    """Mark the coming weights of cells with `keep: best` as provisional, and unmark all with `keep: all`."""
    for cell_id in ids_to_train:
        if keep_by_cell[cell_id] == "best":
            store.workspace.get_cell_files(cell_id).provisional.touch()
    for cell_id, keep in keep_by_cell.items():
        if keep == "all":
            store.workspace.get_cell_files(cell_id).provisional.unlink(missing_ok=True)


def drop_beaten_weights(seed_ids: Iterable[str], store: Store) -> None:
    """Of these seeds of one row, delete the provisional weights of all but the best on dev."""
    with_weights = [stored for stored in map(store.get, seed_ids) if stored.result and stored.has_weights]
    for stored in sorted(with_weights, key=lambda stored: stored.rank)[:-1]:
        if stored.files.provisional.exists():
            stored.files.weights.unlink()


def _has_better_seed_with_weights(store: Store, stored: StoredCell) -> bool:
    """The best seed of a row may be one that only an earlier sweep named."""
    others = (store.get(path.parent.name) for path in store.out.glob("cells/*/weights.safetensors"))
    return any(other.result and other.cell.group == stored.cell.group and other.rank > stored.rank for other in others)
