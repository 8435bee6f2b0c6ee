"""What the commands print."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from orchestrator.execution.progress import format_duration

if TYPE_CHECKING:
    from orchestrator.planning.audit import DataCheck
    from orchestrator.planning.preview import Preview
    from orchestrator.store.directory import Store, StoredCell
    from orchestrator.store.tables import PlannedTable
    from orchestrator.workflows.rehearse import Rehearsal

MAX_LISTED_ROWS = 20


def _print_renderable(renderable: Any) -> None:
    console = Console()
    (console if console.is_terminal else Console(width=140)).print(renderable)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print `rows` under `headings`. No value is read as markup."""
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(value)) for value in row))
    _print_renderable(table)


def print_tables(store: "Store", tables: list["PlannedTable"]) -> None:
    """Print each of `tables` with the results that `store` holds."""
    from orchestrator.results.filling import fill_table
    from orchestrator.results.formats import format_terminal
    from orchestrator.results.layout import build_layout

    for table in tables:
        _print_renderable(format_terminal(build_layout(fill_table(table, store))))


def print_unfinished_cells(cells: list["StoredCell"]) -> bool:
    """Print the failed cells and the number of unfinished ones, and return whether there are any."""
    if failed := [stored for stored in cells if stored.failure]:
        for stored in failed:
            print(f"FAILED {stored.cell.id} {stored.cell.title}: {stored.failure}")
        print(f"Each cell's directory has the details, as in {failed[0].files.failure}")
    if unfinished_count := sum(not stored.result for stored in cells):
        print(f"{unfinished_count:,} of {len(cells):,} cells are not finished. Running the sweep again trains them.")
    return bool(unfinished_count or failed)


def print_preview(preview: "Preview") -> None:
    """Print the output of `sweep --dry-run`."""
    cells_by_table = {name: [cell for cell in preview.cells if name in cell.tables] for name in preview.tables}
    counts = []
    for name, cells in (cells_by_table | {"in all": preview.cells}).items():
        states = Counter(cell.state for cell in cells)
        shared_count = sum(len(cell.tables) > 1 for cell in cells)
        counts.append([name, len(cells), states["new"], states["finished"], shared_count])
    print_table(["table", "cells", "new", "finished", "shared"], counts)
    print("Features to compute:", ", ".join(f"{count:,} {name}" for name, count in preview.features.items()) or "none")
    print("Pretrained models:", ", ".join(preview.models) or "none")
    feature_gigabytes = preview.megabytes.features / 1000
    weight_gigabytes = preview.megabytes.weights / 1000
    print(f"Disk, roughly: {feature_gigabytes:.1f} GB of features and {weight_gigabytes:.1f} GB of weights")
    if preview.cells:
        first_cell = preview.cells[0]
        print(f"\nSettings of the first cell, {first_cell.model} on {first_cell.dataset}, {first_cell.task}.", end=" ")
        print("Pick another with model=, strategy= or task=; --json has every cell's.")
        rows = (
            [key, json.dumps(setting.value, ensure_ascii=False), setting.source]
            for key, setting in first_cell.settings.items()
        )
        print_table(["setting", "value", "source"], rows)
    departures = list(dict.fromkeys(departure for cell in preview.cells for departure in cell.departures))
    for title, items in (("Notes", preview.notes), ("Departures", departures), ("Unmet needs", preview.unmet)):
        if items:
            print(f"\n{title}:", *items, sep="\n  - ")


def print_rehearsal(rehearsal: "Rehearsal") -> None:
    """Print the output of `sweep --rehearse`."""
    for kind, unit, items in (("extractor", "entries", rehearsal.extractors), ("model", "cells", rehearsal.models)):
        rows = [
            [
                item.name,
                f"{item.unit_count:,}",
                format_duration(item.seconds),
                f"{item.megabytes / 1000:.1f} GB",
                item.note,
            ]
            for item in items
            if not item.failed
        ]
        if rows:
            print_table([kind, unit, "one after another", "peak memory", ""], rows)
    for item in rehearsal.failures:
        print(f"FAILED {item.name}: {item.note}")
    stages = (
        f"features {format_duration(rehearsal.feature_seconds)}, training {format_duration(rehearsal.training_seconds)}"
    )
    failure_note = ", without what failed" if rehearsal.failures else ""
    print(f"Forecast: {format_duration(rehearsal.seconds)} on the nodes that are up ({stages}){failure_note}")


def print_scores(scores: dict[str, Any]) -> None:
    """Print the overall and per-class scores that `evaluate` returns."""
    overall = ([name, f"{value:.2f}"] for name, value in scores.items() if isinstance(value, float))
    print_table([f"{scores['task']}, {scores['posts']:,} posts", "%"], overall)
    rows = (
        [name, *(f"{class_scores[key]:.2f}" for key in ("precision", "recall", "f1")), class_scores["gold"]]
        for name, class_scores in scores["per_class"].items()
    )
    print_table(["class", "precision", "recall", "f1", "gold aspects"], rows)


def print_trials(frame: Any) -> None:
    """Print the first `MAX_LISTED_ROWS` trials of a search."""
    rows = frame.head(MAX_LISTED_ROWS).itertuples(index=False)
    print_table(
        frame.columns, ([f"{value:.4g}" if isinstance(value, float) else value for value in row] for row in rows)
    )


def print_data_check(data_check: "DataCheck") -> None:
    """Print each split's counts, and the posts that are in more than one split."""
    counts = [split.model_dump() for split in data_check.splits.values()]
    print_table(
        ["", *data_check.splits],
        ([name.replace("_", " "), *(split_counts[name] for split_counts in counts)] for name in counts[0]),
    )
    if duplicates := data_check.in_several_splits:
        print(f"{len(duplicates):,} posts are in more than one split:")
        print_table(
            ["splits", "image", "text"],
            ([", ".join(post.splits), post.image, post.text] for post in duplicates[:MAX_LISTED_ROWS]),
        )
        if len(duplicates) > MAX_LISTED_ROWS:
            print("--json lists all of them.")


def print_catalog() -> None:
    """Print the shipped sweeps, models, profiles and strategies."""
    from orchestrator.settings.catalog import list_sweep_files, load_profiles, load_recipes, read_shipped
    from trials.plugins.registry import Registry

    sweeps = {name: read_shipped(path) for name, path in list_sweep_files().items()}
    print_table(
        ["sweep", ""],
        (
            [name, sweep["table"]["title"] if "table" in sweep else ", ".join(sweep["include"])]
            for name, sweep in sweeps.items()
        ),
    )
    print_table(
        ["model", "tasks", "needs", "settings"],
        (
            [
                name,
                ", ".join(recipe.tasks),
                ", ".join(filter(None, [*recipe.needs, recipe.extra])),
                ", ".join(recipe.options),
            ]
            for name, recipe in load_recipes().items()
        ),
    )
    print_table(["profile", ""], ([name, profile.description] for name, profile in load_profiles().items()))
    print("Strategies:", ", ".join(Registry().list_strategy_names()))
