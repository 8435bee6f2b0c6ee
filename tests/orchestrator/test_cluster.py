"""`ray job submit` on a real head and worker."""

import re
import sys

import pytest

from tests.cluster import RAY, isolated, start_cluster
from tests.support import (
    GPUS,
    TRIAL,
    assert_one_clean_run_a_cell,
    count_finished_turns,
    filter_running,
    find_workers,
    read_predictions,
    read_results,
    start_process,
    wait_until,
    write_sweep,
)

pytestmark = isolated


def test_a_job_uses_both_nodes_and_survives_the_loss_of_one(undisturbed, tmp_path):
    out = tmp_path / "out"
    log = tmp_path / "log"
    with start_cluster(cpus=1) as ray:
        worker = ray.add_node()
        job = ray.submit("sweep", "sweep", *undisturbed.arguments, "--out", out, log=log)
        wait_until(lambda: len(list(out.glob("cells/*/checkpoint.pt"))) == 2 or job.poll() is not None)
        assert len(find_workers(ray.head, TRIAL)) == len(find_workers(worker, TRIAL)) == 1, log.read_text()
        for process in [*find_workers(worker), worker]:
            process.kill()
        assert job.wait(300) == 0, log.read_text()
    assert read_predictions(out) == undisturbed.predictions
    assert len({result["placement"]["node"] for result in read_results(out)}) == 1
    assert "tombert" in (out / "tables" / "sweep.md").read_text()
    assert_one_clean_run_a_cell(out)


@pytest.mark.slow
def test_a_stopped_job_goes_on_and_impossible_ones_say_why(undisturbed, tmp_path):
    out = tmp_path / "shared" / "out"
    log = tmp_path / "log"
    sweep = ["sweep", *undisturbed.arguments]
    with start_cluster(cpus=2) as ray:

        def submit_failing_job(name, *arguments):
            assert ray.submit(name, *sweep, *arguments, log=tmp_path / name).wait(90) == 1
            return (tmp_path / name).read_text()

        assert "is relative" in submit_failing_job("relative", "--out", "runs/here")
        assert "no node has" in submit_failing_job("cpus", "resources.cpus=64", "--out", out)
        ray.submit("first", *sweep, "--out", out, log=log)
        wait_until(lambda: count_finished_turns(out) >= 2)
        trials = find_workers(ray.head, TRIAL)
        ray.stop("first")
        wait_until(lambda: not filter_running(trials))
        assert ray.submit("second", *sweep, "--out", out, log=log).wait(180) == 0, log.read_text()
        assert "2 finished" not in log.read_text()
        ray.add_node(hidden_directory=out.parent)
        assert f"cannot see {out}" in submit_failing_job("blind", "seed=3", "--out", out)
    assert len(read_predictions(out)) == 2 and read_predictions(out) == undisturbed.predictions
    assert_one_clean_run_a_cell(out)


RESERVATION_SCRIPT = """
import ray, time
ray.init("127.0.0.1:6379")
group = ray.util.placement_group([{"CPU": 1, "GPU": 1}])
print("held", group.wait(60), flush=True)
time.sleep(600)
"""


@pytest.mark.slow
def test_a_head_without_workers_asks_for_a_gpu_and_uses_the_nodes_that_join(small, tmp_path):
    out = tmp_path / "out"
    log = tmp_path / "log"
    sweep = ["sweep", write_sweep(tmp_path, small, plugins=str(GPUS), model="memnet")]
    # A cell must outlast the start of a process, or Tune gives the new node's trial to the old node first.
    sweep += ["train.epochs=150", "train.batch_size=2", "train.turns=5"]
    with start_cluster(cpus=0) as ray:
        job = ray.submit("first", *sweep, f"seed={list(range(5))}", "--out", out, log=log)
        wait_until(lambda: "Waiting for a node with a GPU" in log.read_text() or job.poll() is not None)
        wait_until(lambda: re.search(r"Pending Demands:.*'GPU'", ray.run(RAY, "status"), re.DOTALL), 30)
        ray.add_node(gpus=1)
        wait_until(lambda: count_finished_turns(out) or job.poll() is not None)
        ray.add_node(gpus=1)
        assert job.wait(300) == 0, log.read_text()
    placements = [result["placement"] for result in read_results(out)]
    assert len(placements) == 5
    assert all(placement["gpus"] for placement in placements)
    assert len({p["node"] for p in placements}) == 2


@pytest.mark.slow
def test_the_feature_stage_waits_on_a_busy_cluster(small, tmp_path):
    out = tmp_path / "out"
    log = tmp_path / "log"
    sweep = write_sweep(tmp_path, small, plugins=str(GPUS), model="memnet", train={"epochs": 1})
    with start_cluster(cpus=0) as ray:
        ray.add_node(gpus=1)
        with start_process(
            *ray.nsenter_prefix, sys.executable, "-c", RESERVATION_SCRIPT, log=tmp_path / "held", env=ray.env
        ):
            wait_until(lambda: "held True" in (tmp_path / "held").read_text())
            job = ray.submit("sweep", "sweep", sweep, "--out", out, log=log)
            wait_until(lambda: "Waiting for a node with a GPU free" in log.read_text() or job.poll() is not None)
        assert job.wait(300) == 0, log.read_text()
    assert len(read_results(out)) == 1
