"""A table as the plan stores it: rows that name cells, and columns that name scores."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from orchestrator.settings.schema import Names, Published
from trials.cells.cell import NoiseSource
from trials.cells.departures import Departure
from trials.cells.settings import Task
from trials.storage.files import FORMAT

LEVELS = 3
DEFAULT_COLUMNS: dict[Task, list[str]] = {
    "mate": ["precision", "recall", "f1"],
    "masc": ["accuracy", "macro_f1"],
    "jmasa": ["precision", "recall", "f1"],
}
HEADINGS = {
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "accuracy": "Acc",
    "macro_f1": "Macro-F1",
    "harmonic_f1": "Harmonic F1",
    "extracted_accuracy": "Acc on extracted",
    "string_precision": "String P",
    "string_recall": "String R",
    "string_f1": "String F1",
    "related_share": "Image instruction (%)",
    "dev_score": "Dev",
    "train_seconds": "Training (s)",
    "seconds_to_best": "To best turn (s)",
}
UNRANKED = ("related_share", "train_seconds", "seconds_to_best")
"""In these columns the highest value is not the best."""


RUN_METRICS = ("dev_score", "train_seconds", "seconds_to_best")
"""These describe a run of any task as a whole, so they have no noise levels."""
EXTRACTION_METRICS = ("precision", "recall", "f1", "string_precision", "string_recall", "string_f1")
CLASSIFICATION_METRICS = ("accuracy", "macro_f1", "harmonic_f1", "extracted_accuracy", "related_share")
TEST_METRICS: dict[str, tuple[str, ...]] = {
    "mate": EXTRACTION_METRICS,
    "masc": CLASSIFICATION_METRICS,
    "jmasa": EXTRACTION_METRICS + CLASSIFICATION_METRICS,  # a joint model may also label the gold aspects
}


def join_names(names: Iterable[str]) -> str:
    """Quote the row names `names`, and join them for a sentence."""
    return " and ".join(f"“{name}”" for name in names)


class Column(NamedTuple):
    """One metric of one task, optionally at one noise level."""

    task: str  # empty in a statistics table
    metric: str
    level: int | None = None  # which third of the test split, from the cleanest; None is all of it
    decimals: int = 1

    @classmethod
    def from_name(cls, task: str, name: str) -> "Column":
        """Read a sweep's name for a column, in which `f1_level2` is F1 on the middle third of the test split."""
        match = re.fullmatch(rf"(.+)_level([1-{LEVELS}])", name)
        return cls(task, match[1], int(match[2])) if match else cls(task, name)

    @property
    def name(self) -> str:
        return f"{self.metric}_level{self.level}" if self.level else self.metric


STATISTICS = [
    Column("", "Positive", decimals=0),
    Column("", "Neutral", decimals=0),
    Column("", "Negative", decimals=0),
    Column("", "Aspects", decimals=0),
    Column("", "Aspects a post", decimals=2),
    Column("", "Distinct words", decimals=0),
    Column("", "Words a post", decimals=2),
]


class Replicate(NamedTuple):
    """What a table averages over."""

    seed: int
    draw: int = 1  # of a few-shot or subsampled split
    fold: int = 1  # of a cross-validation


class PlannedCell(NamedTuple):
    """A row's reference to the cell of one task and replicate."""

    task: Task
    replicate: Replicate
    id: str


class PlannedRow(BaseModel):
    """What every kind of row has."""

    name: str
    # An older plan holds one name under `baseline`, or under an ensemble's `member`.
    baselines: Names = Field(default=(), validation_alias=AliasChoices("baselines", "baseline"))
    published: list[Published | None] = Field(default_factory=list)  # in the order of the columns
    departures: dict[str, list[Departure]] = Field(default_factory=dict)  # by task, or under "" for statistics
    not_run: str | None = None  # the reason

    @property
    def baseline(self) -> str | None:
        """The first of `baselines`, on which the papers' claims are tested."""
        return self.baselines[0] if self.baselines else None

    def list_cells(self) -> list[PlannedCell]:
        """List the cells that the row trains."""
        return []

    def get_cell_ids(self, task: str) -> dict[Replicate, str]:
        """Map each replicate of `task` to its cell."""
        return {cell.replicate: cell.id for cell in self.list_cells() if cell.task == task}

    def get_published_metric(self, metric: str) -> str:
        """Return the score that the row's authors published under the name `metric`."""
        return metric


