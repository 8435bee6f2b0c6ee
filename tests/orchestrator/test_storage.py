"""What an output directory keeps: after other runs, after a move, and from earlier versions."""

import json
import shutil

import pytest

from orchestrator.planning.cells import CORRECTIONS
from orchestrator.report.thumbnails import load_thumbnail
from orchestrator.results.statistics import Verdict
from orchestrator.store.directory import Store
from orchestrator.store.retention import drop_beaten_weights
from orchestrator.workflows.planning import Request
from orchestrator.workflows.publish import Publisher, publish
from orchestrator.workflows.sweep import preview_sweep
from tests.support import ROOT, assert_one_clean_run_a_cell, read_csv
from trials.errors import InputError
from trials.experiment.predictor import Predictor
from trials.storage.files import FORMAT

FIXTURES = ROOT / "tests" / "fixtures"
released_formats = pytest.mark.parametrize("fixture_name", ["format1", "format2"])


def train_missing(runner, *settings):
    """Return how many cells were trained, and how many have their weights afterwards."""
    cells = runner.prepare(runner.plan("model=memnet", "train.epochs=1", "train.turns=1", *settings))
    for cell in runner.work.cells:
        runner.finish(runner.start(cell))
        drop_beaten_weights([planned_cell.id for planned_cell in cells], runner.store)
    return len(runner.work.cells), len(list(runner.out.glob("cells/*/weights.safetensors")))


def test_weights_that_a_run_was_told_to_keep_stay(runner):
    assert train_missing(runner, "seed=[1,2]", "keep=all") == (2, 2)
    assert train_missing(runner, "seed=[1,2,3]")[0] == 1
    assert all(stored.has_weights for stored in runner.store.list_cells() if stored.cell.seed < 3)


def test_asking_for_weights_that_are_gone_trains_those_cells_again(runner):
    assert train_missing(runner, "seed=[1,2,3]") == (3, 1)
    assert train_missing(runner, "seed=[1,2,3]") == (0, 1)
    assert train_missing(runner, "seed=[1,2,3]", "keep=all") == (2, 3)


def test_mlflows_database_stays_inside_a_directory_of_any_name(runner, tmp_path):
    runner.out = tmp_path / "runs" / "a%20b?c#d e"
    train_missing(runner)
    with Publisher(runner.store):
        pass
    assert list(tmp_path.rglob("mlflow.db")) == [runner.out / "mlflow.db"]
    assert list(runner.out.parent.iterdir()) == [runner.out]
    assert_one_clean_run_a_cell(runner.out)


def test_pictures_are_found_after_a_move_and_outlast_their_files(runner, small, tmp_path):
    runner.out = tmp_path / "project" / "runs" / "a"
    data = shutil.copytree(small, tmp_path / "project" / "data")
    (cell,) = runner.prepare(runner.plan("model=bert", data=data))
    corpus = runner.store.workspace.read_corpus(cell.corpora["dataset"])
    first, second, third = corpus.list_image_names()[:3]
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    out = moved / "runs" / "a"
    images = moved / "data" / "images"
    shutil.copy(images / third, images / second)
    thumbnail = load_thumbnail(out, corpus, first)
    assert thumbnail and load_thumbnail(out, corpus, second) is None  # another image now has its name
    shutil.rmtree(images)
    assert load_thumbnail(out, corpus, first) == thumbnail


@released_formats
def test_a_released_output_directory_opens_whole(tmp_path, fixture_name):
    out = shutil.copytree(FIXTURES / fixture_name, tmp_path / "project") / "out"
    expected = {name: read_csv(out / name) for name in ("results.csv", "tables/sweep.csv")}
    for name in expected:
        (out / name).unlink()
    publish(Store.open(out))
    for name, rows in expected.items():
        for actual, stored in zip(read_csv(out / name), rows, strict=True):
            if actual.get("remark", "").endswith("collapsed"):  # which the released versions did not detect
                stored |= {"remark": actual["remark"]} | (
                    {"verdict": Verdict.COLLAPSED} if stored.get("verdict") else {}
                )
            assert {column: actual[column] for column in stored} == stored
    assert_one_clean_run_a_cell(out)


@pytest.fixture
def format2(tmp_path):
    """Version 0.2.0's output for data with a truncated JPEG, and a post that is too long for BERT and for CLIP."""
    return shutil.copytree(FIXTURES / "format2", tmp_path / "project")


def preview_fixture(project, out="out", features=None):
    return preview_sweep(Request(str(project / "sweep.yaml"), [], project / out, features))


def test_a_sweep_of_format_2_trains_only_the_model_whose_recipe_has_changed(format2):
    preview = preview_fixture(format2)
    finished_ids = {cell.cell for cell in preview.cells if cell.state == "finished"}
    assert finished_ids == {
        row["cell"] for row in read_csv(format2 / "out" / "results.csv") if row["model"] == "memnet"
    }
    assert [cell.model for cell in preview.cells if cell.state == "new"] == ["bert"]


def test_a_released_feature_cache_serves_a_new_output_directory(format2):
    assert preview_fixture(format2, "new").features == {"vectors": 12, "clip_text": 6, "clip_image": 6}
    assert preview_fixture(format2, "new", format2 / "out" / "features").features == {}


def test_a_stale_cell_is_never_reused(format2):
    """Version 0.1.0 stored its wrong results under the unmarked ids, which a new directory also uses."""
    stored_ids = {(row["model"], row["strategy"]): row["cell"] for row in read_csv(format2 / "out" / "results.csv")}
    cells = format2 / "out" / "cells"
    for cell in preview_fixture(format2, "new").cells:
        (cells / stored_ids[cell.model, cell.strategy]).rename(cells / cell.cell)
    store = Store(format2 / "out")
    with store.lock():
        store.set_experiment_name("upgraded")
    assert store.metadata.format == FORMAT
    states = {(cell.model, cell.strategy): cell.state for cell in preview_fixture(format2).cells}
    assert states == {("memnet", "none"): "finished", ("memnet", "coarse"): "new", ("bert", "none"): "new"}


def test_a_correction_changes_only_the_ids_of_its_cells(runner, monkeypatch):
    def get_ids():
        return {cell.model: cell.id for cell in runner.plan("model=[bert,memnet]").cells.values()}

    before = get_ids()
    monkeypatch.setitem(CORRECTIONS, "a fix to attention", lambda cell: cell.model == "bert")
    assert [model for model, cell_id in get_ids().items() if cell_id != before[model]] == ["bert"]


@released_formats
def test_a_released_export_predicts(fixture_name):
    (prediction,) = Predictor(FIXTURES / fixture_name / "export").predict(
        [{"text": "the cat looked great", "aspects": ["cat"]}]
    )
    stored = json.loads((FIXTURES / fixture_name / "answer.json").read_text())
    assert [{key: aspect[key] for key in stored} for aspect in prediction["aspects"]] == [
        pytest.approx(stored, abs=1e-3)
    ]


@pytest.mark.parametrize(("name", "read"), [("mabsa.json", Store.open), ("model.json", Predictor)])
def test_a_newer_format_is_refused(tmp_path, name, read):
    (tmp_path / name).write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade mabsa"):
        read(tmp_path)
