"""The report's summary: the runs, their datasets, and whether they are comparable with the papers."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import isclose
from typing import NamedTuple

from orchestrator.results.measures import FilledRow, FilledTable, Measure
from orchestrator.store.directory import Store, StoredCell
from trials.cells.scoring import MAIN_SCORE
from trials.data.dataset import SPLITS

TASK_DESCRIPTIONS = {"mate": "finding aspects", "masc": "the polarity of a given aspect", "jmasa": "both at once"}


class DatasetSummary(NamedTuple):
    """The name and split sizes of a dataset."""

    name: str
    post_counts: list[int]  # in train, dev and test
    synthetic: bool


class RowScores(NamedTuple):
    """A trained row or an ensemble, with the means of its main score on dev and on test."""

    row: FilledRow
    dev_score: float
    test_score: float


class DevSelection(NamedTuple):
    """The rows with the highest dev score on one dataset and task. Test scores have no part in the selection."""

    dataset: str  # with the `data` settings that its rows share, if the table has others
    heading: str
    selected: list[RowScores]  # several if they tie on dev
    higher_on_test: RowScores | None  # the row with the highest test score, if it exceeds all of `selected`


@dataclass
class Summary:
    """The overview of an output directory at the top of the report."""

    states: Counter[str]
    models: list[str]
    strategies: list[str]
    tasks: dict[str, str]
    seed_count: int
    devices: list[str]
    datasets: list[DatasetSummary]
    quick: bool


def build_summary(store: Store, tables: list[FilledTable], stored_cells: list[StoredCell]) -> Summary:
    """Summarise `stored_cells` and the datasets of `tables`."""
    cells = [stored.cell for stored in stored_cells]
    datasets = {}
    for section in (section for table in tables for section in table.planned.sections if section.corpus):
        splits = store.workspace.read_corpus(section.corpus or "").splits
        post_counts = [len(splits.get(split, [])) for split in SPLITS]
        datasets[section.dataset] = DatasetSummary(section.dataset, post_counts, section.synthetic)
    return Summary(
        states=Counter(stored.state for stored in stored_cells),
        models=sorted({cell.model for cell in cells}),
        strategies=sorted({cell.strategy for cell in cells}),
        tasks={
            task: description
            for task, description in TASK_DESCRIPTIONS.items()
            if any(cell.task == task for cell in cells)
        },
        seed_count=len({cell.seed for cell in cells}),
        devices=sorted({stored.result.device for stored in stored_cells if stored.result}),
        datasets=list(datasets.values()),
        quick=any(table.planned.quick for table in tables),
    )


def select_rows_on_dev(table: FilledTable) -> list[DevSelection]:
    """Select the rows with the highest mean dev score for each dataset and task of `table`.

    Only rows that are trained and validated on the same data compete, so few-shot rows do not compete with full ones.
    """
    selections = []
    for dataset, rows in table.sections.items():
        for column in table.columns:
            if (column.task, column.metric) not in MAIN_SCORE.items() or column.level:
                continue
            groups = defaultdict(list)
            for row in rows:
                test_score = row.measures.get(column, Measure()).mean
                if column.task in row.dev_scores and test_score is not None:
                    groups[_describe_data(row)].append(RowScores(row, row.dev_scores[column.task], test_score))
            heading = table.format_heading(column, with_task=True)
            for data, candidates in groups.items():
                if len(groups) == 1:
                    selections.append(_select_rows(dataset, heading, candidates, column.decimals))
                elif len(candidates) > 1:
                    subset = f"{dataset} with {data or 'all its data'}"
                    selections.append(_select_rows(subset, heading, candidates, column.decimals))
    return selections


def _describe_data(row: FilledRow) -> str:
    """Hiding the images is a choice of method, and draws and folds are averaged. Other settings change the problem."""
    assert row.data
    settings = row.data.model_dump(exclude={"images", "draw", "fold"}, exclude_defaults=True)
    return ", ".join(f"data.{key}={json.dumps(value)}" for key, value in settings.items())


def _select_rows(dataset: str, heading: str, candidates: list[RowScores], decimals: int) -> DevSelection:
    max_dev_score = max(scores.dev_score for scores in candidates)
    selected = [scores for scores in candidates if isclose(scores.dev_score, max_dev_score)]
    best_on_test = max(candidates, key=lambda scores: scores.test_score)
    is_higher = all(
        round(best_on_test.test_score, decimals) > round(scores.test_score, decimals) for scores in selected
    )
    return DevSelection(dataset, heading, selected, best_on_test if is_higher else None)
