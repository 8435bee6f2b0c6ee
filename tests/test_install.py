"""New environments outside the checkout."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, read_csv

pytestmark = pytest.mark.slow


def run_command(*arguments, **options):
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run_command(sys.executable, "-m", "venv", tmp_path / "env")
    pip, mabsa = (tmp_path / "env" / "bin" / name for name in ("pip", "mabsa"))
    run_command(pip, "install", "--constraint", ROOT / "constraints.txt", *tmp_path.glob("*.whl"))
    assert "mabsa ui runs/demo" in run_command(mabsa, "sweep", "demo", cwd=tmp_path)

    out = tmp_path / "runs" / "demo"
    assert all(20 < float(row["dev_score"]) < 100 for row in read_csv(out / "results.csv"))
    is_mismatched = {row["image"]: row["mismatched"] == "true" for row in read_csv(out / "synthetic" / "train.csv")}
    noise = next(filter(None, (json.loads(path.read_text()) for path in out.glob("cells/*/noise.json"))))
    scores = np.array(noise["coarse"])
    assert scores[list(is_mismatched.values())].mean() > scores.mean() + scores.std() / 2

    run_command(pip, "install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    (out / "report.html").unlink()
    assert "0 to train" in run_command(mabsa, "sweep", "demo", cwd=tmp_path)
    assert (out / "report.html").exists()
    shutil.rmtree(tmp_path / "env")
