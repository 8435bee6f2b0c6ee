"""Developing a model: `--debug`, a cell's log, `status`, `extends` and `show`."""

import json
import re
import sys

import pytest
from ruamel.yaml import YAML

import mabsa
from orchestrator.cli import outputs
from orchestrator.settings.sweeps import load_sweep
from orchestrator.workflows.planning import Request
from orchestrator.workflows.sweep import preview_sweep
from tests.support import (
    build_command,
    run_mabsa,
    search_mlflow_runs,
    start_process,
    wait_until,
    write_sweep,
)
from trials.cells.settings import CheckpointConfig
from trials.data.dataset import read_posts
from trials.experiment.activity import mark_running

PLUGIN = """
import os
import time

import mabsa
from trials.models.memnet import MemNet

@mabsa.model("traced", like="memnet")
class Traced(MemNet):
    def loss(self, batch):
        print("loss in process", os.getpid(), "of seed", __import__("torch").initial_seed())
        {statement}
        return super().loss(batch)

@mabsa.metric("length")
def compute_length(text, image):
    return len(text) / 200

@mabsa.strategy("talkative")
class Talkative(mabsa.Strategy):
    metrics = ('length',)

    def choose(self, *arguments):
        print("choosing a curriculum")
        return super().choose(*arguments)
"""


def write_plugin_sweep(directory, data, statement="pass", **keys):
    (directory / "traced.py").write_text(PLUGIN.format(statement=statement))
    return write_sweep(directory, data, plugins="traced.py", **{"model": "traced"} | keys)


def test_debug_takes_two_steps_in_this_process_and_writes_nothing(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    callers = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: callers.append(sys._getframe(1).f_code.co_name))
    sweep = write_plugin_sweep(tmp_path, small, "breakpoint()", seed=[4, 5], strategy="talkative")
    frame = mabsa.sweep(sweep, debug=True)
    stdout = capsys.readouterr().out
    assert callers == ["loss", "loss"]
    assert re.findall(r"of seed (\d)", stdout) == ["4", "4"] and "choosing a curriculum" in stdout
    assert len(frame) == 8 and list(map(len, frame["gold"])) == list(map(len, frame["predicted"]))
    assert set(frame["text"]) <= {post.text for post in read_posts(small / "train.csv")}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sweep.yaml", "traced.py"]


def test_debug_raises_the_error_of_a_model_with_its_traceback(small, tmp_path):
    with pytest.raises(KeyError, match="lable") as error:
        mabsa.sweep(write_plugin_sweep(tmp_path, small, "batch['lable']"), out=tmp_path / "out", debug=True)
    assert (error.traceback[-1].path.name, error.traceback[-1].lineno + 1) == ("traced.py", 12)


@pytest.mark.slow
def test_debug_stops_at_a_breakpoint_on_the_command_line(small, tmp_path):
    sweep = write_plugin_sweep(tmp_path, small, "breakpoint()")
    stdout = run_mabsa("sweep", sweep, "--debug", input="p 'label' in batch\nc\nc\n", cwd=tmp_path).stdout
    assert "traced.py(12)loss()" in stdout and "(Pdb) True" in stdout
    assert "exclude each other" in run_mabsa("sweep", sweep, "--debug", "--dry-run", code=2).stderr


@pytest.mark.slow
def test_each_cell_logs_what_it_prints_and_status_shows_it_running(small, features, tmp_path):
    gate = tmp_path / "gate"
    statement = (
        "os.write(2, b'from native code\\n'); assert __import__('torch').initial_seed() != 2, 'seed two'\n"
        f"        while not os.path.exists({str(gate)!r}): time.sleep(0.1)"
    )
    sweep = write_plugin_sweep(tmp_path, small, statement, seed=[1, 2], strategy="talkative", train={"epochs": 1})
    out = tmp_path / "out"
    command = build_command("sweep", sweep, "--out", out, "--features", features)
    with start_process(*command, log=tmp_path / "driver.log") as process:
        wait_until(lambda: any("of seed 1" in path.read_text() for path in out.glob("cells/*/train.log")), 400)
        assert mabsa.status(out).set_index("seed")["state"][1] == "running"
        gate.touch()
        assert process.wait(400) == 1
    frame = mabsa.status(out)
    assert frame["state"].tolist() == ["finished", "failed"]
    client, runs = search_mlflow_runs(out)
    run_ids = {run.data.tags["mabsa.cell"]: run.info.run_id for run in runs}
    logs = [(out / "cells" / cell_id / "train.log").read_text() for cell_id in frame["cell"]]
    for seed, cell_id, log in zip("12", frame["cell"], logs):
        assert set(re.findall(r"of seed (\d)", log)) == {seed}
        assert "from native code" in log and "choosing a curriculum" in log and ":task_name:" not in log
        assert "train.log" in [artifact.path for artifact in client.list_artifacts(run_ids[cell_id])]
    assert "turn 1, step" in logs[0] and "AssertionError: seed two" in logs[1]


def test_status_shows_a_running_cell_and_forgets_the_failures_of_earlier_plans(runner, capsys):
    for epochs in (1, 2):
        cells = runner.prepare(runner.plan("model=memnet", f"train.epochs={epochs}", "train.turns=4", "seed=[1,2,3]"))
        runner.store.workspace.get_cell_files(cells[0].id).failure.write_text(json.dumps({"cause": f"error {epochs}"}))
    run = runner.start(cells[1])

    def interrupt(progress):
        if progress == 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train(CheckpointConfig(), interrupt)
    with mark_running(run.files):
        frame = mabsa.status(runner.out)
        outputs.status(runner.out)
    assert frame[["state", "progress"]].to_numpy().tolist() == [["failed", 0], ["running", 0.5], ["unfinished", 0]]
    stdout = capsys.readouterr().out
    assert re.search(r"in all +0 +1 +1 +1", stdout) and re.search(f"RUNNING {cells[1].id} .*: 50%", stdout)
    assert "error 2" in stdout and "error 1" not in stdout
    assert mabsa.status(runner.out)["state"].tolist() == ["failed", "unfinished", "unfinished"]


