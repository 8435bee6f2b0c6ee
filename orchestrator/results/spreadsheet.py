"""`results.csv`: one row for each finished cell."""

from collections import defaultdict

import pandas as pd

from orchestrator.settings.layers import flatten
from orchestrator.store.directory import Store, StoredCell
from trials.cells.departures import format_departures
from trials.storage.digests import compute_digest

CELL_COLUMNS = ["cell", "dataset", "task", "model", "strategy", "seed", "variant", "profile", "departures"]
SCORE_COLUMNS = ["precision", "recall", "f1", "accuracy", "macro_f1"]
COST_COLUMNS = ["train_examples", "train_seconds", "eval_examples", "eval_seconds"]
EXTRA_COLUMNS = ["harmonic_f1", "extracted_accuracy", "related_share", "arithmetic"]
STRING_SCORE_COLUMNS = ["string_f1", "string_precision", "string_recall"]
COLUMNS = [
    *CELL_COLUMNS,
    "dev_score",
    "best_turn",
    *SCORE_COLUMNS,
    *COST_COLUMNS,
    *EXTRA_COLUMNS,
    *STRING_SCORE_COLUMNS,
    "collapsed",
]


def build_results_frame(store: Store) -> pd.DataFrame:
    """Build a data frame with one row for each finished cell of `store`."""
    finished = store.list_cells(finished=True)
    variants = _build_variant_labels(finished)
    rows = []
    for stored in finished:
        cell = stored.cell
        result = stored.result
        assert result
        cell_fields = {key: getattr(cell, key) for key in CELL_COLUMNS[1:]}
        derived_fields = {
            "cell": cell.id,
            "variant": variants[cell.id],
            "departures": format_departures(store.list_departures(stored)),
            "collapsed": store.is_collapsed(stored),
        }
        rows.append(result.model_dump(include=set(COLUMNS)) | result.test | cell_fields | derived_fields)
    return pd.DataFrame(rows, columns=COLUMNS)


def _build_variant_labels(cells: list[StoredCell]) -> dict[str, str]:
    """Return each cell's variant label, by cell id.

    Cells with the same title and profile, as before and after a change of data, also show the digests that differ.
    """
    groups = defaultdict(list)
    for stored in cells:
        groups[stored.cell.title, stored.cell.profile].append(stored.cell)
    variants = {}
    for group in groups.values():
        contents = [flatten(cell.content.data) | {"code": cell.content.code.dump_identity()} for cell in group]
        differing_keys = sorted(
            {
                key
                for content in contents
                for key in content
                if any(content[key] != other.get(key) for other in contents)
            }
        )
        for cell, content in zip(group, contents):
            differences = [f"{key}={compute_digest(content.get(key))[:6]}" for key in differing_keys]
            variants[cell.id] = " ".join([cell.variant, *differences]).strip()
    return variants
