"""Ray addresses, proxies and tracking servers that do not work as given."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import pytest
import requests

from orchestrator.settings.environment import configure_network_access
from orchestrator.tracking.tracker import Tracker
from orchestrator.workflows.publish import publish
from tests.support import ROOT, assert_one_clean_run_a_cell, run_mabsa, search_mlflow_runs, serve_http, write_sweep


def create_handler(status, paths):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(status)

        do_POST = do_CONNECT = do_GET

    return Handler


@pytest.fixture
def finished_store(runner):
    for cell in runner.prepare(runner.plan("model=memnet", "train.epochs=1", "train.turns=1", "seed=[1,2]")):
        runner.finish(runner.start(cell))
    return runner.store


@pytest.mark.parametrize("address", ["http://127.0.0.1:8265", "ray://127.0.0.1:10001"])
def test_a_job_server_or_client_address_is_refused_in_one_line(small, tmp_path, address):
    sweep = write_sweep(tmp_path, small, model="memnet")
    stderr = run_mabsa("sweep", sweep, "--out", tmp_path / "out", env={"RAY_ADDRESS": address}, code=2).stderr
    (line,) = stderr.splitlines()
    assert "ray job submit" in line and "RAY_ADDRESS=auto" in line


def test_a_ray_that_does_not_start_is_reported_in_one_line(small, tmp_path):
    """Ray's own 30-second timeout cannot be shortened, so `ray.init` is made to raise its error at once."""
    program = """
import sys, ray
from orchestrator.cli.main import main
def time_out(**options):
    raise Exception("The current node timed out during startup.")
ray.init = time_out
main()
"""
    arguments = ["noise", small, "metrics=coarse", "--out", tmp_path / "noise.csv"]
    process = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert process.stderr.splitlines()[-1].startswith("error: Ray did not start: The current node timed out")


@pytest.mark.parametrize(
    ("before", "after"), [("", "localhost,127.0.0.1,::1"), ("a.test", "a.test,localhost"), ("*", "*")]
)
def test_loopback_requests_bypass_a_proxy(monkeypatch, before, after):
    proxy_paths = []
    with serve_http(create_handler(502, proxy_paths)) as proxy, serve_http(create_handler(404, [])) as server:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", before)
        monkeypatch.setenv("NO_PROXY", before)
        configure_network_access()
        assert requests.get(server, timeout=5).status_code == 404
        assert os.environ["no_proxy"].startswith(after)
    assert proxy_paths == []


def test_fetch_reaches_a_loopback_mirror_past_a_proxy(tmp_path):
    proxy_paths = []
    with serve_http(create_handler(401, proxy_paths)) as proxy, serve_http(create_handler(404, [])) as mirror:
        arguments = ["data", "fetch", "twitter2015", "--to", tmp_path, "--mirror", mirror]
        assert "does not exist" in run_mabsa(*arguments, env={"http_proxy": proxy, "no_proxy": ""}, code=2).stderr
    assert proxy_paths == []


@pytest.mark.parametrize(("uri", "cause"), [("postgresql://ann:hunter2@127.0.0.1/db", "psycopg"), ("{server}", "401")])
def test_a_tracking_uri_that_cannot_work_is_reported_at_the_start(runner, monkeypatch, capsys, uri, cause):
    monkeypatch.setattr("orchestrator.tracking.tracker.RETRY_DELAYS_SECONDS", (0,))
    with serve_http(create_handler(401, [])) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(server=server))
        tracker = Tracker(runner.store)
        log = capsys.readouterr().err
        tracker.close([])
    assert "MLFLOW_TRACKING_URI does not work" in log and cause in log and "hunter2" not in log


def test_a_rate_limit_in_the_final_upload_is_retried(finished_store, tmp_path, monkeypatch, capsys):
    from mlflow import MlflowClient
    from mlflow.exceptions import RestException

    uri = f"sqlite:///{tmp_path}/server.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    log_artifacts = MlflowClient.log_artifacts
    limited_runs = set()

    def reject_first_upload(client, run_id, *arguments):
        if run_id not in limited_runs:
            limited_runs.add(run_id)
            raise RestException({"error_code": "REQUEST_LIMIT_EXCEEDED"})
        log_artifacts(client, run_id, *arguments)

    monkeypatch.setattr(MlflowClient, "log_artifacts", reject_first_upload)
    publish(finished_store)
    assert len(limited_runs) == 3 and "MLflow is behind" not in capsys.readouterr().err
    assert_one_clean_run_a_cell(finished_store.out, uri)
    (table_run,) = search_mlflow_runs(finished_store.out, uri, kind="table")[1]
    assert table_run.info.status == "FINISHED"
