"""The first step of `sweep`, `tune` and `--rehearse`: from a request to a plan for its output directory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.execution.cluster import check_ray_address, is_in_job
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.plan import Plan, make_plan
from orchestrator.planning.unused_settings import describe_unused_settings
from orchestrator.settings.layers import merge
from orchestrator.settings.search import SEARCH_KEYS
from orchestrator.settings.sweeps import TableSweep, load_sweep
from orchestrator.store.directory import Store
from orchestrator.store.released_ids import ReleasedIds
from trials.data.dataset import SPLITS
from trials.data.synthetic import generate
from trials.errors import InputError


@dataclass(frozen=True)
class Request:
    """The arguments that `sweep` and `tune` share."""

    sweep: str  # a shipped name, or a file
    overrides: Iterable[str]  # as KEY=VALUE
    out: Path
    features: Path | None = None
    allow_departures: bool = False


def get_default_out(sweep: str) -> Path:
    """Return the output directory of the sweep with this name or path, where the user names none."""
    return Path("runs") / Path(sweep).stem


def plan_sweep(request: Request, store: Store, data_directory: Path, allow_missing: bool = False) -> Plan:
    """Plan the sweep of `request`, with the ids that `store` uses.

    Args:
        request: The sweep and its overrides.
        store: The output directory, which is not written to.
        data_directory: Where synthetic data is generated, if the sweep has any.
        allow_missing: Whether a dataset that is absent is planned all the same.
    """
    tables = load_sweep(request.sweep, request.overrides)
    for table in tables:
        _reject_search_keys(table)
    dataset_cache = create_dataset_cache(tables, data_directory, allow_missing)
    plan = make_plan(tables, dataset_cache, request.allow_departures)
    return adapt_ids(replace(plan, notes=[*plan.notes, *describe_unused_settings(plan, tables)]), store)


def _reject_search_keys(table: TableSweep) -> None:
    """Raise if `table` has a key that only `tune` reads. An included file may have one, as in `best.yaml`."""
    is_included = len(table.overrides) > 1
    layer = merge(table.overrides) if is_included else table.merged
    for name in SEARCH_KEYS:
        if name in layer.values or layer.get_section(name):
            raise layer.create_error(name, f"a sweep with `{name}` is run by `mabsa tune`")


def create_dataset_cache(
    tables: list[TableSweep], data_directory: Path, allow_missing: bool = False, splits: tuple[str, ...] = SPLITS
) -> DatasetCache:
    """Generate the synthetic dataset in `data_directory` if a table names it, and return a cache that finds it."""
    is_synthetic = any(files.synthetic for table in tables for files in table.sweep.datasets.values())
    return DatasetCache(allow_missing, splits, generate(data_directory / "synthetic") if is_synthetic else None)


def adapt_ids(plan: Plan, store: Store) -> Plan:
    """Return `plan` with the ids of formats 1 and 2 if `store` uses those, and otherwise as it is."""
    if not store.metadata.has_released_ids:
        return plan
    released_ids = ReleasedIds(plan.corpora)
    cells = {cell_id: released_ids.convert_cell(cell) for cell_id, cell in plan.cells.items()}
    cell_ids = {cell_id: cell.id for cell_id, cell in cells.items()}
    return replace(
        plan,
        cells={cell.id: cell for cell in cells.values()},
        requirements={cell_ids[cell_id]: value for cell_id, value in plan.requirements.items()},
        settings={cell_ids[cell_id]: value for cell_id, value in plan.settings.items()},
        tables=[released_ids.convert_table(table, cell_ids) for table in plan.tables],
        corpora={corpus.id: corpus for corpus in released_ids.corpora.values()},
    )


def check_runnable(request: Request, plan: Plan) -> None:
    """Raise if `plan` has an unmet need, or if `request` cannot run where it was made."""
    check_ray_address()
    for directory in filter(None, (request.out, request.features)):
        check_job_path(directory)
    check_needs(plan)


def check_needs(plan: Plan) -> None:
    """Raise if `plan` has an unmet need."""
    if plan.unmet_needs:
        needs = "".join(f"\n  - {need}" for need in plan.unmet_needs)
        raise InputError(f"the sweep needs:{needs}\n--allow-departures runs without all but the datasets, and says so.")


def check_job_path(path: Path) -> None:
    """Raise if a Ray job would write to a relative `path`."""
    if is_in_job() and not path.is_absolute():
        raise InputError(f"{path} is relative, so in a Ray job it would be lost with the job's temporary directory")
