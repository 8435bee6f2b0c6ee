"""One line for each system that we have run, as a short table and as a chart."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.results.tables import TANDEM, Entry, list_published_rows
from orchestrator.results.figures import BASELINE_COLOUR, STYLE, TREATMENT_COLOUR
from orchestrator.settings.catalog import load_benchmarks, load_recipes
from orchestrator.settings.schema import RowSpec, TableSpec

HEADLINE_SCORES = {"f1": ("jmasa", "F1"), "accuracy": ("masc", "accuracy")}
"""For each score, the task that it is published under and its heading."""
COLUMNS = [(score, dataset) for score in HEADLINE_SCORES for dataset in load_benchmarks()]


@dataclass
class Line:
    """A system, with its most complete runs on each dataset."""

    name: str
    entries: dict[str, Entry]  # by dataset

    @property
    def is_tandem(self) -> bool:
        return all(_is_tandem(entry) for entry in self.entries.values())

    def list_scores(self, score: str, dataset: str) -> list[float]:
        """List our seeds' scores."""
        return self.entries[dataset].runs.list_scores(score) if dataset in self.entries else []

    def get_published(self, score: str, dataset: str) -> float:
        """Return the row's published score, or for our own model the best of both papers."""
        entry = self.entries[dataset]
        tables = list_published_rows() if self.is_tandem else [(entry.table, [entry.row])]
        return max(value for table, rows in tables for row in rows for value in _list_means(table, row, score, dataset))

    def describe(self) -> str:
        """Return the seeds, and each way in which the runs are less than the published ones."""
        phrases = []
        for entry in self.entries.values():
            phrases.append(entry.runs.describe_seeds())
            if entry.runs.epochs != entry.published_epochs:
                phrases.append(f"{entry.runs.epochs} of {entry.published_epochs} epochs")
            if not entry.runs.has_images:
                phrases.append("without images")
            if "features.vectors" in entry.runs.settings:
                phrases.append("without GloVe")
        return ", ".join(dict.fromkeys(phrases))


def _is_tandem(entry: Entry) -> bool:
    return load_recipes()[entry.runs.model].architecture == TANDEM.name


def _list_means(table: TableSpec, row: RowSpec, score: str, dataset: str) -> list[float]:
    columns = [(task, name) for task, names in table.columns.items() for name in names]
    pairs = zip(columns, row.published.get(dataset, []))
    return [value.mean for column, value in pairs if value and column == (HEADLINE_SCORES[score][0], score)]


def list_lines(entries: list[Entry]) -> list[Line]:
    """List the published systems and our own.

    Of several runs or tables, the one closest to the published schedule is taken, and then the one with most seeds.
    """
    entries_by_system = defaultdict(list)
    for entry in entries:
        runs = entry.runs
        if runs.task != "mate" and (entry.row.published or _is_tandem(entry)):
            entries_by_system[runs.task, runs.ensemble_size, *sorted(runs.system.items())].append(entry)
    lines = []
    for system_entries in entries_by_system.values():
        system_entries.sort(key=lambda entry: (entry.runs.epochs / entry.published_epochs, len(entry.runs.seeds)))
        by_dataset = {entry.runs.dataset: entry for entry in system_entries}
        lines.append(Line(min((entry.row.name for entry in by_dataset.values()), key=len), by_dataset))
    return sorted(
        lines, key=lambda line: (line.is_tandem, not any(line.list_scores("f1", name) for name in line.entries))
    )


def select_readme_lines(lines: list[Line]) -> list[Line]:
    """Select the published systems with runs on both datasets, the default `tandem`, and its best variant on dev."""
    complete = [line for line in lines if len(line.entries) == len(load_benchmarks())]
    tandem_lines = [line for line in complete if line.is_tandem]
    best = max(
        tandem_lines, key=lambda line: sum(mean(entry.runs.list_scores("dev_score")) for entry in line.entries.values())
    )
    return [line for line in complete if not line.is_tandem or line is tandem_lines[0] or line is best]


def format_table(lines: list[Line]) -> str:
    """Format `lines` as a Markdown table, with each published score in parentheses."""
    rows = [["On test (published)", *(_format_heading(*column) for column in COLUMNS), "Runs"]]
    rows.append(["---", *["--:"] * len(COLUMNS), "---"])
    for line in lines:
        scores = [
            f"{line.entries[dataset].runs.format_score(score)} ({line.get_published(score, dataset)})"
            if line.list_scores(score, dataset)
            else ""
            for score, dataset in COLUMNS
        ]
        rows.append([line.name, *scores, line.describe()])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _format_heading(score: str, dataset: str) -> str:
    return f"{dataset.replace('twitter', 'Twitter-')} {HEADLINE_SCORES[score][1]}"


def write_chart(lines: list[Line], path: Path) -> None:
    """Draw each seed's score beside the published one, with a panel for each column."""
    with mpl.rc_context(STYLE):
        figure = Figure((12, 1.2 + 0.24 * len(lines)), layout="constrained")
        panels = figure.subplots(1, len(COLUMNS), sharey=True)
        for first, second in zip(panels[::2], panels[1::2]):  # the two datasets of a score have one scale
            second.sharex(first)
        for axes, (score, dataset) in zip(panels, COLUMNS):
            axes.set_title(_format_heading(score, dataset))
            axes.grid(axis="y", color="#eeeeee")
            for index, line in enumerate(lines):
                if scores := line.list_scores(score, dataset):
                    published = line.get_published(score, dataset)
                    axes.plot([published, mean(scores)], [index] * 2, color=BASELINE_COLOUR, linewidth=1)
                    axes.plot(published, index, "D", color=BASELINE_COLOUR, label="published")
                    axes.plot(scores, [index] * len(scores), "o", color=TREATMENT_COLOUR, alpha=0.7, label="our runs")
        panels[0].set_yticks(range(len(lines)), [f"{line.name} ({line.describe()})" for line in lines])
        panels[0].invert_yaxis()
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles[:2], labels[:2], loc="outside lower center", ncols=2)
        figure.savefig(path, dpi=110)
