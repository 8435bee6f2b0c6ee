"""The data behind the report's error explorer: each run's wrong predictions, from which the page derives the rest."""

import gzip
import json
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from orchestrator.report import cases
from orchestrator.report.studies import describe_aspects
from orchestrator.report.thumbnails import load_thumbnail
from orchestrator.results.run_names import RunNames
from orchestrator.store.directory import Store, StoredCell
from trials.cells.cell import DATASET
from trials.data.corpus import Corpus

MAX_PREDICTIONS = 600_000
MAX_THUMBNAILS = 300
"""Both limits bound the page size. The lowest seeds have priority, as do the images with the most errors."""


@dataclass
class RunGroup:
    """Runs of one task on one test split, which can be compared post by post."""

    corpus: Corpus
    task: str
    classes: tuple[str, ...]
    runs: list[StoredCell] = field(default_factory=list)


@dataclass
class Explorer:
    """The error explorer's data, encoded for embedding in the page."""

    cells: set[str]  # the ids of the included runs
    payload: str  # JSON, compressed and in base 64


def build_explorer(store: Store, finished: list[StoredCell], run_names: RunNames) -> Explorer:
    """Collect the errors of the `finished` cells, up to `MAX_PREDICTIONS` and `MAX_THUMBNAILS`."""
    groups: dict[tuple[str, str, tuple[str, ...]], RunGroup] = {}
    remaining_predictions = MAX_PREDICTIONS
    for stored in sorted(finished, key=lambda stored: stored.cell.seed):
        cell = stored.cell
        key = (cell.corpora[DATASET], cell.task, cell.classes)
        if key not in groups:
            groups[key] = RunGroup(store.workspace.read_corpus(key[0]), cell.task, cell.classes)
        groups[key].runs.append(stored)
        remaining_predictions -= len(groups[key].corpus.splits["test"])
        if remaining_predictions <= 0:
            break
    image_error_counts: Counter[tuple[Corpus, str]] = Counter()
    data = [_serialize_group(group, run_names, image_error_counts) for group in groups.values()]
    thumbnails: dict[str, dict[str, str | None]] = {group.corpus.id: {} for group in groups.values()}
    for (corpus, image), _ in image_error_counts.most_common(MAX_THUMBNAILS):
        thumbnails[corpus.id][image] = load_thumbnail(store.out, corpus, image)
    content = json.dumps({"groups": data, "thumbnails": thumbnails}).encode()
    compressed = gzip.compress(content, compresslevel=6, mtime=0)
    cell_ids = {stored.cell.id for group in groups.values() for stored in group.runs}
    return Explorer(cell_ids, b64encode(compressed).decode())


def _serialize_group(
    group: RunGroup, run_names: RunNames, image_error_counts: Counter[tuple[Corpus, str]]
) -> dict[str, Any]:
    """Convert `group` to JSON data, and add its errors to `image_error_counts`.

    An error that several runs make is listed once.
    """
    posts = group.corpus.splits["test"]
    classes = cases.list_classes(group.task, group.classes)
    error_indices: dict[tuple[object, ...], int] = {}
    errors: list[dict[str, Any]] = []
    runs = {}
    for stored in group.runs:
        predictions = stored.files.read_predictions()
        run_errors = []
        for index, (post, prediction) in enumerate(zip(posts, predictions, strict=True)):
            if prediction.right:
                continue
            key = (index, prediction.image, *prediction.predicted)
            if key not in error_indices:
                error_indices[key] = len(errors)
                terms = describe_aspects(post, prediction.predicted, prediction.gold)
                kinds = list(cases.count_errors([prediction]))
                spans = sorted(set(prediction.predicted))
                errors.append(
                    {"post": index, "spans": spans, "terms": terms, "kinds": kinds, "image": prediction.image}
                )
            run_errors.append(error_indices[key])
            image_error_counts[group.corpus, prediction.image or post.image] += 1
        pairs = cases.count_confusions(predictions)
        runs[stored.cell.id] = {
            "title": run_names.format_name(stored.cell),
            "wrong": run_errors,
            "confusion": [[pairs[gold, predicted] for predicted in classes] for gold in classes],
            "scores": cases.score_classes(pairs, classes),
        }
    post_records = [
        {"text": post.text, "image": post.image, "gold": describe_aspects(post, prediction.gold, prediction.gold)}
        for post, prediction in zip(posts, predictions)
    ]
    return {"corpus": group.corpus.id, "classes": classes, "posts": post_records, "errors": errors, "runs": runs}
