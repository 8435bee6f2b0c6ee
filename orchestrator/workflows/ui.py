"""The MLflow UI for an output directory."""

import os
import signal
import socket
import subprocess
import sys
import time

import requests

from orchestrator.store.directory import Store
from orchestrator.tracking import database
from orchestrator.tracking.connection import DATABASE, get_local_uri, get_mlflow_environment, redact_password
from orchestrator.tracking.views import CELLS, PREFIX, TABLES, format_view_link
from trials.errors import InputError
from trials.logs import logger

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
MAX_PORT = 65_535
SAVED_VIEW_HINT = (
    'Press "Override saved view" there once. Until then, MLflow drops the score columns when you go back or reload.'
)
"""MLflow applies a shared view only as its link is opened, and stores the lasting one in the browser."""


def serve(store: Store, requested_port: int | None) -> int:
    """Run the MLflow server until it is stopped, print its URL once it is ready, and return the exit code."""
    port = _select_port(requested_port)
    experiment_id = _find_experiment_id(store)
    options = ["--backend-store-uri", get_local_uri(store.out), "--host", HOST, "--port", str(port), "--workers", "1"]
    options += ["--no-serve-artifacts", "--uvicorn-opts=--log-level warning"]
    environment = (
        os.environ
        | get_mlflow_environment()
        | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    )
    logger.info("Starting MLflow…")
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=store.out, env=environment, stdout=subprocess.DEVNULL) as server:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while not _is_serving(port, experiment_id, store.experiment):
                if server.poll() is not None:
                    raise OSError(f"the MLflow server ended with code {server.returncode} before it was ready")
                time.sleep(0.2)
            server_url = f"http://{HOST}:{port}/"
            print(f"Open {server_url}{format_view_link(experiment_id, CELLS)}", flush=True)
            print(SAVED_VIEW_HINT, file=sys.stderr)
            print(
                f"The tables are at {server_url}{format_view_link(experiment_id, TABLES)}", file=sys.stderr, flush=True
            )
            return server.wait()
        except KeyboardInterrupt:
            return 0
        finally:
            server.terminate()


def _select_port(requested_port: int | None) -> int:
    if requested_port is not None and not 0 <= requested_port <= MAX_PORT:
        raise InputError(f"--port must be from 1 to {MAX_PORT}, not {requested_port}")
    try:
        return _probe_port(DEFAULT_PORT if requested_port is None else requested_port)
    except OSError as error:
        if requested_port is None:
            return _probe_port(0)
        raise InputError(
            f"port {requested_port} cannot be used: {os.strerror(error.errno or 0)}. Leave out --port."
        ) from None


def _probe_port(port: int) -> int:
    with socket.create_server((HOST, port)) as probe:
        return probe.getsockname()[1]


def _find_experiment_id(store: Store) -> int:
    if not (store.out / DATABASE).exists():
        tracking_uri = redact_password(os.environ.get("MLFLOW_TRACKING_URI", "a tracking server"))
        raise InputError(
            f"{store.out} has no {DATABASE}, so its runs went to {tracking_uri}. "
            "`mabsa report` without MLFLOW_TRACKING_URI builds a local one."
        )
    database.update_artifact_paths(store.out)
    if database.find_tagged_experiment(store.out, store.experiment, PREFIX + CELLS) is None:
        from orchestrator.workflows.publish import publish  # slow to import, and only a directory of format 1 needs it

        os.environ.pop("MLFLOW_TRACKING_URI", None)
        publish(store)
    experiment_id = database.find_tagged_experiment(store.out, store.experiment, PREFIX + CELLS)
    if experiment_id is None:
        raise InputError(
            f"{store.out / DATABASE} holds no runs of this directory yet. Try again once a cell has started."
        )
    return experiment_id


def _is_serving(port: int, experiment_id: int, experiment_name: str) -> bool:
    """Return whether the server on `port` has the experiment. Another server may have bound the port meanwhile."""
    try:
        url = f"http://{HOST}:{port}/api/2.0/mlflow/experiments/get?experiment_id={experiment_id}"
        return requests.get(url, timeout=30).json().get("experiment", {}).get("name") == experiment_name
    except requests.RequestException:
        return False