def test_extends_keeps_the_cells_and_the_protocol_of_a_shipped_table(small, tmp_path):
    row = {"name": "Ours", "model": "memnet", "baseline": "TomBERT"}
    datasets = {"datasets": {"small": {"path": str(small)}}}
    (tmp_path / "ours.yaml").write_text(json.dumps({"extends": "m2df/table5", "table": {"rows": [row]}} | datasets))

    def preview(name, *overrides):
        request = Request(str(name), ["model=[tombert,memnet]", *overrides], tmp_path / "out", allow_departures=True)
        return preview_sweep(request).cells

    shipped_ids = [cell.cell for cell in preview("m2df/table5", f"datasets.small.path={small}")]
    cells = preview(tmp_path / "ours.yaml")
    assert [cell.cell for cell in cells[:-5]] == shipped_ids
    assert [(cell.model, cell.settings["train.epochs"].value) for cell in cells[-5:]] == [("memnet", 50)] * 5
    (table,) = load_sweep(str(tmp_path / "ours.yaml"))
    shipped_rows = YAML(typ="safe").load(mabsa.show("m2df/table5"))["table"]["rows"]
    assert [row.name for row in table.sweep.table.rows] == [*(row["name"] for row in shipped_rows), "Ours"]


def test_the_paths_of_an_extended_file_start_at_that_file(tmp_path):
    (tmp_path / "base").mkdir()
    rows = [{"name": "A", "model": "bert", "encoder": "./bert"}, {"name": "B", "predictions": {"d": "b.txt"}}]
    (tmp_path / "base" / "base.yaml").write_text(json.dumps({"plugins": "a.py", "table": {"rows": rows}}))
    (tmp_path / "ours.yaml").write_text("extends: base/base.yaml\nplugins: b.py\n")
    (table,) = load_sweep(str(tmp_path / "ours.yaml"))
    first, second = table.sweep.table.rows
    assert (first.encoder, second.predictions) == (f"{tmp_path}/base/bert", {"d": (f"{tmp_path}/base/b.txt",)})
    assert table.sweep.plugins == (f"{tmp_path}/base/a.py", f"{tmp_path}/b.py")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: m2df/tabel5", "line 1: unknown sweep 'm2df/tabel5'. Did you mean"),
        ("extends: all", "line 1: extends needs one table with rows"),
        ("extends: ours.yaml", "extend each other"),
        ("extends: [demo]", "line 1: extends takes the name or the path of one sweep"),
        ("extends: demo\ntable.columns.masc: [accuracy]", "line 2: table.columns.masc would redefine"),
        ("extends: m2df/table5\ntable:\n  rows:\n  - {name: A, model: brt}", "ours.yaml, line 4: unknown model 'brt'"),
        ("extends: m2df/table5\ntable:\n  rows:\n  - {name: TomBERT, model: bert}", "line 4: two rows are named"),
        ("datasets: {d: {synthetic: true, path: data}}", "line 1: datasets.d.path would be ignored"),
        ("model: bert\ntrials: 3", "line 2: a sweep with `trials` is run by `mabsa tune`"),
    ],
)
def test_an_invalid_sweep_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "ours.yaml").write_text(text)
    with pytest.raises(mabsa.InputError, match=message):
        preview_sweep(Request(str(tmp_path / "ours.yaml"), [], tmp_path / "out"))


@pytest.mark.parametrize(
    ("unused", "context", "enabling"),
    [
        ("curriculum.duration=0.3", "strategy=none", "strategy=coarse"),
        ("data.draw=2", "data.shots=null", "data.shots=2"),
        ("features.vector_width=50", "model=bert", "model=memnet"),
        ("train.eps=0.1", "train.optimizer=sgd", "train.optimizer=adam"),
        ("train.lr=0.1", "train.epochs=0", "train.epochs=1"),
    ],
)
def test_a_setting_that_changes_no_cell_gets_a_note(small, tmp_path, unused, context, enabling):
    sweep = str(write_sweep(tmp_path, small, model="memnet"))
    expected_note = f"the command line: {unused.partition('=')[0]} has no effect on any cell of this sweep"
    assert expected_note in preview_sweep(Request(sweep, [unused, context], tmp_path / "out")).notes
    assert expected_note not in preview_sweep(Request(sweep, [unused, enabling], tmp_path / "out")).notes


@pytest.mark.parametrize(
    ("context", "has_note"), [("task=mate", True), ("descriptions=false", True), ("seed=1", False)]
)
def test_a_model_option_that_another_setting_disables_gets_a_note(small, tmp_path, context, has_note):
    sweep = str(write_sweep(tmp_path, small, model="tandem"))
    notes = preview_sweep(Request(sweep, ["description_pieces=9", context], tmp_path / "out")).notes
    assert any("description_pieces has no effect" in note for note in notes) == has_note


def test_overrides_reach_the_data_of_the_demo_and_the_tables_of_an_including_sweep(small):
    (demo,) = load_sweep("demo", [f"datasets.demo.path={small}"])
    assert (demo.sweep.datasets["demo"].path, demo.sweep.datasets["demo"].synthetic) == (small, False)
    assert {table.sweep.table.gains for table in load_sweep("all", ["table.gains=true"])} == {True}
