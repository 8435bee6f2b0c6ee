"""`clean` and `merge` remove and copy exactly what they are asked to."""

import io
import json
import shutil

import pytest

import mabsa
from orchestrator.store.directory import Store
from orchestrator.workflows.planning import Request
from orchestrator.workflows.sweep import preview_sweep
from tests.support import ROOT, InProcessRunner, assert_one_clean_run_a_cell, read_csv

FIXTURES = ROOT / "tests" / "fixtures"
SETTINGS = ("model=memnet", "train.epochs=1", "train.turns=1", "keep=all")


def read_files(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def train_cells(runner, *settings):
    runner.prepare(runner.plan(*SETTINGS, *settings))
    for cell in runner.work.cells:
        runner.finish(runner.start(cell))


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    """Three output directories: `a` has the seeds 1 and 2, `b` 2 and 3, and `other` seed 4 with another rate."""
    directory = tmp_path_factory.mktemp("trained")
    for name, settings in {"a": ["seed=[1,2]"], "b": ["seed=[2,3]"], "other": ["seed=4", "train.lr=0.02"]}.items():
        features = None if name == "a" else directory / "a" / "features"
        train_cells(InProcessRunner(small, directory / name, features), *settings)
    return directory


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "project"))
    return tmp_path / "project"


def get_files(out, seed):
    return next(stored.files for stored in Store.open(out).list_cells() if stored.cell.seed == seed)


@pytest.mark.parametrize(("option", "pattern"), [("weights", "/weights.safetensors"), ("features", "features/v2/")])
def test_clean_frees_what_it_says_and_nothing_else(project, option, pattern):
    before = read_files(project / "a")
    byte_count = mabsa.clean("a", yes=True, **{option: True})
    assert read_files(project / "a") == {name: content for name, content in before.items() if pattern not in name}
    assert 0 < byte_count == sum(len(content) for name, content in before.items() if pattern in name)


def test_clean_removes_nothing_without_consent(project, monkeypatch):
    before = read_files(project)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert mabsa.clean("a", weights=True) == 0
    with pytest.raises(mabsa.InputError, match="no answer"):
        mabsa.clean("a", weights=True)
    for out, options, message in [
        ("a", {}, "name what to remove"),
        ("a", {"cell": ".."}, "has no cell '..'"),
        ("a", {"cell": [], "weights": True}, "cell is empty"),
        ("b", {"features": True, "weights": True}, "other sweeps may share"),
        (".", {"weights": True}, "not the output directory"),
    ]:
        with pytest.raises(mabsa.InputError, match=message):
            mabsa.clean(out, yes=True, **options)
    assert read_files(project) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    first, second = (get_files(project / "a", seed) for seed in (1, 2))
    assert mabsa.clean("a", weights=True, cell=first.directory.name) > 0
    assert (first.weights.exists(), first.result.exists(), second.weights.exists()) == (False, True, True)


def test_a_removed_failure_is_unfinished_if_a_plan_holds_it_and_else_gone(project, small):
    runner = InProcessRunner(small, project / "a", None)
    for seeds in ("[7]", "[1,8]"):
        for cell in runner.prepare(runner.plan(*SETTINGS, f"seed={seeds}")):
            runner.store.workspace.get_cell_files(cell.id).failure.write_text(json.dumps({"cause": "error"}))
    mabsa.clean("a", failed=True, yes=True)
    states = {stored.cell.seed: stored.state for stored in Store.open(project / "a").list_cells()}
    assert states == {1: "finished", 2: "finished", 8: "unfinished"}
    assert len(list(project.glob("a/cells/*"))) == 3


def test_keep_none_on_finished_cells_names_clean(project, small, capsys):
    train_cells(InProcessRunner(small, project / "a", None), "seed=[1,2]", "keep=none")
    assert "The weights of 2 finished cells" in capsys.readouterr().err
    assert len(list(project.glob("a/cells/*/weights.safetensors"))) == 2


def test_a_running_sweep_blocks_clean_and_merge(project):
    before = read_files(project)
    with Store.open(project / "a").lock():
        for call in (
            lambda: mabsa.clean("a", weights=True, yes=True),
            lambda: mabsa.merge("b", "a", to="c"),
            lambda: mabsa.merge("b", to="a"),
        ):
            with pytest.raises(mabsa.InputError, match="a sweep is running"):
                call()
    assert read_files(project) == before


def test_merge_joins_seeds_and_keeps_other_settings_apart(project):
    get_files(project / "a", 2).weights.unlink()
    before = read_files(project)
    frame = mabsa.merge("a", "b", "other", to="c")
    assert sorted(frame["seed"]) == [1, 2, 3, 4]
    assert read_files(get_files(project / "c", 2).directory) == read_files(get_files(project / "b", 2).directory)
    tables = Store.open(project / "c").list_tables()
    seeds = {table.name: [cell.replicate.seed for cell in table.list_rows()[0].cells] for table in tables}
    assert seeds == {"lab": [1, 2, 3], "lab-2": [4]}
    assert before.items() <= read_files(project).items()
    assert_one_clean_run_a_cell(project / "c")


@pytest.mark.parametrize("file_name", ["result.json", "predictions.jsonl", "../../mabsa-networks.json"])
def test_merge_refuses_results_that_disagree_and_writes_nothing(project, file_name):
    path = get_files(project / "b", 2).directory / file_name
    first_line, *lines = path.read_text().splitlines()
    record = json.loads(first_line)
    if "test" in record:
        record["test"]["accuracy"] += 1
    else:
        record = record | {"predicted": []} if "predicted" in record else dict.fromkeys(record, "0" * 40)
    path.write_text("\n".join([json.dumps(record), *lines]))
    with pytest.raises(mabsa.InputError, match=r"(?i)nothing was merged"):
        mabsa.merge("a", "b", to="c")
    assert not (project / "c").exists()


@pytest.mark.slow
def test_merging_into_a_source_adds_weights_and_can_be_repeated(project):
    files = get_files(project / "a", 2)
    files.weights.unlink()
    result = files.result.read_bytes()
    for _ in range(2):
        assert sorted(mabsa.merge("a", "b", "other", to="a")["seed"]) == [1, 2, 3, 4]
    assert files.weights.exists() and files.result.read_bytes() == result
    assert [table.name for table in Store.open(project / "a").list_tables()] == ["lab", "lab-2"]


@pytest.mark.slow
def test_released_formats_are_merged_and_cleaned(project):
    first, second = (shutil.copytree(FIXTURES / name, project / name) / "out" for name in ("format1", "format2"))
    expected = {row["cell"]: float(row["accuracy"]) for out in (first, second) for row in read_csv(out / "results.csv")}

    def list_states(out):
        return [cell.state for cell in preview_sweep(Request("format2/sweep.yaml", [], out)).cells]

    states = list_states(second)
    frame = mabsa.merge(first, second, to="c")
    assert dict(zip(frame["cell"], frame["accuracy"])) == pytest.approx(expected, abs=0.01)
    assert list_states(project / "c") == states
    assert mabsa.clean(second, features=True, yes=True) > 0 and list_states(second) == states
    for out in (first, second):
        removed_id, *other_ids = (row["cell"] for row in read_csv(out / "results.csv"))
        mabsa.clean(out, cell=removed_id, yes=True)
        assert [row["cell"] for row in read_csv(out / "results.csv")] == other_ids
