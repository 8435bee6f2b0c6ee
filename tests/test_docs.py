"""The manual's `sh`, `yaml`, `csv` and `python` blocks are run. Its `bash` blocks are only planned.

Its `shell` blocks are run by slow tests.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

import mabsa
from docs.generate_reference import render_pages
from orchestrator.cli.main import app
from orchestrator.results.spreadsheet import COLUMNS
from orchestrator.settings.catalog import load_recipes
from orchestrator.settings.schema import SECTIONS, DatasetFiles, Recipe, RowSpec, Sweep
from orchestrator.workflows.sweep import Request, preview_sweep
from tests.browser import open_offline, with_browser
from tests.support import (
    ROOT,
    assert_one_clean_run_a_cell,
    find_free_port,
    parse_lines,
    read_csv,
    start_process,
    wait_until,
)
from trials.data.dataset import read_posts
from trials.data.synthetic import generate

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def find_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_code_block(kind, text, directory):
    """Save a block whose first line names a file, or else run it. Return what it printed."""
    if match := re.match(r"# (\S+\.(?:yaml|py))\n", text):
        (directory / match[1]).write_text(text)
    elif kind == "csv":
        (directory / "shown.csv").write_text(text)
    elif program := {"sh": ["bash", "-ec"], "shell": ["bash", "-ec"], "python": [sys.executable, "-c"]}.get(kind):
        process = subprocess.run([*program, text], cwd=directory, env=ENVIRONMENT, capture_output=True, text=True)
        assert process.returncode == 0, text + process.stdout + process.stderr
        return process.stdout
    return ""


@pytest.fixture(scope="module")
def manual_output(small, features, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "docs" / "examples", directory, dirs_exist_ok=True)
    shutil.copytree(small, directory / "data")
    (directory / "cache").symlink_to(features)
    for kind, text in (block for page in PAGES for block in find_code_blocks(page)):
        if kind != "shell":
            run_code_block(kind, text, directory)
    return directory


@pytest.mark.slow
def test_a_new_model_goes_from_an_empty_file_to_a_latex_table_and_a_server(tmp_path):
    generate(tmp_path / "data")
    port = str(find_free_port())
    blocks = [(kind, text.replace("5001", port)) for kind, text in find_code_blocks(ROOT / "docs" / "new-model.md")]
    *steps, (_, serve_command), request = blocks
    stdout = "".join(run_code_block(*step, tmp_path) for step in steps)
    assert "The cell runs" in stdout
    assert "dev_deviation" in read_csv(tmp_path / "runs" / "tune" / "trials.csv")[0]
    assert len(read_csv(tmp_path / "runs" / "table" / "results.csv")) == 3 * 5
    latex = (tmp_path / "runs" / "table" / "tables" / "table.tex").read_text()
    assert all(text in latex for text in ("TomBERT", "Ours without images", "significant", "t-test"))
    log = tmp_path / "server.log"
    with start_process(*shlex.split(serve_command), log=log, env=ENVIRONMENT, cwd=tmp_path) as server:
        wait_until(lambda: "Uvicorn running" in log.read_text() or server.poll() is not None)
        (served,) = json.loads(run_code_block(*request, tmp_path))["predictions"]
    predictor = mabsa.Predictor(tmp_path / "model", trust_code=True)
    (expected,) = predictor.predict([{"text": "The cat looked great", "aspect": "cat"}])
    assert served["aspects"] == expected["aspects"]


@pytest.mark.slow
def test_the_custom_loss_and_the_zero_shot_baseline_run(copied, tmp_path):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path, dirs_exist_ok=True)
    for kind, text in find_code_blocks(ROOT / "docs" / "own-model.md"):
        if kind in ("yaml", "shell"):
            run_code_block(kind, text, tmp_path)
    out = tmp_path / "runs" / "baselines"
    rows = {(row["model"], row["seed"]): row for row in read_csv(out / "results.csv")}
    assert [seed for model, seed in rows if model == "zero-shot-t5"] == ["1"]
    assert rows["zero-shot-t5", "1"]["train_examples"] == "0"
    histories = {
        model: json.loads((out / "cells" / rows[model, "1"]["cell"] / "history.json").read_text())["history"]
        for model in ("bert", "focal")
    }
    # At first each class has a probability near 1/3, so the focal loss is about 2/3 of the cross-entropy.
    assert histories["focal"][0]["loss"] / histories["bert"][0]["loss"] == pytest.approx(2 / 3, abs=0.1)


def test_own_data_goes_from_csv_to_the_sweeps_own_predictions(manual_output):
    assert [len(post.aspects) for post in read_posts(manual_output / "shown.csv")] == [2, 0]
    noise = read_csv(manual_output / "noise.csv")
    assert list(noise[0]) == ["split", "image", "text", "coarse", "fine", "coarse_cosine", "fine_cosine"]
    assert len(noise) == 40
    cell = json.loads((manual_output / "model" / "model.json").read_text())["cell"]["id"]
    stored = parse_lines(manual_output / "runs" / "mine" / "cells" / cell / "predictions.jsonl")
    for record, prediction in zip(stored, parse_lines(manual_output / "predictions.jsonl"), strict=True):
        assert [a["polarity"] for a in prediction["aspects"]] == [polarity for _, _, polarity in record["predicted"]]
        assert [a["confidence"] for a in prediction["aspects"]] == pytest.approx(record["confidence"], abs=0.01)
    assert_one_clean_run_a_cell(manual_output / "runs" / "mine")


def test_the_example_plugins_run_on_workers(manual_output):
    out = manual_output / "runs" / "plugged"
    assert [(row["model"], row["strategy"]) for row in read_csv(out / "results.csv")] == [
        ("gated", "flatness"),
        ("gated", "reversed"),
    ]
    histories = (json.loads(path.read_text())["history"] for path in out.glob("cells/*/history.json"))
    assert {history[0]["curriculum"] for history in histories} == {"flatness", "reversed"}


@with_browser
def test_the_report_opens_with_no_error_and_no_request(manual_output):
    with open_offline(manual_output / "runs" / "mine" / "report.html") as page:
        assert page.locator("h2").all_inner_texts()[:2] == ["What came out", "Tables"]
        assert page.get_by_alt_text("The post's image").count() >= 8
        assert page.get_by_alt_text("Learning curves").count() == 1
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("[...document.links].every(a => a.download || document.getElementById(a.hash.slice(1)))")
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_every_other_command_parses_and_plans(tmp_path, monkeypatch):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path))
    texts = (text.replace("\\\n", "") for page in PAGES for kind, text in find_code_blocks(page) if kind == "bash")
    lines = [line for text in texts for line in re.findall(r"(?:^|-- )(?:\S*/)?mabsa (.*)", text, re.MULTILINE)]
    assert len(lines) > 5
    for line in lines:
        function, bound, _ = app.parse_args(shlex.split(line, comments=True), exit_on_error=False)
        if function.__name__ == "sweep":
            assert preview_sweep(Request(bound.args[0], bound.args[1:], tmp_path / "out")).cells


def test_links_lead_somewhere_and_every_model_is_listed():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
    shipped = {path.stem for path in (ROOT / "configs" / "models").iterdir()}
    assert {name for name in load_recipes() if f"`{name}`" in (ROOT / "docs" / "models.md").read_text()} == shipped


def list_schema_keys(kind, prefix=""):
    """Map each dotted key of a schema to its field."""
    keys = {}
    for name, field in kind.model_fields.items():
        inner = type(field.default) if isinstance(field.default, BaseModel) else None
        keys |= list_schema_keys(inner, f"{prefix}{name}.") if inner else {prefix + name: field}
    return keys


def test_the_reference_has_every_key_and_no_other_with_its_default():
    schema = list_schema_keys(Sweep) | list_schema_keys(DatasetFiles, "datasets.NAME.") | list_schema_keys(RowSpec)
    for section, kind in SECTIONS.items():
        schema |= list_schema_keys(kind, f"{section}.")
    shipped = (load_recipes()[path.stem] for path in (ROOT / "configs" / "models").iterdir())
    others = {"grid.KEY", "init_from", *(option for recipe in shipped for option in recipe.options)}
    rows = re.findall(r"^\| (`.+?`) \| (?:`(.+?)` )?\|", (ROOT / "docs" / "settings.md").read_text(), re.MULTILINE)
    documented = {key: default for keys, default in rows for key in re.findall("`(.+?)`", keys)}
    assert set(documented) == {*schema, *others} - {"datasets"}
    for key, default in documented.items():
        if default or key.startswith(tuple(f"{section}." for section in SECTIONS)):
            assert default == json.dumps(schema[key].default).strip('"'), key


def test_the_manual_has_every_recipe_key_and_every_column_of_results_csv():
    for page, names in (("own-model.md", Recipe.model_fields), ("sweeps.md", COLUMNS)):
        first_entries = re.findall(r"^\| (.+?) \|", (ROOT / "docs" / page).read_text(), re.MULTILINE)
        assert set(names) <= set(re.findall("`(.+?)`", " ".join(first_entries)))


def test_the_reference_pages_are_what_make_docs_writes():
    for file_name, page in render_pages().items():
        assert (ROOT / "docs" / file_name).read_text() == page
