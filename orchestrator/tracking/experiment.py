"""One output directory's runs in an MLflow experiment, identified by their tags."""

import logging
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.results.run_names import RunNames
from orchestrator.store.directory import Store, StoredCell
from orchestrator.tracking import database
from orchestrator.tracking.connection import get_artifact_location, get_local_uri
from orchestrator.tracking.records import (
    CELL_TAG,
    CURVE_TAG,
    DIRECTORY_TAG,
    RESULT_TAG,
    STATE_TAG,
    TABLE_TAG,
    TURNS_TAG,
    RunRecord,
    build_cell_record,
    build_cell_tags,
)
from orchestrator.tracking.row_tags import RowTagger
from orchestrator.tracking.views import build_view_tags

RUNS_PER_TRANSACTION = 250


class LoggedRun(NamedTuple):
    """The id and tags of a run that exists in MLflow."""

    id: str
    tags: dict[str, str]


class Experiment:
    """The MLflow experiment of an output directory, with an index of its logged runs."""

    def __init__(self, store: Store, uri: str, on_progress: Callable[[], None] = lambda: None) -> None:
        """Open or create the experiment, and index its runs. `on_progress` is called after each step of that."""
        from mlflow import MlflowClient

        logging.getLogger("alembic").setLevel(logging.ERROR)
        self.store = store
        self.client = MlflowClient(uri)
        tables = store.list_tables()
        view_tags = build_view_tags(store.metadata.experiment, (table.name for table in tables))
        self.id = self._open_experiment(get_artifact_location(store.out, uri), view_tags)
        self.row_tagger = RowTagger(RunNames(tables), self.id, store.metadata.experiment)
        self.runs: dict[tuple[str, str], LoggedRun] = {}
        for run in self._search_runs():
            self.runs[_get_run_key(run.data.tags)] = LoggedRun(run.info.run_id, run.data.tags)
            on_progress()
        if uri == get_local_uri(store.out):
            database.update_artifact_paths(store.out)
            with suppress(sqlite3.Error):  # under a later schema, the API writes them all
                self._insert_finished_cells(on_progress)

    def _open_experiment(self, location: str | None, view_tags: dict[str, str]) -> str:
        if existing := self.client.get_experiment_by_name(self.store.experiment):
            experiment_id = existing.experiment_id
            tags = existing.tags
            if existing.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment_id)
        else:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            experiment_id = self.client.create_experiment(self.store.experiment, location, tags)
        for key, view in view_tags.items():
            if tags.get(key) != view:
                self.client.set_experiment_tag(experiment_id, key, view)
        return experiment_id

    def _search_runs(self) -> Iterator[Any]:
        """Yield the runs of this output directory.

        A named experiment may also hold other directories' runs and the user's. Runs of format 1 have no directory tag.
        """
        page = None
        directory_id = self.store.metadata.experiment
        while page is None or page.token:
            page = self.client.search_runs([self.id], page_token=page.token if page else None)
            yield from (run for run in page if run.data.tags.get(DIRECTORY_TAG, self.store.experiment) == directory_id)

    def _insert_finished_cells(self, on_progress: Callable[[], None]) -> None:
        unlogged = [
            stored for stored in self.store.list_cells(finished=True) if (CELL_TAG, stored.cell.id) not in self.runs
        ]
        for start in range(0, len(unlogged), RUNS_PER_TRANSACTION):
            batch = unlogged[start : start + RUNS_PER_TRANSACTION]
            records = (
                build_cell_record(self.store, stored, "finished", self.row_tagger.build_tags(stored.cell, {}))
                for stored in batch
            )
            for run_id, tags in database.insert_runs(self.store.out, self.id, records).items():
                self.runs[_get_run_key(tags)] = LoggedRun(run_id, tags)
            on_progress()

    def write_cell(self, stored: StoredCell, state: str) -> None:
        """Log the cell `stored` with `state`, unless its run is up to date or it has not started."""
        key = CELL_TAG, stored.cell.id
        run = self.runs.get(key)
        row_tags = self.row_tagger.build_tags(stored.cell, run.tags if run else {})
        if run and stored.result and build_cell_tags(self.store, stored, state).items() <= run.tags.items():
            self._update_tags(run, row_tags)
            return
        record = build_cell_record(self.store, stored, state, row_tags)
        if run or record.turns or stored.state != "unfinished":
            self.write(record)

    def _update_tags(self, run: LoggedRun, tags: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        if changed_tags := [RunTag(*tag) for tag in tags.items() - run.tags.items()]:
            self.client.log_batch(run.id, tags=changed_tags)
            run.tags.update(tags)

    def write(self, record: RunRecord) -> None:
        """Create or update the run of `record`.

        This is idempotent: the tags that record what is written come last, and equal points are stored once.
        """
        from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

        key = _get_run_key(record.tags)
        logged = self.runs.get(key)
        if logged and record.tags.items() <= logged.tags.items():
            return
        if logged and _has_conflict(record, logged.tags):
            self.client.delete_run(logged.id)
            logged = None
        if logged:
            run = self.client.get_run(logged.id)
        else:
            identity_tags = {name: record.tags[name] for name in (key[0], DIRECTORY_TAG)}
            run = self.client.create_run(self.id, record.start_time, identity_tags, record.name)
        run_id = run.info.run_id
        data = run.data
        points = [point for turn in record.turns[int(data.tags.get(TURNS_TAG, 0)) :] for point in turn]
        points += [point for point in record.scores if point.key not in data.metrics]
        params = {name: value for name, value in record.params.items() if name not in data.params}
        metrics = [Metric(*point) for point in points]
        self.client.log_batch(run_id, metrics, [Param(*param) for param in params.items()])
        if record.dataset and not (run.inputs and run.inputs.dataset_inputs):
            self.client.log_inputs(run_id, [DatasetInput(Dataset(**record.dataset._asdict()))])
        if record.files:
            with tempfile.TemporaryDirectory() as temp_directory:
                for name, content in record.files.items():
                    Path(temp_directory, name).write_bytes(content)
                self.client.log_artifacts(run_id, temp_directory)
        if record.status != "RUNNING":  # a run's start cannot be changed, so its end is set to preserve the duration
            end_time = run.info.start_time + record.end_time - record.start_time
            self.client.set_terminated(run_id, record.status, end_time)
        elif data.tags.get(STATE_TAG, "unfinished") != "unfinished":
            self.client.update_run(run_id, record.status)
        if "failure" in data.tags and "failure" not in record.tags:
            self.client.delete_tag(run_id, "failure")
        changed_tags = record.tags.items() - (logged.tags.items() if logged else set())
        self.client.log_batch(run_id, tags=[RunTag(*tag) for tag in changed_tags])
        self.runs[key] = LoggedRun(run_id, record.tags)


def _get_run_key(tags: dict[str, str]) -> tuple[str, str]:
    return (TABLE_TAG, tags[TABLE_TAG]) if TABLE_TAG in tags else (CELL_TAG, tags.get(CELL_TAG, ""))


def _has_conflict(record: RunRecord, logged_tags: dict[str, str]) -> bool:
    """Return whether `record` conflicts with the logged points, which MLflow cannot replace.

    A resumed GPU run may diverge, and a cell may be trained again.
    """
    turn_count = int(logged_tags.get(TURNS_TAG, 0))
    if 0 < turn_count <= len(record.turns) and record.compute_curve_digest(turn_count) != logged_tags[CURVE_TAG]:
        return True
    if RESULT_TAG not in logged_tags or RESULT_TAG not in record.tags:
        return False
    return logged_tags[RESULT_TAG] != record.tags[RESULT_TAG]
