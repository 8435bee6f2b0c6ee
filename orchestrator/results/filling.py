"""Fills a planned table with the scores that the output directory holds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain, zip_longest
from statistics import fmean

import numpy as np

from orchestrator.results.ensembles import combine_files, group_member_cells
from orchestrator.results.measures import FilledRow, FilledTable, Measure, Remark, get_published_column
from orchestrator.results.post_sampling import PostErrorCache
from orchestrator.results.statistics import Paired, Unpaired, compute_contrast, mark_collapsed
from orchestrator.store.directory import Store, StoredCell
from orchestrator.store.tables import (
    LEVELS,
    RUN_METRICS,
    Column,
    EnsembleRow,
    ImportedRow,
    PlannedRow,
    PlannedTable,
    Replicate,
    Section,
    StatisticsRow,
)
from trials.cells.cell import DATASET
from trials.cells.departures import Departure, deduplicate_departures
from trials.cells.records import Prediction, parse_predictions
from trials.cells.scoring import MAIN_SCORE, score
from trials.cells.settings import Task
from trials.features.noise import NoiseReader
from trials.storage.files import read_json, write_json

LevelScores = dict[int | None, dict[str, float]]
"""A run's scores by noise level, where None is the whole test split."""


def fill_table(table: PlannedTable, store: Store) -> FilledTable:
    """Fill `table` with the scores in `store`, and compare each row with its baselines."""
    if table.statistics:
        statistics_sections = {section.dataset: _fill_statistics_rows(table, section) for section in table.sections}
        return FilledTable(table, table.columns, statistics_sections)
    sections = {}
    error_cache = PostErrorCache(store, table.name)
    for section in table.sections:
        level_indices = _split_by_noise_level(section, store)
        rows = sections[section.dataset] = [_fill_row(table, row, store, level_indices) for row in section.rows]
        for row in rows:
            if isinstance(row.planned, ImportedRow):
                _fill_imported(row, row.planned, table, level_indices)
            elif isinstance(row.planned, EnsembleRow):
                _fill_ensemble(row, list(map(section.get_row, row.planned.members)), table, store, level_indices)
        compare_with_baselines(rows, _count_test_aspects(table, section, store))
        _add_post_errors(rows, error_cache, level_indices)
    error_cache.save()
    filled_columns = {column for rows in sections.values() for row in rows for column in row.measures}
    ordered_columns = []
    for column in table.columns:
        published_columns = {get_published_column(row, column) for row in table.list_rows()}
        ordered_columns += [column, *sorted(published_columns & filled_columns)]
    return FilledTable(table, list(dict.fromkeys(ordered_columns)), sections)


def _count_test_aspects(table: PlannedTable, section: Section, store: Store) -> int:
    """Count the aspects that one seed is tested on. With cross-validation, those are the aspects of all its folds."""
    corpus_ids = [section.corpus] if section.corpus else []
    if table.folds:
        ids_by_fold = {cell.replicate.fold: cell.id for row in section.rows for cell in row.list_cells()}
        corpus_ids = [store.get(cell_id).cell.corpora[DATASET] for cell_id in ids_by_fold.values()]
    corpora = map(store.workspace.read_corpus, corpus_ids)
    return sum(len(post.annotated) for corpus in corpora for post in corpus.splits["test"])


def compare_with_baselines(rows: list[FilledRow], test_aspect_count: int) -> None:
    """Set `step`, `table_seed_count` and `tests` on each measure of `rows`."""
    rows_by_name = {row.planned.name: row for row in rows}
    count_seeds = cache(lambda column: max(_count_seeds(row, column) for row in rows))
    for row in rows:
        baselines = [rows_by_name[name] for name in row.planned.baselines if name in rows_by_name]
        for column, measure in row.measures.items():
            measure.step = 100 * (LEVELS if column.level else 1) / max(1, test_aspect_count)
            measure.table_seed_count = count_seeds(column)
            for baseline in baselines:
                if test := _test_gain(row, baseline, column):
                    measure.tests[baseline.planned.name] = test


def _count_seeds(row: FilledRow, column: Column) -> int:
    """Count the seeds of `row` in `column`, whether they are planned or imported."""
    replicates = row.planned.get_cell_ids(column.task) or row.measures.get(column, Measure()).values
    return len({replicate.seed for replicate in replicates})


