"""`sweep`: plan, compute features, train the missing cells, and publish the results."""

import shlex
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.execution.cluster import is_in_job
from orchestrator.execution.context import ExecutionContext, Job, Session
from orchestrator.execution.downloads import fetch_downloads
from orchestrator.execution.progress import Progress, format_count, format_size
from orchestrator.execution.unreadable_images import report_unreadable
from orchestrator.planning.plan import Plan
from orchestrator.planning.preview import Preview, create_preview
from orchestrator.planning.work import Work, find_missing_work, list_plan_downloads
from orchestrator.store.directory import Store
from orchestrator.store.retention import drop_beaten_weights, mark_provisional
from orchestrator.workflows.planning import Request, check_runnable, plan_sweep
from trials.cells.cell import Cell
from trials.logs import logger
from trials.storage.files import write_json

if TYPE_CHECKING:
    from orchestrator.workflows.publish import Publisher


def run_sweep(request: Request) -> tuple[Store, Plan]:
    """Train what the output directory lacks, write its tables and report, and return it with the plan."""
    from orchestrator.workflows.publish import Publisher  # slow to import, and a dry run does not need it

    store = Store(request.out, request.features)
    plan = plan_sweep(request, store, store.out)
    check_runnable(request, plan)
    # A job leaves its working directory, which a node that shares Ray's temporary directory may unpack again.
    with store.lock(), chdir(store.out) if is_in_job() else nullcontext():
        work, context = prepare_sweep(plan, store)
        with Publisher(store) as publisher:
            if context is None:
                report_unreadable(store)
            else:
                with context.connect() as session:
                    compute_missing_features(session, work, store)
                    _train_cells(session, plan, work.cells, store, publisher)
    return store, plan


def preview_sweep(request: Request) -> Preview:
    """Return what `--dry-run` shows. Nothing is written."""
    store = Store(request.out, request.features)
    with tempfile.TemporaryDirectory() as temp_directory:
        return create_preview(plan_sweep(request, store, Path(temp_directory), allow_missing=True), store)


def download_models(request: Request) -> None:
    """Fetch every network of the sweep into the model cache."""
    store = Store(request.out, request.features)
    with tempfile.TemporaryDirectory() as temp_directory:
        plan = plan_sweep(request, store, Path(temp_directory), allow_missing=True)
    fetch_downloads(list_plan_downloads(plan), store.directories, record_in=[])


def prepare_sweep(plan: Plan, store: Store) -> tuple[Work, ExecutionContext | None]:
    """Find the missing work, fetch its networks, and write all that its trials read into the locked `store`.

    The context is None if nothing is missing.
    """
    work = find_missing_work(plan, store)
    for note in plan.notes:
        logger.warning(f"Note: {note}")
    finished_count = len(plan.cells) - len(work.cells)
    logger.info(f"{format_count(len(plan.cells), 'cell')}: {finished_count:,} finished, {len(work.cells):,} to train")
    _report_retained_weights(plan, store)
    context = None
    if work.cells or work.pending:
        context = ExecutionContext(describe_job(plan, work), work.downloads, store.directories)
    if plan.experiment:
        store.set_experiment_name(plan.experiment)
    for corpus in plan.corpora.values():
        store.workspace.save_corpus(corpus)
    for cell in work.cells:
        store.prepare(cell)
    keep_by_cell = {cell_id: requirements.keep for cell_id, requirements in plan.requirements.items()}
    mark_provisional(store, keep_by_cell, (cell.id for cell in work.cells))
    for table in plan.tables:
        store.save_table(table)
    return work, context


def _report_retained_weights(plan: Plan, store: Store) -> None:
    """Say so if cells with `keep: none` already have weights, which only `clean` removes."""
    cell_ids = (cell_id for cell_id, requirements in plan.requirements.items() if requirements.keep == "none")
    paths = [path for cell_id in cell_ids if (path := store.workspace.get_cell_files(cell_id).weights).exists()]
    if paths:
        size = format_size(sum(path.stat().st_size for path in paths))
        logger.warning(
            f"Note: keep=none applies only to the cells that are trained now. The weights of "
            f"{format_count(len(paths), 'finished cell')} ({size}) stay until "
            f"`mabsa clean {shlex.quote(str(store.out))} --weights`"
        )


def describe_job(plan: Plan, work: Work) -> Job:
    """Return what the missing `work` of `plan` needs from the cluster."""
    trial_resources = [plan.requirements[cell.id].resources for cell in work.cells]
    return Job(plan.registry.plugins, plan.feature_resources, trial_resources, work.pending.list_sample_files())


def compute_missing_features(session: Session, work: Work, store: Store) -> None:
    """Compute the pending features of `work`, and list the images that could not be read."""
    if work.pending:
        write_json(store.out / "feature_actors.json", session.compute_features(work.pending))
    report_unreadable(store, work.cells)


def _train_cells(session: Session, plan: Plan, cells: Sequence[Cell], store: Store, publisher: "Publisher") -> None:
    from orchestrator.execution.grid import GridTrials  # it imports Ray, which the session must do first

    ids_by_group = defaultdict(list)
    for cell in plan.cells.values():
        ids_by_group[cell.group].append(cell.id)

    def on_change(cell: Cell, has_ended: bool) -> None:
        if has_ended:
            store.invalidate(cell.id)
            drop_beaten_weights(ids_by_group[cell.group], store)
        publisher.notify(cell.id, has_ended)

    requirements = {cell.id: plan.requirements[cell.id] for cell in cells}
    costs = {cell_id: cell_requirements.gflop for cell_id, cell_requirements in requirements.items()}
    with Progress() as progress:
        trials = GridTrials(list(cells), costs, store.workspace, progress, on_change, session.hardware.may_grow)
        session.run_trials(trials, store.workspace, requirements)
