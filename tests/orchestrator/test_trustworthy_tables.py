"""A table never misleads: collapsed runs, short warm-ups, ignored settings, repeated files and leaks."""

import json
import shutil

import pytest
from sklearn.metrics import f1_score

from orchestrator.execution.search import CellSearcher
from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from orchestrator.results.comparisons import compare_rows
from orchestrator.results.filling import fill_table
from orchestrator.results.spreadsheet import build_results_frame
from orchestrator.results.statistics import Verdict
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.directory import Store
from orchestrator.tracking.records import build_cell_tags
from orchestrator.workflows.publish import Publisher
from orchestrator.workflows.tune import create_study
from tests.support import plan_tables, read_csv, write_csv, write_sweep
from trials.cells.scoring import compute_constant_score
from trials.errors import InputError

PLUGIN = """
import mabsa
from trials.models.memnet import MemNet

mabsa.model("shallow", like="memnet", options={"extra_layers": 2})(MemNet)
mabsa.model("frozen", like="memnet", train={"epochs": 0})(MemNet)
"""


def plan_file(directory, data, *overrides, **keys):
    return plan_tables(load_sweep(str(write_sweep(directory, data, **keys)), overrides), directory)


@pytest.mark.parametrize("polarities", [["a"] * 5 + ["b"] * 2 + ["c"], ["a", "b"], ["a"]])
def test_the_constant_score_is_that_of_the_best_single_class(polarities):
    expected = max(f1_score(polarities, [label] * len(polarities), average="macro") for label in polarities)
    assert compute_constant_score("masc", polarities) == pytest.approx(100 * expected)


def test_a_collapsed_run_is_marked_everywhere_and_gives_no_verdict(runner, small, tmp_path):
    rows = [{"name": "A", "model": "memnet"}, {"name": "B", "model": "memnet", "hops": 1, "baseline": "A"}]
    rows.append({"name": "Votes", "ensemble": "B", "baseline": "A"})
    plan = plan_file(tmp_path, small, "train.epochs=1", "train.turns=1", seed=[1, 2, 3], table={"rows": rows})
    cells = runner.prepare(plan)
    for cell in cells:
        runner.finish(runner.start(cell))
    polarities = [row["polarity"] for row in read_csv(small / "dev.csv")]
    constant_score = 100 * max(f1_score(polarities, [name] * len(polarities), average="macro") for name in polarities)

    def set_dev_scores(scores):
        for cell, dev_score in zip(cells, scores, strict=True):
            path = runner.store.workspace.get_cell_files(cell.id).result
            path.write_text(json.dumps(json.loads(path.read_text()) | {"dev_score": dev_score}))
        return fill_table(plan.tables[0], runner.store)

    table = set_dev_scores([constant_score + 1] * 6)
    assert Verdict.COLLAPSED not in [comparison.judgement.verdict for comparison in compare_rows(table)]
    table = set_dev_scores([constant_score + 1] * 5 + [constant_score])
    assert [str(row.remark or "") for row in table.sections["small"]] == ["", "1 collapsed", "1 collapsed"]
    assert [comparison.judgement.verdict for comparison in compare_rows(table)] == [Verdict.COLLAPSED] * 2
    store = runner.store
    assert build_results_frame(store).query("collapsed")["cell"].tolist() == [cells[-1].id]
    assert build_cell_tags(store, store.get(cells[-1].id), "finished")["collapsed"] == "true"


@pytest.mark.parametrize(
    ("overrides", "expected_steps"),
    [(["train.epochs=1000"], 100), (["train.epochs=200"], 60), (["train.epochs=20"], 10), (["train.warmup=0.1"], 20)],
)
def test_a_short_run_keeps_the_recipes_warm_up_unless_one_is_given(runner, overrides, expected_steps):
    (cell,) = runner.plan("model=bert", "train.batch_size=1000", "train.epochs=200", *overrides).cells.values()
    assert cell.train.warmup * cell.train.epochs == pytest.approx(expected_steps)  # an epoch is one step


