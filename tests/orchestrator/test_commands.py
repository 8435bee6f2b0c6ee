"""The commands that train nothing, as users run them."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from orchestrator import __version__
from orchestrator.cli.main import app
from orchestrator.planning.downloads import list_downloads
from orchestrator.settings.catalog import list_sweep_files, load_network_commits, load_recipes
from orchestrator.store.directory import Store
from orchestrator.workflows.export import export_cell
from orchestrator.workflows.noise import write_noise
from orchestrator.workflows.sweep import Request, download_models, prepare_sweep
from tests.support import SMALL_BERT, build_command, run_mabsa, write_sweep
from trials.errors import InputError
from trials.experiment.predictor import Predictor
from trials.features.catalog import EXTRACTORS, make_feature
from trials.networks import hub
from trials.plugins.registry import Registry


def test_every_argument_has_a_description_and_the_version_is_ours():
    commands = [group[name] for group in (app, app["data"]) for name in group if not name.startswith("-")]
    arguments = [
        argument
        for command in commands
        if command.default_command
        for argument in command.assemble_argument_collection(parse_docstring=True)
    ]
    assert len(arguments) > 20
    assert [argument.name for argument in arguments if argument.show and not argument.parameter.help] == []
    assert run_mabsa("--version").stdout.strip() == __version__


def test_list_names_every_sweep_and_model():
    assert {*list_sweep_files(), *load_recipes(), "quick", "dynamic"} <= set(
        run_mabsa("list").stdout.replace(",", " ").split()
    )


def test_a_users_configs_module_is_left_alone(tmp_path):
    (tmp_path / "configs.py").write_text("MINE = 1")
    script = (
        "import configs, mabsa; assert configs.MINE; from orchestrator.cli.main import app; mabsa.sweep; app(['list'])"
    )
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "m2df/table6" in process.stdout, process.stderr


def test_download_only_fetches_each_network_at_its_commit_and_those_of_plugins(small, tmp_path, monkeypatch):
    requested = []
    fetch = hub.fetch
    monkeypatch.setattr(hub, "fetch", lambda name, parts=(): requested.append(name) or fetch(name, parts))
    source = "import mabsa\nmabsa.metric('mine', downloads=['google/flan-t5-small'])(lambda text, image: 0)"
    (tmp_path / "mine.py").write_text(source)
    sweep = write_sweep(tmp_path, small, model="tombert", strategy="mine", plugins="mine.py")
    download_models(Request(str(sweep), [], tmp_path / "out"))
    pinned = {f"{name}@{load_network_commits()[name]}" for name in (SMALL_BERT, "timm/resnet18.a1_in1k")}
    assert set(requested) == {*pinned, "google/flan-t5-small"}
    assert not (tmp_path / "out").exists()


def test_a_cache_that_was_made_at_another_commit_is_refused(runner, tmp_path):
    runner.prepare(runner.plan("model=bert"))
    assert hub.read_commits(runner.out)[SMALL_BERT] == load_network_commits()[SMALL_BERT]
    runner.features = tmp_path / "other"
    runner.features.mkdir()
    (runner.features / hub.LOCK_FILE).write_text(json.dumps({SMALL_BERT: "0" * 40}))
    with pytest.raises(InputError, match="feature cache of its own"):
        runner.prepare(runner.plan("model=bert"))


def test_an_extractors_revision_gives_new_features_and_cells(runner, monkeypatch):
    def get_ids():
        return {cell.model: cell.id for cell in runner.plan("model=[bert,tombert]").cells.values()}

    before = get_ids()
    monkeypatch.setitem(EXTRACTORS, "grid", replace(EXTRACTORS["grid"], revision=2))
    assert [model for model, cell in get_ids().items() if cell != before[model]] == ["tombert"]


@pytest.mark.parametrize("header", ["text,image,aspect,polarity", "split,image,text,coarse,my_verdict"])
def test_noise_replaces_no_file_that_it_did_not_write(small, tmp_path, header):
    (tmp_path / "test.csv").write_text(f"{header}\n")
    with pytest.raises(InputError, match="Name another for --out"):
        write_noise(small / "train.csv", [], None, tmp_path / "test.csv")
    assert (tmp_path / "test.csv").read_text() == f"{header}\n"


def test_a_sweeps_directory_stays_one_when_it_serves_as_a_feature_cache(runner, tmp_path):
    runner.prepare(runner.plan("model=bert"))
    first = runner.out
    marker = (runner.out / "mabsa.json").read_text()
    runner.out = tmp_path / "second"
    runner.features = first
    runner.prepare(runner.plan("model=bert"))
    assert (first / "mabsa.json").read_text() == marker and Store.open(first).list_tables()


def test_an_export_can_go_into_the_working_directory(runner, tmp_path, monkeypatch):
    runner.finish(runner.run("model=memnet", "train.epochs=1", "train.turns=1"))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    export_cell(runner.out, None, Path())
    assert sorted(path.name for path in Path().iterdir()) == ["MLmodel", "model.json", "weights.safetensors"]
    assert Predictor(".").cell.model == "memnet"


def test_a_reader_that_stops_early_is_no_error(tmp_path):
    (tmp_path / "posts.csv").write_text("text,image,aspect,polarity\nthe cat,,cat,pos\n")
    with subprocess.Popen(
        build_command("data", "check", tmp_path / "posts.csv", "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_predict_finds_files_and_aspects_as_they_are_typed_and_refuses_a_url(runner, tmp_path):
    runner.finish(runner.run("model=res-target", "train.epochs=1", "train.turns=1"))
    export_cell(runner.out, None, tmp_path / "model")
    Image.new("RGB", (9, 9)).save(tmp_path / "A.JPG")
    predictor = Predictor(tmp_path / "model")
    post = {"text": "#GoOtters 面条", "aspects": ["tter", "面条"]}
    (prediction,) = predictor.predict([post | {"image": str(tmp_path / "a")}])
    assert [(aspect["start"], aspect["text"]) for aspect in prediction["aspects"]] == [(4, "tter"), (10, "面条")]
    with pytest.raises(InputError, match="is a URL"):
        predictor.predict([post | {"image": "https://example.org/a.jpg"}])


def test_every_node_must_see_the_networks_and_the_checkpoint(runner, tmp_path):
    (tmp_path / "vlp.bin").touch()
    plan = runner.plan("model=vlp-mabsa", "task=mate", f"checkpoint={tmp_path / 'vlp.bin'}")
    store = runner.store
    with store.lock():
        shared_paths = prepare_sweep(plan, store)[1].shared_paths
    assert tmp_path / "vlp.bin" in shared_paths
    assert any("bart-base" in str(path) and path.is_dir() for path in shared_paths)


def test_the_zoos_weights_are_among_the_downloads():
    rcnn_feature = make_feature("rcnn", ("image",), checkpoint="https://example.org/model.pkl")
    assert list_downloads([make_feature("clip_crops", ("image",), rcnn_feature)], [], {}, Registry()).files == (
        "https://example.org/model.pkl",
    )
