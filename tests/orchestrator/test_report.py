"""The report in Chromium, on runs whose scores and predictions the tests write."""

import json

import pytest

from orchestrator.report import page as report_page
from orchestrator.report import studies
from orchestrator.results.filling import fill_table
from orchestrator.settings.catalog import load_claims
from tests.browser import open_offline, with_browser
from tests.support import InProcessRunner, create_prediction, write_csv
from trials.cells.records import Result

pytestmark = with_browser

POST_COUNT = 42
GOLD = [[0, 1, "positive"]]
WRONG_POLARITY = [[0, 1, "negative"]]
SPURIOUS = [*GOLD, [2, 3, "positive"]]
PREDICTED = {
    "base": [[]] * 10 + [WRONG_POLARITY] * 20 + [GOLD] * 12,
    "tuned": [SPURIOUS] * 4 + [GOLD] * 26 + [WRONG_POLARITY] * 5 + [GOLD] * 7,
}
"""The rows disagree on 35 posts: both are wrong on 4, only `base` on 26, and only `tuned` on 5."""


@pytest.fixture
def write_report(tmp_path, features):
    """Return a function that writes a report from each row's `(dev, test)` scores, one pair for each finished seed."""
    data = tmp_path / "data"
    data.mkdir()
    for split in ("train", "dev", "test"):
        texts = [f"pizza and pizza {split} number{index}" for index in range(POST_COUNT)]
        rows = [{"text": text, "aspect": "pizza", "start": 0, "end": 5, "polarity": "positive"} for text in texts]
        write_csv(data / f"{split}.csv", rows)
    runner = InProcessRunner(data, tmp_path / "out", features)

    def write_runs_and_report(scores_by_row, predicted_by_row=PREDICTED, table_name="lab"):
        rows = [
            {"name": "base", "model": "span"},
            {"name": "tuned", "model": "span", "baseline": "base", "train": {"epochs": 9}},
        ]
        runner.prepare(runner.plan("task=jmasa", "seed=[1,2,3]", f"table.rows={json.dumps(rows)}"))
        store = runner.store
        (table,) = store.list_tables()
        table.name = table_name
        for row in table.list_rows():
            lines = "".join(create_prediction(GOLD, spans).to_line() for spans in predicted_by_row[row.name])
            for cell, (dev_score, test_score) in zip(row.list_cells(), scores_by_row[row.name]):
                files = store.workspace.get_cell_files(cell.id)
                files.predictions.write_text(lines)
                files.result.write_text(create_result(dev_score, test_score).model_dump_json())
        report_page.write_report(store, [fill_table(table, store)])
        return runner.out / "report.html"

    return write_runs_and_report


def create_result(dev_score, test_score):
    numeric_fields = {name: 1 for name, field in Result.model_fields.items() if field.annotation in (int, float)}
    return Result(
        **numeric_fields | {"dev_score": dev_score},
        dev={"f1": dev_score},
        test={"f1": test_score},
        arithmetic="float32",
        device="cpu",
        versions={},
        placement={},
    )


@pytest.fixture
def explorer_page(write_report):
    with open_offline(write_report({"base": [(50, 50)], "tuned": [(60, 60)]})) as page:
        page.locator("#matrices table").first.wait_for()
        yield page


def test_the_link_of_a_case_study_resets_the_filters_and_the_page_size(explorer_page):
    page = explorer_page
    page.click("text=See them all")
    page.select_option("[name=kind]", "wrong polarity")
    page.fill("[name=words]", "number")
    page.click("#more")
    assert page.locator("#listed .post").count() == 25
    page.click("text=See them all")
    assert page.input_value("[name=kind]") == page.input_value("[name=words]") == ""
    assert page.inner_text("#found") == "35 of 42 test posts"
    assert page.locator("#listed .post").count() == 12


def test_the_kind_filter_matches_the_errors_of_both_runs(explorer_page):
    page = explorer_page
    page.click("text=See them all")
    for show, kind, expected_count in (
        ("all disagreements", "missed", 10),
        ("all disagreements", "spurious", 4),
        ("fixed: only it is right", "missed", 6),
        ("broken: only it is wrong", "", 5),
        ("its errors", "missed", 0),
        ("its errors", "", 9),
        ("both wrong", "missed", 4),
    ):
        page.select_option("[name=show]", show)
        page.select_option("[name=kind]", kind)
        assert page.inner_text("#found") == f"{expected_count} of 42 test posts", (show, kind)
    card_text = page.locator("#listed .post").first.inner_text()
    assert "Run (spurious)" in card_text and "Against (missed): none" in card_text


