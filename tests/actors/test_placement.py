"""On a Ray with two logical GPUs."""

import json
import os
import subprocess
import sys

import pytest

from orchestrator.execution.resources import Hardware, Node, Slot, read_nodes
from orchestrator.planning.requirements import ResourceRequest
from tests.support import GPUS, read_csv, read_results, write_sweep
from trials.networks.gpu import describe_gpu_error

SCRIPT = """
import sys
import mabsa
import pytest
from orchestrator.execution.cluster import connect

sweep, out, gpus = sys.argv[1:]
with connect(num_cpus=2, num_gpus=2):
"""
SWEEP_BODY = """
    from pathlib import Path

    from actors.selector import RemoteSelector
    from trials.plugins.plugin import Plugin

    with pytest.raises(mabsa.InputError, match=r"GPU 9. of .* cannot be used: .*resources.gpus=0"):
        mabsa.sweep(sweep, out=out)
    print(len(mabsa.sweep(sweep, {"plugins": gpus, "resources": {"gpus": 1}}, out=out)))
    with pytest.raises(mabsa.InputError, match="mine.py, line 1"):  # an error in its constructor reaches the caller
        RemoteSelector([Plugin("mine.py", "1 / 0", installed=False)], Path(out) / "train.log", "none", [], 0).choose()
"""


def run_script(body, sweep, out, **env):
    arguments = [sys.executable, "-c", SCRIPT + body, sweep, out, GPUS]
    process = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | env)
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def test_a_gpu_is_tried_first_and_then_each_actor_and_trial_has_one(small, tmp_path):
    sweep = write_sweep(tmp_path, small, model="tombert", strategy="coarse", seed=[1, 2, 3], train={"epochs": 1})
    process = run_script(SWEEP_BODY, sweep, tmp_path / "out", CUDA_VISIBLE_DEVICES="98,99")
    assert process.stdout.split() == ["3"] and "Devices: 2 × 1-thread CPU (16 GB), 2 CPUs" in process.stderr

    row_counts = json.loads((tmp_path / "out" / "feature_actors.json").read_text())
    assert sorted(json.loads(placement)["gpus"] for placement in row_counts) == [["98"], ["99"]]
    assert sum(row_counts.values()) == len(list(tmp_path.glob("out/features/*/*/*.safetensors")))

    placements = [result["placement"] for result in read_results(tmp_path / "out")]
    assert {tuple(placement["gpus"]) for placement in placements} == {("98",), ("99",)}
    assert (
        len({placement["selector"] for placement in placements} - {placement["actor"] for placement in placements}) == 3
    )


@pytest.mark.slow
def test_a_cell_gets_more_memory_or_a_new_process_and_fails_only_if_its_faults_repeat(small, tmp_path):
    sweep = write_sweep(tmp_path, small, plugins=str(GPUS), model="faulty", seed=[1, 2, 3], train={"epochs": 1})
    body = "    with pytest.raises(mabsa.UnfinishedError, match='seed 3: .*illegal'): mabsa.sweep(sweep, out=out)"
    out = tmp_path / "out"
    run_script(body, sweep, out)
    assert [row["seed"] for row in read_csv(out / "results.csv")] == ["1", "2"]
    assert sorted(result["placement"]["gpu_share"] for result in read_results(out)) == [0.25, 0.5]
    assert [len(set((out / f"tries{seed}").read_text().split())) for seed in (2, 3)] == [2, 3]


@pytest.mark.slow
def test_a_search_repeats_a_trial_that_ran_out_of_gpu_memory(small, tmp_path):
    sweep = write_sweep(
        tmp_path, small, plugins=str(GPUS), model="faulty", search={"hops": [1, 2]}, train={"epochs": 1}
    )
    process = run_script("    mabsa.tune(sweep, out=out)", sweep, tmp_path / "out")
    trials = read_csv(tmp_path / "out" / "trials.csv")
    assert sorted(trial["hops"] for trial in trials) == ["1", "2"]
    assert {trial["state"] for trial in trials} <= {"finished", "stopped early", "collapsed"}
    assert process.stderr.count("out of memory") == 2
    assert {result["placement"]["gpu_share"] for result in read_results(tmp_path / "out")} == {0.5}


@pytest.mark.slow
def test_a_broken_gpu_does_not_drain_the_queue(runner, small, tmp_path):
    runner.prepare(runner.plan("model=memnet"))
    sweep = write_sweep(tmp_path, small, plugins=str(GPUS), model="memnet", seed=list(range(8)), resources={"gpus": 1})
    body = f"    mabsa.sweep(sweep, out=out, features={str(runner.features)!r})"
    out = tmp_path / "other"
    process = run_script(body, sweep, out, BROKEN_GPU="0")
    assert [result["placement"]["gpus"] for result in read_results(out)] == [["1"]] * 8
    assert 1 <= process.stderr.count("left idle") <= 4 and "ECC error" in process.stderr
    assert process.stderr.count("goes on without it") == 1


def test_a_cell_takes_the_share_of_a_card_that_its_memory_needs(runner):
    plan = runner.plan("profile=paper", "model=[memnet,capbert,jml]", "task=masc")

    def create_hardware(megabytes):
        return Hardware([Node("a", 32, 2)], gpu_specs={"a": ("card", megabytes)})

    def get_gpu_fractions(megabytes):
        return [
            create_hardware(megabytes).get_cell_slot(requirements).gpus for requirements in plan.requirements.values()
        ]

    assert get_gpu_fractions(80_000) == [0.125, 0.125, 0.5] and get_gpu_fractions(16_000) == [0.25, 1, 1]
    assert create_hardware(80_000).get_slot(ResourceRequest(None, None, 4, 1), 0.125) == Slot(
        cpus=2, gpus=0.125, count=16
    )
    assert create_hardware(80_000).get_slot(ResourceRequest(None, 0.4, 4, 1), 0.125) == Slot(cpus=4, gpus=0.4, count=4)


def test_apples_gpu_costs_no_cpu_slot():
    resources = {"CPU": 8, "GPU": 1, "accelerator_type:M2-Pro": 1}
    hardware = Hardware(read_nodes([{"Alive": True, "NodeID": "a", "Resources": resources}]))
    slot = hardware.get_slot(ResourceRequest(None, None, 1, 0.25))
    assert (slot.gpus, slot.count) == (0, 8)


def test_a_gpus_fault_comes_with_its_cure():
    assert "older CUDA" in describe_gpu_error(
        "CUDA error: no kernel image is available for execution on the device\nMore"
    )
    assert "Update it" in describe_gpu_error(
        "The NVIDIA driver on your system is too old (found version 12040). Please update"
    )
