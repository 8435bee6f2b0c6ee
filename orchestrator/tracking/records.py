"""The content of the MLflow run of a cell, and of a table."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import time
from typing import Any, NamedTuple

from orchestrator.results.measures import FilledTable
from orchestrator.settings.layers import flatten
from orchestrator.store.directory import Store, StoredCell
from orchestrator.tracking.views import KIND_TAG, VIEW_TAG, get_table_view_key
from trials.cells.cell import DATASET, Cell, Feature
from trials.cells.departures import format_departures
from trials.cells.records import Result, Span, TurnRecord, get_start_time
from trials.cells.scoring import MAIN_SCORE
from trials.data.post import Post
from trials.storage.digests import compute_digest, digest_bytes

CELL_TAG = "mabsa.cell"
TABLE_TAG = "mabsa.table"
DIRECTORY_TAG = "mabsa.folder"
STATE_TAG = "mabsa.state"
TURNS_TAG = "mabsa.turns"
CURVE_TAG = "mabsa.curve"
RESULT_TAG = "mabsa.result"
FILES_TAG = "mabsa.files"
NAME_TAG = "mlflow.runName"
STATUS_BY_STATE = {"finished": "FINISHED", "failed": "FAILED", "unfinished": "RUNNING", "stopped": "KILLED"}
PREDICTIONS_FILE = "predictions.json"
MAX_TAG_LENGTH = 5_000
MAX_NAME_LENGTH = 250
MAX_KEY_PART_LENGTH = 100


class MetricPoint(NamedTuple):
    """One value of an MLflow metric."""

    key: str
    value: float
    timestamp: int  # in milliseconds
    step: int = 0  # the UI draws a metric that has only step 0 as bars


class DatasetRecord(NamedTuple):
    """The fields of an MLflow dataset."""

    name: str
    digest: str
    source_type: str
    source: str
    profile: str


@dataclass
class RunRecord:
    """Everything that is logged for one MLflow run."""

    start_time: int  # in milliseconds
    end_time: int  # in milliseconds
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    turns: list[list[MetricPoint]] = field(default_factory=list)
    scores: list[MetricPoint] = field(default_factory=list)
    dataset: DatasetRecord | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.tags[NAME_TAG]

    @property
    def status(self) -> str:
        return STATUS_BY_STATE[self.tags[STATE_TAG]]

    def compute_curve_digest(self, turn_count: int) -> str:
        """Compute a digest of the metrics of the first `turn_count` turns, without their timestamps."""
        return compute_digest([{point.key: point.value for point in turn} for turn in self.turns[:turn_count]])


def build_cell_tags(store: Store, stored: StoredCell, state: str) -> dict[str, str]:
    """Build the tags of a cell's run.

    They are cheap to compute, and a finished cell whose run has them all is up to date.
    """
    tags = {CELL_TAG: stored.cell.id, DIRECTORY_TAG: store.metadata.experiment, KIND_TAG: "cell", STATE_TAG: state}
    tags["departures"] = format_departures(store.list_departures(stored))[:MAX_TAG_LENGTH] or "none"
    tags["tables"] = ", ".join(store.list_tables_of_cell(stored.cell.id))[:MAX_TAG_LENGTH] or "none"
    if stored.failure:
        tags["failure"] = stored.failure[:MAX_TAG_LENGTH]
    if result := stored.result:
        tags |= {
            RESULT_TAG: compute_digest(_build_result_metrics(result)),
            "arithmetic": result.arithmetic,
            "device": result.device,
        }
        tags["collapsed"] = str(store.is_collapsed(stored)).lower()
        tags["steps"] = result.steps[:MAX_TAG_LENGTH]
        if result.test:
            tags["mlflow.loggedArtifacts"] = json.dumps([{"path": PREDICTIONS_FILE, "type": "table"}])
    return tags


def build_cell_record(store: Store, stored: StoredCell, state: str, row_tags: dict[str, str]) -> RunRecord:
    """Build the run of a cell: its parameters, metrics by turn, scores and predictions."""
    cell = stored.cell
    result = stored.result
    history = stored.files.read_history().history
    now = stored.files.failure.stat().st_mtime if stored.failure else time()
    start_time = timestamp = result.started_at if result else get_start_time(history, now)
    turns = []
    for turn in history:
        timestamp = turn.ended_at or timestamp + turn.seconds
        turns.append(
            [
                MetricPoint(key, value, _to_milliseconds(timestamp), turn.step)
                for key, value in _build_turn_metrics(turn).items()
            ]
        )
    end_time = _to_milliseconds(result.ended_at if result else timestamp)
    tags = build_cell_tags(store, stored, state) | row_tags
    record = RunRecord(_to_milliseconds(start_time), end_time, tags, _build_params(cell), turns)
    record.tags |= {TURNS_TAG: str(len(turns)), CURVE_TAG: record.compute_curve_digest(len(turns))}
    corpus_id = cell.corpora[DATASET]
    corpus = store.workspace.read_corpus(corpus_id)
    sizes = json.dumps({split: len(posts) for split, posts in corpus.splits.items()})
    source = json.dumps({"uri": f"datasets/{corpus_id}.json"})
    record.dataset = DatasetRecord(cell.dataset, corpus_id, "local", source, sizes)
    if result:
        record.scores = [MetricPoint(key, value, end_time) for key, value in _build_result_metrics(result).items()]
    if result and result.test:
        record.scores.append(MetricPoint("test_score", result.test[MAIN_SCORE[cell.task]], end_time))
        record.files = {PREDICTIONS_FILE: _serialize_predictions(stored, corpus.splits["test"])}
    if state != "unfinished" and stored.files.log.exists():
        record.files[stored.files.log.name] = stored.files.log.read_bytes()
    return record


def build_table_record(store: Store, table: FilledTable) -> RunRecord:
    """Build the run of a table: its mean scores and its rendered files."""
    planned = table.planned
    cells = [store.get(cell_id) for cell_id in planned.get_cell_ids()]
    results = [stored.result for stored in cells if stored.result]
    start_time = _to_milliseconds(min((result.started_at for result in results), default=time()))
    end_time = _to_milliseconds(max((result.ended_at for result in results), default=time()))
    paths = [store.out / "tables" / f"{planned.name}.{extension}" for extension in ("md", "tex", "csv", "png", "pdf")]
    files = {path.name: path.read_bytes() for path in [*paths, store.out / "report.html"] if path.exists()}
    means = dict(_iterate_means(table))
    tags = {
        TABLE_TAG: planned.name,
        DIRECTORY_TAG: store.metadata.experiment,
        KIND_TAG: "table",
        VIEW_TAG: get_table_view_key(store.metadata.experiment, planned.name),
        NAME_TAG: f"table {planned.name}"[:MAX_NAME_LENGTH],
        "title": planned.title[:MAX_TAG_LENGTH],
    }
    tags[STATE_TAG] = "finished" if len(results) == len(cells) else "stopped"
    tags |= {RESULT_TAG: compute_digest(means), FILES_TAG: compute_digest(list(map(digest_bytes, files.values())))}
    scores = [MetricPoint(key, value, end_time) for key, value in means.items()]
    return RunRecord(start_time, end_time, tags, scores=scores, files=files)


def _to_milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _sanitize_key(text: str) -> str:
    """Replace the characters of `text` that MLflow does not allow in a metric name."""
    words = re.sub(r"[^\w.-]", " ", text.replace("+", " plus ")).split()
    return " ".join(words)[:MAX_KEY_PART_LENGTH].strip(". ") or "_"


def _iterate_means(table: FilledTable) -> Iterator[tuple[str, float]]:
    for dataset, rows in table.sections.items():
        used_names = set()
        for number, row in enumerate(rows, 1):
            name = _sanitize_key(row.planned.name)
            if name in used_names:
                name = f"{name} row {number}"
            used_names.add(name)
            for column, measure in row.measures.items():
                if measure.mean is not None:
                    column_key = _sanitize_key(f"{column.task} {column.name}")
                    yield f"{_sanitize_key(dataset)}/{name}/{column_key}", measure.mean


def _build_turn_metrics(turn: TurnRecord) -> dict[str, float]:
    metrics = {"dev_score": turn.dev_score, "loss": turn.loss}
    metrics |= {"competence": turn.competence, "admitted_share": turn.admitted}
    for name, ratio in turn.ratios.items():
        key = re.sub(r"[^\w.-]", "_", name)
        metrics |= {f"ratio_{key}": ratio, f"chose_{key}": float(name == turn.curriculum)}
    return metrics


def _build_result_metrics(result: Result) -> dict[str, float]:
    metrics = {f"test_{name}": value for name, value in result.test.items()}
    return metrics | {"best_dev_score": result.dev_score} | result.model_dump(include={"best_turn", "train_seconds"})


def _build_params(cell: Cell) -> dict[str, str]:
    settings = cell.model_dump(include={"dataset", "task", "model", "strategy", "seed", "profile", "train", "data"})
    settings |= cell.model_dump(include={"classes"})  # absent for the default ones
    if cell.init_from:
        settings["init_from"] = cell.init_from
    if cell.curriculum:
        settings["curriculum"] = cell.curriculum.model_dump()
    settings["features"] = {name: _describe_feature(feature) for name, feature in cell.features.items()}
    settings["noise"] = {
        metric: {side: _describe_feature(feature) for side, feature in source if feature}
        for metric, source in cell.noise.items()
    }
    params = flatten(settings) | cell.options | {"variant": cell.variant or "default"}
    return {key: _strip_directory(str(value))[:MAX_TAG_LENGTH] for key, value in params.items()}


def _describe_feature(feature: Feature) -> dict[str, Any]:
    description = {"extractor": feature.extractor, **feature.settings}
    return description | {"after": _describe_feature(feature.after)} if feature.after else description


def _strip_directory(value: str) -> str:
    return value.rpartition("/")[2] if value.startswith("/") else value


def _serialize_predictions(stored: StoredCell, posts: list[Post]) -> bytes:
    """Serialize one row for each test post, in the layout of `mlflow.log_table`."""

    def format_spans(post: Post, spans: list[Span]) -> str:
        return "; ".join(
            f"{post.get_term(span)} ({span.polarity})" if span.polarity else post.get_term(span) for span in spans
        )

    rows = [
        [
            post.text,
            prediction.image,
            format_spans(post, prediction.gold),
            format_spans(post, prediction.predicted),
            "yes" if prediction.right else "no",
        ]
        for post, prediction in zip(posts, stored.files.read_predictions(), strict=True)
    ]
    return json.dumps({"columns": ["text", "image", "gold", "predicted", "right"], "data": rows}).encode()
