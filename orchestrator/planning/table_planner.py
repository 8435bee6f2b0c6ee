"""Plans one table: its columns, its rows on each dataset, and the cells that they name."""

from collections import defaultdict
from dataclasses import dataclass, replace

from orchestrator.planning.cells import BuiltCell, CellBuilder
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.datasets import Dataset
from orchestrator.planning.folds import check_fold_settings, read_fold_config
from orchestrator.planning.requirements import CellRequirements
from orchestrator.planning.rows import ExpandedRow, ExpandedSection, RowExpander
from orchestrator.planning.table_checks import check_table_section
from orchestrator.planning.untrained_rows import plan_ensemble_row, plan_imported_row, plan_statistics_row
from orchestrator.settings.checks import SYSTEM_KEYS
from orchestrator.settings.difference import UsedSetting
from orchestrator.settings.schema import Published, Recipe, RowSpec
from orchestrator.store.tables import (
    DEFAULT_COLUMNS,
    RUN_METRICS,
    STATISTICS,
    TEST_METRICS,
    AnyRow,
    CitedRow,
    Column,
    ImportedRow,
    PlannedCell,
    PlannedTable,
    Replicate,
    Section,
    TrainedRow,
)
from trials.cells.cell import Cell
from trials.cells.departures import Departure, deduplicate_departures
from trials.errors import create_unknown_name_error


@dataclass(frozen=True)
class CellRequest:
    """A cell as one row asks for it. Other rows may ask for the same cell."""

    cell: Cell
    requirements: CellRequirements
    settings: list[UsedSetting]


