"""A table's significance marks, and the notes that name each tested pair of rows and its test."""

from collections import defaultdict

from orchestrator.results.measures import FilledRow, Measure
from orchestrator.results.statistics import ALPHA, MIN_SEEDS, Verdict
from orchestrator.store.tables import join_names

MARKS = "†‡§¶"


def format_marks(row: FilledRow, measure: Measure) -> str:
    """Return the mark of each baseline of `row` from which `measure` differs significantly."""
    return "".join(_get_mark(row, baseline) for baseline, test in measure.tests.items() if test.significant)


def describe_tests(rows: list[FilledRow]) -> list[str]:
    """Build the notes that say which of `rows` were tested against which baselines, and by which test."""
    tests = [test for row in rows for measure in row.measures.values() for test in measure.tests.values()]
    has_marks = any(test.significant for test in tests)
    pairs_by_method: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    untested = f"Not tested, with fewer than {MIN_SEEDS} seeds"
    for row in rows:
        for measure in row.measures.values():
            for baseline, test in measure.tests.items():
                verdict = test.get_verdict(None)
                if verdict == Verdict.TOO_FEW_SEEDS:
                    pairs_by_method[untested][row.planned.name][f"“{baseline}”"] = None
                elif verdict != Verdict.COLLAPSED:
                    mark = f" ({_get_mark(row, baseline)})" if has_marks else ""
                    pairs_by_method[f"By {test.NAME}"][row.planned.name][f"“{baseline}”{mark}"] = None
    if pairs_by_method.keys() <= {untested} and all(len(m.values) < 2 for row in rows for m in row.measures.values()):
        return []  # the legend says that there is one run
    notes = [f"{method}: {_format_pairs(pairs_by_method[method])}." for method in sorted(pairs_by_method)]
    criterion = f"p < {ALPHA}, two-sided, uncorrected"
    if has_marks:
        notes.insert(0, f"A baseline's mark follows each score that differs significantly from it ({criterion}).")
    elif pairs_by_method.keys() - {untested}:
        notes.insert(0, f"No score differs significantly from its baseline's ({criterion}).")
    return notes


def _get_mark(row: FilledRow, baseline: str) -> str:
    index = row.planned.baselines.index(baseline)
    return MARKS[index] if index < len(MARKS) else f"#{index + 1}"


def _format_pairs(baselines_by_row: dict[str, dict[str, None]]) -> str:
    """Rows that have the same baselines are listed together."""
    rows_by_baselines = defaultdict(list)
    for name, baselines in baselines_by_row.items():
        rows_by_baselines[" and ".join(baselines)].append(name)
    return "; ".join(f"{join_names(names)} against {baselines}" for baselines, names in rows_by_baselines.items())