def _test_gain(row: FilledRow, baseline: FilledRow, column: Column) -> Paired | None:
    """Test `row` against `baseline`, or return None unless both have scores in `column` from different runs."""
    if column not in baseline.measures or row.has_same_runs(baseline):
        return None
    measure = row.measures[column]
    baseline_values = baseline.measures[column].values
    test = None
    if row.planned.list_cells() and baseline.planned.list_cells():
        test = compute_contrast([(1, measure.values), (-1, baseline_values)], measure.step)
    elif measure.values and baseline_values:
        test = Unpaired.from_scores(measure.values, baseline_values, measure.step)
    return mark_collapsed(test, column.task in row.collapsed_tasks | baseline.collapsed_tasks)


def _add_post_errors(rows: list[FilledRow], error_cache: PostErrorCache, level_indices: list[list[int]]) -> None:
    """Set `post_error` on each test of a test score that has an interval over seeds."""
    rows_by_name = {row.planned.name: row for row in rows}
    for row in rows:
        for column, measure in row.measures.items():
            for name, test in measure.tests.items():
                if test.pair_count == 1 or column.metric in RUN_METRICS:
                    continue
                baseline = rows_by_name[name]
                replicates = set(measure.values)
                baseline_replicates = set(baseline.measures[column].values)
                if not isinstance(test, Unpaired):
                    replicates = baseline_replicates = replicates & baseline_replicates
                errors = error_cache.get_errors(
                    column.task,
                    error_cache.list_runs(row.planned, column.task, replicates),
                    error_cache.list_runs(baseline.planned, column.task, baseline_replicates),
                    level_indices[column.level - 1] if column.level else None,
                )
                measure.tests[name] = replace(test, post_error=errors.get(column.metric))


def _fill_imported(row: FilledRow, planned: ImportedRow, table: PlannedTable, level_indices: list[list[int]]) -> None:
    for task in MAIN_SCORE:
        runs: list[LevelScores] = [{None: scores} for scores in planned.scores.get(task, [])]
        for scores, content in zip(runs, planned.predictions.get(task, []) if level_indices else []):
            predictions = parse_predictions(content.encode())
            scores |= _score_noise_levels(task, predictions, level_indices)
        _add_scores(row, table, task, {Replicate(index): scores for index, scores in enumerate(runs)})


def _fill_ensemble(
    row: FilledRow, members: list[PlannedRow], table: PlannedTable, store: Store, level_indices: list[list[int]]
) -> None:
    groups_by_task = {task: group_member_cells(members, task) for task in MAIN_SCORE}
    cells = [store.get(cell_id) for groups in groups_by_task.values() for ids in groups.values() for cell_id in ids]
    row.departures = deduplicate_departures([*row.departures, *_list_runtime_departures(cells)])
    row.collapsed_tasks = {stored.cell.task for stored in cells if store.is_collapsed(stored)}
    row.remark = row.remark or _describe_runs(cells, store)
    if not cells or not all(stored.result for stored in cells):
        return
    row.data = cells[0].cell.data
    classes = cells[0].cell.classes
    for task, groups in groups_by_task.items():
        runs: dict[Replicate, LevelScores] = {}
        dev_scores = []
        for replicate, cell_ids in groups.items():
            member_files = [store.get(cell_id).files for cell_id in cell_ids]
            predictions = combine_files([files.predictions for files in member_files], classes)
            if predictions is None:
                row.remark = Remark("not run", "not run: its rows have no predictions for the same test posts")
                return
            scores = score(task, predictions)
            if dev_predictions := combine_files([files.dev_predictions for files in member_files], classes):
                scores["dev_score"] = score(task, dev_predictions)[MAIN_SCORE[task]]
                dev_scores.append(scores["dev_score"])
            runs[replicate] = {None: scores} | _score_noise_levels(task, predictions, level_indices)
        _add_scores(row, table, task, runs)
        if dev_scores and len(dev_scores) == len(groups):
            row.dev_scores[task] = fmean(dev_scores)


def _add_scores(row: FilledRow, table: PlannedTable, task: Task, runs: dict[Replicate, LevelScores]) -> None:
    """Fill each column of `task` for which all `runs` have a score."""
    for column in table.columns:
        level_scores = {replicate: scores.get(column.level, {}) for replicate, scores in runs.items()}
        if column.task == task and runs and all(column.metric in scores for scores in level_scores.values()):
            values = {replicate: scores[column.metric] for replicate, scores in level_scores.items()}
            row.measures.setdefault(column, Measure()).values = values


