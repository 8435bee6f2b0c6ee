"""Every model on every one of its tasks. A new recipe is tested here without being named."""

import shutil
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from PIL import Image
from skimage import data

from orchestrator.settings.catalog import load_recipes
from orchestrator.workflows.export import export_cell
from tests.support import ROOT, compute_missing, parse_lines
from trials.blocks.pointer import PointerModel
from trials.cells.scoring import MAIN_SCORE, score
from trials.cells.settings import CheckpointConfig, TrainingConfig
from trials.data.corpus import Corpus
from trials.data.post import POLARITIES, Aspect, Post
from trials.experiment.predictor import Predictor
from trials.modeling.batches import Batches
from trials.modeling.model import Model
from trials.training.evaluation import Evaluator
from trials.training.trainer import Trainer

SHIPPED = {
    name: recipe for name, recipe in load_recipes().items() if (ROOT / "configs" / "models" / f"{name}.yaml").exists()
}
PAIRS = [(name, task) for name, recipe in SHIPPED.items() for task in recipe.tasks]
STARS = ("1", "2", "3", "4", "5")
CASES = [
    *((name, task, STARS if "classes" in SHIPPED[name].supports else POLARITIES) for name, task in PAIRS),
    *(
        pytest.param(name, task, POLARITIES, marks=pytest.mark.slow)
        for name, task in PAIRS
        if "classes" in SHIPPED[name].supports
    ),
]
VISUAL_FEATURES = {"grid", "regions", "regions100", "pixels", "patches", "objects", "caption", "description", "faces"}
TEXT_ONLY = {"bert", "bart", "span", "d-gcn", "ae-lstm", "memnet", "ram"}
POST_INDICES = [0, 1, 2, 5]


def create_image_corpus(directory, classes):
    """Three posts with the same words, of which only the image determines the class."""
    image_names = ("chelsea", "coffee", "astronaut")
    for name in image_names:
        Image.fromarray(getattr(data, name)()).save(directory / f"{name}.jpg")
    words = ("the", "view", "today")
    corpus = Corpus(
        {"train": [Post(words, name, (Aspect(1, 2, polarity),)) for name, polarity in zip(image_names, classes[-3:])]}
    )
    corpus.add_files("image", {name: directory / f"{name}.jpg" for name in image_names})
    return corpus


def test_every_architecture_has_a_recipe():
    files = {path.stem for path in (ROOT / "trials" / "models").glob("[!_]*.py")}
    assert files == {recipe.architecture for recipe in SHIPPED.values()}
    assert {name for name, recipe in SHIPPED.items() if not VISUAL_FEATURES & set(recipe.needs)} == TEXT_ONLY


@pytest.mark.parametrize(
    ("name", "task", "classes"), CASES, ids=lambda value: value if type(value) is str else len(value)
)
def test_model(runner, rated, instructblip, tmp_path, name, task, classes):
    """One trained model serves all the checks, since training is their cost."""
    overrides = [f"model={name}", f"task={task}", "train.epochs=1", "train.turns=1"]
    if name == "instructblip":
        overrides += ["profile=paper", f"instructblip={instructblip}", f"features.vision={instructblip}"]
        overrides += ["features.vision_side=56"]
    run = runner.run(*overrides, f"datasets.small.classes={list(classes)}", data=rated if classes == STARS else None)
    posts = run.trainer.batches.examples[0].source.select_posts(POST_INDICES)
    assert {aspect.polarity for post in posts.posts for aspect in post.aspects} & set(classes[-2:])
    if "class_weights" in SHIPPED[name].supports and task != "mate":
        assert_weights_classes(run.model, posts)
    if SHIPPED[name].train["epochs"]:  # a zero-shot model is never trained
        assert_overfits(run, posts, task)
    if task == "jmasa":
        classifier = deepcopy(run.model).convert_to_classifier()
        assert score("masc", Evaluator(classifier, posts).predict())["accuracy"] == 100
    assert_batch_independent(run.model, run.test)
    assert_uses_images(
        run.model, posts, expected=name not in TEXT_ONLY and (run.cell.architecture, task) != ("tandem", "mate")
    )
    assert_reads_long_post(run.model, posts)
    assert_exports(runner, run, tmp_path / "model")
    if name not in TEXT_ONLY and task == SHIPPED[name].tasks[-1] and SHIPPED[name].train["epochs"]:
        image_corpus = create_image_corpus(tmp_path, classes)
        image_posts = replace(posts, posts=image_corpus.splits["train"], corpus=image_corpus)
        compute_missing(image_posts)
        assert_overfits(run, image_posts, task)
    assert_steps_without_synchronizing(run.model, posts)


