"""What a dataset lacks stops a sweep or is footnoted. Nothing stands in for it without a word."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from orchestrator.execution.unreadable_images import report_unreadable
from orchestrator.planning.datasets import open_dataset
from orchestrator.settings.schema import DatasetFiles
from orchestrator.workflows.sweep import prepare_sweep
from tests.support import SMALL_BERT, read_csv, write_csv
from trials.errors import InputError
from trials.features.extractor import extract_in_process
from trials.networks import hub
from trials.plugins.registry import Registry


def list_image_names(directory, split):
    return list(dict.fromkeys(row["image"] for row in read_csv(directory / f"{split}.csv")))


def list_departures(runner, data, *settings):
    (cell,) = runner.plan(*settings, data=data).cells.values()
    return list(map(str, cell.departures))


def test_captions_must_cover_most_of_each_split_and_a_smaller_gap_is_counted(runner, copied):
    def plan_with_captions(images):
        (copied / "c.json").write_text(json.dumps(dict.fromkeys(images, "a cat")))
        return list_departures(runner, copied, "model=capbert", f"datasets.small.captions={copied}/c.json")

    train, dev, test = (list_image_names(copied, split) for split in ("train", "dev", "test"))
    with pytest.raises(InputError, match="nothing for 8 of the 8 images of the dev split"):
        plan_with_captions(train)
    assert [d for d in plan_with_captions(train + dev + test[2:]) if "caption" in d] == [
        "2 of 8 test posts have no caption"
    ]


def test_regions_are_read_from_a_directory_for_each_split(runner, copied):
    for split in ("train", "dev", "test"):
        directory = copied / "regions" / split / "_att"
        directory.mkdir(parents=True)
        for n, name in enumerate(list_image_names(copied, split)):
            np.savez(directory / name.replace(".jpg", ".npz"), feat=np.full((36, 8), n + 1.0))
    with pytest.raises(InputError, match="of the dev split"):
        runner.plan("model=itm", f"datasets.small.regions100={copied}/regions/train", data=copied)
    run = runner.run("model=itm", f"datasets.small.regions100={copied}/regions", data=copied)
    assert [example.array("regions")[0, 0] for example in run.test.list_examples(per_aspect=False)] == list(range(1, 9))


def test_a_split_that_names_no_image_stops_a_model_that_reads_them(runner, copied):
    write_csv(copied / "test.csv", [row | {"image": ""} for row in read_csv(copied / "test.csv")])
    with pytest.raises(InputError, match="no post of the test split of small names an image"):
        runner.plan("model=tombert", data=copied)


def test_posts_in_several_splits_are_a_departure(runner, copied):
    write_csv(copied / "test.csv", read_csv(copied / "test.csv") + read_csv(copied / "train.csv")[:1])
    assert "Posts that are in each of train and test: 1" in list_departures(runner, copied, "model=bert")


def test_overlapping_aspects_and_those_inside_words_are_counted_and_footnoted(runner, copied):
    post = {
        "text": "New York pizzas",
        "image": list_image_names(copied, "train")[0],
        "polarity": "neutral",
        "mismatched": "",
    }
    extra_rows = [post | {"aspect": aspect} for aspect in ("New York", "York pizzas", "New York pizzas", "pizza")]
    write_csv(copied / "train.csv", read_csv(copied / "train.csv") + extra_rows)
    counts = open_dataset("mine", DatasetFiles(path=copied)).audit.check().splits["train"]
    assert (counts.overlapping_aspects, counts.aspects_inside_words) == (2, 1)

    def check_footnotes(model, task):
        footnotes = " ".join(list_departures(runner, copied, f"model={model}", f"task={task}"))
        return "overlap an earlier one are not learned: 2" in footnotes, "count as missed: 1 of train" in footnotes

    assert [check_footnotes("umt", "mate"), check_footnotes("bart", "jmasa"), check_footnotes("bert", "masc")] == [
        (True, True),
        (False, True),
        (False, False),
    ]


def test_a_curriculum_without_images_is_not_run(runner):
    baseline_row, curriculum_row = (
        runner.plan("model=bert", "strategy=[none,coarse]", "data.images=false").tables[0].list_rows()
    )
    assert baseline_row.cells and not curriculum_row.cells and "data.images is false" in curriculum_row.not_run


def test_released_face_text_reaches_no_extraction_task(runner, copied, tmp_path):
    (copied / "f.json").write_text(json.dumps({image.name: "cat smiles" for image in (copied / "images").iterdir()}))
    (tmp_path / "mine.py").write_text(
        "import mabsa\nmabsa.model('mine', tasks=['masc', 'mate'], needs=['faces'])(print)"
    )
    files = [f"plugins={tmp_path}/mine.py", f"datasets.small.faces={copied}/f.json"]
    reads = {c.task: c.features["faces"].reads for c in runner.plan("model=mine", *files, data=copied).cells.values()}
    assert reads == {"masc": ("faces",), "mate": ("image",)}


def test_unreadable_images_are_listed_and_counted_and_get_zeros_and_the_highest_noise(runner, copied, small):
    unreadable_names = list_image_names(copied, "train")[:3]
    truncated, empty, missing = (copied / "images" / name for name in unreadable_names)
    truncated.write_bytes(truncated.read_bytes()[:2000])
    empty.write_bytes(b"")
    missing.unlink()
    run = runner.run("model=res-target", "strategy=coarse", "train.epochs=1", "train.turns=1", data=copied)
    report_unreadable(runner.store, [run.cell])
    causes = {row["image"]: row["cause"] for row in read_csv(runner.out / "unreadable_images.csv")}
    assert causes == dict(zip(unreadable_names, ["image file is truncated", "not an image", "missing"]))
    assert run.noise["coarse"][:3] == [max(run.noise["coarse"][3:])] * 3
    for example in run.trainer.batches.examples:
        assert np.any(example.array("grid")) == (example.post.image not in unreadable_names)
    runner.finish(run)
    assert {"1 of 24 train posts have no image", "2 of 24 train posts have an image that cannot be read"} <= set(
        map(str, runner.store.list_departures(runner.store.get(run.cell.id)))
    )

    shutil.copytree(small / "images", copied / "images", dirs_exist_ok=True)
    report_unreadable(runner.store, runner.prepare(runner.plan("model=res-target", data=copied)))
    assert not (runner.out / "unreadable_images.csv").exists()


def test_a_split_of_mostly_unreadable_images_stops_the_sweep(runner, copied):
    for name in list_image_names(copied, "test")[:5]:
        (copied / "images" / name).write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="5 of the 8 images of the test split of small cannot be read"):
        report_unreadable(runner.store, runner.prepare(runner.plan("model=res-target", data=copied)))


def test_an_image_that_is_replaced_during_a_sweep_is_not_cached_under_the_old_digest(runner, copied):
    path = copied / "images" / list_image_names(copied, "train")[0]
    Image.new("RGB", (9, 9), "teal").save(path)
    store = runner.store
    with store.lock():
        pending = prepare_sweep(runner.plan("model=res-target", data=copied), store)[0].pending
    Image.new("RGB", (9, 9), "pink").save(path)
    with pytest.raises(InputError, match=f"{path.name} has changed since the sweep started"):
        extract_in_process(pending, torch.device("cpu"), Registry())
    Image.new("RGB", (9, 9), "teal").save(path)
    runner.prepare(runner.plan("model=res-target", data=copied))
    assert runner.work.pending.count_by_extractor()["grid"] >= 1


@pytest.mark.parametrize(("model", "key"), [("bert", "encoder"), ("memnet", "features.vectors")])
def test_a_local_network_that_is_replaced_during_a_sweep_is_refused(runner, tmp_path, model, key):
    directory = shutil.copytree(hub.fetch(SMALL_BERT), tmp_path / "network")
    planned = runner.plan(f"model={model}", f"{key}={directory}")
    (directory / "config.json").write_text((directory / "config.json").read_text() + "\n")
    with pytest.raises(InputError, match="network has changed since the sweep was planned"):
        runner.start(*runner.prepare(planned))
