"""The papers' figures: a table as bars or curves."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from orchestrator.results.measures import FilledRow, FilledTable, Measure
from orchestrator.store.tables import Column, TrainedRow
from trials.storage.files import write_atomically

STYLE = {
    "text.parse_math": False,  # a `$` in a name is literal
    "svg.fonttype": "none",
    "svg.hashsalt": "mabsa",  # the same figure gives the same bytes
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
BASELINE_COLOUR = "#9aa5b1"
TREATMENT_COLOUR = "#1f6fb2"


def write_figure(table: FilledTable, directory: Path) -> None:
    """Write the plot of `table` to `directory` as PNG and PDF, without timestamps."""
    with mpl.rc_context(STYLE):
        figure = plot_table(table)
        for extension, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            with write_atomically(directory / f"{table.planned.name}.{extension}") as temp_path:
                figure.savefig(temp_path, format=extension, dpi=150, metadata=metadata)


def plot_table(table: FilledTable) -> Figure:
    """Draw a panel for each dataset and each column that has values."""
    rows = [row for section in table.sections.values() for row in section]
    columns = [column for column in table.columns if _select_scored_rows(rows, column)] or table.columns[:1]
    figure = Figure((1 + 4.2 * len(columns), 0.5 + 3 * len(table.sections)), layout="constrained")
    figure.suptitle(table.planned.title)
    for panels, (dataset, section) in zip(
        figure.subplots(len(table.sections), len(columns), squeeze=False), table.sections.items()
    ):
        for axes, column in zip(panels, columns):
            axes.set_title(f"{dataset}: {table.format_heading(column)}")
            if table.planned.plot == "curve":
                _plot_curves(axes, section, column)
                axes.set_xlabel(table.planned.x)
            else:
                _plot_bars(axes, _select_scored_rows(section, column), column)
    return figure


def _select_scored_rows(rows: list[FilledRow], column: Column) -> list[FilledRow]:
    return [row for row in rows if column in row.measures and row.measures[column].values]


def _plot_bars(axes: Any, rows: list[FilledRow], column: Column) -> None:
    measures = [row.measures[column] for row in rows]
    colours = [TREATMENT_COLOUR if row.planned.baseline else BASELINE_COLOUR for row in rows]
    means = [measure.mean for measure in measures]
    deviations = [measure.sd or 0 for measure in measures]
    bars = axes.barh(range(len(rows)), means, xerr=deviations, color=colours)
    axes.set_yticks(range(len(rows)), [row.planned.name for row in rows])
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_xlim(0, 1.15 * max([1, *((measure.mean or 0) + (measure.sd or 0) for measure in measures)]))
    axes.invert_yaxis()


def _plot_curves(axes: Any, rows: list[FilledRow], column: Column) -> None:
    """Draw a curve for each series of trained rows. The band is one standard deviation over seeds."""
    points_by_series: dict[str, list[tuple[Any, Measure]]] = {}
    for row in rows:
        if isinstance(row.planned, TrainedRow):
            points = points_by_series.setdefault(row.planned.series, [])
            if _select_scored_rows([row], column):
                points.append((row.planned.x, row.measures[column]))
    for index, (name, points) in enumerate(points_by_series.items()):
        if points:
            x, mean, sd = zip(*((x, measure.mean, measure.sd or 0) for x, measure in points))
            axes.plot(x, mean, "o-", label=name, color=f"C{index}", markersize=3)
            axes.fill_between(x, np.subtract(mean, sd), np.add(mean, sd), color=f"C{index}", alpha=0.15, linewidth=0)
    if any(points_by_series.values()):
        axes.legend(fontsize=8)
