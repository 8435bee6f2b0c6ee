"""`tune` chooses on dev alone."""

import pandas as pd
import pytest

import mabsa
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.directory import Store
from orchestrator.workflows.sweep import Request, preview_sweep
from orchestrator.workflows.tune import create_study
from tests import support
from tests.support import DATA, read_csv, real_data, search_mlflow_runs, write_sweep

RATES = {"train.lr": {"low": 1e-5, "high": 1e-2, "log": True}}


def test_a_search_needs_no_test_split_resumes_and_writes_a_sweep(copied, features, tmp_path):
    sweep = write_sweep(tmp_path, copied, model="memnet", search=RATES | {"hops": [1, 2]})
    out = tmp_path / "out"
    cell_ids = list(create_study(load_sweep(str(sweep))[0], Store(out)).plan_variants().cells)
    test_path = (copied / "test.csv").rename(tmp_path / "test.csv")
    assert list(create_study(load_sweep(str(sweep))[0], Store(out)).plan_variants().cells) == cell_ids
    support.run_mabsa("tune", sweep, "trials=5", "--out", out, "--features", features)
    trials = read_csv(out / "trials.csv")
    assert len(trials) == len(search_mlflow_runs(out)[1]) == 5
    # ASHA never stops the first trial that reaches a rung, and which of the concurrent ones that is varies.
    assert {trial["state"] for trial in trials} - {"collapsed"} == {"finished", "stopped early"}

    study = create_study(load_sweep(str(sweep), ["trials=7"])[0], Store(out))
    study.resume()
    assert (len(study.ended), study.budget) == (5, 7)
    assert mabsa.tune(sweep, {"trials": 5}, out=out)["cell"].tolist() == [trial["cell"] for trial in trials]

    test_path.rename(copied / "test.csv")
    cells = preview_sweep(Request(str(out / "best.yaml"), ["seed=[4,5]"], tmp_path / "best")).cells
    best = max((trial for trial in trials if trial["state"] == "finished"), key=lambda t: float(t["dev_score"]))
    assert [cell.settings["train.lr"].value for cell in cells] == pytest.approx([float(best["train.lr"])] * 2, rel=1e-4)


@pytest.mark.slow
def test_a_trial_averages_its_seeds(small, features, tmp_path):
    sweep = write_sweep(tmp_path, small, model="memnet", seed=[4, 5, 6], search={"train.lr": [0.01, 0.02]})
    out = tmp_path / "out"
    for seed_count in (1, 2):
        trials = mabsa.tune(sweep, {"seeds_per_trial": seed_count}, out=out, features=features)
    cells = mabsa.results(out)
    best = cells[cells["variant"].str.contains(f"train.lr={trials['train.lr'][0]}")]
    assert best["seed"].tolist() == [4, 5]
    assert trials["dev_score"][0] == pytest.approx(best["dev_score"].mean(), abs=0.01)
    assert trials["dev_deviation"][0] == pytest.approx(best["dev_score"].std(), abs=0.01)
    assert set(mabsa.status(out)["state"]) <= {"finished", "stopped early"}
    assert len(preview_sweep(Request(str(out / "best.yaml"), [], tmp_path / "best")).cells) == 3

    edited_text = (out / "best.yaml").read_text() + "# A note of the user.\n"
    (out / "best.yaml").write_text(edited_text)
    with pytest.raises(mabsa.InputError, match="no record of writing"):
        mabsa.tune(sweep, out=out)
    assert (out / "best.yaml").read_text() == edited_text
    mabsa.tune(sweep, {"seeds_per_trial": 2}, out=out, overwrite=True)
    assert edited_text.startswith((out / "best.yaml").read_text()) and "note" not in (out / "best.yaml").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": {"train.lrr": [1]}}, "line .*unknown key 'train.lrr'"),
        ({"search": {"train.lr": {"low": 1, "high": 0.1}}}, "low must be below high"),
        ({"search": {"train.lr": 0.1}}, "must be a list, or a range"),
        ({"search": {"train.epochs": {"low": 0.5, "high": 2}}}, "train.epochs: Input should be a valid integer"),
        ({"search": RATES, "model": ["bert", "memnet"]}, "needs one model"),
        ({"search": RATES, "seed": [1, 2], "seeds_per_trial": 3}, "seeds_per_trial is 3, but the seeds are"),
        ({}, "nothing to tune"),
    ],
)
def test_a_faulty_search_is_refused_before_any_work(small, tmp_path, keys, message):
    with pytest.raises(mabsa.InputError, match=message):
        mabsa.tune(write_sweep(tmp_path, small, **{"model": "bert"} | keys), out=tmp_path / "out")


def test_dataframes_serve_as_splits(small, tmp_path, monkeypatch):
    from orchestrator.workflows.api.sweeps import _build_request

    monkeypatch.chdir(small)
    frames = {f"datasets.small.{split}": pd.read_csv(f"{split}.csv") for split in ("train", "dev", "test")}
    sweep = write_sweep(tmp_path, small, model="tombert")
    cells = [
        preview_sweep(_build_request(sweep, settings, tmp_path / "out", None, False)).cells for settings in ({}, frames)
    ]
    assert cells[0][0].cell == cells[1][0].cell


@real_data
@pytest.mark.slow
def test_a_search_comes_within_a_point_of_the_grid_in_half_its_steps(tmp_path):
    settings = {"train.lr": [3e-5, 1e-4, 3e-4, 1e-3], "train.warmup": [0, 0.2], "train.weight_decay": [0, 0.1]}
    data = DATA / "twitter2015" / "tsv"
    trials = mabsa.tune(write_sweep(tmp_path, data, model="bert", search=settings), out=tmp_path / "search")
    grid = mabsa.sweep(write_sweep(tmp_path, data, model="bert", grid=settings, keep="none"), out=tmp_path / "grid")
    step_fraction = trials["steps"].sum() / (16 * trials["steps"].max())
    print(
        f"search {trials['dev_score'][0]:.2f}, grid {grid['dev_score'].max():.2f}, in {step_fraction:.0%} of the steps"
    )
    assert len(trials) == 16 and trials["dev_score"][0] >= grid["dev_score"].max() - 1 and step_fraction <= 0.5
