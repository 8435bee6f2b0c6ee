"""A filled table as lines of text with footnotes, before any markup."""

from dataclasses import dataclass, field

from orchestrator.results.measures import FilledRow, FilledTable, Measure, Remark
from orchestrator.results.significance import describe_tests, format_marks
from orchestrator.results.statistics import Paired
from orchestrator.store.tables import UNRANKED, Column, EnsembleRow

CONVENTIONS = {
    "harmonic_f1": "Harmonic F1 is the harmonic mean of macro precision and macro recall, as VLP-MABSA publishes F1.",
    "extracted_accuracy": "Acc on extracted covers only the aspects that JML also extracted, as it publishes accuracy.",
    "string_f1": "String scores match an aspect's normalised words at any position, as JML publishes its scores.",
}


@dataclass
class PrintedRow:
    """One line of a table, with its entries formatted as text."""

    label: str
    entries: list[str]
    footnote_numbers: list[int] = field(default_factory=list)
    remark: Remark | None = None
    secondary: bool = False  # published values, the difference from them, or a gain's interval
    best_columns: list[int] = field(default_factory=list)  # the columns in which no row is better
    cells: list[str] = field(default_factory=list)


@dataclass
class PrintedTable:
    """A table as text, with one section for each dataset."""

    name: str
    title: str
    headings: list[str]
    sections: dict[str, list[PrintedRow]]
    notes: list[str]
    footnotes: list[str]


def build_layout(table: FilledTable) -> PrintedTable:
    """Format the rows of `table` as text, and collect their notes and footnotes."""
    rows = [row for rows in table.sections.values() for row in rows]
    all_footnotes = list(dict.fromkeys(footnote for row in rows for footnote in _list_footnotes(row)))
    departures = {str(departure) for row in rows for departure in row.departures}
    runnable_rows = [row for row in rows if not row.planned.not_run]
    shared = [
        footnote
        for footnote in all_footnotes
        if footnote in departures and all(footnote in _list_footnotes(row) for row in runnable_rows)
    ]
    footnotes = [footnote for footnote in all_footnotes if footnote not in shared]
    sections = {dataset: _build_section(table, rows, footnotes) for dataset, rows in table.sections.items()}
    has_best = any(line.best_columns for lines in sections.values() for line in lines)
    notes = _build_legend(table, rows, has_best)
    notes += [*table.planned.notes, *(f"All rows: {departure}." for departure in shared)]
    notes += [text for name, text in CONVENTIONS.items() if any(column.metric == name for column in table.columns)]
    headings = [table.format_heading(column) for column in table.columns]
    return PrintedTable(table.planned.name, table.planned.title, headings, sections, notes, footnotes)


def _build_section(table: FilledTable, rows: list[FilledRow], footnotes: list[str]) -> list[PrintedRow]:
    blocks = [_build_row_lines(table, row, footnotes) for row in rows]
    rows_by_name = {row.planned.name: row for row in rows}
    for lines, row in zip(blocks, rows):
        for name in row.planned.baselines:
            if table.planned.gains and name in rows_by_name:
                lines += _build_gain_lines(table, row, rows_by_name[name])
    for index, column in enumerate(table.columns):
        if table.planned.statistics or column.metric in UNRANKED:
            continue
        means = [row.measures.get(column, Measure()).mean for row in rows]
        rounded_means = [None if mean is None else round(mean, column.decimals) for mean in means]
        distinct = {value for value in rounded_means if value is not None}
        if len(distinct) > 1:
            highest = max(distinct)
            for lines, value in zip(blocks, rounded_means):
                if value == highest:
                    lines[0].best_columns.append(index)
    return [line for lines in blocks for line in lines]


def _list_footnotes(row: FilledRow) -> list[str]:
    return list(filter(None, [*map(str, row.departures), row.identical_note]))


