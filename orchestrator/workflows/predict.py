"""`predict` for a whole file: chunk by chunk, in this process or on a pool of Ray actors."""

import json
import pickle
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from orchestrator.execution.cluster import is_in_job
from orchestrator.execution.context import ExecutionContext, Job
from orchestrator.execution.features import map_on_actor_pool
from orchestrator.execution.progress import Progress, format_count
from orchestrator.planning.datasets import FETCH_RECORD, add_fetched_files, get_read_options
from orchestrator.planning.downloads import Downloads
from orchestrator.planning.requirements import ResourceRequest
from orchestrator.settings.catalog import load_benchmarks
from orchestrator.settings.schema import DatasetFiles
from orchestrator.settings.sweeps import load_settings
from orchestrator.store.csv_files import escape_formula
from orchestrator.workflows.csv_rows import write_csv_rows
from orchestrator.workflows.output_files import OutputFile
from orchestrator.workflows.planning import check_job_path
from trials.cells.cell import DATASET
from trials.cells.settings import Task
from trials.data.post import Post
from trials.errors import InputError
from trials.experiment.prediction_input import InputGroup, PredictionInput
from trials.experiment.prediction_records import PredictionRecord, RecordFormatter, list_output_columns
from trials.experiment.predictor import Predictor
from trials.experiment.sources import COLUMNS, Sources
from trials.logs import logger

CHUNK_SIZE = 1024  # posts


def load_sources(predictor: Predictor, files: DatasetFiles, posts: list[Post], base_directory: Path) -> Sources:
    """Load the images and side files that `predictor` reads. A fetched benchmark has its own captions and face text."""
    side_files = {kind: path for kind in predictor.kinds if (path := _get_side_file(files, kind))}
    for name in ("captions", "descriptions", "faces", "regions"):
        if (path := getattr(files, name)) and path not in side_files.values():
            logger.warning(f"Note: the model reads no imported {name}, so {path} is not used")
    if files.images and not predictor.kinds:
        logger.warning(f"Note: the model reads no images, so {files.images} is not used")
    if (base_directory / FETCH_RECORD).exists():
        fetched_files = add_fetched_files(files, base_directory)
        if "descriptions" in predictor.kinds and "descriptions" not in side_files:
            descriptions = _select_fetched_descriptions(predictor, base_directory)
            fetched_files = fetched_files.model_copy(update={"descriptions": descriptions})
        for kind in predictor.kinds:
            if kind not in side_files and (path := _get_side_file(fetched_files, kind)):
                side_files[kind] = path
                logger.info(f"Reading the {kind} in {path}")
    absolute_files = {kind: path.absolute() for kind, path in side_files.items()}
    return Sources(base_directory.absolute(), files.images and files.images.absolute(), absolute_files).load(posts)


def _select_fetched_descriptions(predictor: Predictor, directory: Path) -> Path:
    """Return the file in the fetched `directory` that has the kind of descriptions that `predictor` was trained on."""
    file_names = {
        digest: name
        for benchmark in load_benchmarks().values()
        for name, digest in benchmark.description_digests.items()
    }
    cells = (member.cell for member in predictor.members if "descriptions" in member.kinds)
    name, *other_names = {file_names.get(cell.content.data[DATASET].get("descriptions", "")) for cell in cells}
    if name is None or other_names:
        choices = " or ".join(str(directory / name) for name in dict.fromkeys(file_names.values()))
        raise InputError(
            f"the export does not record one published file of descriptions, so pass --captions, such as {choices}"
        )
    if not (directory / name).exists():
        raise InputError(f"the export was trained on {name}, which {directory} lacks. Run `mabsa data fetch` again.")
    return directory / name


def _get_side_file(files: DatasetFiles, kind: str) -> Path | None:
    if kind == "descriptions" and files.descriptions:
        return files.descriptions
    return {"caption": files.captions, "faces": files.faces, "regions": files.regions}.get(COLUMNS.get(kind, ""))


