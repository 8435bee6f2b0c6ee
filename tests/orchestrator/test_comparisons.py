"""Baselines, intervals and ensembles, on planned tables whose predictions the tests write."""

import json
import math
from random import Random

import numpy as np
import pytest
from scipy import stats

from benchmarks.results.runs import group_seeds, read_sweep_results
from orchestrator.report.summary import select_rows_on_dev
from orchestrator.results import post_sampling
from orchestrator.results.filling import fill_table
from orchestrator.results.formats import build_frame, format_latex, format_markdown
from orchestrator.results.layout import build_layout
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.directory import Store
from tests.orchestrator.test_report import create_result
from tests.support import create_prediction, plan_tables, write_csv, write_sweep
from trials.cells.scoring import score
from trials.data.post import POLARITIES
from trials.errors import InputError

POST_COUNT = 60
GOLD = [POLARITIES[index % 3] for index in range(POST_COUNT)]
ROWS = [{"name": name, "model": "memnet", "hops": hops} for hops, name in enumerate("ABC", 1)]
A, B, C = ROWS


@pytest.fixture
def plan_table(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    for split in ("train", "dev", "test"):
        rows = [{"text": f"pizza {split} {n}", "aspect": "pizza", "polarity": label} for n, label in enumerate(GOLD)]
        write_csv(data / f"{split}.csv", rows)

    def plan(rows, *overrides, **keys):
        sweep = write_sweep(tmp_path, data, seed=[1, 2, 3], table={"rows": rows} | keys)
        return plan_tables(load_sweep(str(sweep), overrides), tmp_path)

    return plan


def list_labels(wrong_indices):
    return [POLARITIES[index % 3 - (index in wrong_indices)] for index in range(POST_COUNT)]


def write_predictions(path, wrong_indices):
    pairs = zip(GOLD, list_labels(wrong_indices))
    predictions = [create_prediction([(0, 1, gold)], [(0, 1, predicted)]) for gold, predicted in pairs]
    path.write_text("".join(prediction.to_line() for prediction in predictions))
    return score("masc", predictions)


def store_runs(out, plan, errors_by_row):
    """Finish a cell of each row for each set of wrong posts, which are the same on dev and on test."""
    store = Store(out)
    (table,) = plan.tables
    with store.lock():
        for corpus in plan.corpora.values():
            store.workspace.save_corpus(corpus)
        for cell in plan.cells.values():
            store.prepare(cell)
        store.save_table(table)
    for row in table.list_rows():
        for cell, wrong_indices in zip(row.list_cells(), errors_by_row.get(row.name, [])):
            files = store.workspace.get_cell_files(cell.id)
            scores = write_predictions(files.predictions, wrong_indices)
            write_predictions(files.dev_predictions, wrong_indices)
            result = create_result(scores["macro_f1"], 0).model_copy(update={"test": scores})
            files.result.write_text(result.model_dump_json())
    return refill_table(out)


def refill_table(out):
    store = Store(out)
    return fill_table(store.list_tables()[0], store)


def draw_errors(seed, *counts):
    return [set(Random(f"{seed} {run}").sample(range(POST_COUNT), count)) for run, count in enumerate(counts)]


def test_each_baseline_has_its_own_test_mark_and_record(plan_table, tmp_path):
    errors = {"A": draw_errors(1, 9, 14, 4), "B": draw_errors(2, 30, 31, 29), "C": draw_errors(3, 10, 9, 10)}
    plan = plan_table([A, B, C | {"baseline": ["A", "B"]}], columns={"masc": ["accuracy"]}, gains=True)
    table = store_runs(tmp_path / "out", plan, errors)
    records = build_frame(table).query("row == 'C'")
    accuracies = {name: [100 - 100 * len(wrong) / POST_COUNT for wrong in runs] for name, runs in errors.items()}
    assert records["baseline"].tolist() == ["A", "B"]
    assert records["p"].tolist() == pytest.approx(
        [stats.ttest_rel(accuracies["C"], accuracies[n]).pvalue for n in "AB"]
    )
    layout = build_layout(table)
    assert "By a t-test paired by seed: “C” against “A” (†) and “B” (‡)." in layout.notes
    assert "| C | 83.9 ± 1.0‡ |\n| Δ over A | -1.1 |\n| ↳ 95% over seeds | " in format_markdown(layout)
    assert r"1.0$^\ddagger$" in format_latex(layout) and r"\textit{95\% over seeds and posts}" in format_latex(layout)


@pytest.mark.parametrize("is_imported", [False, True])
def test_the_second_interval_adds_the_standard_error_over_posts(plan_table, tmp_path, is_imported):
    """A gain in accuracy is a mean over posts, so its standard error has a closed form."""
    errors = {"A": draw_errors(1, 20, 22, 21), "B": [wrong | set(range(6)) for wrong in draw_errors(2, 3, 5, 4)]}
    baseline = A
    if is_imported:
        for run, wrong_indices in enumerate(errors["A"]):
            (tmp_path / f"{run}.txt").write_text("\n".join(list_labels(wrong_indices)))
        baseline = {"name": "A", "predictions": {"small": ["0.txt", "1.txt", "2.txt"]}}
    table = store_runs(tmp_path / "out", plan_table([baseline, B | {"baseline": "A"}]), errors)
    (record,) = build_frame(table).query("row == 'B' and metric == 'accuracy'").itertuples()
    post_gains = [100 * np.mean([(n in a) - (n in b) for a, b in zip(*errors.values())]) for n in range(POST_COUNT)]
    margin = math.hypot(record.gain_high - record.gain, 1.96 * np.std(post_gains) / math.sqrt(POST_COUNT))
    assert record.gain == pytest.approx(np.mean(post_gains))
    assert (record.gain - record.combined_low, record.combined_high - record.gain) == pytest.approx([margin] * 2, 0.04)
    test_name = "Welch's t-test" if is_imported else "a t-test paired by seed"
    assert f"By {test_name}: “B” against “A” (†)." in build_layout(table).notes


def test_stored_intervals_are_reused_until_a_prediction_changes(plan_table, tmp_path, monkeypatch):
    out = tmp_path / "out"
    plan = plan_table([A, B | {"baseline": "A"}])
    errors = {"A": [set(range(10))] * 3, "B": [set(range(10, 20))] * 3}
    expected = build_frame(store_runs(out, plan, errors))
    with monkeypatch.context() as patch:
        patch.delattr(post_sampling, "PostCounts")
        assert build_frame(refill_table(out)).equals(expected)
    changed = build_frame(store_runs(out, plan, errors | {"B": errors["A"]})).query("row == 'B'")
    assert changed["combined_high"].tolist() == pytest.approx(changed["gain_high"].tolist())
    assert (expected["combined_high"] > expected["gain_high"] + 5).sum() == 2


def test_a_gain_from_fewer_seeds_says_so_and_is_not_tested(plan_table, tmp_path):
    plan = plan_table([A, B | {"baseline": "A"}], columns={"masc": ["accuracy"]}, gains=True)
    table = store_runs(tmp_path / "out", plan, {"A": draw_errors(1, 12, 12, 30), "B": draw_errors(2, 6, 6)})
    text = format_markdown(build_layout(table))
    assert "| Δ | +10.0 (2 of 3 seeds) |" in text and "†" not in text
    assert "Not tested, with fewer than 3 seeds: “B” against “A”." in text


def test_a_stored_table_with_single_names_opens(plan_table, tmp_path):
    plan = plan_table([A, {"name": "Votes", "ensemble": "A", "baseline": "A"}])
    store_runs(tmp_path / "out", plan, {})
    path = tmp_path / "out" / "plans" / "sweep.json"
    stored = json.loads(path.read_text())
    trained, ensemble = stored["sections"][0]["rows"]
    del trained["baselines"], ensemble["baselines"], ensemble["members"]
    trained["baseline"] = None
    ensemble |= {"baseline": "A", "member": "A"}
    path.write_text(json.dumps(stored))
    assert Store(tmp_path / "out").list_tables() == plan.tables


def test_an_ensemble_of_several_rows_is_scored_and_selected_on_dev(plan_table, tmp_path):
    """Each run errs on six posts of its own, and four of the six runs also err on the last three posts."""
    out = tmp_path / "out"
    runs = [{*range(6 * run, 6 * run + 6), *(range(57, 60) if run > 1 else [])} for run in range(6)]
    plan = plan_table([A, B, {"name": "Votes", "ensemble": ["A", "B"]}], columns={"masc": ["dev_score", "macro_f1"]})
    table = store_runs(out, plan, {"A": runs[:3], "B": runs[3:]})
    assert [measure.mean for measure in table.sections["small"][2].measures.values()] == pytest.approx([95, 95])
    assert [scores.row.planned.name for scores in select_rows_on_dev(table)[0].selected] == ["Votes"]
    next(out.glob("cells/*/dev_predictions.jsonl")).unlink()
    table = refill_table(out)
    assert [column.metric for column in table.sections["small"][2].measures] == ["macro_f1"]
    assert [scores.row.planned.name for scores in select_rows_on_dev(table)[0].selected] == ["A"]


def test_the_draws_of_an_ensemble_are_averaged_and_do_not_vote_together(plan_table, tmp_path):
    plan = plan_table([A, {"name": "Votes", "ensemble": "A"}], "data.shots=2", "grid.data.draw=[1,2]")
    table = store_runs(tmp_path / "out", plan, {"A": [set()] * 3 + [set(range(30))] * 3})
    assert list(table.sections["small"][1].measures[table.columns[0]].values.values()) == [100, 50]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [([], {1: "all", 2: "all", 3: "best"}), (["keep=none"], dict.fromkeys((1, 2, 3), "none"))],
)
def test_an_ensembles_members_keep_their_weights_unless_the_sweep_says_otherwise(plan_table, overrides, expected):
    plan = plan_table([*ROWS, {"name": "Votes", "ensemble": ["A", "B"]}], *overrides)
    assert {cell.options["hops"]: plan.requirements[cell.id].keep for cell in plan.cells.values()} == expected


