"""`init_from`."""

import shutil

import pytest
import torch

import mabsa
from orchestrator.settings.sweeps import load_sweep
from tests.support import InProcessRunner, plan_tables, write_sweep
from trials.errors import InputError
from trials.training.weights import load_weights

SETTINGS = ("model=oscga", "data.images=false", "train.epochs=1", "train.turns=1")


@pytest.fixture(scope="module")
def export(small, features, tmp_path_factory):
    """A tagger for `mate`, which has tuned word vectors."""
    directory = tmp_path_factory.mktemp("transfer")
    runner = InProcessRunner(small, directory / "out", features)
    runner.finish(runner.run(*SETTINGS, "task=mate"))
    mabsa.export(runner.out, to=directory / "source")
    return directory / "source"


def test_a_head_of_another_shape_starts_afresh_and_the_new_export_stands_alone(runner, export, tmp_path, small):
    source = shutil.copytree(export, tmp_path / "source")
    run = runner.run(*SETTINGS, "task=jmasa", f"init_from={source}")
    exported = load_weights(source / "weights.safetensors")
    initial = run.model.state_dict()
    resized_names = {name for name in initial if initial[name].shape != exported[name].shape}
    assert resized_names and len(resized_names) < len(initial) / 2
    assert all(torch.equal(initial[name], exported[name]) for name in initial.keys() - resized_names)
    (note,) = runner.finish(run).departures
    assert all(name.rpartition(".")[0] in str(note) for name in resized_names)
    shutil.rmtree(source)
    mabsa.export(runner.out, to=tmp_path / "target")
    assert len(mabsa.predict(tmp_path / "target", small / "test.csv")) >= 8


def test_tuned_word_vectors_are_matched_by_word(runner, export):
    def map_corrections(run):
        vectors = run.model.vectors
        return {word: vectors.corrections.weight[row].tolist() for word, row in vectors.rows.items()}

    settings = (*SETTINGS, "task=mate", f"init_from={export}")
    expected = map_corrections(runner.run(*settings))
    actual = map_corrections(runner.run(*settings, "data.train_fraction=0.2"))
    assert len(actual) < len(expected) and all(any(values) for values in actual.values())
    assert actual == {word: expected[word] for word in actual}


def test_the_id_depends_on_the_content_of_the_export_and_not_on_its_path(runner, export, tmp_path):
    copy = shutil.copytree(export, tmp_path / "copy")

    def plan_id(path):
        (cell_id,) = runner.plan(*SETTINGS, "task=mate", f"init_from={path}").cells
        return cell_id

    assert plan_id(copy) == plan_id(export) != plan_id("null")
    (cell,) = runner.prepare(runner.plan(*SETTINGS, "task=mate", f"init_from={copy}"))
    with (copy / "weights.safetensors").open("ab") as file:
        file.write(b" ")
    assert plan_id(copy) != plan_id(export)
    with pytest.raises(InputError, match="has changed since the sweep was planned"):
        runner.start(cell)


def test_the_plan_refuses_an_unsuitable_export(runner, export, tmp_path):
    (tmp_path / "model.json").write_text('{"format": 3, "members": ["members/a"]}')
    for settings, message in (
        (("model=bert", f"init_from={export}"), "the export has the architecture 'oscga'"),
        (("model=oscga", f"init_from={tmp_path}"), "is an ensemble"),
        (("model=oscga", f"init_from={export.parent}"), "is not an exported model"),
        (("model=oscga", "init_from=true"), "is the path of one export"),
    ):
        with pytest.raises(InputError, match=message):
            runner.plan(*settings)


def test_it_is_a_departure_in_a_published_row(export, small, tmp_path):
    row = {"name": "OSCGA", "model": "oscga", "published": {"small": [80]}}
    shutil.copytree(export, tmp_path / "source")
    sweep = write_sweep(tmp_path, small, init_from="source", table={"columns": {"mate": ["f1"]}, "rows": [row]})
    (cell,) = plan_tables(load_sweep(str(sweep)), tmp_path).cells.values()
    assert "init_from is source instead of null" in map(str, cell.departures)
