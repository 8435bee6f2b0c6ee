"""What a local sweep does on the network, by a trace of its system calls."""

import re
import shutil
import subprocess

import pytest

from tests.support import build_command


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_local_sweep_uses_loopback_only(undisturbed, tmp_path, monkeypatch):
    for name in ("MLFLOW_DISABLE_TELEMETRY", "PYTEST_CURRENT_TEST", "CI"):  # each would switch telemetry off for us
        monkeypatch.delenv(name, raising=False)
    settings = [*undisturbed.arguments[:-2], "strategy=coarse", "train.epochs=1", "--out", tmp_path / "out"]
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,bind,sendto", "--output", tmp_path / "trace"]
    subprocess.run([*trace, *build_command("sweep", *settings)], check=True, capture_output=True)
    calls = [line for line in (tmp_path / "trace").read_text().splitlines() if "sa_family=AF_INET" in line]
    assert calls
    assert [call for call in calls if not re.search(r'"(127\.0\.0\.1|::1|::ffff:127\.0\.0\.1)"', call)] == []
