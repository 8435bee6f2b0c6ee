"""Comparisons and claims, on the shipped tables filled with simulated scores."""

from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.results.claims import evaluate_claims
from orchestrator.results.comparisons import HypothesisTest, compare_rows
from orchestrator.results.filling import compare_with_baselines
from orchestrator.results.formats import format_latex, format_markdown
from orchestrator.results.layout import build_layout
from orchestrator.results.measures import FilledRow, FilledTable, Measure
from orchestrator.results.statistics import Paired, compute_contrast
from orchestrator.settings.catalog import load_claims
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.tables import Replicate
from tests.support import plan_tables

BASELINE_SCORES = [60.0, 61.0, 62.0]
ASPECT_COUNT = 1037  # of Twitter-2015's test split


def compute_paired(values, baseline=BASELINE_SCORES, step=100 / ASPECT_COUNT):
    scores, baseline_scores = (
        {Replicate(seed): value for seed, value in enumerate(row_values)} for row_values in (values, baseline)
    )
    return compute_contrast([(1, scores), (-1, baseline_scores)], step)


def draw_score(rng, mean, deviation, aspects=ASPECT_COUNT):
    """A score can only be a whole number of test aspects."""
    return round(rng.gauss(mean, deviation) * aspects / 100) * 100 / aspects


def plan_all_tables(*overrides):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MABSA_DATA", "/nonexistent")
        plan = plan_tables(load_sweep("all", overrides), Path(), allow_missing=True)
    return {table.name: table for table in plan.tables}


@pytest.fixture(scope="module")
def planned_tables():
    return plan_all_tables()


def fill_with_scores(table, score):
    """`score` gives a run's value from its row and the published one."""
    sections = {}
    for section in table.sections:
        rows = sections[section.dataset] = []
        for row in section.rows:
            measures = {}
            for column, published in zip(table.columns, row.published or [None] * len(table.columns)):
                mean = published and published.mean
                values = {replicate: score(row, mean or 70) for replicate in row.get_cell_ids(column.task)}
                measures[column] = Measure(values, mean)
            rows.append(
                FilledRow(
                    row, measures, [departure for departures in row.departures.values() for departure in departures]
                )
            )
        compare_with_baselines(rows, ASPECT_COUNT)
    return FilledTable(table, table.columns, sections)


def get_published(row, published):
    return published


def test_the_paired_test_is_scipys():
    values = [61.0, 61.5, 64.0]
    expected = stats.ttest_rel(values, BASELINE_SCORES)
    assert compute_paired(values).p == pytest.approx(expected.pvalue)
    assert compute_paired(values).compute_interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert compute_paired(values[:1]).p is None


def test_equal_gains_of_one_test_aspect_prove_nothing():
    assert compute_paired([60.1, 61.1], step=0.1).p > 0.1 and compute_paired([60.1, 61.1, 62.1], step=0.1).p > 0.05


@pytest.mark.parametrize(
    ("values", "published", "verdict"),
    [
        ([60.9, 62.0, 63.1], 1, "as published"),
        ([60.9, 62.0, 63.1], 3, "a gain, but smaller"),
        ([60.1, 61.0, 61.9], 1, "no such gain"),
        ([59.0, 63.0, 64.0], 1, "undecided"),
        ([59.1, 60.0, 60.9], -1, "as published"),
        ([60.1, 61.0, 61.9], -1, "no such loss"),
        ([59.1, 60.0, 60.9], None, "worse"),
        ([70.0, 71.0], 1, "too few seeds"),
    ],
)
def test_a_comparison_is_judged_by_its_interval(values, published, verdict):
    assert HypothesisTest(compute_paired(values), published).verdict == verdict


def test_the_seeds_that_would_decide_give_the_power_that_they_promise():
    undecided = compute_paired([59.0, 63.0, 64.0])
    seeds = undecided.estimate_seed_count(1.0)
    power = stats.nct.sf(stats.t.ppf(0.975, seeds - 1), seeds - 1, seeds**0.5 / undecided.deviation)
    assert 0.79 < power < 0.83 and f"about {seeds} seeds" in HypothesisTest(undecided, 1.0).advice


@given(st.lists(st.floats(-5, 5), min_size=3, max_size=8), st.floats(0.1, 3))
def test_a_loss_is_judged_as_the_mirror_of_a_gain(gains, published):
    gain_test, loss_test = (Paired({n: sign * gain for n, gain in enumerate(gains)}, 0.04) for sign in (1, -1))
    assert gain_test.get_verdict(published).replace("gain", "loss") == loss_test.get_verdict(-published)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize(("aspects", "deviation"), [(ASPECT_COUNT, 1.0), (ASPECT_COUNT, 0.05), (90, 0.5), (40, 1.0)])
