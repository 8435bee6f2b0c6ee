"""The papers' main claims, each as one hypothesis test that pools its models, tasks and datasets."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from orchestrator.results.comparisons import HypothesisTest, list_main_columns
from orchestrator.results.measures import FilledRow, FilledTable
from orchestrator.results.statistics import ALPHA, Paired, compute_contrast, mark_collapsed, pool_gains
from orchestrator.settings.catalog import load_claims
from orchestrator.settings.schema import ClaimSpec
from orchestrator.store.tables import Column
from trials.cells.departures import Departure, deduplicate_departures


class ContrastTerm(NamedTuple):
    """One signed score in a contrast."""

    sign: int
    row: FilledRow
    column: Column


@dataclass
class ClaimPart:
    """One model's contribution to a claim, on one task and dataset."""

    paired: Paired | None
    published: float | None
    departures: list[Departure]
    no_verdict: str | None


@dataclass
class Claim:
    """A paper's claim, with the outcome of its pooled test."""

    spec: ClaimSpec
    planned: int  # the number of parts in the output directory's tables
    pooled: int  # the number of those parts that have all their seeds
    judgement: HypothesisTest | None
    departures: list[Departure]
    no_verdict: str | None  # why these runs cannot give a verdict on the paper


def evaluate_claims(tables: list[FilledTable]) -> list[Claim]:
    """Test each claim that one of `tables` covers.

    The Bonferroni correction counts all claims, so adding a table changes no other verdict.
    """
    claims = []
    for spec in load_claims():
        parts = [part for table in tables if table.planned.name in spec.tables for part in _iterate_parts(spec, table)]
        if parts:
            claims.append(_evaluate_claim(spec, parts, ALPHA / len(load_claims())))
    return claims


def _evaluate_claim(spec: ClaimSpec, parts: list[ClaimPart], alpha: float) -> Claim:
    parts = [part for part in parts if not part.no_verdict] or parts
    seeds = max((part.paired.gains.keys() for part in parts if part.paired), key=len, default=None)
    complete_parts = [part for part in parts if part.paired and part.paired.gains.keys() == seeds]
    no_verdict = parts[0].no_verdict
    judgement = None
    if complete_parts:
        published_gains = [part.published for part in complete_parts if part.published is not None]
        published = fmean(published_gains) if len(published_gains) == len(complete_parts) and not no_verdict else None
        pooled_gains = pool_gains([part.paired for part in complete_parts if part.paired])
        judgement = HypothesisTest(pooled_gains, published, alpha)
    departures = deduplicate_departures(departure for part in complete_parts for departure in part.departures)
    return Claim(spec, len(parts), len(complete_parts), judgement, departures, no_verdict)


def _iterate_parts(spec: ClaimSpec, table: FilledTable) -> Iterator[ClaimPart]:
    for dataset, rows in table.sections.items():
        for terms in _iterate_contrasts(spec, {row.planned.name: row for row in rows}):
            paired = None
            if all(term.column in term.row.measures for term in terms):
                measures = [(term.sign, term.row.measures[term.column]) for term in terms]
                paired = compute_contrast([(sign, measure.values) for sign, measure in measures], measures[0][1].step)
                paired = mark_collapsed(paired, any(term.column.task in term.row.collapsed_tasks for term in terms))
            signed_values = [(sign, row.get_published(column)) for sign, row, column in terms]
            published_terms = [sign * value for sign, value in signed_values if value is not None]
            departures = [departure for term in terms for departure in term.row.departures]
            yield ClaimPart(
                paired,
                sum(published_terms) if len(published_terms) == len(terms) else None,
                departures,
                table.planned.get_no_verdict_reason(dataset),
            )


def _iterate_contrasts(spec: ClaimSpec, rows: dict[str, FilledRow]) -> Iterator[list[ContrastTerm]]:
    pairs = [(name, row.planned.baseline) for name, row in rows.items()]
    if spec.row:
        pairs = [(spec.row, other) for other in spec.against]
    for name, other_name in pairs:
        row = rows.get(name)
        other = rows.get(other_name or "")
        if row is None or other is None or row.has_same_runs(other):
            continue
        signed_rows = [(1, row), (-1, other)]
        if spec.compares == "changes":
            baseline = rows.get(row.planned.baseline or "")
            other_baseline = rows.get(other.planned.baseline or "")
            if baseline is None or other_baseline is None:
                continue
            signed_rows += [(-1, baseline), (1, other_baseline)]
        for column in list_main_columns(row):
            terms = [ContrastTerm(sign, term_row, column) for sign, term_row in signed_rows]
            if spec.levels is None:
                yield terms
            elif column.level == spec.levels[0]:
                other_level = column._replace(level=spec.levels[1])
                yield terms + [ContrastTerm(-sign, term_row, other_level) for sign, term_row in signed_rows]
