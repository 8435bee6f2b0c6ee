"""Rows that train nothing: imported predictions, the ensemble of other rows' seeds, and a split's statistics."""

from pathlib import Path

from orchestrator.planning.cells import CellBuilder, iter_dataset_departures
from orchestrator.planning.comparison import compare_setting, list_data_keys
from orchestrator.planning.datasets import Dataset, get_read_options
from orchestrator.planning.inputs import check_few_shot_draws
from orchestrator.settings.difference import Difference
from orchestrator.settings.precedence import RowLayers, build_statistics_stacks
from orchestrator.settings.resolver import resolve
from orchestrator.settings.schema import RowSpec
from orchestrator.settings.sweeps import TableSweep
from orchestrator.store.tables import EnsembleRow, ImportedRow, StatisticsRow, TrainedRow, join_names
from trials.cells.departures import Departure, deduplicate_departures
from trials.cells.scoring import score
from trials.cells.settings import Task
from trials.data.dataset import require_path
from trials.data.external_predictions import read_predictions
from trials.data.post import POLARITIES, Post, count_classes
from trials.data.views import apply_data_config

IMPORTED_DEPARTURE = Departure(
    kind="method",
    key="predictions",
    description="Its predictions are imported, not trained here. A test against it is unpaired (Welch's)",
)


def plan_imported_row(table: TableSweep, spec: RowSpec, dataset: Dataset, tasks: list[Task]) -> ImportedRow:
    """Score the row's prediction files on the test split of `dataset`. Each must do one of `tasks`."""
    row = ImportedRow(name=spec.name)
    file_names = spec.predictions.get(dataset.name) or spec.predictions.get(dataset.known_as or "", ())
    if not file_names:
        row.not_run = f"it has no predictions for {dataset.name}"
    only_task = tasks[0] if len(tasks) == 1 else None
    paths_by_content: dict[bytes, Path] = {}
    for file_name in file_names if "test" in dataset.paths else ():
        path = table.directory / Path(file_name).expanduser()
        content = require_path(path).read_bytes()
        if content in paths_by_content:
            cause = f"{path} repeats {paths_by_content[content]}, but each file of {spec.name!r} must be another run"
            raise table.merged.create_error("table.rows", cause)
        paths_by_content[content] = path
        task, predictions = read_predictions(path, dataset.paths["test"], get_read_options(dataset.files), only_task)
        if task not in tasks:
            raise table.merged.create_error("table.columns", f"{path} does {task}, for which the table has no column")
        row.scores.setdefault(task, []).append(score(task, predictions))
        row.predictions.setdefault(task, []).append("".join(prediction.to_line() for prediction in predictions))
        row.departures[task] = [IMPORTED_DEPARTURE, *iter_dataset_departures(dataset, ["test"])]
    return row


def plan_ensemble_row(name: str, members: list[TrainedRow]) -> EnsembleRow:
    """Plan the row `name`, in which the seeds of `members` vote on the tasks that they all do."""
    names = tuple(member.name for member in members)
    description = f"The seeds of {join_names(names)} vote, by their mean probability where they have one"
    voting = Departure(kind="method", key="ensemble", description=description)
    row = EnsembleRow(name=name, members=names)
    for task in members[0].departures:
        if all(task in member.departures for member in members):
            member_departures = (departure for member in members for departure in member.departures[task])
            row.departures[task] = deduplicate_departures([*member_departures, voting])
    if not row.departures:
        row.not_run = next(filter(None, (member.not_run for member in members)), "its rows have no task in common")
    return row


def plan_statistics_row(builder: CellBuilder, index: int, dataset: Dataset) -> StatisticsRow:
    """Count the split that the table's row at `index` names."""
    table = builder.table
    spec = table.sweep.table.rows[index]
    assert spec.split
    stacks = build_statistics_stacks(table, RowLayers.from_table(table, index), dataset.known_as)
    actual = resolve(stacks.actual)
    published = resolve(stacks.published)
    keys = [f"data.{name}" for name in list_data_keys(actual.data, reads_features=False)]
    settings = [compare_setting(table, key, actual, published, published) for key in keys]
    if dataset.files.classes != POLARITIES:
        cause = f"a statistics table counts polarities. `mabsa data check` counts the classes of {dataset.name}"
        raise builder.table.merged.create_error(f"{dataset.key}.classes", cause)
    departures = Difference(settings).list_departures()
    if spec.split != "test":
        departures += check_few_shot_draws(builder.create_context(dataset, "masc", actual)).departures
    posts = []
    if dataset.corpus:
        posts = apply_data_config(dataset.corpus.resolve_for_task("masc"), actual.data, 0)[spec.split]
    return StatisticsRow(
        name=spec.name,
        published=spec.published.get(dataset.known_as or "", []),
        departures={"": departures},
        values=_compute_statistics(posts),
    )


def _compute_statistics(posts: list[Post]) -> list[float]:
    """Return the values in the order of the columns in `STATISTICS`."""
    counts = count_classes(posts, POLARITIES)
    words = [word for post in posts for word in post.words]
    post_count = max(1, len(posts))
    vocabulary_size = len({word.lower() for word in words})
    return [*counts[::-1], sum(counts), sum(counts) / post_count, vocabulary_size, len(words) / post_count]