def test_equal_rows_seldom_differ_even_where_scores_tie(seeds, aspects, deviation):
    rng = Random(0)
    false_positive_count = 0
    for _ in range(2000):
        rows = ([draw_score(rng, 70.3, deviation, aspects) for _ in range(seeds)] for _ in range(2))
        false_positive_count += compute_paired(*rows, step=100 / aspects).p < 0.05
    assert false_positive_count / 2000 <= 0.06


def test_five_seeds_find_a_true_gain_whatever_else_is_in_the_directory(planned_tables):
    rng = Random(0)
    verdicts = Counter()
    for _ in range(50):
        table = fill_with_scores(
            planned_tables["m2df/table3"], lambda row, _: draw_score(rng, 65.3 if row.baseline else 64, 0.5)
        )
        verdicts.update(HypothesisTest(comparison.judgement.ours, 1.3).verdict for comparison in compare_rows(table))
    assert verdicts["as published"] / verdicts.total() >= 0.75


@pytest.mark.parametrize(("has_effect", "min_rate", "max_rate"), [(True, 0.95, 1), (False, 0, 0.02)])
def test_m2dfs_pooled_claim_is_found_where_it_is_true_and_only_there(planned_tables, has_effect, min_rate, max_rate):
    rng = Random(0)
    detection_count = 0
    for _ in range(200):
        tables = [
            fill_with_scores(
                planned_tables[name], lambda _, published: draw_score(rng, published if has_effect else 70, 1.0)
            )
            for name in load_claims()[0].tables
        ]
        (claim,) = evaluate_claims(tables)
        detection_count += claim.judgement.verdict in ("as published", "a gain, but smaller")
    assert claim.pooled == 32 and min_rate <= detection_count / 200 <= max_rate


def test_each_claim_pools_the_gains_that_its_paper_prints(planned_tables):
    def score(row, published):
        return published - {"A2II (swapped)": 1, "CapBERT (swapped)": 2, "FITE (swapped)": 4}.get(row.name, 0)

    claims = evaluate_claims(
        [fill_with_scores(table, score) for table in planned_tables.values() if not table.statistics]
    )
    assert [claim.pooled for claim in claims] == [32, 30, 6, 10, 6, 4]
    growth = claims[2]
    parts = claims[4]
    swap = claims[5]
    # Twitter-2015 has no published thirds, so it adds gains of zero.
    assert growth.judgement.ours.gain == pytest.approx((2.0 - 0.2 + 3.3 - 0.2 + 2.2 - 0.6) / 6)
    expected = (3 * 75.16 - 73.82 - 74.04 - 72.55 + 3 * 72.35 - 71.55 - 70.36 - 70.24) / 6
    assert (parts.judgement.ours.gain, parts.judgement.published) == pytest.approx((expected, expected))
    assert swap.judgement.ours.gain == pytest.approx(2)
    single_table_claims = evaluate_claims([fill_with_scores(planned_tables["a2ii/table3"], score)])
    assert [claim.judgement for claim in single_table_claims] == [parts.judgement]


def test_the_quick_profile_judges_no_paper_and_no_row_against_itself():
    table = fill_with_scores(plan_all_tables("profile=quick")["a2ii/table3"], get_published)
    (claim,) = evaluate_claims([table])
    assert claim.no_verdict == "the quick profile" and claim.judgement.published is None
    compared = list(compare_rows(table))
    assert {comparison.judgement.published for comparison in compared} == {None}
    assert "w/o Fusion" not in {comparison.row.planned.name for comparison in compared}


def test_a_table_shows_ours_the_best_the_published_value_and_only_the_marks_in_use(planned_tables):
    table = build_layout(fill_with_scores(planned_tables["m2df/table9"], lambda _, published: published - 1))
    text = format_markdown(table)
    assert "| 61.9 ± 0.0 | 64.0 ± 0.0 | 62.9 ± 0.0 |\n| ↳ published | 62.9 | 65.0 | 63.9 |\n" in text
    assert "| **66.6 ± 0.0†** |" in text and "| ↳ difference | -1.0 | -1.0 | -1.0 |" in text
    assert r"\label{tab:m2df-table9}" in format_latex(table)
    assert r"\textbf{66.6 $\pm$ 0.0$^\dagger$}" in format_latex(table)
    equal = format_latex(build_layout(fill_with_scores(planned_tables["m2df/table9"], lambda *_: 70)))
    assert "dagger" not in equal and "Bold" not in equal
