"""Case studies: test posts on which rows disagree. The selection is deterministic, and favours no row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple

from orchestrator.report.cases import count_errors
from orchestrator.report.thumbnails import load_thumbnail
from orchestrator.results.comparisons import Comparison
from orchestrator.results.measures import FilledRow, FilledTable
from orchestrator.store.directory import Store, StoredCell
from trials.cells.cell import DATASET
from trials.cells.records import Prediction, Span
from trials.data.post import Post

POSTS_PER_STUDY = 4
MAX_PAIRS = 24
MAX_TABLE_STUDIES = 12
MAX_ROWS = 20
FIXED = "fixed"
BROKEN = "broken"
BOTH_WRONG = "both wrong"


class AspectView(NamedTuple):
    """An aspect's text and polarity, and whether the gold labels contain it."""

    text: str
    polarity: str | None
    is_gold: bool


@dataclass
class CasePost:
    """A test post with its gold aspects and each row's prediction."""

    label: str
    text: str
    thumbnail: str | None
    gold: list[AspectView]
    predictions: dict[str, list[AspectView]]  # by row


@dataclass
class CaseStudy:
    """Selected test posts on which several rows disagree, for one seed."""

    title: str
    seed: int
    cells: dict[str, str]  # each row's run
    posts: list[CasePost]
    outcome_counts: Counter[str] = field(default_factory=Counter)  # of a pair's disagreements
    errors: dict[str, Counter[str]] = field(default_factory=dict)  # by row


class _AlignedRuns:
    """Several rows' runs of one seed, with their predictions post by post."""

    def __init__(self, store: Store, cells: dict[str, StoredCell]) -> None:
        self.out = store.out
        self.cells = cells
        last_cell = list(cells.values())[-1].cell
        self.seed = last_cell.seed
        self.corpus = store.workspace.read_corpus(last_cell.corpora[DATASET])
        self.predictions = {name: stored.files.read_predictions() for name, stored in cells.items()}
        self.by_post = list(zip(*self.predictions.values(), strict=True))

    def build_study(self, title: str, labels: dict[int, str]) -> CaseStudy:
        """Build a case study of the test posts whose indices are the keys of `labels`."""
        posts = [self._build_case_post(index, label) for index, label in labels.items()]
        return CaseStudy(title, self.seed, {name: stored.cell.id for name, stored in self.cells.items()}, posts)

    def _build_case_post(self, index: int, label: str) -> CasePost:
        post = self.corpus.splits["test"][index]
        predictions = self.by_post[index]
        gold = predictions[-1].gold
        thumbnail = load_thumbnail(self.out, self.corpus, predictions[-1].image or post.image)
        by_row = {
            name: describe_aspects(post, prediction.predicted, gold)
            for name, prediction in zip(self.cells, predictions)
        }
        return CasePost(label, post.text, thumbnail, describe_aspects(post, gold, gold), by_row)


def describe_aspects(post: Post, spans: list[Span], gold: list[Span]) -> list[AspectView]:
    """Return the text and polarity of each of `spans`, and whether it is in `gold`."""
    return [AspectView(post.get_term(span), span.polarity, span in gold) for span in spans]


def _find_first_finished_runs(store: Store, rows: list[FilledRow], task: str) -> dict[str, StoredCell]:
    """Return each row's cell for the first seed that all `rows` have finished, or an empty dictionary."""
    ids_by_row = {row.planned.name: row.planned.get_cell_ids(task) for row in rows}
    for replicate in sorted(set.intersection(*(set(cell_ids) for cell_ids in ids_by_row.values()))):
        cells = {name: store.get(cell_ids[replicate]) for name, cell_ids in ids_by_row.items()}
        if all(stored.result for stored in cells.values()):
            return cells
    return {}


def compare_row_pairs(store: Store, by_table: list[list[Comparison]]) -> list[CaseStudy]:
    """Build case studies of rows against their baselines.

    Comparisons are taken from the tables in round-robin order. Pairs that agree on every post come last.
    """
    studies: dict[tuple[str, ...], CaseStudy] = {}
    for comparison in filter(None, chain(*zip_longest(*by_table))):
        cells = _find_first_finished_runs(store, [comparison.baseline, comparison.row], comparison.column.task)
        ids = tuple(stored.cell.id for stored in cells.values())
        if cells and ids not in studies:
            studies[ids] = _build_pair_study(comparison, _AlignedRuns(store, cells))
        if len(studies) == MAX_PAIRS:
            break
    return sorted(studies.values(), key=lambda study: (not study.posts, study.title))


def _build_pair_study(comparison: Comparison, runs: _AlignedRuns) -> CaseStudy:
    outcomes = {
        index: _classify_outcome(*pair)
        for index, pair in enumerate(runs.by_post)
        if set(pair[0].predicted) != set(pair[1].predicted)
    }
    by_outcome = [
        [index for index in outcomes if outcomes[index] == outcome][: POSTS_PER_STUDY // 2]
        for outcome in (FIXED, BROKEN)
    ]
    selected = list(dict.fromkeys([*by_outcome[0], *by_outcome[1], *outcomes]))[:POSTS_PER_STUDY]
    names = f"{comparison.row.planned.name} against {comparison.baseline.planned.name}"
    title = f"{comparison.dataset} · {comparison.column.task} · {names}"
    study = runs.build_study(title, {index: outcomes[index] for index in selected})
    study.outcome_counts = Counter(outcomes.values())
    study.errors = {name: count_errors(predictions) for name, predictions in runs.predictions.items()}
    return study


def _classify_outcome(baseline: Prediction, row: Prediction) -> str:
    return FIXED if row.right else BROKEN if baseline.right else BOTH_WRONG


def compare_table_rows(store: Store, tables: list[FilledTable]) -> Iterator[CaseStudy]:
    """Yield case studies of all rows of a table, on the posts that divide the rows most evenly."""
    for table in tables:
        for dataset, section in table.sections.items():
            for task in dict.fromkeys(column.task for column in table.columns if column.task):
                rows = [
                    row
                    for row in section
                    if any(measure.values for column, measure in row.measures.items() if column.task == task)
                ]
                rows = [row for row in rows if row.planned.list_cells()]
                cells = _find_first_finished_runs(store, rows, task) if 2 < len(rows) <= MAX_ROWS else {}
                if not cells:
                    continue
                runs = _AlignedRuns(store, cells)
                correct_counts = [sum(prediction.right for prediction in predictions) for predictions in runs.by_post]
                disputed = [index for index, count in enumerate(correct_counts) if 0 < count < len(rows)]
                disputed.sort(key=lambda index: abs(2 * correct_counts[index] - len(rows)))
                selected = disputed[:POSTS_PER_STUDY]
                if labels := {index: f"{correct_counts[index]} of {len(rows)} right" for index in selected}:
                    yield runs.build_study(f"{table.planned.title} · {dataset} · {task}", labels)