class TablePlanner:
    """Plans the table of `builder`, and collects the cells, unmet needs and notes that it adds to the plan."""

    def __init__(self, builder: CellBuilder, recipes: dict[str, Recipe], dataset_cache: DatasetCache) -> None:
        self.builder = builder
        self.recipes = recipes
        self.dataset_cache = dataset_cache
        self.sweep = builder.table
        self.spec = builder.table.sweep.table
        self.declared_columns = STATISTICS if self.spec.statistics else self._read_columns()
        self.member_names = {name for row in self.spec.rows for name in row.ensemble}
        self.cell_requests: list[CellRequest] = []
        self.unmet_needs: list[str] = []
        self.notes: list[str] = []

    def plan(self) -> PlannedTable:
        """Return the table, with a section for each of its datasets."""
        check_table_section(self.sweep)
        check_fold_settings(self.sweep, self.declared_columns)
        self._check_published_counts()
        table = PlannedTable(
            name=self.sweep.name,
            title=self.spec.title or self.sweep.name,
            columns=self.declared_columns,
            from_paper=any(row.published for row in self.spec.rows),
            quick=self.sweep.profile.quick,
            folds=read_fold_config(self.sweep).folds,
            **self.spec.model_dump(include={"statistics", "gains", "plot", "x", "notes"}),
        )
        datasets = self.dataset_cache.open_table_datasets(self.sweep)
        for dataset in datasets:
            corpus_id = dataset.corpus.id if dataset.corpus else None
            table.sections.append(Section(dataset=dataset.name, corpus=corpus_id, synthetic=dataset.files.synthetic))
        if self.spec.statistics:
            for section, dataset in zip(table.sections, datasets):
                section.rows = [
                    plan_statistics_row(self.builder, index, dataset) for index in range(len(self.spec.rows))
                ]
        else:
            self._add_score_rows(table, datasets)
        return table

    def _read_columns(self) -> list[Column]:
        names_by_task = self.spec.columns or DEFAULT_COLUMNS
        columns = [Column.from_name(task, name) for task, names in names_by_task.items() for name in names]
        for column in columns:
            metrics = TEST_METRICS[column.task] + (() if column.level else RUN_METRICS)
            if column.metric not in metrics:
                cause = f"on {column.task}, {create_unknown_name_error('score', column.name, metrics)}"
                raise self.sweep.merged.create_error(f"table.columns.{column.task}", cause)
        return columns

    def _check_published_counts(self) -> None:
        for index, row in enumerate(self.spec.rows):
            for dataset, values in row.published.items():
                if len(values) > len(self.declared_columns):
                    cause = f"{len(values)} published values for {len(self.declared_columns)} columns"
                    raise self.sweep.file.create_error(f"table.rows.{index}.published.{dataset}", cause)

    def _add_score_rows(self, table: PlannedTable, datasets: list[Dataset]) -> None:
        declared_tasks = list(self.spec.columns or DEFAULT_COLUMNS)
        tasks = [task for task in declared_tasks if task in self.sweep.grid.get("task", declared_tasks)]
        expander = RowExpander(self.builder, self.recipes, self.dataset_cache, tasks)
        expanded = [expander.expand(dataset) for dataset in datasets]
        self.notes += expander.notes
        imported_specs = [spec for spec in self.spec.rows if spec.predictions]
        imported = [
            {spec.name: plan_imported_row(self.sweep, spec, dataset, tasks) for spec in imported_specs}
            for dataset in datasets
        ]
        table.columns = self._select_columns(
            [row for section in expanded for row in section.rows], [row for rows in imported for row in rows.values()]
        )
        for section, dataset, expanded_section, imported_rows in zip(table.sections, datasets, expanded, imported):
            section.rows = self._plan_rows(dataset, table.columns, expanded_section, imported_rows)
            self.notes += [f"{table.name}: {note}" for note in _list_section_notes(section, table.plot == "curve")]
            if any(column.level for column in table.columns):
                self._add_noise_source(section, dataset)

    def _plan_rows(
        self, dataset: Dataset, columns: list[Column], expanded: ExpandedSection, imported_rows: dict[str, ImportedRow]
    ) -> list[AnyRow]:
        """Plan all rows on `dataset`, in their declared order."""
        trained_rows = {row.name: self._plan_trained_row(row, dataset, columns) for row in expanded.rows}
        _mark_identical_rows(list(trained_rows.values()))
        rows: list[AnyRow] = []
        for spec in self.spec.rows:
            published = self._select_published(spec, dataset, columns)
            rows += [trained_rows[row.name] for row in expanded.rows if row.spec is spec]
            for ensemble in (ensemble for ensemble in expanded.ensembles if ensemble.spec is spec):
                row = plan_ensemble_row(ensemble.name, [trained_rows[member.name] for member in ensemble.members])
                row.baselines = tuple(expanded.index.find_rows(spec.baseline, ensemble.point))
                row.published = published if all(member.is_as_published for member in ensemble.members) else []
                rows.append(row)
            if spec.predictions:
                baselines = tuple(expanded.index.list_rows(spec.baseline))
                rows.append(
                    imported_rows[spec.name].model_copy(update={"published": published, "baselines": baselines})
                )
            elif spec.cited and published:
                rows.append(CitedRow(name=spec.name, published=published))
        return rows

    def _select_columns(self, expanded_rows: list[ExpandedRow], imported_rows: list[ImportedRow]) -> list[Column]:
        """Keep the columns of the tasks that some row does. A grid over settings also shows each task's dev score."""
        tasks = {str(built.cell.task) for row in expanded_rows for built in row.built}
        tasks |= {task for row in imported_rows for task in row.scores}
        columns = [column for column in self.declared_columns if column.task in tasks]
        varied_keys = {key for row in expanded_rows for key in row.label_keys} - set(SYSTEM_KEYS)
        if self.spec.plot or all(len(self.sweep.grid[key]) == 1 for key in varied_keys):
            return columns
        return list(dict.fromkeys(shown for column in columns for shown in (Column(column.task, "dev_score"), column)))

    def _add_noise_source(self, section: Section, dataset: Dataset) -> None:
        sources, findings = self.builder.resolve_dataset_noise(dataset, "jmasa", ("coarse",))
        if not findings.skip_reason:
            self.unmet_needs += findings.unmet_needs
            section.noise = sources["coarse"]

    def _select_published(self, spec: RowSpec, dataset: Dataset, columns: list[Column]) -> list[Published | None]:
        by_column = dict(zip(self.declared_columns, spec.published.get(dataset.known_as or "", [])))
        return [by_column.get(column) for column in columns] if by_column else []

    def _plan_trained_row(self, row: ExpandedRow, dataset: Dataset, columns: list[Column]) -> TrainedRow:
        planned = TrainedRow(
            name=row.name,
            baselines=tuple(row.baselines),
            series=row.series,
            x=row.built[0].context.configuration.settings.values.get(self.spec.x or ""),
            conventions=row.built[0].recipe.conventions,
            published=self._select_published(row.spec, dataset, columns) if row.is_as_published else [],
            is_from_paper=self.spec.from_paper or bool(row.spec.published),
            not_run=next(filter(None, (built.findings.skip_reason for built in row.built)), None),
        )
        if planned.not_run:
            self.notes.append(f"{row.name} is not run on {dataset.name}: {planned.not_run}")
            return planned
        for built in row.built:
            self.unmet_needs += built.findings.unmet_needs
            task = built.cell.task
            departures = row.list_departures(built, planned.is_from_paper)
            planned.departures[task] = deduplicate_departures([*planned.departures.get(task, []), *departures])
            cells = self._request_cells(built, departures, is_member=row.spec.name in self.member_names)
            planned.cells += [cell for cell in cells if cell not in planned.cells]
        return planned

    def _request_cells(self, built: BuiltCell, departures: list[Departure], is_member: bool) -> list[PlannedCell]:
        """Request a cell for each seed. A zero-shot model gives the same result for all, so it gets one.

        Exporting an ensemble takes the weights of all its members, so they are kept unless the sweep sets `keep`.
        """
        requirements = CellRequirements.from_table(self.sweep, built)
        if is_member and "keep" not in self.sweep.sweep.model_fields_set:
            requirements = replace(requirements, keep="all")
        seeds = self.sweep.grid.get("seed", [1])
        planned_cells = []
        for seed in seeds[:1] if built.recipe.is_zero_shot and not built.cell.train.epochs else seeds:
            cell = built.cell.model_copy(update={"seed": seed, "departures": tuple(departures)}).assign_id()
            self.cell_requests.append(CellRequest(cell, requirements, built.difference.settings))
            planned_cells.append(PlannedCell(cell.task, Replicate(seed, cell.data.draw, cell.data.fold or 1), cell.id))
        return planned_cells