class TrainedRow(PlannedRow):
    """A row whose scores are those of its cells."""

    kind: Literal["trained"] = "trained"
    cells: list[PlannedCell] = Field(default_factory=list)
    is_from_paper: bool = False  # it stands for a paper's system
    series: str = ""  # the curve that this row is a point of
    x: Any = None  # its position on that curve's axis
    conventions: dict[str, str] = Field(default_factory=dict)
    identical_rows: list[str] = Field(default_factory=list)  # if other rows show the same cells, all their names

    def list_cells(self) -> list[PlannedCell]:
        return self.cells

    def get_published_metric(self, metric: str) -> str:
        return self.conventions.get(metric, metric)

    def describe_identical(self) -> str:
        """Return the footnote of a row that has `identical_rows`."""
        return f"The rows {join_names(self.identical_rows)} are identical: they show the same runs"


class ImportedRow(PlannedRow):
    """A row that scores an outside model's predictions."""

    kind: Literal["imported"] = "imported"
    scores: dict[str, list[dict[str, float]]] = Field(default_factory=dict)  # by task, for each run
    predictions: dict[str, list[str]] = Field(default_factory=dict)  # likewise, in the form of `predictions.jsonl`


class EnsembleRow(PlannedRow):
    """A row in which the seeds of the rows `members` vote."""

    kind: Literal["ensemble"] = "ensemble"
    members: Names = Field(validation_alias=AliasChoices("members", "member"))


class CitedRow(PlannedRow):
    """A row that shows only published values."""

    kind: Literal["cited"] = "cited"


class StatisticsRow(PlannedRow):
    """A row that counts one split."""

    kind: Literal["statistics"] = "statistics"
    values: list[float] = Field(default_factory=list)  # in the order of `STATISTICS`


AnyRow = Annotated[TrainedRow | ImportedRow | EnsembleRow | CitedRow | StatisticsRow, Field(discriminator="kind")]


class Section(BaseModel):
    """A table's rows on one dataset."""

    dataset: str
    corpus: str | None
    synthetic: bool = False
    rows: list[AnyRow] = Field(default_factory=list)
    noise: NoiseSource | None = None  # what its noise levels are read from

    def get_row(self, name: str) -> AnyRow:
        """Return the row that is called `name`."""
        return next(row for row in self.rows if row.name == name)


class PlannedTable(BaseModel):
    """A table's columns and presentation, with a section for each dataset."""

    format: int = FORMAT
    name: str
    title: str
    columns: list[Column]
    statistics: bool = False
    gains: bool = False
    plot: str | None = None
    x: str | None = None
    notes: list[str] = Field(default_factory=list)
    from_paper: bool = False
    quick: bool = False
    folds: int | None = None  # with cross-validation, their number
    sections: list[Section] = Field(default_factory=list)

    def list_rows(self) -> list[AnyRow]:
        """List the rows of all sections."""
        return [row for section in self.sections for row in section.rows]

    def get_no_verdict_reason(self, dataset: str) -> str | None:
        """Return why the rows on `dataset` cannot judge a paper's claims, or None if they can."""
        if any(section.synthetic for section in self.sections if section.dataset == dataset):
            return "synthetic data"
        return "the quick profile" if self.quick else "cross-validation" if self.folds else None

    def get_cell_ids(self) -> set[str]:
        """Return the ids of all cells that the table shows."""
        return {cell.id for row in self.list_rows() for cell in row.list_cells()}