def test_a_printed_list_states_its_truncation_and_its_filters(explorer_page):
    page = explorer_page
    page.click("text=See them all")
    page.fill("[name=words]", "pizza")
    assert page.is_hidden("#active-filters")
    page.emulate_media(media="print")
    assert page.get_by_text("35 of 42 test posts. Only the first 12 are listed.").is_visible()
    assert page.is_visible("#active-filters")
    assert page.inner_text("#active-filters").endswith("Show: all disagreements. Text holds: pizza.")
    page.emulate_media(media="screen")
    page.click("#more")
    assert page.locator("#listed .post").count() == 35 and page.inner_text("#truncation") == ""


def test_runs_disagree_by_their_spans_and_not_by_span_order_or_text(write_report):
    predicted_by_row = {
        "base": [[[0, 1, "negative"]], SPURIOUS, *[GOLD] * 40],
        "tuned": [[[2, 3, "negative"]], SPURIOUS[::-1], *[GOLD] * 40],
    }
    with open_offline(write_report({"base": [(50, 50)], "tuned": [(60, 60)]}, predicted_by_row)) as page:
        page.locator("#matrices table").first.wait_for()
        page.click("text=See them all")
        assert "disagree on 1 test post" in page.inner_text(".study")
        assert page.inner_text("#found") == "1 of 42 test posts" and "number0" in page.inner_text("#listed")


def test_a_section_at_its_size_limit_says_so(write_report, monkeypatch):
    scores_by_row = {"base": [(50, 50)], "tuned": [(60, 60)]}
    assert "holds no more than" not in write_report(scores_by_row).read_text()
    monkeypatch.setattr(studies, "MAX_PAIRS", 1)
    assert "holds no more than these 1 pairs of rows" in write_report(scores_by_row).read_text()


@pytest.mark.parametrize(
    ("base_scores", "tuned_scores", "expected_gain"),
    [
        ([50, 52, 90], [53, 57, 94], "+4.0"),
        ([50, 52, 90], [53, 57], "+4.0 (2 of 3 seeds)"),
        ([50], [53], "+3.0 (1 of 3 seeds)"),
    ],
)
def test_a_gain_from_fewer_seeds_than_its_table_says_so(write_report, base_scores, tuned_scores, expected_gain):
    report = write_report({"base": zip(base_scores, base_scores), "tuned": zip(tuned_scores, tuned_scores)})
    with open_offline(report) as page:
        assert page.inner_text('[data-label="Our gain"]').replace("\xa0", " ") == expected_gain


def test_a_run_has_its_rows_name_and_a_link_to_its_table(explorer_page):
    page = explorer_page
    run = page.locator("#runs tr", has_text="tuned · jmasa · seed 1")
    run.get_by_role("link", name="lab").click()
    assert page.inner_text("h3:target").startswith("lab")
    assert "tuned · jmasa · seed 1 · small · lab" in page.locator("[name=run] option").all_inner_texts()


def test_a_claim_states_its_seed_count(write_report):
    claim = next(claim for claim in load_claims() if not claim.row and claim.levels is None)
    report = write_report({"base": [(50, 50)] * 3, "tuned": [(60, 60)] * 2}, table_name=claim.tables[0])
    with open_offline(report) as page:
        assert "1 of 1 comparisons, 2 seeds" in page.inner_text("#claims")


def test_a_collapsed_run_is_marked_in_the_selection_and_in_the_list_of_runs(write_report):
    with open_offline(write_report({"base": [(10, 10)] * 3, "tuned": [(0, 0), (60, 60), (60, 60)]})) as page:
        assert "tuned (dev 40.0, test 40.0; 1 collapsed)" in page.inner_text(".selection")
        assert page.locator("#runs tr", has_text="(collapsed)").locator("[data-label=Dev]").all_inner_texts() == ["0.0"]


@pytest.mark.parametrize(
    ("tuned_scores", "expected_text"),
    [
        (
            [(70, 40), (71, 41), (75, 45)],
            "Highest dev score on small, by JMASA F1: tuned (dev 72.0, test 42.0). "
            "On test, base (dev 60.0, test 55.0) is higher.",
        ),
        ([(70, 80)] * 2, "Highest dev score on small, by JMASA F1: tuned (dev 70.0, test 80.0; 2 of 3 runs)."),
        (
            [(60, 80)] * 3,
            "Tied for the highest dev score on small, by JMASA F1: "
            "base (dev 60.0, test 55.0), tuned (dev 60.0, test 80.0).",
        ),
    ],
    ids=["lower on test", "unfinished", "tie"],
)
def test_the_row_is_selected_on_dev_and_shown_with_both_scores(write_report, tuned_scores, expected_text):
    with open_offline(write_report({"base": [(60, 55)] * 3, "tuned": tuned_scores})) as page:
        assert page.inner_text(".selection") == expected_text