def _list_section_notes(section: Section, is_curve: bool) -> list[str]:
    """List the rows that are identical, that cannot be tested against a baseline, or that a curve leaves out."""
    notes = []
    tasks_by_row = {row.name: row.departures.keys() for row in section.rows if row.departures}
    for row in section.rows:
        if isinstance(row, TrainedRow) and row.identical_rows:
            notes.append(row.describe_identical())
        if is_curve and not isinstance(row, TrainedRow):
            notes.append(f"The curve shows only trained rows, so not “{row.name}”")
        for baseline in row.baselines:
            if row.departures and baseline in tasks_by_row and tasks_by_row[baseline].isdisjoint(row.departures):
                notes.append(f"“{row.name}” is not tested against “{baseline}”, since they have no task in common")
    return notes


def _mark_identical_rows(rows: list[TrainedRow]) -> None:
    """Record which rows show the very same cells. Those are not tested against each other."""
    rows_by_cells = defaultdict(list)
    for row in rows:
        if row.cells:
            rows_by_cells[tuple(row.cells)].append(row)
    for group in (group for group in rows_by_cells.values() if len(group) > 1):
        names = [row.name for row in group]
        for row in group:
            row.identical_rows = names
            row.baselines = tuple(baseline for baseline in row.baselines if baseline not in names)
