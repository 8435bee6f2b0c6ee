"""The records of a filled table: its rows, and their scores."""

from dataclasses import dataclass, field
from statistics import fmean, stdev

from orchestrator.results.statistics import Paired
from orchestrator.store.tables import (
    HEADINGS,
    LEVELS,
    Column,
    PlannedRow,
    PlannedTable,
    Replicate,
    TrainedRow,
)
from trials.cells.departures import Departure
from trials.cells.settings import DataConfig


@dataclass
class Measure:
    """The scores of one row in one column, by replicate, with the published value."""

    values: dict[Replicate, float] = field(default_factory=dict)
    published: float | None = None
    published_sd: float | None = None
    step: float = 0.0  # the score resolution: the points that one test aspect contributes
    tests: dict[str, Paired] = field(default_factory=dict)  # against the row's baselines, by their names
    table_seed_count: int = 0  # the most seeds that a row has in this column, on the same dataset

    @property
    def paired(self) -> Paired | None:
        """The first of `tests`."""
        return next(iter(self.tests.values()), None)

    @property
    def mean(self) -> float | None:
        return fmean(self.values.values()) if self.values else None

    @property
    def sd(self) -> float | None:
        return stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.published is None else self.mean - self.published


@dataclass(frozen=True)
class Remark:
    """Why a row has no scores, fewer than planned, or scores of collapsed runs."""

    summary: str
    text: str  # the summary with its causes

    def __str__(self) -> str:
        return self.text


@dataclass
class FilledRow:
    """A planned row with its measure in each column."""

    planned: PlannedRow
    measures: dict[Column, Measure]
    departures: list[Departure] = field(default_factory=list)
    remark: Remark | None = None
    collapsed_tasks: set[str] = field(default_factory=set)  # those on which one of its runs collapsed
    dev_scores: dict[str, float] = field(default_factory=dict)  # the mean main score on dev, by task
    data: DataConfig | None = None  # how its first cell, or its first member's, sees the dataset

    @property
    def departs_from_paper(self) -> bool:
        """Whether the row represents a paper's system, and departs from that paper's setup."""
        return isinstance(self.planned, TrainedRow) and self.planned.is_from_paper and bool(self.departures)

    @property
    def identical_note(self) -> str:
        """The footnote that names the other rows with the same cells, if there are any."""
        planned = self.planned
        return planned.describe_identical() if isinstance(planned, TrainedRow) and planned.identical_rows else ""

    def get_published(self, column: Column) -> float | None:
        """Return the value that the paper prints under this column's name, whichever metric its authors used."""
        for candidate in (column, get_published_column(self.planned, column)):
            if candidate in self.measures and self.measures[candidate].published is not None:
                return self.measures[candidate].published
        return None

    def has_same_runs(self, other: "FilledRow") -> bool:
        """Return whether both rows have the same, non-empty list of cells."""
        cells = self.planned.list_cells()
        return bool(cells) and cells == other.planned.list_cells()


@dataclass
class FilledTable:
    """A planned table with its filled rows, by dataset."""

    planned: PlannedTable
    columns: list[Column]
    sections: dict[str, list[FilledRow]]

    @property
    def has_figure(self) -> bool:
        """Whether the table is plotted. It has no columns if the sweep selects none of its rows."""
        return bool(self.planned.plot and self.columns)

    def format_heading(self, column: Column, with_task: bool = False) -> str:
        """Format the heading of `column`. It names the task if `with_task` is set or the table has several tasks."""
        parts = [HEADINGS.get(column.metric, column.metric)]
        if with_task or len({table_column.task for table_column in self.columns}) > 1:
            parts.insert(0, column.task.upper())
        if column.level:
            parts.append(f"noise {column.level}/{LEVELS}")
        return " ".join(parts)


def get_published_column(row: PlannedRow, column: Column) -> Column:
    """Return the column of the metric that this row's authors published under the name of `column`."""
    return column._replace(metric=row.get_published_metric(column.metric))