def test_baselines_and_members_follow_the_grid(plan_table, tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(GOLD))
    rows = [
        A | {"train.lr": 0.5},
        B,
        {"name": "Votes", "ensemble": ["A", "B"], "baseline": ["B", "Theirs"]},
        C | {"baseline": ["Votes", "A"]},
        {"name": "Theirs", "predictions": {"small": "labels.txt"}, "baseline": "B"},
    ]
    sweep = write_sweep(tmp_path, tmp_path / "data", grid={"train.lr": [0.1, 0.2]}, table={"rows": rows})
    (table,) = plan_tables(load_sweep(str(sweep)), tmp_path).tables
    get_row = table.sections[0].get_row
    assert get_row("Votes, train.lr=0.2").members == ("A", "B, train.lr=0.2")
    assert get_row("Votes, train.lr=0.2").baselines == ("B, train.lr=0.2", "Theirs")
    assert get_row("C, train.lr=0.2").baselines == ("Votes, train.lr=0.2", "A")
    assert get_row("Theirs").baselines == ("B, train.lr=0.1", "B, train.lr=0.2")


def test_what_a_table_cannot_show_is_noted(plan_table):
    span = {"name": "Span", "model": "span", "baseline": "A"}
    rows = [A, span, {"name": "Votes", "ensemble": ["A", "Span"]}]
    plan = plan_table(rows, plot="curve", x="train.lr")
    assert plan.tables[0].list_rows()[2].not_run == "its rows have no task in common"
    assert {
        "sweep: “Span” is not tested against “A”, since they have no task in common",
        "sweep: The curve shows only trained rows, so not “Votes”",
    } <= set(plan.notes)
    plan = plan_table(rows, "model=memnet")
    assert [row.name for row in plan.tables[0].list_rows()] == ["A"]
    assert "the ensemble Votes is left out, since the sweep selects only some of its rows" in plan.notes


