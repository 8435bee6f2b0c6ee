"""Datasets with other classes than the three polarities, and class weights."""

import gzip
import json
import re
import shutil
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.utils.class_weight import compute_class_weight

import mabsa
from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from orchestrator.settings.catalog import load_benchmarks
from orchestrator.workflows.predict import load_sources
from orchestrator.workflows.publish import publish
from tests.support import ROOT, read_csv, search_mlflow_runs, write_csv
from trials.data.dataset import read_posts
from trials.data.post import Post
from trials.errors import InputError
from trials.experiment.sources import Sources

STARS = ["1", "2", "3", "4", "5"]
RATED = "datasets.small.classes=[1,2,3,4,5]"
ENTITY_TYPES = {"negative": "PER", "neutral": "-loc", "positive": "Org"}


def test_the_default_classes_are_in_no_id_and_no_file(runner):
    (default,) = runner.plan("model=bert").cells.values()
    (listed,) = runner.plan("model=bert", "datasets.small.classes=[negative,neutral,positive]").cells.values()
    (reordered,) = runner.plan("model=bert", "datasets.small.classes=[positive,neutral,negative]").cells.values()
    (weighted,) = runner.plan("model=bert", "train.class_weights=balanced").cells.values()
    assert listed.id == default.id
    assert len({default.id, reordered.id, weighted.id}) == 3
    assert "classes" not in default.model_dump() and "class" not in json.dumps(default.dump_identity())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "PER"}, "at least two"),
        ({"classes": "PER,,LOC"}, "none of them empty"),
        ({"classes": "PER,per"}, "'per' is listed 2 times"),
        ({"classes": [1, "1.0"]}, "listed 2 times"),
        ({"classes": "Text,PER"}, "'text' is a reserved name"),
        ({"classes": 5}, "a list of names"),
        ({"classes": "PER,LOC", "labels": "x=positive"}, "must stand for PER, LOC or drop"),
    ],
)
def test_invalid_classes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        parse_dataset_files(**options)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=pvlm", RATED], "pvlm predicts only negative, neutral, positive, but small has the classes 1, 2"),
        (["model=umt", "task=jmasa", "train.class_weights=balanced"], "the loss of umt cannot use it"),
        (["model=jml", "task=mate", "train.class_weights=balanced"], "mate has no classes"),
        (["model=gated", RATED], "gated predicts only"),
        (["model=focal", RATED], "focal predicts only"),
        (["model=focal", "train.class_weights=balanced"], "the loss of focal cannot use it"),
    ],
)
def test_the_plan_refuses_a_model_without_support(runner, rated, overrides, message):
    plugins = [str(ROOT / "docs" / "examples" / name) for name in ("own_model.py", "own_loss.py")]
    with pytest.raises(InputError, match=message):
        runner.plan(f"plugins={plugins}", *overrides, data=rated if RATED in overrides else None)


def test_a_plugin_that_declares_support_gets_the_classes_and_balanced_weights(runner, rated, tmp_path):
    source = (ROOT / "docs" / "examples" / "own_model.py").read_text()
    source = source.replace("(width, 3)", "(width, len(setup.classes))")
    (tmp_path / "stars.py").write_text(source.replace("tasks=", 'supports=["classes", "class_weights"], tasks='))
    overrides = [f"plugins={tmp_path / 'stars.py'}", "model=gated", "train.class_weights=balanced"]
    run = runner.run(*overrides, RATED, data=rated)
    labels = [row["polarity"] for row in read_csv(rated / "train.csv")]
    expected = compute_class_weight("balanced", classes=np.array(STARS), y=labels)
    assert run.model.class_weights.tolist() == pytest.approx(expected)
    assert {len(values) for prediction in run.dev.predict() for values in prediction.list_probabilities()} == {5}


def test_few_shot_draws_and_splits_cover_each_class(runner, rated, tmp_path):
    run = runner.run("model=memnet", RATED, "data.shots=1", data=rated)
    assert sorted(example.aspect.polarity for example in run.trainer.batches.examples) == STARS
    frame = pd.DataFrame({"text": [f"tea {n}" for n in range(100)], "aspect": "tea", "polarity": [1, 2, 3, 4, 5] * 20})
    mabsa.split(frame, to=tmp_path / "split", classes=STARS)
    report = open_dataset("a", parse_dataset_files(path=tmp_path / "split", classes=STARS)).audit.check().model_dump()
    counts = {split: [values[name] for name in STARS] for split, values in report["splits"].items()}
    assert counts == {"train": [16] * 5, "dev": [2] * 5, "test": [2] * 5}