@dataclass
class FilePrediction:
    """The predictions of an export for the posts of one file. They are computed during iteration."""

    export: Path
    files: DatasetFiles
    plugins: list[str] = field(default_factory=list)
    base_directory: Path | None = None  # of relative paths; by default the file's directory
    task: Task | None = None
    trust_code: bool = False
    error_count: int = 0

    def __post_init__(self) -> None:
        path = self.files.path
        assert path
        self.predictor = Predictor(self.export, self.plugins, task=self.task, trust_code=self.trust_code)
        options = replace(get_read_options(self.files), classes=self.predictor.classes)
        self.input = PredictionInput.from_file(path, options, self.predictor.aspects_given)
        self.formatter = RecordFormatter(self.input)
        self.predictor.check_input(self.input, path)
        self.sources = load_sources(self.predictor, self.files, self.input.posts, self.base_directory or path.parent)

    @property
    def columns(self) -> list[str]:
        """The keys of the rows of `iter_rows`: the input's columns, then the output's."""
        return [*self.formatter.input_names, *list_output_columns(self.predictor.classes)]

    def iter_records(self) -> Iterator[PredictionRecord]:
        """Yield a record for each run of consecutive rows of one post, in the input's order."""
        for record, group in self._iter_groups():
            yield self.formatter.format_record(record, group)

    def iter_rows(self) -> Iterator[tuple[int, PredictionRecord]]:
        """Yield the input line and a flat row for each aspect, or for an input row without any, in order."""
        for record, group in self._iter_groups():
            yield from self.formatter.iter_flat_rows(record, group)

    def _iter_groups(self) -> Iterator[tuple[PredictionRecord, InputGroup]]:
        """Yield each input group with the record of its post. A record is kept only until its last group."""
        groups = self.input.groups
        last_groups = {group.post_index: group for group in groups}
        pending_groups = deque(groups)
        records = {}
        for post_index, post_record in enumerate(self._iter_post_records()):
            records[post_index] = post_record
            while pending_groups and pending_groups[0].post_index <= post_index:
                group = pending_groups.popleft()
                record = records[group.post_index]
                if group is last_groups[group.post_index]:
                    del records[group.post_index]
                if "error" in record:
                    record = record | {"error": f"line {group.rows[0].origin.line}: {record['error']}"}
                    self.error_count += 1
                    if self.error_count == 1:
                        logger.warning(f"{self.files.path}, {record['error']}")
                yield record, group
        if self.error_count:
            logger.info(
                f"{format_count(self.error_count, 'post')} of {len(groups):,} got an `error` instead of an answer"
            )

    def _iter_post_records(self) -> Iterator[PredictionRecord]:
        post_count = len(self.input.posts)
        chunks = [self.input.posts[start : start + CHUNK_SIZE] for start in range(0, post_count, CHUNK_SIZE)]
        chunk_records = (
            self._predict_on_cluster(chunks)
            if is_in_job()
            else (self.predictor.predict_records(chunk, self.sources) for chunk in chunks)
        )
        records = (record for chunk in chunk_records for record in chunk)
        with Progress() as progress:
            for count, record in enumerate(records, 1):
                if count % CHUNK_SIZE == 0:
                    report = progress.log if count == CHUNK_SIZE else progress.update
                    report(count / post_count, f"Posts: {count:,} of {post_count:,}")
                yield record

    def _predict_on_cluster(self, chunks: list[list[Post]]) -> Iterator[list[PredictionRecord]]:
        plugins = self.predictor.registry.plugins
        shared_paths = [self.export.absolute() / "model.json", self.sources.images or self.sources.directory]
        job = Job(plugins, ResourceRequest.from_table(load_settings([])), shared_paths=shared_paths)
        with ExecutionContext(job, Downloads(), []).connect() as session:
            from actors.predictor import PredictionWorker

            slot = session.actor_slot
            rows = [{"posts": pickle.dumps(chunk)} for chunk in chunks]
            options = {"task": self.task, "trust_code": self.trust_code}
            arguments = (self.export.absolute(), plugins, options, self.sources, slot.cpus, slot.gpus)
            for row in map_on_actor_pool(PredictionWorker, arguments, rows, session.hardware, slot, in_order=True):
                yield pickle.loads(row["answers"])


def create_output_file(out: Path, source: Path, overwrite: bool) -> OutputFile:
    """Return the output file for the predictions of `source`, or raise an `InputError` if `out` is not allowed."""
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out must end in .csv or .jsonl, not {out.name}")
    check_job_path(out)
    return OutputFile(out, overwrite, [source])


def write_predictions(file_prediction: FilePrediction, output: OutputFile | None) -> None:
    """Write the predictions to `output` as CSV or JSON Lines, or to standard output if `output` is None."""
    if output is None:
        _write_json_lines(file_prediction, sys.stdout)
        return
    with output.open() as file:
        if output.path.suffix.lower() == ".jsonl":
            _write_json_lines(file_prediction, file)
        else:
            columns = file_prediction.columns
            rows = (map(row.get, columns) for _, row in file_prediction.iter_rows())
            write_csv_rows(file, (map(escape_formula, row) for row in chain([columns], rows)))


def _write_json_lines(file_prediction: FilePrediction, file: TextIO) -> None:
    for record in file_prediction.iter_records():
        file.write(json.dumps(record, default=str) + "\n")