@pytest.mark.parametrize("overrides", [["train.schedule=exponential", "train.warmup=0.2"], ["train.decay=0.1"]])
def test_a_setting_that_the_schedule_ignores_is_refused(runner, overrides):
    with pytest.raises(InputError, match="has no effect with"):
        runner.plan("model=bert", *overrides)


def test_zero_is_a_value_of_an_option_and_of_the_epochs(runner, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    plugins = f"plugins={tmp_path / 'mine.py'}"
    (cell,) = runner.plan(plugins, "model=shallow", "extra_layers=0").cells.values()
    assert cell.options["extra_layers"] == 0
    (cell,) = runner.plan(plugins, "model=frozen", "seed=[1,2]").cells.values()
    assert cell.train.epochs == 0
    assert len(runner.plan("model=memnet", "train.epochs=0", "seed=[1,2]").cells) == 2  # its head is random
    with pytest.raises(InputError, match="greater than 0"):
        runner.plan("model=memnet", "hops=0")


def test_a_search_over_lists_spends_its_budget(small, tmp_path):
    search = {"train.lr": [1e-5, 1e-4, 1e-3, 1e-2], "hops": [1, 2, 3], "train.batch_size": [4, 8]}
    (table,) = load_sweep(str(write_sweep(tmp_path, small, model="memnet", search=search, trials=23)))
    study = create_study(table, Store(tmp_path / "out"))
    with study.store.lock():
        searcher = CellSearcher(study, [], on_end=print)
        for number in range(study.budget):
            searcher.suggest(str(number))
            searcher.on_trial_complete(str(number))
    assert len({trial.cell for trial in study.ended}) == 23


def test_an_ensemble_follows_its_member_through_the_grid(small, tmp_path):
    rows = [{"name": "A", "model": "memnet"}, {"name": "Votes", "ensemble": "A", "baseline": "A"}]
    plan = plan_file(tmp_path, small, "grid.train.lr=[0.1,0.2]", table={"rows": rows})
    assert [(row.name, *row.members, row.baseline) for row in plan.tables[0].list_rows()[2:]] == [
        (f"Votes, train.lr={rate}", f"A, train.lr={rate}", f"A, train.lr={rate}") for rate in (0.1, 0.2)
    ]


def test_an_imported_row_has_the_departures_of_its_data_and_no_repeated_run(copied, tmp_path):
    test_rows = read_csv(copied / "test.csv")
    leaked = [row for row in test_rows if row["image"] == test_rows[0]["image"]]
    shutil.copy(copied / "images" / leaked[0]["image"], copied / "images" / "renamed.jpg")
    write_csv(copied / "train.csv", read_csv(copied / "train.csv") + [row | {"image": "renamed.jpg"} for row in leaked])
    (shared_post,) = open_dataset("small", parse_dataset_files(path=copied)).audit.shared_posts
    assert shared_post.splits == ["train", "test"]

    (tmp_path / "labels.txt").write_text("neutral\n" * len(test_rows))

    def plan_row(*files):
        rows = [{"name": "Outside", "predictions": {"small": files}}]
        return plan_file(tmp_path, copied, table={"rows": rows}).tables[0].list_rows()[0]

    assert "Posts that are in each of train and test: 1" in map(str, plan_row("labels.txt").departures["masc"])
    with pytest.raises(InputError, match="must be another run"):
        plan_row("labels.txt", "labels.txt")


def test_a_figure_whose_rows_are_not_selected_does_not_stop_the_report(runner, small, tmp_path):
    overrides = ["profile=quick", f"datasets.small.path={small}", "model=memnet", "seed=1"]
    tables = [table for name in ("m2df/figure4", "a2ii/table2") for table in load_sweep(name, overrides)]
    runner.prepare(plan_tables(tables, tmp_path))
    with Publisher(runner.store, track=False):
        pass
    assert "No row of this table was asked for" in (runner.out / "report.html").read_text()
    assert not list(runner.out.rglob("*.png"))
