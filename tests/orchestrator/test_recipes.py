"""Published rows follow their authors' code, and tables footnote what still differs."""

import pytest
from PIL import Image

from orchestrator.planning import features
from orchestrator.planning.datasets import Dataset, digest_images, open_dataset, open_extra
from orchestrator.settings.catalog import load_benchmarks
from orchestrator.settings.schema import DatasetFiles
from orchestrator.settings.sweeps import load_sweep
from orchestrator.workflows.noise import score_noise
from tests.support import plan_tables, read_csv
from trials.cells.settings import TrainingConfig
from trials.curriculum.sampler import CurriculumSampler
from trials.data.dataset import SPLITS
from trials.errors import InputError
from trials.experiment.inputs import CellInputs
from trials.storage.digests import digest_file
from trials.training.optimizers import compute_rate_factor


@pytest.fixture
def plan_shipped(tmp_path, monkeypatch):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path))

    def plan(name, *overrides):
        tables = load_sweep(name, ["seed=1", "dataset=twitter2015", *overrides])
        return list(plan_tables(tables, tmp_path, allow_missing=True).cells.values())

    return plan


def test_a2iis_table_selects_turns_as_each_baseline_does_and_m2dfs_tables_by_f1(plan_shipped):
    select_by = {cell.model: cell.train.select_by for cell in plan_shipped("a2ii/table2")}
    by_accuracy = {"bert", "tombert", "saliencybert", "esafn", "fite", "fite-de", "vlp-mabsa"}
    assert {model for model, rule in select_by.items() if rule == "accuracy"} == by_accuracy
    assert {model for model, rule in select_by.items() if rule == "last"} == {"capbert", "capbert-de"}
    cells = [cell for name in ("m2df/table5", "m2df/table6") for cell in plan_shipped(name)]
    assert {cell.train.select_by for cell in cells} == {"f1"}
    assert {cell.model for cell in cells if not cell.train.shuffle} == {"capbert", "fite"}
    assert {cell.model for cell in cells if cell.train.schedule == "squared"} == {"tombert", "itm"}


def test_the_squared_schedule_is_the_authors_loop_times_their_optimizer():
    train = TrainingConfig(optimizer="bertadam", schedule="squared", warmup=0.1)
    rates = [compute_rate_factor(train, 100, step) for step in (0, 5, 10, 50, 90)]
    assert rates == pytest.approx([0, 0.25, 0.81, 0.25, 0.01])


@pytest.mark.parametrize(("select_by", "expected_turn"), [("f1", 1), ("accuracy", 2), ("last", 3)])
def test_select_by_decides_the_tested_turn_and_dev_score_stays_macro_f1(runner, select_by, expected_turn):
    run = runner.run("model=memnet", "train.epochs=3", "train.turns=3", f"train.select_by={select_by}")
    scores = iter([(60, 50), (70, 40), (65, 45)])
    run._score_dev = lambda: dict(zip(("accuracy", "macro_f1"), next(scores)))
    result = runner.finish(run)
    assert (result.best_turn, result.dev_score) == (expected_turn, [50, 40, 45][expected_turn - 1])


def test_without_shuffling_each_pass_follows_the_file():
    sampler = CurriculumSampler(5, {}, batch_size=2, total_steps=6, shuffle=False)
    assert [sorted(sampler.draw()) for _ in range(6)] == [[0, 1], [2, 3], [4]] * 2


def test_a_difference_from_the_authors_code_is_footnoted_only_beside_published_numbers(plan_shipped):
    def has_crop_footnote(sweep):
        return any(
            "random crop" in text for cell in plan_shipped(sweep, "model=tombert") for text in map(str, cell.departures)
        )

    assert has_crop_footnote("a2ii/table2") and not has_crop_footnote("robustness")


def test_gold_aspects_reach_fine_noise_only_on_request_and_only_for_training_posts(runner):
    def list_fine_text_inputs(*overrides):
        plan = runner.plan("model=bart", "strategy=fine", *overrides)
        (cell,) = plan.cells.values()
        corpus = plan.corpora[cell.corpora["dataset"]]
        requests = CellInputs(cell, {"dataset": corpus}, runner.store.workspace.cache).iter_required_features()
        return [posts for feature, posts, _ in requests if "aspects" in feature.reads], corpus

    assert list_fine_text_inputs()[0] == []
    posts, corpus = list_fine_text_inputs("features.fine_terms=aspects")
    assert posts == [corpus.splits["train"]]
    with pytest.raises(InputError, match="also scores dev and test posts"):
        score_noise(runner.data, ["features.fine_terms=aspects"])


def test_only_the_released_row_of_controls_uses_gold_aspects(plan_shipped):
    cells = [cell for cell in plan_shipped("controls", "model=umt") if cell.noise]
    reads = {(cell.curriculum.admit, cell.noise["fine"].text.settings["of"]) for cell in cells}
    assert reads == {("noise", "phrases"), ("quantile", "aspects")}


def test_each_rcnn_has_its_own_checkpoint(plan_shipped, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "is_installed", lambda package: True)
    (tmp_path / "mask.pkl").write_text("weights")
    cells = plan_shipped("m2df/table10", f"features.mask_rcnn_checkpoint={tmp_path}/mask.pkl")
    mask, faster = (cell.noise["fine"].image.after.settings["checkpoint"] for cell in cells)
    assert mask == f"{tmp_path}/mask.pkl" and "faster_rcnn_R_50_FPN_3x" in faster


def test_a_benchmark_with_a_resized_image_is_a_departure_for_models_that_read_images(runner, copied, monkeypatch):
    names = {split: {row["image"] for row in read_csv(copied / f"{split}.csv")} for split in SPLITS}
    digests = {
        split: digest_images({name: digest_file(copied / "images" / name) for name in names[split]}) for split in SPLITS
    }
    pinned = load_benchmarks()["twitter2015"].model_copy(update={"image_digests": digests})
    monkeypatch.setitem(load_benchmarks(), "twitter2015", pinned)
    monkeypatch.setattr(Dataset, "benchmark", "twitter2015")

    def list_image_departures(model):
        (cell,) = runner.plan(f"model={model}", data=copied).cells.values()
        return [text for text in map(str, cell.departures) if text.startswith("The images")]

    assert list_image_departures("tombert") == []
    path = copied / "images" / min(names["dev"])
    Image.open(path).resize((64, 64)).save(path)
    assert list_image_departures("tombert") == ["The images are not the published files, in the splits dev"]
    assert list_image_departures("bert") == []


def test_data_check_counts_unreadable_images_apart_from_missing_ones(copied):
    first, second, third, *_ = dict.fromkeys(row["image"] for row in read_csv(copied / "dev.csv"))
    (copied / "images" / first).write_text("<html>Not found</html>")
    (copied / "images" / second).write_bytes((copied / "images" / second).read_bytes()[:2000])
    (copied / "images" / third).unlink()
    splits = open_dataset("mine", DatasetFiles(path=copied)).audit.check().splits
    assert [(counts.unreadable_images, counts.missing_images) for counts in splits.values()] == [(0, 0), (2, 1), (0, 0)]


def test_the_relation_corpus_as_published_is_refused_with_what_to_add(tmp_path):
    path = tmp_path / "textimage.csv"
    path.write_bytes(b"tweet_id,text_is_represented,image_adds,image_adds_text_repr,,,\r\n12,0,1,0,,,\r\n")
    with pytest.raises(InputError, match=r"no text.*column `tweet`.*T<tweet_id>\.jpg"):
        open_extra("relations", DatasetFiles(path=path))
