"""Gathers the report's parts, and renders them."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from orchestrator.report import cases, charts, studies
from orchestrator.report.explorer import build_explorer
from orchestrator.report.summary import build_summary, select_rows_on_dev
from orchestrator.report.thumbnails import load_thumbnail
from orchestrator.results import figures, formats
from orchestrator.results.claims import evaluate_claims
from orchestrator.results.comparisons import Comparison, compare_rows
from orchestrator.results.layout import PrintedTable, build_layout
from orchestrator.results.measures import FilledTable
from orchestrator.results.run_names import RunNames
from orchestrator.settings.catalog import load_claims
from orchestrator.store.csv_files import format_csv
from orchestrator.store.directory import Store, StoredCell
from trials.cells.cell import DATASET, format_variant
from trials.cells.scoring import MAIN_SCORE
from trials.cells.settings import DataConfig
from trials.storage.files import read_json, write_text

MAX_CURVES = 40
EXAMPLES_PER_EXTREME = 4


@dataclass
class TableView:
    """A table as the report shows it, with its figure, downloads and comparisons."""

    printed: PrintedTable
    figure: str | None
    downloads: dict[str, str]  # data URIs, by extension
    comparisons: list[Comparison]


class LearningCurves(NamedTuple):
    """The charts of the runs that differ only in strategy and seed."""

    title: str
    turns: int
    steps: int
    charts: dict[str, str]  # data URIs, by chart title


class NoisyPost(NamedTuple):
    """A training post with its noise score."""

    noise: float
    text: str
    thumbnail: str | None


class NoiseMetric(NamedTuple):
    """The distribution of one noise metric on one dataset, with example posts."""

    title: str
    histogram: str
    extremes: dict[str, list[NoisyPost]]  # the cleanest and the noisiest posts


def write_report(store: Store, tables: list[FilledTable]) -> None:
    """Render `tables` and the runs of `store` to `report.html` in the output directory."""
    cells = store.list_table_cells()
    finished = [stored for stored in cells if stored.result]
    run_names = RunNames(table.planned for table in tables)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with mpl.rc_context(figures.STYLE):
        table_views = [_build_table_view(table) for table in tables]
        comparisons_by_table = [view.comparisons for view in table_views]
        comparisons = list({comparison.runs: comparison for comparison in chain(*comparisons_by_table)}.values())
        page = environment.get_template("report.html").render(
            name=store.out.name,
            summary=build_summary(store, tables, cells),
            claims=evaluate_claims(tables),
            claim_count=len(load_claims()),
            comparisons=comparisons,
            verdicts=Counter(comparison.judgement.verdict for comparison in comparisons),
            dev_selections=select_rows_on_dev(tables[0]) if len(tables) == 1 else [],
            tables=table_views,
            curves=_build_curves(finished),
            noise=list(_iterate_noise_metrics(store, finished)),
            studies=studies.compare_row_pairs(store, comparisons_by_table),
            table_studies=list(islice(studies.compare_table_rows(store, tables), studies.MAX_TABLE_STUDIES)),
            limits={"curves": MAX_CURVES, "studies": studies.MAX_PAIRS, "table_studies": studies.MAX_TABLE_STUDIES},
            error_kinds=cases.ERROR_KINDS,
            explorer=build_explorer(store, finished, run_names),
            run_names=run_names,
            cells=cells,
            collapsed_ids={stored.cell.id for stored in finished if store.is_collapsed(stored)},
            main_score=MAIN_SCORE,
        )
    write_text(store.out / "report.html", page)


def _build_table_view(table: FilledTable) -> TableView:
    printed = build_layout(table)
    downloads = {
        "tex": _encode_data_uri("application/x-tex", formats.format_latex(printed).encode()),
        "csv": _encode_data_uri("text/csv", format_csv(formats.build_frame(table)).encode()),
    }
    figure = _encode_svg(figures.plot_table(table)) if table.has_figure else None
    return TableView(printed, figure, downloads, list(compare_rows(table)))


def _build_curves(finished: list[StoredCell]) -> list[LearningCurves]:
    groups: dict[str, dict[str, list[StoredCell]]] = defaultdict(lambda: defaultdict(list))
    for stored in finished:
        cell = stored.cell
        # M2DF replaces a model's relation module, and its row belongs beside the baseline that has one.
        variant = format_variant({key: text for key, text in cell.variant_settings.items() if key != "relation"})
        groups[" · ".join(filter(None, [cell.dataset, cell.task, cell.model, variant]))][cell.strategy].append(stored)
    curves = []
    with_curricula = (name for name in groups if set(groups[name]) != {"none"})
    for name in sorted(with_curricula, key=lambda name: -len(groups[name]))[:MAX_CURVES]:
        histories = {key: [run.files.read_history().history for run in runs] for key, runs in groups[name].items()}
        last_turn = max((run for runs in histories.values() for run in runs), key=len)[-1]
        chart_uris = {title: _encode_svg(figure) for title, figure in charts.plot_learning_curves(histories).items()}
        curves.append(LearningCurves(name, last_turn.turn, last_turn.step, chart_uris))
    return curves


def _iterate_noise_metrics(store: Store, finished: list[StoredCell]) -> Iterator[NoiseMetric]:
    seen = set()
    for stored in (stored for stored in finished if stored.cell.curriculum and stored.cell.data == DataConfig()):
        cell = stored.cell
        for metric, source in cell.noise.items():
            features = source.list_features()
            key = (cell.corpora[DATASET], *(feature.id for feature in features))
            if key in seen:
                continue
            seen.add(key)
            corpus = store.workspace.read_corpus(key[0])
            scores = read_json(stored.files.noise)[metric]
            ranked = sorted(zip(scores, corpus.splits["train"]), key=lambda pair: pair[0])
            extremes = {
                extreme: [
                    NoisyPost(noise, post.text, load_thumbnail(store.out, corpus, post.image)) for noise, post in posts
                ]
                for extreme, posts in (
                    ("Cleanest", ranked[:EXAMPLES_PER_EXTREME]),
                    ("Noisiest", ranked[::-1][:EXAMPLES_PER_EXTREME]),
                )
            }
            basis = "".join(
                f", by {feature.settings['of']}" for feature in features if feature.settings.get("of", "text") != "text"
            )
            histogram = _encode_svg(charts.plot_histogram(scores))
            yield NoiseMetric(f"{cell.dataset}: {metric} noise{basis}", histogram, extremes)


def _encode_svg(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _encode_data_uri("image/svg+xml", buffer.getvalue())


def _encode_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
