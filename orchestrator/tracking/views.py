"""The saved views of MLflow's list of runs, which an experiment carries as tags."""

import json
import re
from collections.abc import Iterable

from trials.storage.digests import compute_digest

PREFIX = "mlflow.sharedViewState."
CELLS = "cells"
TABLES = "tables"
KIND_TAG = "kind"
"""The tag that distinguishes a cell's run from a table's."""
VIEW_TAG = "view"
"""The tag of a table's run that holds the key of its view."""
MAX_SLUG_LENGTH = 100

NAME_COLUMN = "attributes.`Run Name`"
NAME_COLUMN_WIDTH = 290
TABLE_COLUMN_WIDTHS = {"tags.`title`": 400}
CELL_COLUMN_WIDTHS = {
    "metrics.`test_score`": 92,
    "params.`model`": 90,
    "params.`strategy`": 80,
    "params.`task`": 62,
    "params.`dataset`": 92,
    "params.`seed`": 58,
    "metrics.`best_dev_score`": 125,
    "params.`variant`": 300,
}
"""Column widths in pixels. The score comes first, since only three columns fit beside the side panel on a laptop."""


def build_view_tags(directory_id: str, table_names: Iterable[str]) -> dict[str, str]:
    """Build the experiment tags that store the saved views: of cells, of tables, and of each of `table_names`."""
    views = {
        CELLS: _serialize_view(KIND_TAG, "cell", CELL_COLUMN_WIDTHS),
        TABLES: _serialize_view(KIND_TAG, "table", TABLE_COLUMN_WIDTHS),
    }
    for name in table_names:
        key = get_table_view_key(directory_id, name)
        views[key] = _serialize_view(VIEW_TAG, key, TABLE_COLUMN_WIDTHS)
    return {PREFIX + key: view for key, view in views.items()}


def get_table_view_key(directory_id: str, table_name: str) -> str:
    """Return the key of the view that lists the table's run. Unlike the run's id, it outlasts a change of scores."""
    slug = re.sub("[^A-Za-z0-9]+", "-", table_name)[:MAX_SLUG_LENGTH]
    return f"table-{slug}-{compute_digest([directory_id, table_name])[:6]}"


def format_view_link(experiment_id: str | int, key: str) -> str:
    """Return the link to the view `key`, relative to the server's root."""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={key}"


def _serialize_view(tag: str, value: str, widths: dict[str, int]) -> str:
    columns = list(widths)
    state = {
        "searchFilter": f"tags.{tag} = '{value}'",
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": [NAME_COLUMN, *columns],
        "columnWidths": widths | {NAME_COLUMN: NAME_COLUMN_WIDTH},
    }
    return json.dumps(state)
