"""`tune`: choose settings on dev, and write them as a sweep."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from orchestrator.execution.context import ExecutionContext
from orchestrator.execution.progress import format_count
from orchestrator.execution.study import Study
from orchestrator.planning.plan import Plan, make_plan
from orchestrator.planning.unused_settings import describe_unused_settings
from orchestrator.planning.work import find_missing_work
from orchestrator.settings.catalog import list_sweep_files
from orchestrator.settings.layers import merge
from orchestrator.settings.precedence import add_trial_layer
from orchestrator.settings.search import SEARCH_KEYS, as_layer
from orchestrator.settings.sweeps import TableSweep, load_sweep
from orchestrator.store.csv_files import write_csv
from orchestrator.store.directory import Store
from orchestrator.store.searches import Trial
from orchestrator.tracking.tracker import Tracker
from orchestrator.workflows.output_files import OutputFile
from orchestrator.workflows.planning import Request, adapt_ids, check_runnable, create_dataset_cache
from orchestrator.workflows.sweep import compute_missing_features, describe_job
from trials.errors import InputError
from trials.logs import logger


def run_tune(request: Request, overwrite: bool = False) -> pd.DataFrame:
    """Run or resume the search of `request`, write `trials.csv` and `best.yaml`, and return the trials, best first."""
    table, *other_tables = load_sweep(request.sweep, request.overrides)
    if other_tables:
        raise InputError(f"`tune` takes one table, but {request.sweep} has {1 + len(other_tables)}")
    store = Store(request.out, request.features)
    best_file = OutputFile(store.out / "best.yaml", overwrite)
    study = create_study(table, store, request.allow_departures)
    plan = study.plan_variants()
    check_runnable(request, plan)
    for note in (*plan.notes, *describe_unused_settings(plan, [table])):
        logger.warning(f"Note: {note}")
    with store.lock():
        study.resume()
        logger.info(f"{format_count(study.budget, 'trial')}: {len(study.ended):,} done")
        if plan.experiment:
            store.set_experiment_name(plan.experiment)
        tracker = Tracker(store)
        try:
            if len(study.ended) < study.budget:
                _run_search(study, plan, tracker)
        finally:
            tracker.close([])
        return _write_results(study, request, best_file)


def create_study(table: TableSweep, store: Store, allow_departures: bool = False) -> Study:
    """Create the study of `table`, whose plans never open a test split."""
    dataset_cache = create_dataset_cache([table], store.out, splits=("train", "dev"))

    def plan_table(trial_table: TableSweep) -> Plan:
        return adapt_ids(make_plan([trial_table], dataset_cache, allow_departures), store)

    return Study(table, store, plan_table)


def _run_search(study: Study, plan: Plan, tracker: Tracker) -> None:
    store = study.store
    work = find_missing_work(plan, store, every_cell=True)
    context = ExecutionContext(describe_job(plan, work), work.downloads, store.directories)
    for corpus in plan.corpora.values():
        store.workspace.save_corpus(corpus)

    def report_end(trial: Trial) -> None:
        values = " ".join(f"{key}={_format_value(value)}" for key, value in trial.values.items())
        outcome = study.find_failure(trial) or f"dev {trial.dev_score:.1f}"
        logger.info(f"[{len(study.ended)}/{study.budget}] {values}: {trial.state}, {outcome}")
        for cell_id in trial.cell_ids:
            tracker.notify(cell_id)

    with context.connect() as session:
        from actors.trainable import ANY_CELL  # these import Ray, which the session must do first
        from orchestrator.execution.search import SearchTrials

        compute_missing_features(session, work, store)
        largest = max(plan.requirements.values(), key=lambda requirements: requirements.gpu_megabytes)
        session.run_trials(SearchTrials(study, report_end), store.workspace, {ANY_CELL: replace(largest, keep="none")})
    if len(study.ended) < len(study.trials):
        raise KeyboardInterrupt  # Tune handles Ctrl-C itself, and returns normally
    if len(study.ended) < study.budget:
        logger.warning(
            f"Note: the search ends early, since it has only {format_count(len(study.ended), 'distinct cell')}"
        )


def _format_value(value: Any) -> Any:
    return f"{value:.3g}" if isinstance(value, float) else value


def _write_results(study: Study, request: Request, best_file: OutputFile) -> pd.DataFrame:
    trials = sorted(study.trials, key=lambda trial: (trial.state != "finished", -trial.dev_score))
    excluded_fields = {"values", "other_cells"}
    if not any(trial.other_cells for trial in trials):
        excluded_fields.add("dev_deviation")
    frame = pd.DataFrame([trial.values | trial.model_dump(exclude=excluded_fields) for trial in trials])
    write_csv(frame, study.store.out / "trials.csv")
    if trials[0].state != "finished" and any(trial.state == "collapsed" for trial in trials):
        raise InputError(
            "every trial that finished has collapsed: none scores better on dev than a constant prediction. "
            f"Search other values of train.lr, or train for more epochs. See {study.store.out / 'trials.csv'}"
        )
    if trials[0].state != "finished":
        raise InputError(f"no trial finished. The first failed with: {study.find_failure(trials[0])}")
    table = add_trial_layer(study.table, as_layer(study.table, trials[0].values))
    values = table.merged.values
    if table.merged.get_section("table"):  # only a file that includes a table overrides its rows
        source = request.sweep if request.sweep in list_sweep_files() else str(Path(request.sweep).absolute())
        values = {"include": source} | merge(table.overrides).values
    sweep_settings = {key: value for key, value in values.items() if key.partition(".")[0] not in SEARCH_KEYS}
    with best_file.open() as file:
        file.write(f"# Chosen on dev by `mabsa tune`. Its dev score was {trials[0].dev_score:.2f}.\n")
        YAML().dump(sweep_settings, file)
    return frame