def _fill_row(table: PlannedTable, planned: PlannedRow, store: Store, level_indices: list[list[int]]) -> FilledRow:
    measures: dict[Column, Measure] = {}

    @cache
    def get_level_scores(cell_id: str) -> LevelScores:
        stored = store.get(cell_id)
        return _score_noise_levels(stored.cell.task, stored.files.read_predictions(), level_indices)

    for column, published in zip_longest(table.columns, planned.published):
        cells = {replicate: store.get(cell_id) for replicate, cell_id in planned.get_cell_ids(column.task).items()}
        if not cells and not published:
            continue
        # A paper's table shows the convention that its number follows beside the standard score.
        published_column = get_published_column(planned, column) if table.from_paper else column
        for scored_column in (column, published_column):
            values = {
                replicate: _get_score(stored, scored_column, get_level_scores) for replicate, stored in cells.items()
            }
            measures[scored_column] = Measure(
                {replicate: value for replicate, value in values.items() if value is not None}
            )
        if published:
            measures[published_column].published = published.mean
            measures[published_column].published_sd = published.deviation
    all_cells = [store.get(cell.id) for cell in planned.list_cells()]
    departures = deduplicate_departures([*chain(*planned.departures.values()), *_list_runtime_departures(all_cells)])
    remark = Remark("not run", f"not run: {planned.not_run}") if planned.not_run else _describe_runs(all_cells, store)
    collapsed_tasks = {str(stored.cell.task) for stored in all_cells if store.is_collapsed(stored)}
    row = FilledRow(planned, measures, departures, remark, collapsed_tasks)
    row.data = all_cells[0].cell.data if all_cells else None
    for task in MAIN_SCORE:
        if scores := [stored.result.dev_score for stored in all_cells if stored.result and stored.cell.task == task]:
            row.dev_scores[task] = fmean(scores)
    return row


def _list_runtime_departures(cells: list[StoredCell]) -> list[Departure]:
    return [departure for stored in cells if stored.result for departure in stored.result.departures]


def _describe_runs(cells: list[StoredCell], store: Store) -> Remark | None:
    """Return a remark if any of `cells` is unfinished, has failed or has collapsed."""
    finished_count = sum(stored.state == "finished" for stored in cells)
    collapsed_count = sum(map(store.is_collapsed, cells))
    parts = [f"{finished_count} of {len(cells)} runs"] if finished_count < len(cells) else []
    if collapsed_count:
        parts.append(f"{collapsed_count} collapsed")
    summary = ", ".join(parts)
    causes = dict.fromkeys(stored.failure.splitlines()[0] for stored in cells if stored.failure)
    return Remark(summary, summary + "".join(f"; failed: {cause}" for cause in causes)) if parts else None


def _get_score(stored: StoredCell, column: Column, get_level_scores: Callable[[str], LevelScores]) -> float | None:
    if stored.result is None:
        return None
    if column.level:
        return get_level_scores(stored.cell.id).get(column.level, {}).get(column.metric)
    return stored.result.get_value(column.metric)


def _score_noise_levels(task: Task, predictions: list[Prediction], level_indices: list[list[int]]) -> LevelScores:
    return {
        level: score(task, [predictions[index] for index in indices]) for level, indices in enumerate(level_indices, 1)
    }


def _split_by_noise_level(section: Section, store: Store) -> list[list[int]]:
    """Split the indices of the test posts into `LEVELS` groups, from cleanest to noisiest.

    The order is stored, so that a report needs no feature cache.
    """
    if not section.noise or not section.corpus:
        return []
    feature_ids = "-".join(feature.id for feature in section.noise.list_features())
    path = store.out / "datasets" / f"{section.corpus}-{feature_ids}.json"
    if not path.exists():
        corpus = store.workspace.read_corpus(section.corpus)
        try:
            cosines = NoiseReader(section.noise, corpus, store.workspace.cache).compute_cosines(corpus.splits["test"])
        except FileNotFoundError:  # the feature stage has not computed these features yet
            return []
        write_json(path, np.argsort(-cosines, kind="stable").tolist())
    return [part.tolist() for part in np.array_split(read_json(path), LEVELS)]


def _fill_statistics_rows(table: PlannedTable, section: Section) -> list[FilledRow]:
    def build_measures(row: StatisticsRow) -> dict[Column, Measure]:
        return {
            column: Measure({Replicate(0): value}, published.mean if published else None)
            for column, value, published in zip_longest(table.columns, row.values, row.published)
        }

    return [
        FilledRow(row, build_measures(row), row.departures.get("", []))
        for row in section.rows
        if isinstance(row, StatisticsRow)
    ]
