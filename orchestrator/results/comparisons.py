"""Each row against its baselines. A comparison depends on its own runs alone."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.results.measures import FilledRow, FilledTable
from orchestrator.results.statistics import ALPHA, MAX_SEEDS, MIN_SEEDS, Paired, Verdict
from orchestrator.store.tables import Column
from trials.cells.scoring import MAIN_SCORE


@dataclass
class HypothesisTest:
    """A measured gain, tested against zero and against the published gain."""

    ours: Paired
    published: float | None  # also None where the runs cannot give a verdict on the paper
    alpha: float = ALPHA

    @property
    def verdict(self) -> Verdict:
        return self.ours.get_verdict(self.published, self.alpha)

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.ours.compute_interval(self.alpha)

    @property
    def advice(self) -> str:
        """The number of seeds that a verdict requires, as text. It is empty if there is a verdict."""
        if self.verdict == Verdict.TOO_FEW_SEEDS:
            return f"a verdict takes {MIN_SEEDS}"
        if self.verdict != Verdict.UNDECIDED:
            return ""
        seed_count = self.ours.estimate_seed_count(self.published or self.ours.gain, self.alpha)
        if seed_count:
            return f"about {seed_count} seeds would decide it"
        return f"not even {MAX_SEEDS:,} seeds would decide it"


@dataclass
class Comparison:
    """The test of a row against one of its baselines, in one column."""

    dataset: str
    row: FilledRow
    baseline: FilledRow
    column: Column
    heading: str
    judgement: HypothesisTest

    @property
    def table_seed_count(self) -> int:
        return self.row.measures[self.column].table_seed_count

    @property
    def runs(self) -> tuple[Column, tuple[str, ...], tuple[str, ...]]:
        """The column and the cell ids of both rows. Comparisons with equal `runs` are duplicates."""
        row_runs, baseline_runs = (
            tuple(row.planned.get_cell_ids(self.column.task).values()) or (self.dataset, row.planned.name)
            for row in (self.row, self.baseline)
        )
        return self.column, row_runs, baseline_runs


def compare_rows(table: FilledTable) -> Iterator[Comparison]:
    """Yield a comparison with each baseline for each row and main column of `table`."""
    for dataset, rows in table.sections.items():
        rows_by_name = {row.planned.name: row for row in rows}
        for row in rows:
            for column in list_main_columns(row):
                for name, test in row.measures[column].tests.items():
                    baseline = rows_by_name[name]
                    row_published = row.get_published(column)
                    baseline_published = baseline.get_published(column)
                    published = None
                    allows_verdict = not table.planned.get_no_verdict_reason(dataset)
                    if row_published is not None and baseline_published is not None and allows_verdict:
                        published = row_published - baseline_published
                    heading = table.format_heading(column, with_task=True)
                    yield Comparison(dataset, row, baseline, column, heading, HypothesisTest(test, published))


def list_main_columns(row: FilledRow) -> list[Column]:
    """List the columns of each task's main score, in the form that was published."""
    columns = []
    for task, main_metric in MAIN_SCORE.items():
        task_columns = [column for column in row.measures if column.task == task]
        main_metrics = {main_metric, row.planned.get_published_metric(main_metric)}
        published = [column for column in task_columns if row.measures[column].published is not None]
        selected = [column for column in published if column.metric in main_metrics] or published
        columns += selected or [column for column in task_columns if column.metric == main_metric]
    return columns
