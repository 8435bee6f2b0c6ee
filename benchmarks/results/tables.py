"""Every published row: those that we have run, and those that we have not."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.results.runs import Runs, group_seeds
from orchestrator.settings.catalog import load_benchmarks, load_network_commits, load_recipes
from orchestrator.settings.difference import format_key, format_value
from orchestrator.settings.layers import flatten
from orchestrator.settings.schema import Published, RowSpec, TableSpec
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.tables import HEADINGS, Column
from trials.errors import InputError

TANDEM = RowSpec.model_validate({"name": "tandem", "model": "tandem"})
CONTROL_SWEEPS = ("benchmark/tandem", "benchmark/curriculum")
WITHOUT_FOOTNOTE = ("train.epochs", "train.turns", "data.images")
INPUTS = {
    **dict.fromkeys(["grid", "pixels", "patches", "clip_image", "objects"], "the images"),
    **dict.fromkeys(["regions", "regions100"], "bottom-up regions"),
    "vectors": "GloVe",
    "checkpoint": "its pre-trained checkpoint",
    "relations": "the relation corpus",
    "matching": "the regions of its matching labels",
    "rotations": "COCO",
    "features.noise": "ViLBERT's weights",
    "features.fine_detector": "detectron2",
}
"""What a need, a corpus or a setting asks for, beyond the files of `mabsa data fetch --no-images`."""


class Entry(NamedTuple):
    """The runs that a row of a table shows."""

    table: TableSpec
    row: RowSpec
    runs: Runs

    @property
    def published_epochs(self) -> int:
        return flatten(self.table.protocol).get("train.epochs", load_recipes()[self.runs.model].train["epochs"])


def get_system_settings(table: TableSpec, row: RowSpec, dataset: str) -> dict[str, str]:
    """Return the settings that identify the system of `row` on `dataset`, as `Runs.system` gives them."""
    layers = {"strategy": "none"}, table.protocol, row.model_extra or {}, row.only_on.get(dataset, {})
    settings = {key: value for layer in layers for key, value in flatten(layer).items()}
    defaults = load_recipes()[settings["model"]].options
    system = {
        key: format_value(value)
        for key, value in settings.items()
        if not key.startswith(("train.", "datasets.")) and value != defaults.get(key)
    }
    side_files = (key for key in settings if key.startswith(f"datasets.{dataset}."))
    return system | {format_key(key): Path(settings[key]).name for key in side_files}


def list_required_inputs(system: dict[str, str]) -> list[str]:
    """List what a system reads that these runs lack. A network counts if no run has pinned its commit."""
    recipe = load_recipes()[system["model"]]
    input_names = [*recipe.needs, *recipe.options, *system]
    if recipe.extra and recipe.enabled_by.get(recipe.extra) not in system:
        input_names.append(recipe.extra)
    networks = [recipe.options[key] for key in ("encoder", "qformer", "instructblip") if key in recipe.options]
    unpinned_networks = [f"`{name}`" for name in networks if name not in load_network_commits()]
    return [*(INPUTS[name] for name in input_names if name in INPUTS), *unpinned_networks]


class Tables:
    """The Markdown tables of the rows with runs and of those without. `entries` lists what the first one shows."""

    def __init__(self, results: pd.DataFrame) -> None:
        """Raise an `InputError` if no row shows one of the cells of `results`."""
        self.runs = list(group_seeds(results))
        self.entries: list[Entry] = []
        self._unshown_cell_ids = set(results["cell"])
        self._footnotes: dict[str, int] = {}
        self._run_lines = ["| Row | Twitter-2015 | Ours | Twitter-2017 | Ours |", "|---|---|---|---|---|"]
        self._missing_lines = ["| Row | Twitter-2015 | Twitter-2017 | Still needs |", "|---|---|---|---|"]
        for table, rows in list_published_rows():
            self._add_runs(table, [row for row in rows if self._list_runs(table, row)])
            self._add_missing_rows(table, [row for row in rows if not self._is_reproduced(table, row)])
        stronger_table = load_sweep("stronger")[0].sweep.table
        self._add_runs(stronger_table, [TANDEM, *(row for row in stronger_table.rows if row.cited)])
        for table, rows in _list_control_rows():
            self._add_runs(table, [row for row in rows if self._has_hidden_runs(table, row)])
        if self._unshown_cell_ids:
            raise InputError(f"no row of the table stands for the cells {', '.join(sorted(self._unshown_cell_ids))}")

    def format_runs(self) -> str:
        """Return the table of the rows that have a run, and its footnotes."""
        return "\n".join([*self._run_lines, "", *(f"{number}. {text}." for text, number in self._footnotes.items())])

    def format_missing_rows(self) -> str:
        """Return the table of the published rows that lack a run with images on one of their datasets."""
        return "\n".join(self._missing_lines)

    def _list_runs(self, table: TableSpec, row: RowSpec) -> list[Runs]:
        return [
            runs
            for runs in self.runs
            if not row.cited
            and runs.task in table.columns
            and runs.dataset in (row.published or load_benchmarks())
            and runs.system == get_system_settings(table, row, runs.dataset)
        ]

    def _is_reproduced(self, table: TableSpec, row: RowSpec) -> bool:
        return {runs.dataset for runs in self._list_runs(table, row) if runs.has_images} == row.published.keys()

    def _has_hidden_runs(self, table: TableSpec, row: RowSpec) -> bool:
        return any(self._unshown_cell_ids.intersection(runs.seeds["cell"]) for runs in self._list_runs(table, row))

    def _add_runs(self, table: TableSpec, rows: list[RowSpec]) -> None:
        lines = []
        for row in rows:
            lines.append([row.name])
            for dataset in load_benchmarks():
                entries = [Entry(table, row, runs) for runs in self._list_runs(table, row) if runs.dataset == dataset]
                published = _format_published(table, row.published.get(dataset, []))
                lines[-1] += [published, "<br>".join(map(self._add_entry, entries))]
        self._run_lines += _format_section(table, lines)

    def _add_missing_rows(self, table: TableSpec, rows: list[RowSpec]) -> None:
        lines = []
        for row in rows:
            published = [_format_published(table, row.published.get(dataset, [])) for dataset in load_benchmarks()]
            systems = (get_system_settings(table, row, dataset) for dataset in row.published)
            needs = dict.fromkeys(need for system in systems for need in list_required_inputs(system))
            lines.append([row.name, *published, ", ".join(needs) or "only time"])
        self._missing_lines += _format_section(table, lines)

    def _add_entry(self, entry: Entry) -> str:
        """Record `entry` and its footnotes, and return its text."""
        table, _, runs = entry
        self.entries.append(entry)
        self._unshown_cell_ids -= set(runs.seeds["cell"])
        details = [
            *([] if runs.has_images else ["*without images*"]),
            f"dev {runs.format_score('dev_score')}",
            runs.describe_seeds(),
            f"{runs.epochs} of {entry.published_epochs} epochs",
        ]
        notes = (str(departure) for departure in runs.departures if departure.key not in WITHOUT_FOOTNOTE)
        footnote_numbers = sorted(self._footnotes.setdefault(note, len(self._footnotes) + 1) for note in notes)
        scores = " / ".join(map(runs.format_score, table.columns[runs.task]))
        task = f"`{runs.task}` " if len(table.columns) > 1 else ""
        return f"{task}**{scores}** ({', '.join(details)}) {footnote_numbers or ''}".strip()


@cache
def list_published_rows() -> list[tuple[TableSpec, list[RowSpec]]]:
    """List the papers' tables of scores, each with its rows that have published values."""
    tables = (sweep.sweep.table for sweep in load_sweep("all"))
    return [(table, [row for row in table.rows if row.published]) for table in tables if not table.statistics]


