"""What MLflow holds, and what a browser sees of it and of the report."""

import json
import re
import shutil
import socket
import sqlite3
from pathlib import Path

import pytest

from orchestrator.store.directory import Store
from orchestrator.tracking import database
from orchestrator.workflows.publish import publish
from tests.browser import open_offline, open_page, with_browser
from tests.support import (
    InProcessRunner,
    build_command,
    read_csv,
    run_mabsa,
    search_mlflow_runs,
    start_process,
    wait_until,
)

SETTINGS = ["model=res-target", "strategy=[none,coarse,dynamic]", "seed=[1,2,3]", "train.epochs=2", "train.turns=6"]


@pytest.fixture(scope="module")
def trained_output(small, features, tmp_path_factory):
    runner = InProcessRunner(small, tmp_path_factory.mktemp("trained") / "out", features)
    for cell in runner.prepare(runner.plan(*SETTINGS, "train.lr=0.02", "train.batch_size=4", "keep=none")):
        run = runner.start(cell)
        runner.finish(run)
        run.files.log.write_text(f"the log of {cell.id}")
    publish(runner.store)
    return runner.out


@pytest.fixture
def copied_output(trained_output, tmp_path):
    return shutil.copytree(trained_output, tmp_path / "a copy%20", ignore=shutil.ignore_patterns("weights.*"))


def describe_runs(out, uri=None):
    client, runs = search_mlflow_runs(out, uri)
    return {
        run.data.tags["mabsa.cell"]: (
            [getattr(run.info, name) for name in ("run_name", "status", "start_time", "end_time", "user_id")],
            run.data.to_dictionary(),
            [dataset_input.dataset.to_dictionary() for dataset_input in run.inputs.dataset_inputs],
            [(p.step, p.value, p.timestamp) for p in client.get_metric_history(run.info.run_id, "loss")],
            client.load_table(run.info.experiment_id, "predictions.json", [run.info.run_id]).to_dict(),
        )
        for run in runs
    }


def test_a_run_holds_its_score_settings_dataset_predictions_and_true_times(trained_output, small):
    client, runs = search_mlflow_runs(trained_output)
    run = next(run for run in runs if run.data.params["strategy"] == "dynamic")
    stored = Store.open(trained_output).get(run.data.tags["mabsa.cell"])
    assert run.data.metrics["test_score"] == stored.result.test["macro_f1"] and run.data.tags["tables"] == "lab"
    assert run.info.run_name == f"res-target, dynamic · masc · seed {stored.cell.seed} · small · lab"
    assert Path(client.download_artifacts(run.info.run_id, "train.log")).read_text() == f"the log of {stored.cell.id}"
    assert run.data.params["features.grid.weights"] == "timm/resnet18.a1_in1k"
    assert run.data.params["noise.fine.image.after.weights"] == "facebook/detr-resnet-50"
    assert [dataset_input.dataset.name for dataset_input in run.inputs.dataset_inputs] == ["small"]
    table = client.load_table(run.info.experiment_id, "predictions.json", [run.info.run_id])
    first = read_csv(small / "test.csv")[0]
    assert len(table) == 8 and f"{first['aspect']} ({first['polarity']})" in table["gold"][0]
    times = [point.timestamp for point in client.get_metric_history(run.info.run_id, "loss")]
    assert run.info.start_time < min(times) < max(times) <= run.info.end_time
    assert (run.info.end_time - run.info.start_time) / 1000 >= stored.result.train_seconds
    assert run.info.end_time / 1000 == pytest.approx(stored.files.result.stat().st_mtime, abs=5)


def test_a_table_is_a_run_whose_files_move_with_the_directory(trained_output, copied_output, tmp_path):
    publish(Store.open(copied_output))
    client, (run,) = search_mlflow_runs(copied_output, kind="table")
    assert run.info.run_id == search_mlflow_runs(trained_output, kind="table")[1][0].info.run_id
    scores = [float(row["macro_f1"]) for row in read_csv(copied_output / "results.csv") if row["strategy"] == "coarse"]
    assert run.data.metrics["small/res-target coarse/masc macro_f1"] == pytest.approx(sum(scores) / 3, abs=1e-3)
    assert run.info.artifact_uri.startswith(copied_output.as_uri())
    assert {artifact.path for artifact in client.list_artifacts(run.info.run_id)} == {
        "lab.md",
        "lab.tex",
        "lab.csv",
        "report.html",
    }
    assert describe_runs(copied_output) == describe_runs(trained_output)


def test_the_api_writes_the_same_runs_as_the_bulk_insert(trained_output, copied_output, monkeypatch):
    def raise_schema_error(*_):
        raise sqlite3.OperationalError("the schema has changed")

    (copied_output / "mlflow.db").unlink()
    monkeypatch.setattr(database, "insert_runs", raise_schema_error)
    publish(Store.open(copied_output))
    assert describe_runs(copied_output) == describe_runs(trained_output)


def test_runs_follow_a_renamed_row_and_keep_the_users_edits(copied_output):
    client, runs = search_mlflow_runs(copied_output)
    edited, *others = (run.info.run_id for run in runs if run.data.tags["row"] == "res-target, dynamic")
    client.update_run(edited, name="my favourite")
    client.set_tag(edited, "mlflow.note.content", "my note")
    store = Store.open(copied_output)
    (table,) = store.list_tables()
    table.list_rows()[2].name = "[Ours](x)"
    store.save_table(table)
    publish(store)
    for run in map(client.get_run, others):
        assert run.info.run_name.startswith("[Ours](x) · masc")
        assert run.data.tags["mlflow.note.content"].startswith(r"Row “\[Ours\](x)” of the table [lab](#/")
    run = client.get_run(edited)
    assert (run.info.run_name, run.data.tags["mlflow.note.content"]) == ("my favourite", "my note")
    assert run.data.tags["row"] == "[Ours](x)"


