"""Both noise metrics for any dataset."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.execution.context import ExecutionContext, Job
from orchestrator.planning.cells import CellBuilder
from orchestrator.planning.datasets import Dataset, open_dataset, parse_dataset_files
from orchestrator.planning.downloads import list_downloads
from orchestrator.planning.plan import load_registry
from orchestrator.planning.requirements import ResourceRequest
from orchestrator.settings.catalog import load_recipes
from orchestrator.settings.checks import SECTION_KEYS, Checker
from orchestrator.settings.precedence import list_noise_layers
from orchestrator.settings.resolver import resolve
from orchestrator.settings.sweeps import TableSweep, load_settings, select_cell_keys
from orchestrator.store.released_ids import ReleasedIds, convert_noise_source
from orchestrator.workflows.noise_output import check_extension, serialize_noise
from orchestrator.workflows.output_files import OutputFile
from trials.cells.cell import NoiseSource
from trials.cells.departures import deduplicate_departures
from trials.cells.settings import Task
from trials.data.corpus import Corpus
from trials.errors import InputError
from trials.features.cache import RELEASED_ID_FORMAT, FeatureCache, find_image_problems
from trials.features.noise import NoiseReader
from trials.features.pending import Pending
from trials.logs import logger
from trials.plugins.registry import Registry

ALLOWED_KEYS = {"task", "images", "metrics", *(key for key in SECTION_KEYS if key.startswith("features."))}


def write_noise(
    path: Path,
    overrides: Sequence[str],
    features: Path | None,
    out: Path,
    columns: Any = None,
    overwrite: bool = False,
    format: str | None = None,
) -> pd.DataFrame:
    """Write the scores of `score_noise` to `out`, in the format that its extension names, and return them."""
    check_extension(out)
    output = OutputFile(out, overwrite, [path])
    frame = score_noise(path, overrides, features, columns, format)
    with output.open() as file:
        file.buffer.write(serialize_noise(frame, out))
    return frame


def score_noise(
    path: Path,
    overrides: Iterable[str] = (),
    features: Path | None = None,
    columns: Any = None,
    format: str | None = None,
) -> pd.DataFrame:
    """Return a row for each post. `images=DIRECTORY` names the images, and `metrics=[...]` selects the metrics."""
    table = load_settings(overrides)
    registry = load_registry([table])
    task = _read_task(table, registry)
    images = table.merged.values.get("images")
    files = parse_dataset_files(
        path=path.absolute(), images=images and Path(str(images)).absolute(), columns=columns, format=format
    )
    dataset = open_dataset(path.stem, files, labelled=False).resolve_for_task(task)
    if not dataset.images:
        raise InputError(f"there is no directory 'images' beside {path}. Name it with images=DIRECTORY.")
    sources = _resolve_sources(table, registry, dataset, task)
    corpus = dataset.corpus
    assert corpus
    with tempfile.TemporaryDirectory() as temp_directory:
        cache = FeatureCache(features.absolute() if features else Path(temp_directory))
        if cache.format == RELEASED_ID_FORMAT:
            corpus = ReleasedIds({corpus.id: corpus}).corpora[corpus.id]
            sources = {metric: convert_noise_source(source, [corpus]) for metric, source in sources.items()}
        _compute_features(table, registry, sources.values(), corpus, cache)
        return _build_noise_frame(corpus, sources, cache)


def _read_task(table: TableSweep, registry: Registry) -> Task:
    """Check the settings, and return the task that they name."""
    Checker(table, load_recipes(registry), registry).check_layer(select_cell_keys(table.merged), ALLOWED_KEYS)
    task, *other_tasks = table.grid.get("task", ["jmasa"])
    if other_tasks or set(table.grid) - {"task"}:
        raise InputError("`noise` takes one value for each setting, and no grid")
    if task != "masc" and resolve(list_noise_layers(table)).features.fine_terms == "aspects":
        raise InputError(
            "features.fine_terms=aspects applies only to a sweep's training posts, but `noise` also scores dev and "
            "test posts. Use task=masc to score every post by its given aspects."
        )
    return task


def _resolve_sources(table: TableSweep, registry: Registry, dataset: Dataset, task: Task) -> dict[str, NoiseSource]:
    names = table.merged.values.get("metrics") or registry.list_metric_names()
    metrics = (names,) if isinstance(names, str) else tuple(names)
    builder = CellBuilder(table, {}, registry, allow_departures=True)
    sources, findings = builder.resolve_dataset_noise(dataset, task, metrics)
    if findings.skip_reason:
        raise InputError(findings.skip_reason)
    for departure in deduplicate_departures(findings.departures):
        logger.warning(f"Note: {departure}")
    return sources


def _compute_features(
    table: TableSweep, registry: Registry, sources: Iterable[NoiseSource], corpus: Corpus, cache: FeatureCache
) -> None:
    """Compute what `cache` lacks, and warn of each image that could not be read."""
    posts = corpus.list_posts()
    pending = Pending(cache)
    for source in sources:
        for feature in source.list_features():
            pending.add_missing(feature, posts, corpus)
    if pending:
        job = Job(registry.plugins, ResourceRequest.from_table(table), shared_paths=pending.list_sample_files())
        downloads = list_downloads(pending.features.values(), [], {}, registry)
        with ExecutionContext(job, downloads, [cache.directory]).connect() as session:
            session.compute_features(pending)
    for image, cause in find_image_problems(posts, pending.features.values(), corpus, cache).items():
        logger.warning(f"Note: {image or 'a post without an image'} gets the highest noise: {cause}")


def _build_noise_frame(corpus: Corpus, sources: dict[str, NoiseSource], cache: FeatureCache) -> pd.DataFrame:
    posts = corpus.list_posts()
    readers = {metric: NoiseReader(source, corpus, cache) for metric, source in sources.items()}
    columns: dict[str, Any] = {
        "split": [split for split, split_posts in corpus.splits.items() for _ in split_posts],
        "image": [post.image for post in posts],
        "text": [post.original_text for post in posts],
    }
    for metric, reader in readers.items():
        columns[metric] = [value for split in reader.compute_noise(corpus.splits).values() for value in split]
    for metric, reader in readers.items():
        if reader.source.text:
            columns[f"{metric}_cosine"] = reader.compute_cosines(posts)
    return pd.DataFrame(columns)
