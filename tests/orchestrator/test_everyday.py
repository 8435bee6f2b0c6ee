"""The manual's walk on real reviews, and an export behind MLflow's server and on a cluster."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests

import mabsa
from tests import support
from tests.cluster import isolated, start_cluster
from tests.support import DATA, ROOT, find_free_port, read_csv, real_data, start_process, wait_until, write_csv
from tests.test_docs import find_code_blocks

pytestmark = pytest.mark.slow
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


@real_data
def test_the_restaurant_reviews_go_from_their_files_to_a_scored_model(tmp_path):
    shutil.copytree(DATA / "other" / "restaurant14", tmp_path, dirs_exist_ok=True)
    for language, text in find_code_blocks(ROOT / "docs" / "everyday.md"):
        if language == "yaml":
            (tmp_path / text.splitlines()[0].removeprefix("# ")).write_text(text)
        else:
            subprocess.run(["bash", "-ec", text], cwd=tmp_path, env=ENVIRONMENT, check=True)
    metadata = json.loads((tmp_path / "restaurant-model" / "model.json").read_text())
    expected_accuracy = metadata["result"]["test"]["accuracy"]
    evaluation_rows, labelled_rows = (read_csv(tmp_path / name) for name in ("sheet.csv", "labelled.csv"))
    scored = sorted((row["text"], row["aspect"], row["prediction"]) for row in evaluation_rows)
    assert len(evaluation_rows) == 1120
    assert scored == sorted((row["text"], row["aspect"], row["polarity"]) for row in labelled_rows)
    assert 100 * sum(row["gold"] == row["prediction"] for row in evaluation_rows) / 1120 == pytest.approx(
        expected_accuracy
    )
    assert expected_accuracy > 70  # 65 are positive


@pytest.fixture
def export_directory(runner, tmp_path):
    runner.finish(runner.run("model=bert", "train.turns=1"))
    mabsa.export(runner.out, to=tmp_path / "model")
    return tmp_path / "model"


def test_mlflows_server_answers_as_the_predictor_does_for_an_ensemble_with_a_plugin(runner, tmp_path):
    plugin = str(ROOT / "docs" / "examples" / "own_model.py")
    cells = runner.prepare(runner.plan("model=[bert,gated]", f"plugins={plugin}", "train.turns=1"))
    for cell in cells:
        runner.finish(runner.start(cell))
    export_directory = tmp_path / "model"
    mabsa.export(runner.out, [cell.id for cell in cells], to=export_directory)
    predictor = mabsa.Predictor(export_directory, [plugin])
    port = find_free_port()
    posts = [{"text": "the cat looked great", "aspect": "cat"}]
    command = ["mlflow", "models", "serve", "-m", export_directory, "--env-manager", "local", "--port", str(port)]
    log = tmp_path / "log"
    with start_process(*command, log=log, env=ENVIRONMENT) as server:
        wait_until(lambda: "Uvicorn running" in log.read_text() or server.poll() is not None)
        response = requests.post(f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": posts}, timeout=60)
    assert response.json()["predictions"][0]["aspects"] == predictor.predict(posts)[0]["aspects"]


@isolated
def test_a_job_predicts_on_a_pool_of_actors_what_one_process_does(export_directory, tmp_path):
    rows = [{"id": f"{n:05}", "text": f"the cat looked {n}" if n != 7 else "", "aspect": "cat"} for n in range(2500)]
    posts = tmp_path / "posts.csv"
    write_csv(posts, rows)
    support.run_mabsa("predict", export_directory, posts, "--out", tmp_path / "here.csv", code=1)
    with start_cluster(cpus=2) as ray:
        job = ray.submit(
            "predict", "predict", export_directory, posts, "--out", tmp_path / "there.csv", log=tmp_path / "log"
        )
        assert job.wait(300) == 1 and "Devices" in (tmp_path / "log").read_text()
    local_rows, cluster_rows = (read_csv(tmp_path / name) for name in ("here.csv", "there.csv"))
    assert len(cluster_rows) == 2500
    assert [(r["id"], r["polarity"]) for r in cluster_rows] == [(r["id"], r["polarity"]) for r in local_rows]
