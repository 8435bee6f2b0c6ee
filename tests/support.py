"""What the tests share: real data where it is present, small generated data, and the command as users run it."""

import csv
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

from orchestrator.planning.plan import make_plan
from orchestrator.settings.sweeps import load_settings
from orchestrator.store.directory import Store
from orchestrator.workflows.planning import adapt_ids, create_dataset_cache
from orchestrator.workflows.sweep import prepare_sweep
from trials.cells.records import Prediction, Span
from trials.plugins.registry import Registry

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
GPUS = ROOT / "tests" / "gpus.py"
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"

real_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real datasets are not beside the checkout")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root, for a network or mount namespace")

TRIAL = "ray::ImplicitFunc"
SELECTOR = "ray::SelectorActor"
FEATURE_ACTOR = "ray::MapWorker"


def build_command(*arguments):
    return [sys.executable, "-m", "orchestrator", *map(str, arguments)]


def run_mabsa(*arguments, code=0, env=None, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    process = subprocess.run(build_command(*arguments), capture_output=True, text=True, env=environment, **options)
    assert process.returncode == code, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_sweep(directory, data, **keys):
    path = directory / "sweep.yaml"
    path.write_text(json.dumps({"profile": "quick", "datasets": {"small": {"path": str(data)}}} | keys, indent=1))
    return path


def read_results(out):
    return [json.loads(path.read_text()) for path in sorted(out.glob("cells/*/result.json"))]


def read_predictions(out):
    return {path.parent.name: path.read_text() for path in out.glob("cells/*/predictions.jsonl")}


def search_mlflow_runs(out, uri=None, kind="cell"):
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{quote(str(out / 'mlflow.db'))}")
    experiment = client.get_experiment_by_name(Store.open(out).experiment)
    return client, client.search_runs([experiment.experiment_id], f"tags.kind = '{kind}'")


def plan_tables(tables, data_directory, allow_departures=True, allow_missing=False):
    return make_plan(tables, create_dataset_cache(tables, data_directory, allow_missing), allow_departures)


class InProcessRunner:
    """The real planner, preparation, extractors and trainer in this process, without Ray."""

    def __init__(self, data, out, features):
        self.data = data
        self.out = out
        self.features = features
        self.registry = Registry()

    def plan(self, *overrides, data=None):
        table = load_settings(["profile=quick", f"datasets.small.path={data or self.data}", *overrides], name="lab")
        return adapt_ids(plan_tables([table], self.out), self.store)

    @property
    def store(self):
        return Store(self.out, self.features)

    def prepare(self, plan):
        import torch

        from trials.features.extractor import extract_in_process

        store = self.store
        with store.lock():
            self.work, _ = prepare_sweep(plan, store)
        self.registry = plan.registry
        extract_in_process(self.work.pending, torch.device("cpu"), self.registry)
        return list(plan.cells.values())

    def start(self, cell):
        import torch

        from trials.experiment.run import Run

        return Run(cell, self.store.workspace, torch.device("cpu"), self.registry)

    def run(self, *overrides, data=None):
        (cell,) = self.prepare(self.plan(*overrides, data=data))
        return self.start(cell)

    def finish(self, run):
        from trials.cells.settings import CheckpointConfig

        run.train(CheckpointConfig())
        return run.finish(CheckpointConfig())


def compute_missing(posts):
    import torch

    from trials.features.extractor import extract_in_process
    from trials.features.pending import Pending

    pending = Pending(posts.cache)
    for feature in posts.features.values():
        pending.add_missing(feature, posts.posts, posts.corpus)
    extract_in_process(pending, torch.device("cpu"), Registry())


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while True:
        if result := condition():
            return result
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.05)


def find_workers(parent, title=""):
    """Return the running descendants of `parent` whose process title starts with `title`."""
    workers = []
    with suppress(psutil.Error):
        for child in psutil.Process(parent.pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.status() != "zombie" and " ".join(child.cmdline()).startswith(title):
                    workers.append(child)
    return workers


def filter_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != "zombie":
                running.append(process)
    return running


@contextmanager
def start_process(*arguments, log, **options):
    """Start a background command in a new session, and kill it and its descendants on exit."""
    with log.open("a") as file:
        process = subprocess.Popen(arguments, stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        for descendant in [*find_workers(process), process]:
            with suppress(psutil.Error):
                descendant.kill()
        process.wait()


def count_finished_turns(out):
    return sum(len(json.loads(path.read_text())["history"]) for path in out.glob("cells/*/history.json"))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def assert_one_clean_run_a_cell(out, uri=None):
    client, runs = search_mlflow_runs(out, uri)
    assert sorted(run.data.tags["mabsa.cell"] for run in runs) == sorted(read_predictions(out))
    for run in runs:
        history = json.loads((out / "cells" / run.data.tags["mabsa.cell"] / "history.json").read_text())["history"]
        points = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "dev_score"))
        assert run.info.status == "FINISHED"
        assert points == [(turn["step"], turn["dev_score"]) for turn in history]


def parse_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def create_prediction(gold, predicted, **notes):
    return Prediction([Span(*span) for span in gold], [Span(*span) for span in predicted], notes=notes)


@contextmanager
def serve_http(handler):
    """Serve a request handler class on loopback, and yield the server's URL."""
    handler.log_message = lambda *arguments: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