def test_few_shot_rows_compete_on_dev_only_with_each_other(plan_table, tmp_path):
    few_shot_rows = [row | {"name": f"few {row['name']}", "data.shots": 2} for row in (A, B)]
    errors = {name: draw_errors(0, count) for name, count in {"A": 20, "B": 15, "few A": 0, "few B": 5}.items()}
    table = store_runs(tmp_path / "out", plan_table([A, B, *few_shot_rows]), errors)
    assert [(item.dataset, item.selected[0].row.planned.name) for item in select_rows_on_dev(table)] == [
        ("small with all its data", "B"),
        ("small with data.shots=2", "few A"),
    ]


CITED = {"name": "Paper", "cited": True, "published": {"small": [70]}}
SPLIT = {"name": "Train", "split": "train"}


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ([A], {"x": "train.lr"}, "table.x has no effect without"),
        ([A], {"x": "train.lr", "plot": "bars"}, "table.x has no effect without"),
        ([A, B], {"gains": True}, "table.gains has no effect"),
        ([A], {"rates": {"bert": 0.1}}, "no row has model: bert"),
        ([A], {"columns": {"masc": ["f1"]}}, "on masc, unknown score 'f1'"),
        ([A], {"columns": {"masc": ["dev_score_level1"]}}, "unknown score 'dev_score_level1'"),
        ([SPLIT], {"statistics": True, "gains": True}, "table.gains has no effect with table.statistics"),
        ([SPLIT, SPLIT | {"name": "B", "baseline": "Train"}], {"statistics": True}, "baseline has no effect"),
        ([A, {"name": "Votes", "ensemble": "A", "departures": {"hops": 2}}], {}, "departures has no effect"),
        ([A, CITED | {"baseline": "A"}], {}, "baseline has no effect in a cited row"),
        ([A | {"baseline": "Paper"}, CITED], {}, "'Paper' is a cited row"),
        ([A, {"name": "Paper", "cited": True}], {}, "needs published values"),
        ([A, B | {"baseline": ["A", "B"]}], {}, "unknown baseline 'B'"),
        ([A, B | {"baseline": ["A", "A"]}], {}, "baseline lists the row 'A' twice"),
        ([A, CITED, {"name": "Votes", "ensemble": ["A", "Paper"]}], {}, "unknown trained row 'Paper'"),
    ],
)
def test_a_key_without_effect_or_an_unsuitable_row_is_refused(plan_table, rows, keys, message):
    with pytest.raises(InputError, match=rf"sweep.yaml, line \d+: .*{message}"):
        plan_table(rows, **keys)


def test_a_files_curve_can_be_drawn_as_bars(plan_table):
    assert plan_table([A], "table.plot=bars", plot="curve", x="train.lr").tables[0].plot == "bars"


def test_the_results_page_gets_the_scores_of_an_ensemble_of_seeds(plan_table, tmp_path):
    plan = plan_table([A, B, {"name": "Votes", "ensemble": "A"}])
    store_runs(tmp_path / "out", plan, {"A": [{0, 1, 2}, {0, 1, 2, 3}, {4}], "B": [set()] * 3})
    results = read_sweep_results(Store.open(tmp_path / "out"))
    (ensemble,) = (runs for runs in group_seeds(results) if runs.ensemble_size)
    assert (len(results), ensemble.describe_seeds(), ensemble.settings["hops"]) == (7, "ensemble of 3", "1")
    assert ensemble.list_scores("accuracy") + ensemble.list_scores("dev_score") == pytest.approx([95, 95])