def test_directories_that_name_one_experiment_keep_their_own_runs(runner, tmp_path, monkeypatch):
    uri = f"sqlite:///{tmp_path}/shared.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    for name in ("first", "second", "first"):
        runner.out = tmp_path / name
        for cell in runner.prepare(runner.plan("model=memnet", "train.epochs=1", "experiment=/Users/ann/it's mine")):
            if not runner.store.get(cell.id).result:
                runner.finish(runner.start(cell))
        publish(runner.store)
    client, runs = search_mlflow_runs(runner.out, uri)
    assert client.get_experiment(runs[0].info.experiment_id).name == "/Users/ann/it's mine"
    assert sorted(run.data.tags["mabsa.folder"][:-7] for run in runs) == ["first", "second"]


def test_a_bad_or_busy_port_is_refused_in_one_line(trained_output):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for port, cause in ((70000, "must be from 1"), (listener.getsockname()[1], "already in use")):
            process = run_mabsa("ui", trained_output, "--port", port, code=2)
            assert cause in process.stderr and len(process.stderr.splitlines()) == 1 and not process.stdout


@with_browser
def test_the_printed_link_opens_at_once_on_the_scores(copied_output, tmp_path):
    log = tmp_path / "log"
    with start_process(*build_command("ui", copied_output), log=log) as server:
        link = wait_until(lambda: re.search(r"Open (\S+)\n", log.read_text()) or server.poll() is not None)[1]
        with open_page(link) as page:
            page.locator('.ag-cell[col-id*="test_score"]').nth(8).wait_for()
            headings = page.locator(".ag-header-cell:visible").all_inner_texts()
            cells = page.locator('.ag-cell[col-id*="test_score"]')
            assert {"model", "strategy", "task", "test_score"} <= set(headings)
            assert not {"Source", "Models"} & set(headings)
            assert cells.first.bounding_box()["x"] + cells.first.bounding_box()["width"] <= 900
            expected = sorted(float(row["macro_f1"]) for row in read_csv(copied_output / "results.csv"))
            assert sorted(map(float, cells.all_inner_texts())) == pytest.approx(expected, abs=0.06)
            hint = wait_until(lambda: re.search('Press "(.+)"', log.read_text()))
            page.get_by_text(hint[1]).click()
            run_link = page.locator(".ag-cell a", has_text="res-target, coarse · masc · seed 1")
            run_link.click()
            with page.expect_popup() as popup:
                page.get_by_role("link", name="lab", exact=True).click()
            popup.value.get_by_role("link", name="table lab").wait_for()
            for navigate in (page.go_back, page.reload):
                navigate()
                cells.nth(8).wait_for()
            assert page.locator('.ag-cell[col-id*="Run Name"]').first.bounding_box()["width"] > 250
        server.terminate()
        assert server.wait(30) == 0


COUNT_CLIPPED_ELEMENTS = """[...document.querySelectorAll('td, .post')].filter(
    node => node.getBoundingClientRect().right > innerWidth || node.scrollWidth > node.clientWidth + 1).length"""


@with_browser
def test_the_report_answers_on_its_first_screen_and_loses_no_number(trained_output):
    with open_offline(trained_output / "report.html") as page:
        assert "9 training runs" in page.inner_text("#summary") and "Quick profile" in page.inner_text(".notice")
        verdicts = page.locator(".comparisons [data-verdict]")
        assert verdicts.count() == 2 and verdicts.last.bounding_box()["y"] < 720
        for extension in ("tex", "csv"):
            with page.expect_download() as download:
                page.click(f'[download="lab.{extension}"]')
            assert (
                Path(download.value.path()).read_text() == (trained_output / "tables" / f"lab.{extension}").read_text()
            )
        for width, media in ((1280, "screen"), (390, "screen"), (703, "print")):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(media=media)
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            assert page.evaluate(COUNT_CLIPPED_ELEMENTS) == 0
            assert page.locator('#runs [data-label="Test"]:visible').count() == 9
        page.emulate_media(media="screen", color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"


@with_browser
def test_the_report_lists_all_errors_of_a_run_and_all_disagreements_of_two(trained_output):
    def read_records(cell):
        return [
            json.loads(line)
            for line in (trained_output / "cells" / cell / "predictions.jsonl").read_text().splitlines()
        ]

    with open_offline(trained_output / "report.html") as page:
        page.locator("#matrices table").first.wait_for()
        link = page.locator("details.study[open] [data-run]")
        records, baseline_records = (read_records(link.get_attribute(name)) for name in ("data-run", "data-against"))
        fixed_count = sum(a["predicted"] == a["gold"] != b["predicted"] for a, b in zip(records, baseline_records))
        assert f"{fixed_count} fixed" in page.inner_text("details.study[open] summary")
        link.click()
        assert (
            page.locator("#listed .post").count()
            == sum(a["predicted"] != b["predicted"] for a, b in zip(records, baseline_records))
            > 0
        )
        page.select_option("[name=against]", "")
        assert (
            page.locator("#listed img").count() == sum(record["predicted"] != record["gold"] for record in records) > 0
        )
        page.fill("[name=words]", "no post says this")
        assert page.inner_text("#found") == "0 of 8 test posts"
