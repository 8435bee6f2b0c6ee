"""A table as Markdown, LaTeX, CSV and terminal output. Each format escapes markup in names."""

import re
from collections.abc import Collection
from itertools import product
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from orchestrator.results.comparisons import compare_rows
from orchestrator.results.layout import PrintedRow, PrintedTable, build_layout
from orchestrator.results.measures import FilledTable, Measure
from orchestrator.store.csv_files import write_csv
from trials.cells.departures import format_departures
from trials.storage.files import write_text

LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"\textsuperscript{\S}",
    "¶": r"\textsuperscript{\P}",
    "“": "``",
    "”": "''",
    "²": r"$^2$",
    "Δ": r"$\Delta$",
    "\n": " ",
}


def write_table(table: FilledTable, directory: Path) -> None:
    """Write `table` to `directory` as Markdown, LaTeX and CSV."""
    layout = build_layout(table)
    name = table.planned.name
    write_text(directory / f"{name}.md", format_markdown(layout))
    write_text(directory / f"{name}.tex", format_latex(layout))
    write_csv(build_frame(table), directory / f"{name}.csv")


def _format_label(line: PrintedRow) -> str:
    label = f"↳ {line.label}" if line.secondary else line.label
    if line.footnote_numbers:
        label += f" [{','.join(map(str, line.footnote_numbers))}]"
    if line.remark:
        label += f" ({line.remark})"
    return label


def _list_notes(layout: PrintedTable) -> list[str]:
    return [*layout.notes, *(f"[{number}] {footnote}." for number, footnote in enumerate(layout.footnotes, 1))]


def escape_markdown(value: str) -> str:
    """Escape `value`, so that Markdown shows it as one line of text."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(value.split()))


def format_markdown(layout: PrintedTable) -> str:
    """Format `layout` as Markdown, with one table for each dataset."""

    def format_row(label: str, entries: list[str], best_columns: Collection[int] = ()) -> str:
        cells = [
            f"**{escape_markdown(entry)}**" if index in best_columns else escape_markdown(entry)
            for index, entry in enumerate(entries)
        ]
        return f"| {' | '.join([escape_markdown(label), *cells])} |"

    lines = [f"# {escape_markdown(layout.title)}"]
    for dataset, section in layout.sections.items():
        lines += ["", format_row(dataset, layout.headings), "|---" + "|--:" * len(layout.headings) + "|"]
        lines += [format_row(_format_label(line), line.entries, line.best_columns) for line in section]
    return "\n".join([*lines, "", *(f"- {escape_markdown(note)}" for note in _list_notes(layout)), ""])


def format_latex(layout: PrintedTable) -> str:
    """Format `layout` as a LaTeX `table*`, scaled down if it exceeds the page."""

    def escape_text(value: str) -> str:
        return value.translate(str.maketrans(LATEX_ESCAPES))

    def format_row(label: str, entries: list[str]) -> str:
        return " & ".join([label, *entries]) + r" \\"

    def format_heading(value: str) -> str:
        parts = re.split(r" (?=noise|on |\()|(?<=[A-Z]{4}) ", value)
        return r"\shortstack[r]{" + r"\\ ".join(map(escape_text, parts)) + "}"

    lines: list[str] = []
    row_notes = []
    for dataset, section in layout.sections.items():
        header = format_row(rf"\textbf{{{escape_text(dataset)}}}", list(map(format_heading, layout.headings)))
        lines += [r"\midrule" if lines else r"\toprule", header, r"\midrule"]
        for line in section:
            label = rf"\quad\textit{{{escape_text(line.label)}}}" if line.secondary else escape_text(line.label)
            if line.footnote_numbers:
                label += rf" {{\footnotesize[{','.join(map(str, line.footnote_numbers))}]}}"
            if line.remark:
                label += f" ({escape_text(line.remark.summary)})"
            if line.remark and line.remark.text != line.remark.summary:  # its cause is too long for the row
                row_notes.append(f"{line.label} on {dataset}: {line.remark}.")
            entries = [escape_text(entry).replace("-", "$-$") for entry in line.entries]
            for index in line.best_columns:
                entries[index] = rf"\textbf{{{entries[index]}}}"
            lines.append(format_row(label, entries))
    table_label = re.sub("[^A-Za-z0-9]+", "-", layout.name)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}\centering",
            rf"\caption{{{escape_text(layout.title)}}}\label{{tab:{table_label}}}\smallskip",
            rf"\sbox0{{\begin{{tabular}}{{l{'r' * len(layout.headings)}}}",
            *lines,
            r"\bottomrule\end{tabular}}",
            r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
            r"\ifdim\ht0>0.37\textheight\sbox0{\resizebox*{!}{0.74\textheight}{\usebox0}}\fi\usebox0",
            r"\par\smallskip\footnotesize\raggedright",
            *(rf"{escape_text(note)}\par" for note in [*_list_notes(layout), *row_notes]),
            "\\end{table*}\n",
        ]
    )


def build_frame(table: FilledTable) -> pd.DataFrame:
    """Build a data frame with one record for each measure of each row, and for each of the row's baselines."""
    numeric_fields = ["mean", "sd", "published", "published_sd", "difference"]
    verdicts = {
        (item.dataset, item.row.planned.name, item.column, item.baseline.planned.name): item.judgement.verdict
        for item in compare_rows(table)
    }
    records = []
    for dataset, rows in table.sections.items():
        for row in rows:
            measures = row.measures or {column: Measure() for column in table.columns}
            for (column, measure), baseline in product(measures.items(), row.planned.baselines or [""]):
                test = measure.tests.get(baseline)
                records.append(
                    {"dataset": dataset, "row": row.planned.name, "task": column.task, "metric": column.name}
                    | {"runs": len(measure.values)}
                    | {name: getattr(measure, name) for name in numeric_fields}
                    | {"baseline": baseline or None, "p": test and test.p}
                    | {"departures": format_departures(row.departures), "remark": str(row.remark or row.identical_note)}
                    | {"gain": test and test.gain}
                    | _get_interval_fields("gain", test.compute_interval() if test else None)
                    | {"verdict": verdicts.get((dataset, row.planned.name, column, baseline))}
                    | _get_interval_fields("combined", test.compute_combined_interval() if test else None)
                    | {"gain_seeds": test and test.pair_count}
                )
    return pd.DataFrame(records).astype({"gain_seeds": "Int64"}) if records else pd.DataFrame()


def _get_interval_fields(prefix: str, interval: tuple[float, float] | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{prefix}_low": low, f"{prefix}_high": high}


def format_terminal(layout: PrintedTable) -> Group:
    """Format `layout` as Rich tables, one for each dataset."""
    tables = []
    for dataset, section in layout.sections.items():
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        table.add_column(Text(dataset))
        for heading in layout.headings:
            table.add_column(Text(heading), justify="right")
        for line in section:
            entries = [
                Text(entry, "bold" if index in line.best_columns else "") for index, entry in enumerate(line.entries)
            ]
            table.add_row(Text(_format_label(line)), *entries, style="dim" if line.secondary else None)
        tables.append(table)
    return Group(Text(f"\n{layout.title}", "bold"), *tables, Text("\n".join(_list_notes(layout))))
