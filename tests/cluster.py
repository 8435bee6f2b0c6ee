"""Real Ray nodes on this machine, in a network namespace that has only loopback."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support import ROOT, start_process, wait_until

LOOPBACK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
isolated = pytest.mark.skipif(
    not shutil.which("ip") or os.geteuid() != 0, reason="a cluster under test needs root and iproute2"
)
RAY = str(Path(sys.executable).with_name("ray"))


class Cluster:
    def __init__(self, stack, cpus):
        from huggingface_hub.constants import HF_HOME

        self.stack = stack
        self.temp_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray")))
        # Without this file, the head queries cloud metadata addresses.
        (self.temp_directory / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = os.environ | {
            "HOME": str(self.temp_directory),
            "HF_HOME": HF_HOME,
            "HF_HUB_OFFLINE": "1",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": str(self.temp_directory),
        }
        self.head = self._start_node(LOOPBACK, "--head", f"--num-cpus={cpus}")
        self.nsenter_prefix = ["nsenter", f"--net=/proc/{self.head.pid}/ns/net"]

    def _start_node(self, prefix, *options):
        log = self.temp_directory / f"{secrets.token_hex(4)}.log"
        arguments = [*prefix, RAY, "start", "--block", "--object-store-memory=200000000", *options]
        node = self.stack.enter_context(start_process(*arguments, log=log, env=self.env | {"PYTHONUNBUFFERED": "1"}))
        wait_until(lambda: "--block" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def add_node(self, hidden_directory=None, gpus=0):
        mount_prefix = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', hidden_directory]
        # Ray lets no node join with this at 0. The namespace keeps the node on loopback all the same.
        prefix = [
            *self.nsenter_prefix,
            *(mount_prefix if hidden_directory else []),
            "env",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1",
        ]
        options = ["--address=127.0.0.1:6379", "--node-ip-address=127.0.0.2", "--dashboard-agent-listen-port=0"]
        return self._start_node(prefix, *options, "--num-cpus=1", f"--num-gpus={gpus}")

    def build_job_command(self, *arguments):
        return [
            *self.nsenter_prefix,
            RAY,
            "job",
            arguments[0],
            "--address=http://127.0.0.1:8265",
            *map(str, arguments[1:]),
        ]

    def submit(self, name, *arguments, log):
        program = [sys.executable, "-m", "orchestrator", *arguments]
        command = self.build_job_command("submit", f"--submission-id={name}", "--working-dir", ROOT, "--", *program)
        return self.stack.enter_context(start_process(*command, log=log, env=self.env))

    def run(self, *arguments):
        return subprocess.run([*self.nsenter_prefix, *arguments], env=self.env, capture_output=True, text=True).stdout

    def stop(self, name):
        subprocess.run(self.build_job_command("stop", name), env=self.env, check=True, capture_output=True)


@contextmanager
def start_cluster(cpus):
    with ExitStack() as stack:
        yield Cluster(stack, cpus)