def test_stars_reach_every_output_of_an_ensemble(runner, rated, tmp_path):
    overrides = [RATED, "train.epochs=2", "train.turns=1", "seed=[1,2]"]
    overrides.append("table.rows=[{name: One, model: memnet}, {name: Both, ensemble: One}]")
    runs = [runner.start(cell) for cell in runner.prepare(runner.plan(*overrides, data=rated))]
    results = list(map(runner.finish, runs))
    mabsa.export(runner.out, "Both", to=tmp_path / "model")
    test_path = rated / "test.csv"
    mabsa.predict(tmp_path / "model", test_path, out=tmp_path / "predicted.csv")
    rows = read_csv(tmp_path / "predicted.csv")
    assert all(row["polarity"] == max(STARS, key=lambda name: float(row[name])) for row in rows)
    expected = 100 * f1_score([row["gold"] for row in rows], [row["polarity"] for row in rows], average="macro")
    cell_paths = [run.files.predictions for run in runs]
    for scores in (
        mabsa.evaluate(tmp_path / "model", on=test_path, out=tmp_path / "sheet.csv"),
        mabsa.evaluate(*cell_paths, on=test_path),
        mabsa.evaluate(tmp_path / "predicted.csv", on=test_path, classes=STARS),
        mabsa.evaluate([int(row["polarity"]) for row in rows], on=test_path, against=cell_paths[0]),
    ):
        assert scores["macro_f1"] == pytest.approx(expected)
        assert list(scores["per_class"]) == STARS
    assert scores["comparison"]["macro_f1"]["gain"] == pytest.approx(expected - results[0].test["macro_f1"])
    assert list(read_csv(tmp_path / "sheet.csv")[0])[-5:] == STARS
    publish(runner.store)
    assert f"{expected:.1f}" in (runner.out / "tables" / "lab.md").read_text().partition("Both")[2]
    assert {run.data.params["classes"] for run in search_mlflow_runs(runner.out)[1]} == {str(tuple(STARS))}
    (payload,) = re.findall(r"H4sI[\w+/=]+", (runner.out / "report.html").read_text())
    (group,) = json.loads(gzip.decompress(b64decode(payload)))["groups"]
    assert group["classes"] == STARS
    assert {sum(map(sum, run["confusion"])) for run in group["runs"].values()} == {len(rows)}
    for source in (tmp_path / "model", cell_paths[0]):
        with pytest.raises(InputError, match="has the classes 1, 2, 3, 4, 5, but the labelled file is read with 5, 4"):
            mabsa.evaluate(source, on=test_path, classes=STARS[::-1])


def test_entity_types_keep_their_spelling_in_a_csv_file(runner, small, tmp_path):
    """One class needs a formula escape, and one has the name of an input column."""
    data = shutil.copytree(small, tmp_path / "entities")
    for path in data.glob("*.csv"):
        write_csv(path, [row | {"polarity": ENTITY_TYPES[row["polarity"]], "org": "x"} for row in read_csv(path)])
    classes = list(ENTITY_TYPES.values())
    run = runner.run("model=memnet", f"datasets.small.classes={classes}", "train.epochs=1", "train.turns=1", data=data)
    result = runner.finish(run)
    mabsa.export(runner.out, run.cell.id, to=tmp_path / "model")
    mabsa.predict(tmp_path / "model", data / "test.csv", out=tmp_path / "predicted.csv")
    assert read_csv(tmp_path / "predicted.csv")[0].keys() >= {"input_org", "PER", "'-loc", "Org"}
    scores = mabsa.evaluate(tmp_path / "predicted.csv", on=data / "test.csv", classes=classes)
    assert scores["accuracy"] == pytest.approx(result.test["accuracy"])
    (cell,) = runner.plan("model=memnet", f"init_from={tmp_path / 'model'}").cells.values()
    assert "has the classes PER, -loc, Org, and is matched by position" in str(cell.departures)


def test_classes_and_format_are_not_resolved_as_paths(runner, rated):
    (cell,) = runner.plan("model=bert", RATED, "datasets.small.format=table", data=rated).cells.values()
    assert list(cell.classes) == STARS


def test_a_fetched_benchmark_gives_the_descriptions_that_the_export_was_trained_on(runner, copied, tmp_path):
    names = [path.name for path in (copied / "images").iterdir()]
    (copied / "fetched.json").write_text("{}")
    (copied / "blip2.txt").write_text("".join(f"{name} :short\n" for name in names))
    records = (json.dumps({"image": name, "caption": "long"}) + "\n" for name in names)
    (copied / "descriptions.jsonl").write_text("".join(records))
    (tmp_path / "mine.json").write_text(json.dumps(dict.fromkeys(names, "mine")))
    overrides = ["model=tandem", "task=masc", "train.epochs=1", "train.turns=1"]
    run = runner.run(*overrides, f"datasets.small.descriptions={tmp_path / 'mine.json'}")
    runner.finish(run)
    mabsa.export(runner.out, run.cell.id, to=tmp_path / "model")
    predictor = mabsa.Predictor(tmp_path / "model")
    posts = read_posts(copied / "test.csv")

    def read_description(**options):
        return load_sources(predictor, parse_dataset_files(**options), posts, copied).get_value(
            posts[0], "descriptions"
        )

    with pytest.raises(InputError, match="pass --captions"):
        read_description()
    assert read_description(captions=tmp_path / "mine.json") == "mine"
    for benchmark in load_benchmarks().values():
        for name, expected in (("blip2.txt", "short"), ("descriptions.jsonl", "long")):
            predictor.cell.content.data["dataset"]["descriptions"] = benchmark.description_digests[name]
            assert read_description() == expected


def test_one_side_table_gives_each_kind_its_own_column(tmp_path):
    write_csv(tmp_path / "side.csv", [{"image": "a.jpg", "caption": "a stage", "faces": "a happy face"}])
    post = Post(("hello",), "a.jpg")
    sources = Sources(tmp_path, side_files=dict.fromkeys(("captions", "faces"), tmp_path / "side.csv")).load([post])
    assert [sources.get_value(post, kind) for kind in ("captions", "faces")] == ["a stage", "a happy face"]
