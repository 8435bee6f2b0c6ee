"""Add finished sweeps to docs/results.csv, and write the tables and the chart that come from that file."""

import re
import sys
from pathlib import Path

import pandas as pd

from benchmarks.results import summary
from benchmarks.results.runs import drop_replaced_runs, read_results, read_sweep_results
from benchmarks.results.tables import Tables
from orchestrator.store.csv_files import write_csv
from orchestrator.store.directory import Store
from trials.errors import InputError
from trials.storage.files import write_text

ROOT = Path(__file__).parents[2]
GENERATED_BLOCK = re.compile(r"(<!-- make results: (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
PAGES = ("README.md", "docs/results.md", "docs/not-run.md")


def render_pages(root: Path, tables: Tables) -> dict[Path, str]:
    """Return the text of each of `PAGES` in `root`, with its generated blocks filled in."""
    lines = summary.list_lines(tables.entries)
    blocks = {
        "headlines": summary.format_table(summary.select_readme_lines(lines)),
        "summary": summary.format_table(lines),
        "runs": tables.format_runs(),
        "missing": tables.format_missing_rows(),
    }
    return {
        path: GENERATED_BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n", path.read_text())
        for path in (root / page for page in PAGES)
    }


def update_results(root: Path, sweeps: list[Path]) -> None:
    """Add the cells of `sweeps` to docs/results.csv in `root`, and rewrite the pages and the chart.

    A sweep's cell replaces a stored one with the same id. Nothing is written unless every run has its row.
    """
    results_path = root / "docs" / "results.csv"
    frames = [read_results(results_path), *(read_sweep_results(Store.open(directory)) for directory in sweeps)]
    results = pd.concat(frames, ignore_index=True).drop_duplicates("cell", keep="last")
    if reduced_ids := set(results.query("profile != 'paper'")["cell"]):
        raise InputError(f"the cells {', '.join(sorted(reduced_ids))} were not trained at full size")
    results = drop_replaced_runs(results).sort_values(["dataset", "task", "model", "strategy", "variant", "seed"])
    tables = Tables(results)
    for path, text in render_pages(root, tables).items():
        write_text(path, text)
    write_csv(results, results_path)
    summary.write_chart(summary.list_lines(tables.entries), root / "docs" / "results.png")


if __name__ == "__main__":
    try:
        update_results(ROOT, [Path(directory) for directory in sys.argv[1:]])
    except InputError as error:
        sys.exit(str(error))
