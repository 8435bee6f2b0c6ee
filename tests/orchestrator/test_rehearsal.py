"""`--rehearse`, against the sweep that it forecasts."""

import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.execution.forecast import ForecastJob, compute_makespan
from orchestrator.workflows.rehearse import run_rehearsal
from orchestrator.workflows.sweep import Request
from tests.support import DATA, real_data, run_mabsa, write_sweep

BROKEN_PLUGIN = """
import mabsa
from trials.models.memnet import MemNet

@mabsa.model("broken", like="memnet")
class Broken(MemNet):
    def forward(self, batch):
        return 1 / 0
"""


def test_a_rehearsal_times_each_model_once_names_failures_and_leaves_nothing(small, tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN_PLUGIN)
    sweep = write_sweep(tmp_path, small, plugins="broken.py", model=["memnet", "broken"], seed=[1, 2, 3])
    stdout = run_mabsa("sweep", sweep, "--rehearse", "--out", tmp_path / "runs" / "a", code=1).stdout
    assert re.search(r"vectors +40 +\d+ s +\d\.\d GB", stdout)
    assert re.search(r"memnet masc +3 +\d+ s +\d\.\d GB", stdout)
    assert "FAILED broken masc: " in stdout
    assert "broken.py, line 8: ZeroDivisionError" in stdout
    assert "Forecast" in stdout
    assert list((tmp_path / "runs").iterdir()) == []


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 3))
def test_the_makespan_is_that_of_workers_who_each_take_the_next_job(durations, worker_count):
    end_times = [0] * worker_count
    for duration in durations:
        end_times[end_times.index(min(end_times))] += duration
    assert compute_makespan(ForecastJob(duration, worker_count) for duration in durations) == max(end_times)


@real_data
@pytest.mark.slow
def test_the_forecast_is_within_30_percent_of_the_real_time(tmp_path):
    grid = {"model": ["bert", "tombert", "umt", "esafn"], "strategy": ["none", "coarse"]}
    sweep = write_sweep(tmp_path, DATA / "mvsa", **grid)
    forecast = run_rehearsal(Request(str(sweep), [], tmp_path / "out")).seconds
    started = time.monotonic()
    run_mabsa("sweep", sweep, "--out", tmp_path / "out")
    elapsed = time.monotonic() - started
    print(f"forecast {forecast:.0f} s, real {elapsed:.0f} s")
    assert forecast == pytest.approx(elapsed, rel=0.3)