def _format_section(table: TableSpec, lines: list[list[str]]) -> list[str]:
    """Format the title of `table` and its `lines` as Markdown, or nothing if there are no lines."""
    if not lines:
        return []
    headings = {task: " / ".join(map(_format_heading, names)) for task, names in table.columns.items()}
    legend = "; ".join(f"`{task}` {scores}" for task, scores in headings.items())
    title = [f"**{table.title}** ({legend})", *[""] * (len(lines[0]) - 1)]
    return [f"| {' | '.join(entries)} |" for entries in (title, *lines)]


def _list_control_rows() -> Iterator[tuple[TableSpec, list[RowSpec]]]:
    """Yield the tables of our own ablations and controls, each with a row for every model that it trains."""
    for name in CONTROL_SWEEPS:
        (sweep,) = load_sweep(name)
        rows = [row for row in sweep.sweep.table.rows if not row.trains_nothing]
        if models := sweep.grid.get("model"):
            rows = [
                row.model_copy(update={"name": f"{model}, {row.name}", "model": model})
                for model in models
                for row in rows
            ]
        yield sweep.sweep.table, rows


def _format_heading(name: str) -> str:
    column = Column.from_name("", name)
    return HEADINGS[column.metric] + (f" {column.level}" if column.level else "")


def _format_published(table: TableSpec, values: list[Published | None]) -> str:
    """Format the means, task by task. A column that the paper lacks has a dash."""
    if not values:
        return ""
    texts = iter(str(value.mean) if value else "–" for value in values)
    return "; ".join(" / ".join(next(texts, "–") for _ in names) for names in table.columns.values())
