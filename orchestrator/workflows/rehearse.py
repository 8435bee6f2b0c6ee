"""`--rehearse`: each distinct extractor and model for a few steps, at its real size on the real cluster."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from orchestrator.execution.context import ExecutionContext
from orchestrator.execution.forecast import ForecastJob, compute_makespan, estimate_cell_seconds
from orchestrator.execution.progress import format_count
from orchestrator.execution.resources import Hardware, Slot
from orchestrator.planning.cells import count_training_examples
from orchestrator.planning.downloads import Downloads, list_downloads
from orchestrator.planning.plan import Plan
from orchestrator.planning.work import Work, find_missing_work
from orchestrator.store.directory import Store
from orchestrator.workflows.planning import Request, check_runnable, plan_sweep
from orchestrator.workflows.samples import prepare_sample_cell, sample_corpus
from orchestrator.workflows.sweep import describe_job
from trials.cells.cell import DATASET, Cell
from trials.cells.records import CellTiming, FeatureTiming
from trials.data.views import apply_data_config
from trials.experiment.workspace import Workspace
from trials.features.cache import ExtractionJob as CacheJob
from trials.features.pending import CHUNK, Pending
from trials.logs import logger
from trials.storage.digests import compute_digest

SAMPLE_SIZE = 2 * CHUNK  # posts


class RehearsalItem(NamedTuple):
    """The forecast for one extractor or model, or the cause of its failure."""

    name: str
    unit_count: int  # the number of cells or cache entries that it represents
    seconds: float = 0.0  # forecast for all of them, run sequentially
    megabytes: float = 0.0
    note: str = ""
    failed: bool = False


@dataclass
class Rehearsal:
    """The forecast for a sweep, by extractor, by model and by stage."""

    extractors: list[RehearsalItem] = field(default_factory=list)
    models: list[RehearsalItem] = field(default_factory=list)
    start_seconds: float = 0.0
    feature_seconds: float = 0.0
    training_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return self.start_seconds + self.feature_seconds + self.training_seconds

    @property
    def failures(self) -> list[RehearsalItem]:
        return [item for item in (*self.extractors, *self.models) if item.failed]


def run_rehearsal(request: Request) -> Rehearsal:
    """Time the missing work of `request` on samples, and return the forecast.

    Only the downloads persist. The temporary directory is a sibling of the output directory, so all nodes can read it.
    """
    start_time = monotonic()
    store = Store(request.out, request.features)
    store.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=store.out.parent) as temp_directory:
        temp_store = Store(Path(temp_directory))
        plan = plan_sweep(request, store, temp_store.out)
        check_runnable(request, plan)
        work = find_missing_work(plan, store)
        planning_seconds = monotonic() - start_time
        if not (work.cells or work.pending):
            return Rehearsal(start_seconds=planning_seconds)
        with temp_store.lock():
            runner = RehearsalRunner(plan, work, temp_store.workspace)
            job = describe_job(plan, work)
            context = ExecutionContext(job, runner.list_downloads(), store.directories, temp_store.directories)
            start_time = monotonic()
            with context.connect() as session:
                # Shutdown takes about as long as startup: Ray stops, and the report is written.
                runner.rehearsal.start_seconds = planning_seconds + 2 * (monotonic() - start_time)
                runner.time_features(session.hardware)
                runner.time_cells(session.hardware)
    return runner.rehearsal


class RehearsalRunner:
    """Runs each distinct extractor and model on samples of the corpora, and collects the forecast in `rehearsal`."""

    def __init__(self, plan: Plan, work: Work, workspace: Workspace) -> None:
        self.plan = plan
        self.work = work
        self.workspace = workspace
        self.rehearsal = Rehearsal()
        self.samples = {
            name: sample_corpus(corpus, corpus.splits["train"], SAMPLE_SIZE) for name, corpus in plan.corpora.items()
        }
        self.cells_by_cost_key: dict[str, list[Cell]] = defaultdict(list)
        for cell in work.cells:
            self.cells_by_cost_key[_compute_cost_key(cell)].append(cell)
        self.pending = Pending(workspace.cache)
        self.proxy_cells = {
            cost_key: prepare_sample_cell(_remove_curriculum(cells[0]), self.samples, workspace, self.pending)
            for cost_key, cells in self.cells_by_cost_key.items()
        }
        for name, missing in work.pending.missing.items():
            if missing and name not in self.pending.features:
                sample = self.samples[missing[0][1].id]
                self.pending.add_missing(work.pending.features[name], sample.splits["train"], sample)

    def list_downloads(self) -> Downloads:
        """Return the downloads that the rehearsed extractors and models need."""
        return list_downloads(
            self.pending.features.values(), self.proxy_cells.values(), self.plan.recipes, self.plan.registry
        )

    def time_features(self, hardware: Hardware) -> None:
        """Time each extractor, and add the feature stage to the forecast."""
        slot = hardware.get_slot(self.plan.feature_resources)
        logger.info(f"Rehearsing {format_count(len(self.pending.features), 'extractor')}")
        for chunks_at_depth in self.pending.group_by_depth():
            chunks: dict[str, list[list[CacheJob]]] = defaultdict(list)
            for feature, jobs in chunks_at_depth:
                chunks[feature.id].append(jobs)
            features_by_id = {feature.id: feature for feature, _ in chunks_at_depth}
            calls = {name: (slot, (features_by_id[name], chunks[name])) for name in chunks}
            timings, import_seconds = self._run_tasks("rehearse_feature", calls)
            actor_seconds = 0.0
            for name, timing in timings.items():
                feature = features_by_id[name]
                entry_count = len(self.work.pending.missing.get(name, []))
                title = " ".join([feature.extractor, str(feature.settings.get("of", ""))]).strip()
                if not isinstance(timing, FeatureTiming):
                    self.rehearsal.extractors.append(RehearsalItem(title, entry_count, note=timing, failed=True))
                elif entry_count:
                    self.rehearsal.extractors.append(
                        RehearsalItem(title, entry_count, entry_count * timing.entry, timing.megabytes)
                    )
                    actor_seconds += timing.setup + entry_count * timing.entry / slot.count
            if actor_seconds:
                self.rehearsal.feature_seconds += import_seconds + actor_seconds

    def time_cells(self, hardware: Hardware) -> None:
        """Time one proxy cell for each cost key, and add the training stage to the forecast."""
        logger.info(f"Rehearsing {format_count(len(self.cells_by_cost_key), 'model')}")
        scales = {
            sample.id: len(self.plan.corpora[name].splits["train"]) / len(sample.splits["train"])
            for name, sample in self.samples.items()
        }
        slots = {
            cost_key: hardware.get_cell_slot(self.plan.requirements[cells[0].id])
            for cost_key, cells in self.cells_by_cost_key.items()
        }
        calls = {
            cost_key: (slots[cost_key], (cell, self.workspace, scales)) for cost_key, cell in self.proxy_cells.items()
        }
        timings, import_seconds = self._run_tasks("rehearse_cell", calls)
        jobs: dict[str, ForecastJob] = {}
        for cost_key, cells in self.cells_by_cost_key.items():
            name = f"{cells[0].model} {cells[0].task} {cells[0].variant}".strip()
            timing = timings[cost_key]
            if not isinstance(timing, CellTiming):
                self.rehearsal.models.append(RehearsalItem(name, len(cells), note=timing, failed=True))
                continue
            cell_jobs = {
                cell.id: ForecastJob(self._estimate_seconds(cell, timing), slots[cost_key].count) for cell in cells
            }
            note = f"{slots[cost_key].gpus:g} of a GPU, {timing.steps}" if slots[cost_key].gpus else ""
            seconds = sum(job.seconds for job in cell_jobs.values())
            self.rehearsal.models.append(RehearsalItem(name, len(cells), seconds, timing.megabytes, note))
            jobs |= cell_jobs
        self.rehearsal.training_seconds = import_seconds + compute_makespan(
            jobs[cell.id] for cell in self.work.cells if cell.id in jobs
        )

    def _estimate_seconds(self, cell: Cell, timing: CellTiming) -> float:
        corpus = self.plan.corpora[cell.corpora[DATASET]]
        splits = apply_data_config(corpus, cell.data, 0, cell.task)
        example_count = count_training_examples(corpus, cell.data, cell.task)
        post_counts = {split: len(posts) for split, posts in splits.items()}
        return estimate_cell_seconds(cell, timing, post_counts, example_count)

    def _run_tasks(
        self, function_name: str, calls: dict[str, tuple[Slot, tuple[Any, ...]]]
    ) -> tuple[dict[str, Any], float]:
        """Return each call's timing or the cause of its failure, and how long a new process takes to import."""
        import ray

        from actors.rehearsal import run_rehearsal

        tasks = {
            name: run_rehearsal.options(num_cpus=slot.cpus, num_gpus=slot.gpus).remote(
                function_name, arguments, slot.cpus, slot.gpus, self.plan.registry.plugins
            )
            for name, (slot, arguments) in calls.items()
        }
        timings = {}
        import_seconds = 0.0
        for name, task in tasks.items():
            try:
                timings[name], import_seconds = ray.get(task)
            except ray.exceptions.RayError as error:
                timings[name] = f"its process was lost, perhaps for lack of memory ({type(error).__name__})"
        return timings, import_seconds


def _compute_cost_key(cell: Cell) -> str:
    """Return a digest that is equal for cells whose steps take the same time."""
    features = {name: feature.id for name, feature in cell.features.items()}
    cost_settings = cell.train.model_dump(include={"batch_size", "optimizer", "precision"})
    cost_settings["trains"] = cell.train.epochs > 0
    return compute_digest([cell.architecture, cell.task, cell.options, features, sorted(cell.corpora), cost_settings])


def _remove_curriculum(cell: Cell) -> Cell:
    """Return a copy of `cell` without its curriculum, whose cost is negligible."""
    return cell.model_copy(update={"strategy": "none", "curriculum": None, "noise": {}})
