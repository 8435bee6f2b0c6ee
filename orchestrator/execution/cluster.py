"""A connection to Ray: the cluster that the job runs on, or a private one on this machine."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from orchestrator.settings.environment import configure_network_access
from trials.errors import InputError

LOG_LEVEL_VARIABLE = "RAY_BACKEND_LOG_LEVEL"
RAY_ENVIRONMENT_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints whatever the verbosity
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_MAX_PENDING_TRIALS_PG": "32",  # enough to show an autoscaler the demand
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a report of a failure has no score
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


def is_in_job() -> bool:
    """Return whether this process is the driver of a Ray job."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_attached() -> bool:
    """Return whether this process uses an existing cluster instead of starting a local Ray."""
    return is_in_job() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def check_ray_address() -> None:
    """Refuse a `RAY_ADDRESS` that names the job server or Ray Client, since the driver must run on a node."""
    scheme, separator, _ = os.environ.get("RAY_ADDRESS", "").partition("://")
    if separator and not is_in_job():
        raise InputError(
            f"RAY_ADDRESS is a {scheme}:// address, but mabsa must run on a node of the cluster. Send it with "
            "`ray job submit -- mabsa ...`, or on a node set RAY_ADDRESS=auto. RAY_ADDRESS=local runs it here."
        )


@contextmanager
def connect(**local_options: Any) -> Iterator[None]:
    """Connect to the cluster, or start a local Ray with `local_options`, for the duration of the block."""
    configure_network_access()
    for name, value in RAY_ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not is_attached():
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # read at import: it keeps Ray on loopback
    import ray

    if ray.is_initialized():
        yield
        return
    check_ray_address()
    os.environ.setdefault(LOG_LEVEL_VARIABLE, "fatal")  # Ray Data's internal actors log a spurious error
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as stack:
        if is_attached():
            _init_ray(**options)
        else:
            temp_directory = tempfile.TemporaryDirectory(
                prefix="mabsa-", dir=_get_short_temp_root(), ignore_cleanup_errors=True
            )
            temp_path = Path(stack.enter_context(temp_directory))
            if "RAY_TMPDIR" not in os.environ:  # if the user set it, Ray's logs must persist there
                os.environ["RAY_TMPDIR"] = str(temp_path)
                stack.callback(os.environ.pop, "RAY_TMPDIR")
            with _override_home_directory(temp_path):
                options |= {"include_dashboard": False, "num_cpus": _count_allowed_cpus()} | local_options
                _init_ray(address="local", _node_ip_address="127.0.0.1", **options)
        stack.callback(ray.shutdown)
        yield


def _init_ray(**options: Any) -> None:
    """Call `ray.init`. It raises a plain `Exception` for a slow start, which becomes a one-line error here."""
    import ray

    try:
        with _suppress_log_level_notice():
            ray.init(**options)
    except Exception as error:
        ray.shutdown()
        cause = " ".join(str(error).split())
        if is_attached():
            raise ConnectionError(f"could not connect to Ray at {os.environ.get('RAY_ADDRESS')}: {cause}") from error
        raise ConnectionError(
            f"Ray did not start: {cause} Run the command again when the machine is less busy."
        ) from error


@contextmanager
def _suppress_log_level_notice() -> Iterator[None]:
    """Filter standard error, where Ray's C++ core announces its log level at startup. Other lines are forwarded."""
    with tempfile.TemporaryFile("w+", errors="replace") as captured:
        original_stderr = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original_stderr, 2)
            os.close(original_stderr)
            captured.seek(0)
            sys.stderr.writelines(line for line in captured if LOG_LEVEL_VARIABLE not in line)


def _count_allowed_cpus() -> int | None:
    """Return the number of CPUs that this process may use, or None to leave the count to Ray.

    Ray counts the machine's cores, even where `taskset` or Slurm allows fewer.
    """
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if cpu_count == os.cpu_count() else cpu_count


def _get_short_temp_root() -> str:
    """Return a temporary directory whose path is short enough for Ray's sockets.

    A socket's path may have 107 bytes. Ray uses about 70 below its directory, and that directory's name uses 15.
    """
    default_root = tempfile.gettempdir()
    return default_root if len(os.fsencode(default_root)) <= 20 else "/tmp"


@contextmanager
def _override_home_directory(directory: Path) -> Iterator[None]:
    """Use `directory`, with an empty bootstrap file, as the home directory inside the block.

    A Ray head node queries cloud metadata addresses unless its home directory holds that file.
    """
    from huggingface_hub.constants import HF_HOME

    (directory / "ray_bootstrap_config.yaml").write_text("{}")
    if "RAY_AUTH_TOKEN_PATH" not in os.environ:
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    preserved_variables = {"HF_HOME": HF_HOME, "PYTHONUSERBASE": site.getuserbase()}
    for name, value in preserved_variables.items():
        os.environ.setdefault(name, value)
    variable = "USERPROFILE" if os.name == "nt" else "HOME"
    original_value = str(Path.home())
    os.environ[variable] = str(directory)
    try:
        yield
    finally:
        os.environ[variable] = original_value


def check_shared_paths(paths: list[Path | str]) -> None:
    """Raise if one of `paths` does not exist on another node that has CPUs."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    find_missing_paths = ray.remote(num_cpus=0)(lambda: [path for path in paths if not Path(path).exists()])
    remote_nodes = [node for node in nodes if node["NodeID"] != ray.get_runtime_context().get_node_id()]
    futures = [
        find_missing_paths.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote()
        for node in remote_nodes
    ]
    for node, missing_paths in zip(remote_nodes, ray.get(futures)):
        if missing_paths:
            raise InputError(
                f"the node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) cannot see "
                f"{missing_paths[0]}. Use a file system that all nodes share."
            )
