"""What `--dry-run` shows of a plan."""

from collections import defaultdict
from typing import Any, Literal

from pydantic import BaseModel

from orchestrator.planning.plan import Plan
from orchestrator.planning.work import find_missing_work, list_plan_downloads
from orchestrator.store.directory import Store


class SourcedValue(BaseModel):
    """A setting's value, and where it was set."""

    value: Any
    source: str


class CellPreview(BaseModel):
    """A planned cell, with its state and its settings."""

    cell: str
    dataset: str
    task: str
    model: str
    strategy: str
    seed: int
    variant: str
    departures: list[str]
    state: Literal["new", "finished"]
    tables: list[str]
    settings: dict[str, SourcedValue]


class DiskSpace(BaseModel):
    """The estimated megabytes that a sweep will write."""

    features: int
    weights: int


class Preview(BaseModel):
    """The report of a dry run."""

    cells: list[CellPreview]
    tables: dict[str, list[str]]  # each table's rows
    unmet: list[str]
    notes: list[str]
    features: dict[str, int]  # the entries that each extractor has to compute
    models: list[str]
    megabytes: DiskSpace


def create_preview(plan: Plan, store: Store) -> Preview:
    """Summarise `plan`, and the work that remains for it in `store`."""
    work = find_missing_work(plan, store)
    tables_by_cell = defaultdict(list)
    new_ids = {cell.id for cell in work.cells}
    for table in plan.tables:
        for cell_id in table.get_cell_ids():
            tables_by_cell[cell_id].append(table.name)
    weight_megabytes = {}
    for cell in work.cells:
        requirements = plan.requirements[cell.id]
        if requirements.keep != "none" and cell.train.epochs:
            weight_megabytes[cell.group if requirements.keep == "best" else cell.id] = requirements.megabytes
    # The seeds of a row share one record of their settings.
    groups = {cell.group: cell.id for cell in plan.cells.values()}
    settings = {
        group: {
            setting.key: SourcedValue(value=setting.value, source=setting.source) for setting in plan.settings[cell_id]
        }
        for group, cell_id in groups.items()
    }
    cells = [
        CellPreview(
            cell=cell.id,
            **cell.model_dump(include={"dataset", "task", "model", "strategy", "seed"}),
            variant=cell.variant,
            departures=list(map(str, cell.departures)),
            state="new" if cell.id in new_ids else "finished",
            tables=tables_by_cell[cell.id],
            settings=settings[cell.group],
        )
        for cell in plan.cells.values()
    ]
    return Preview(
        cells=cells,
        tables={table.name: list(dict.fromkeys(row.name for row in table.list_rows())) for table in plan.tables},
        unmet=plan.unmet_needs,
        notes=plan.notes,
        features=dict(work.pending.count_by_extractor()),
        models=list_plan_downloads(plan).list_names(),
        megabytes=DiskSpace(features=work.feature_megabytes, weights=round(sum(weight_megabytes.values()))),
    )
