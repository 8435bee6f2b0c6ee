"""The predictions of an ensemble row, from the stored predictions of its members."""

from collections import defaultdict
from pathlib import Path

from orchestrator.store.tables import PlannedRow, Replicate
from trials.cells.records import Prediction, parse_predictions
from trials.data.ensemble import combine_predictions


def group_member_cells(members: list[PlannedRow], task: str) -> dict[Replicate, list[str]]:
    """Group the ids of the cells that vote on `task`, with one group for each draw and fold that all `members` have.

    Cells of different draws or folds have different training data, so they are averaged and do not vote together.
    """
    ids_by_group = defaultdict(list)
    member_groups = []
    for member in members:
        cell_ids = member.get_cell_ids(task)
        member_groups.append({replicate._replace(seed=0) for replicate in cell_ids})
        for replicate, cell_id in cell_ids.items():
            ids_by_group[replicate._replace(seed=0)].append(cell_id)
    return {group: list(dict.fromkeys(ids_by_group[group])) for group in sorted(set.intersection(*member_groups))}


def combine_files(paths: list[Path], classes: tuple[str, ...]) -> list[Prediction] | None:
    """Combine the predictions in `paths`. Return None if a file is missing, or the files hold different posts."""
    if not all(path.exists() for path in paths):
        return None
    runs = [parse_predictions(path.read_bytes()) for path in paths]
    first_gold, *other_gold = ([prediction.gold for prediction in run] for run in runs)
    return combine_predictions(runs, classes) if all(gold == first_gold for gold in other_gold) else None
