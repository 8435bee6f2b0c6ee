"""The Slurm example, on a real one-node Slurm in a namespace that has only loopback."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cluster import LOOPBACK, isolated
from tests.support import ROOT, read_predictions, start_process

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES State=UP
"""
SLURM_SCRIPT = """
hostname localhost
ip address add 192.0.2.1/32 dev lo  # Slurm resolves no name on a machine whose only address is 127.0.0.1
mungekey --create --keyfile="$0/munge.key"
munged --foreground --force --key-file="$0/munge.key" --socket="$0/munge.socket" --pid-file="$0/munge.pid" \\
  --seed-file="$0/munge.seed" &
until [ -S "$0/munge.socket" ]; do sleep 0.2; done
slurmctld -D &
slurmd -D &
until sinfo | grep -q idle; do sleep 1; done
sbatch --wait --nodes=1 --cpus-per-task=2 --output="$0/job.log" "$@"
"""


@isolated
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("slurmctld"), reason="Debian's slurmctld, slurmd and slurm-client are missing")
def test_the_example_runs_a_sweep(undisturbed, tmp_path):
    from huggingface_hub.constants import HF_HOME

    example = (ROOT / "docs" / "examples" / "slurm.sh").read_text()
    (tmp_path / "slurm.sh").write_text(re.sub(r" --gpus-per-node=\d+", "", example))
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "slurm.conf").write_text(CONFIGURATION.format(directory=directory))
        env = os.environ | {"SLURM_CONF": f"{directory}/slurm.conf", "HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1"}
        env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        # Every process of the namespace ends with its first.
        namespaces = [*LOOPBACK, "unshare", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        arguments = [tmp_path / "slurm.sh", *undisturbed.arguments, "--out", tmp_path / "out"]
        with start_process(
            *namespaces, "bash", "-ec", SLURM_SCRIPT, directory, *arguments, log=tmp_path / "log", env=env
        ) as slurm:
            exit_code = slurm.wait(400)
        logs = [path.read_text() for path in (tmp_path / "log", Path(directory, "job.log")) if path.exists()]
    assert exit_code == 0, "\n".join(logs)
    assert read_predictions(tmp_path / "out") == undisturbed.predictions
