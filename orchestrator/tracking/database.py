"""Direct SQL on the output directory's `mlflow.db`, for what MLflow's API lacks: artifact moves and bulk inserts.

A test compares the runs that are inserted here with those that the API writes.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from orchestrator.tracking.connection import ARTIFACTS, DATABASE
from orchestrator.tracking.records import RunRecord

BUSY_TIMEOUT_SECONDS = 20
COLUMNS = {
    "runs": "run_uuid, experiment_id, name, status, start_time, end_time, artifact_uri, user_id, source_type, "
    "lifecycle_stage",
    "tags": "run_uuid, key, value",
    "params": "run_uuid, key, value",
    "metrics": "run_uuid, key, value, timestamp, step, is_nan",
    "latest_metrics": "run_uuid, key, value, timestamp, step, is_nan",
    "datasets": "dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source, dataset_profile",
    "inputs": "input_uuid, source_type, source_id, destination_type, destination_id, step",
}


@contextmanager
def _open_transaction(out: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(out / DATABASE, timeout=BUSY_TIMEOUT_SECONDS)) as database, database:
        yield database


def update_artifact_paths(out: Path) -> None:
    """Point the artifact URIs at `out`. MLflow stores absolute paths, which break when the directory moves."""
    current_location = (out / ARTIFACTS).as_uri()
    with _open_transaction(out) as database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for experiment, stored_location in database.execute(query, [f"file:%/{ARTIFACTS}"]).fetchall():
            if stored_location != current_location:
                for statement in (
                    "UPDATE experiments SET artifact_location = ?",
                    "UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts'",
                ):
                    database.execute(f"{statement} WHERE experiment_id = ?", [current_location, experiment])


def find_tagged_experiment(out: Path, name: str, tag: str) -> int | None:
    """Return the id of the experiment `name` if it has the tag `tag`, and otherwise None."""
    with _open_transaction(out) as database:
        query = "SELECT experiment_id FROM experiments NATURAL JOIN experiment_tags WHERE name = ? AND key = ?"
        return next((experiment_id for (experiment_id,) in database.execute(query, [name, tag])), None)


def insert_runs(out: Path, experiment: str, records: Iterable[RunRecord]) -> dict[str, dict[str, str]]:
    """Insert finished runs in one transaction, and return each run's tags by its new id."""
    tags_by_run_id = {}
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    with _open_transaction(out) as database:
        existing_datasets = database.execute(
            "SELECT name, digest, dataset_uuid FROM datasets WHERE experiment_id = ?", [experiment]
        )
        datasets = {(name, digest): uuid for name, digest, uuid in existing_datasets}
        for record in records:
            run_id = uuid4().hex
            tags_by_run_id[run_id] = record.tags
            artifact_directory = out / ARTIFACTS / run_id / "artifacts"
            artifact_directory.mkdir(parents=True)
            for name, content in record.files.items():
                (artifact_directory / name).write_bytes(content)
            run_fields = (record.name, record.status, record.start_time, record.end_time, artifact_directory.as_uri())
            rows["runs"].append((run_id, experiment, *run_fields, "unknown", "UNKNOWN", "active"))
            rows["tags"] += [(run_id, *tag) for tag in record.tags.items()]
            rows["params"] += [(run_id, *param) for param in record.params.items()]
            points = [*(point for turn in record.turns for point in turn), *record.scores]
            rows["metrics"] += [(run_id, *point, False) for point in points]
            rows["latest_metrics"] += {point.key: (run_id, *point, False) for point in points}.values()
            if dataset := record.dataset:
                key = (dataset.name, dataset.digest)
                if key not in datasets:
                    datasets[key] = uuid4().hex
                    rows["datasets"].append((datasets[key], experiment, *dataset))
                rows["inputs"].append((uuid4().hex, "DATASET", datasets[key], "RUN", run_id, 0))
        for table, columns in COLUMNS.items():
            placeholders = ", ".join("?" for _ in columns.split(","))
            database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", rows[table])
    return tags_by_run_id