def assert_overfits(run, posts, task):
    rate = run.cell.train.lr * 2
    settings = TrainingConfig(
        epochs=200, lr=rate, head_factor=run.cell.train.head_factor, schedule="constant", clip_norm=1
    )
    trainer = Trainer(run.model, posts, settings.model_copy(update={"precision": "float32"}), seed=0)
    evaluator = Evaluator(run.model, posts)
    assert len({aspect.polarity for post in posts.posts for aspect in post.aspects}) > 1
    for _ in range(40):
        trainer.run([list(range(len(trainer.batches)))] * 5)
        if score(task, evaluator.predict(validating=True))[MAIN_SCORE[task]] == 100:
            return
    pytest.fail(f"it did not learn these few posts: {evaluator.predict()}")


@torch.no_grad()
def assert_weights_classes(model, posts):
    """The weight of a class changes the loss exactly if the batch has that class."""
    posts = posts.select_posts([0, 1])
    batches = Batches(model.eval(), posts)
    batch = batches[range(len(batches))]

    def compute_loss(class_weights):
        for module in model.modules():
            if isinstance(module, Model):
                module.class_weights = class_weights
        return float(model.loss(batch))

    weighted = [compute_loss(1 + 1e6 * row) for row in torch.eye(len(model.classes))]
    unit_weighted = compute_loss(torch.ones(len(model.classes)))
    unweighted = compute_loss(None)
    assert unit_weighted == unweighted
    changed = {name for name, loss in zip(model.classes, weighted) if loss != unweighted}
    assert changed == {aspect.polarity for post in posts.posts for aspect in post.aspects}


@torch.no_grad()
def assert_batch_independent(model, posts):
    model.eval().validating = False
    batches = Batches(model, posts.remove_labels(model.task, model.classes))
    for n, batched in enumerate(model.predict(batches[range(len(batches))])):
        (single,) = model.predict(batches[[n]])
        assert [span[:3] for span in single] == [span[:3] for span in batched]
        assert [span.confidence for span in single] == pytest.approx([g.confidence for g in batched], abs=1e-3)


@torch.no_grad()
def assert_uses_images(model, posts, expected):
    image_names = posts.corpus.list_image_names(["train"])
    losses = set()
    for shift in (0, 7, 13):
        shifted = replace(
            posts, posts=[replace(post, image=image_names[n + shift]) for n, post in zip(POST_INDICES, posts.posts)]
        )
        compute_missing(shifted)
        batches = Batches(model, shifted)
        losses.add(float(model.loss(batches[range(len(batches))])))
    assert (len(losses) > 1) == expected


@torch.no_grad()
def assert_reads_long_post(model, posts):
    """The post is longer than the model's input. The word after its last aspect must reach loss and prediction."""
    losses = []
    for opinion in ("awful", "wonderful"):
        words = ("so",) * (600 if isinstance(model, PointerModel) else 200) + ("the", "cat", "looked", opinion)
        aspect = Aspect(len(words) - 3, len(words) - 2, model.classes[0])
        long_posts = replace(posts, posts=[replace(posts.posts[0], words=words, aspects=(aspect,))])
        compute_missing(long_posts)
        batches = Batches(model, long_posts)
        (last,) = [n for n, example in enumerate(batches.examples) if example.end == len(words)]
        assert batches.examples[last].term == "cat"
        losses.append(float(model.loss(batches[[last]])))
    assert losses[0] != losses[1] or "ResTarget" in type(model).__name__  # which reads only the aspect
    evaluator = Evaluator(model, long_posts)
    assert {n for e in evaluator.batches.examples for n in range(e.offset, e.end)} >= set(
        range(aspect.start - 5 if model.task == "masc" else 0, len(words))
    )
    if model.task == "masc":
        assert [span[:2] for span in evaluator.predict()[0].predicted] == [aspect[:2]]


def assert_steps_without_synchronizing(model, posts):
    """The meta device holds no values and refuses tensors from the CPU, so it stands in for a GPU in these two ways."""
    batches = Batches(model, posts)
    batches.collate.device = torch.device("meta")
    model.to("meta").train().loss(batches[range(len(batches))]).backward()
    assert any(weight.grad is not None for weight in model.parameters())


def assert_exports(runner, run, directory):
    run.train(CheckpointConfig())
    run.finish(CheckpointConfig())
    export_cell(runner.out, run.cell.id, directory)
    predictor = Predictor(directory.rename(directory.with_name("moved")))
    posts = run.test.posts
    records = parse_lines(run.files.predictions)
    inputs = [
        {
            "text": post.text,
            "image": str(runner.data / "images" / post.image),
            "aspects": [*map(post.get_term, post.aspects)],
        }
        for post in posts
    ]
    for post, record, prediction in zip(posts, records, predictor.predict(inputs), strict=True):
        expected = [(" ".join(post.words[start:end]), polarity) for start, end, polarity in record["predicted"]]
        assert [(aspect["text"], aspect["polarity"]) for aspect in prediction["aspects"]] == expected
        assert all(post.text[aspect["start"] : aspect["end"]] == aspect["text"] for aspect in prediction["aspects"])
    shutil.rmtree(directory.with_name("moved"))