def _build_legend(table: FilledTable, rows: list[FilledRow], has_best: bool) -> list[str]:
    if table.planned.statistics:
        return []
    if not rows:
        return ["No row of this table was asked for."]
    tasks = ", ".join(dict.fromkeys(column.task for column in table.columns))
    notes = [f"Test scores on {tasks}: {_describe_run_counts(rows)}."]
    if table.planned.folds:
        notes.append(
            f"Each run is tested on one of {table.planned.folds} folds of the training split, not on the test split. "
            "A significance test takes each seed's mean over its folds."
        )
    if any(column.metric == "dev_score" for column in table.columns):
        notes.append("Dev is the task's main score on the dev split. Choose settings by it, not by the test scores.")
    if table.planned.gains:
        notes.append("Δ is the gain of the row above over its baseline.")
        if any(test.pair_count > 1 for row in rows for m in row.measures.values() for test in m.tests.values()):
            notes.append("Its first interval is the t-test's. The second adds a paired bootstrap over the test posts.")
    if has_best:
        notes.append("Bold marks the best of a column.")
    if any(row.collapsed_tasks for row in rows):
        notes.append("A collapsed run scores no better on dev than a constant prediction. No verdict rests on one.")
    return notes + describe_tests(rows)


def _describe_run_counts(rows: list[FilledRow]) -> str:
    """Describe how many runs the scores average. Ensembles and rows with a remark state their run count already."""
    counts = [max((len(measure.values) for measure in row.measures.values()), default=0) for row in rows]
    max_count = max(counts)
    if max_count <= 1:
        return "one run, so no deviation and no test"
    exceptions = dict.fromkeys(
        f", or {count} for “{row.planned.name}”"
        for row, count in zip(rows, counts)
        if 0 < count < max_count and not (row.remark or isinstance(row.planned, EnsembleRow))
    )
    return f"mean ± sample deviation over {max_count} runs{''.join(exceptions)}"


def _build_row_lines(table: FilledTable, row: FilledRow, footnotes: list[str]) -> list[PrintedRow]:
    measures = {column: row.measures.get(column, Measure()) for column in table.columns}
    row_footnotes = _list_footnotes(row)
    footnote_numbers = [number for number, footnote in enumerate(footnotes, 1) if footnote in row_footnotes]
    entries = [_format_measure(measure, column) + format_marks(row, measure) for column, measure in measures.items()]
    cell_ids = [cell.id for cell in row.planned.list_cells()]
    lines = [PrintedRow(row.planned.name, entries, footnote_numbers, row.remark, cells=cell_ids)]
    if any(measure.published is not None for measure in measures.values()):
        # Published values keep the decimals that they were printed with.
        published = [
            _format_value(measure.published, measure.published_sd, "" if column.decimals else "g")
            for column, measure in measures.items()
        ]
        lines.append(PrintedRow("published", published, secondary=True))
    if any(measure.difference is not None for measure in measures.values()):
        differences = [
            _format_value(measure.difference, None, f"+z.{column.decimals}f") for column, measure in measures.items()
        ]
        lines.append(PrintedRow("difference", differences, secondary=True))
    return lines


def _build_gain_lines(table: FilledTable, row: FilledRow, baseline: FilledRow) -> list[PrintedRow]:
    gains = PrintedRow("Δ" if len(row.planned.baselines) == 1 else f"Δ over {baseline.planned.name}", [])
    details = [
        PrintedRow(label, [], secondary=True) for label in ("95% over seeds", "95% over seeds and posts", "published")
    ]
    for column in table.columns:
        measure = row.measures.get(column, Measure())
        baseline_measure = baseline.measures.get(column, Measure())
        test = measure.tests.get(baseline.planned.name)
        format_spec = f"+z.{column.decimals}f"
        published_gain = None
        if measure.published is not None and baseline_measure.published is not None:
            published_gain = measure.published - baseline_measure.published
        gains.entries.append(_format_gain(test, measure.table_seed_count, format_spec) if test else "")
        intervals = (test.compute_interval(), test.compute_combined_interval()) if test else (None, None)
        entries = [" to ".join(format(bound, format_spec) for bound in interval or ()) for interval in intervals]
        for line, entry in zip(details, [*entries, _format_value(published_gain, None, format_spec)]):
            line.entries.append(entry)
    return [gains, *(line for line in details if any(line.entries))]


def _format_gain(test: Paired, table_seed_count: int, format_spec: str) -> str:
    seed_note = f" ({test.pair_count} of {table_seed_count} seeds)" if test.pair_count < table_seed_count else ""
    return format(test.gain, format_spec) + seed_note


def _format_measure(measure: Measure, column: Column) -> str:
    return _format_value(measure.mean, measure.sd, f".{column.decimals}f")


def _format_value(mean: float | None, deviation: float | None, format_spec: str) -> str:
    if mean is None:
        return ""
    return f"{mean:{format_spec}}" if deviation is None else f"{mean:{format_spec}} ± {deviation:{format_spec}}"
