"""Half an hour of random kills against a clean run."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import psutil
import pytest

from tests.support import (
    FEATURE_ACTOR,
    SELECTOR,
    TRIAL,
    assert_one_clean_run_a_cell,
    build_command,
    filter_running,
    find_workers,
    read_csv,
    read_predictions,
    run_mabsa,
    start_process,
    wait_until,
    write_sweep,
)

MINUTES = 30
PAUSING_PLUGIN = """
import os, time
import mabsa
from trials.models.tombert import TomBert

@mabsa.model("pausing", like="tombert")
class Pausing(TomBert):
    def loss(self, batch):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return super().loss(batch)
"""


def read_scores(out):
    return [{key: value for key, value in row.items() if "seconds" not in key} for row in read_csv(out / "results.csv")]


@pytest.mark.slow
def test_soak(small, tmp_path):
    """A pause in each step makes the sweep outlast the kills on any machine."""
    (tmp_path / "pausing.py").write_text(PAUSING_PLUGIN)
    grid = {"model": "pausing", "strategy": ["dynamic", "random"], "seed": list(range(8))}
    sweep = write_sweep(tmp_path, small, plugins="pausing.py", grid=grid, train={"epochs": 30}, checkpoint_seconds=10)
    out = tmp_path / "out"
    log = tmp_path / "log"
    rng = random.Random(0)
    slow_env = os.environ | {"PAUSE": "4"}
    deadline = time.monotonic() + 60 * MINUTES
    kills = []
    resource_usage = []
    while time.monotonic() < deadline:
        with start_process(*build_command("sweep", sweep, "--out", out), log=log, env=slow_env) as driver:
            while time.monotonic() < deadline and driver.poll() is None:
                if kills:
                    time.sleep(rng.uniform(40, 80))
                title = rng.choice([TRIAL, TRIAL, SELECTOR, SELECTOR, ""]) if kills else FEATURE_ACTOR
                target = rng.choice(wait_until(partial(find_workers, driver, title), 600)) if title else driver
                descendants = find_workers(driver)
                with suppress(psutil.Error):
                    resource_usage.append(
                        (len(descendants), sum(process.memory_info().rss for process in descendants) // 10**6)
                    )
                    target.kill()
                    kills.append(title or "driver")
                if target is driver:
                    assert driver.wait() == -signal.SIGKILL, log.read_text()
                    wait_until(lambda descendants=descendants: not filter_running(descendants))
            assert driver.returncode in (None, -signal.SIGKILL), log.read_text()
    print(len(read_predictions(out)), "cells finished under", Counter(kills), "with processes and MB:", resource_usage)
    for output_directory in (out, tmp_path / "clean"):
        run_mabsa("sweep", sweep, "--out", output_directory)
    assert len(kills) >= MINUTES * 0.7
    assert read_scores(out) == read_scores(tmp_path / "clean")
    assert read_predictions(out) == read_predictions(tmp_path / "clean")
    assert_one_clean_run_a_cell(out)
    for early, late in zip(
        zip(*resource_usage[: len(resource_usage) // 2]), zip(*resource_usage[len(resource_usage) // 2 :])
    ):
        assert max(late) <= 1.25 * max(early)
