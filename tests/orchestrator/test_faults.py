"""Real processes, really killed."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil
import pytest
import requests

from tests.support import (
    FEATURE_ACTOR,
    SELECTOR,
    TRIAL,
    as_root,
    assert_one_clean_run_a_cell,
    build_command,
    count_finished_turns,
    filter_running,
    find_free_port,
    find_workers,
    read_csv,
    read_predictions,
    run_mabsa,
    search_mlflow_runs,
    start_process,
    wait_until,
    write_sweep,
)


@pytest.mark.slow
def test_a_killed_driver_selector_and_trial_and_ctrl_c_change_nothing(undisturbed, tmp_path):
    out = tmp_path / "out"
    log = tmp_path / "log"
    arguments = ["sweep", *undisturbed.arguments, "seed=1", "--out", out]

    def wait_for_turns(count):
        target_count = count_finished_turns(out) + count
        wait_until(lambda: count_finished_turns(out) >= target_count)

    with start_process(*build_command(*arguments), log=log) as driver:
        wait_until(lambda: (out / "mabsa.json").exists())
        assert "a sweep is running" in run_mabsa(*arguments, code=2).stderr
        wait_for_turns(2)
        orphans = find_workers(driver)
        trials = find_workers(driver, TRIAL)
        driver.kill()
        wait_until(lambda: not filter_running(trials))
    with start_process(*build_command(*arguments), log=log) as driver:
        wait_for_turns(2)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(90) == 1
    assert not read_predictions(out)
    statuses = {run.info.status for run in search_mlflow_runs(out)[1]}
    assert statuses
    assert statuses <= {"KILLED", "FINISHED"}
    with start_process(*build_command(*arguments), log=log) as driver:
        for title in (SELECTOR, TRIAL):
            wait_for_turns(2)
            for worker in wait_until(lambda title=title: find_workers(driver, title)):
                worker.kill()
        assert driver.wait(180) == 0, log.read_text()
    wait_until(lambda: not filter_running(orphans))  # some of Ray's own processes linger for a minute
    assert "Traceback" not in log.read_text()
    ((cell, predictions),) = read_predictions(out).items()
    assert predictions == undisturbed.predictions[cell]
    assert_one_clean_run_a_cell(out)


@pytest.mark.slow
def test_a_killed_feature_actor_loses_no_row(small, tmp_path):
    options = ["profile=quick", "metrics=coarse", "--out", tmp_path / "noise.csv", "--features", tmp_path / "cache"]
    with start_process(*build_command("noise", small, *options), log=tmp_path / "log") as driver:
        wait_until(lambda: list(tmp_path.glob("cache/*/*/*.safetensors")))
        for actor in wait_until(lambda: find_workers(driver, FEATURE_ACTOR)):
            actor.kill()
        assert driver.wait(180) == 0, (tmp_path / "log").read_text()
    rows = read_csv(tmp_path / "noise.csv")
    assert len(rows) == 40 and all(0 < float(row["coarse_cosine"]) < 1 for row in rows)


FLAKY_PLUGIN = """
import os
import torch
import mabsa
from trials.models.bert import BertPair

@mabsa.model("flaky", like="bert")
class Flaky(BertPair):
    def loss(self, batch):
        return super().loss(batch) * (torch.nan if os.environ.get("BROKEN") == str(torch.initial_seed()) else 1)
"""


def test_a_failed_cell_shows_everywhere_and_the_next_run_trains_only_what_is_missing(small, tmp_path):
    (tmp_path / "flaky.py").write_text(FLAKY_PLUGIN)
    sweep = write_sweep(tmp_path, small, plugins="flaky.py", model="flaky", seed=[1, 2], train={"epochs": 1})
    arguments = ["sweep", sweep, "--out", tmp_path / "out"]
    out = tmp_path / "out"
    long_directory = tmp_path / ("long" * 30)
    long_directory.mkdir()
    pin_to_one_core = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    process = run_mabsa(
        *arguments, code=1, env={"BROKEN": "2", "TMPDIR": str(long_directory)}, preexec_fn=pin_to_one_core
    )
    assert "the loss is nan" in process.stdout and "up to 1 at a time" in process.stderr
    assert "the loss is nan" in run_mabsa("status", out).stdout
    assert re.search(
        "1 of 2 runs(, 1 collapsed)?; failed: FloatingPointError", (out / "tables" / "sweep.md").read_text()
    )
    (failed,) = (run for run in search_mlflow_runs(out)[1] if run.info.status == "FAILED")
    assert "the loss is nan" in failed.data.tags["failure"]
    (result_path,) = out.glob("cells/*/result.json")
    modified_at = result_path.stat().st_mtime_ns
    with tempfile.TemporaryDirectory(prefix="t") as temp_directory:
        stderr = run_mabsa(*arguments, "seed=[1,2,3]", env={"TMPDIR": temp_directory}).stderr
        assert "1 finished, 2 to train" in stderr and "logging.cc" not in stderr
        assert not list(Path(temp_directory).rglob("session_*"))
    assert result_path.stat().st_mtime_ns == modified_at
    assert [row["seed"] for row in read_csv(out / "results.csv")] == ["1", "2", "3"]
    assert len(list(out.glob("cells/*/weights.safetensors"))) == 1
    assert_one_clean_run_a_cell(out)


OUT_OF_MEMORY_PLUGIN = """
import pathlib, time
import mabsa
from trials.models.bert import BertPair

@mabsa.model("greedy", like="bert")
class Greedy(BertPair):
    def before_training(self, stage):
        if not (marker := stage.workspace.out / "tried").exists():
            marker.touch()
            held = [(b"x" * 10**8, time.sleep(0.2)) for _ in range(60)]
            raise SystemError("it was not killed")
"""


@pytest.mark.slow
def test_a_trial_that_ray_kills_for_memory_is_tried_again(small, tmp_path):
    (tmp_path / "greedy.py").write_text(OUT_OF_MEMORY_PLUGIN)
    sweep = write_sweep(tmp_path, small, plugins="greedy.py", model="greedy")
    memory = psutil.virtual_memory()
    threshold = {"RAY_memory_usage_threshold": str(1 - (memory.available - 4e9) / memory.total)}
    run_mabsa("sweep", sweep, "--out", tmp_path / "out", env=threshold)
    assert len(read_predictions(tmp_path / "out")) == 1


@pytest.mark.slow
def test_mlflow_catches_up_after_an_outage_and_its_password_stays_secret(undisturbed, tmp_path):
    out = tmp_path / "out"
    port = find_free_port()
    env = {"MLFLOW_TRACKING_URI": f"http://ann:hunter2@127.0.0.1:{port}"}
    with socket.create_server(("127.0.0.1", port)):  # it accepts, and never answers
        process = run_mabsa("sweep", *undisturbed.arguments, "--out", out, env=env)
    assert "MLflow is behind" in process.stderr and "hunter2" not in process.stdout + process.stderr
    assert read_predictions(out) == undisturbed.predictions
    assert not any(b"hunter2" in path.read_bytes() for path in out.rglob("*") if path.is_file())

    def is_healthy():
        try:
            return requests.get(f"http://127.0.0.1:{port}/health").ok
        except requests.ConnectionError:
            return False

    server = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    server_env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with start_process(*server, log=tmp_path / "log", cwd=tmp_path, env=server_env):
        wait_until(is_healthy)
        for _ in range(2):
            assert "hunter2" not in run_mabsa("report", out, env=env).stdout
            assert_one_clean_run_a_cell(out, f"http://127.0.0.1:{port}")


def test_a_refused_connection_to_mlflow_costs_only_a_note(undisturbed):
    process = run_mabsa(
        "report", undisturbed.out, env={"MLFLOW_TRACKING_URI": f"http://a:hunter2@127.0.0.1:{find_free_port()}"}
    )
    assert "MLflow is behind" in process.stderr and "hunter2" not in process.stdout + process.stderr
    run_mabsa("report", undisturbed.out)
    assert_one_clean_run_a_cell(undisturbed.out)


@as_root
@pytest.mark.slow
def test_a_full_disk_fails_cells_and_loses_nothing(undisturbed, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=30m tmpfs "$disk"
        "$@"; echo "exit $?"
        mount -o remount,size=2g "$disk"
        "$@"; echo "exit $?"
        cp -r "$disk/out" "$disk/.."
    """
    sweep = ["sh", "-c", script, "sh", disk, *build_command("sweep", *undisturbed.arguments, "--out", disk / "out")]
    process = subprocess.run(["unshare", "--mount", *sweep], capture_output=True, text=True)
    assert [line for line in process.stdout.splitlines() if line.startswith("exit")] == ["exit 1", "exit 0"], process
    assert "No space left" in process.stderr and "Traceback" not in process.stderr, process.stderr
    assert read_predictions(tmp_path / "out") == undisturbed.predictions
    assert_one_clean_run_a_cell(tmp_path / "out")
