"""What users bring: VLP-MABSA's checkpoint, regions, word vectors and the relation modules' corpora."""

import json
import shutil
from contextlib import nullcontext
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from transformers import AutoModel

from orchestrator.workflows.export import export_cell
from tests.support import read_csv, write_csv
from trials.blocks.vlp_checkpoint import VlpCheckpoint
from trials.cells.settings import CheckpointConfig
from trials.errors import InputError
from trials.experiment.predictor import Predictor
from trials.networks import hub
from trials.networks.pretrained import load_network


@pytest.fixture(scope="module")
def regions(small, tmp_path_factory):
    directory = tmp_path_factory.mktemp("regions")
    rng = np.random.default_rng(0)
    (directory / "_att").mkdir()
    for image in (small / "images").iterdir():
        np.savez(directory / "_att" / f"{image.stem}.npz", feat=rng.random((36, 2048), np.float32))
    return directory


@pytest.fixture(scope="module")
def state():
    """One layer a stack, under the checkpoint's names. Each tensor is filled with a number of its own."""
    bart = load_network(AutoModel, "facebook/bart-base", encoder_layers=1, decoder_layers=1)
    shapes = {f"encoder.{name}": tensor.shape for name, tensor in bart.encoder.state_dict().items()}
    shapes |= {f"span_decoder.decoder.{name}": tensor.shape for name, tensor in bart.decoder.state_dict().items()}
    shapes |= {"encoder.embed_images.linear.weight": (768, 2048), "encoder.embed_images.linear.bias": (768,)}
    for n in (0, 3):
        shapes |= {f"span_decoder.encoder_mlp.{n}.weight": (768, 768), f"span_decoder.encoder_mlp.{n}.bias": (768,)}
    shapes |= {"senti_decoder.senti_head.dense.bias": (768,)}
    table = torch.arange(50289.0)[:, None].expand(-1, 768)
    return {"span_decoder.mapping": torch.tensor([0, 2, 50280, 50281])} | {
        k: table if "embed_tokens" in k else torch.tensor(-n / 8).expand(s) for n, (k, s) in enumerate(shapes.items())
    }


def start_from_checkpoint(runner, regions, path, state):
    torch.save(state, path)
    return runner.run("model=vlp-mabsa", "task=jmasa", f"checkpoint={path}", f"datasets.small.regions={regions}")


def test_the_checkpoint_fills_the_model(runner, regions, state, tmp_path):
    run = start_from_checkpoint(runner, regions, tmp_path / "pytorch_model.bin", state)
    model = run.model
    assert model.project.weight.equal(state["encoder.embed_images.linear.weight"])
    assert model.mlp[3].bias.equal(state["span_decoder.encoder_mlp.3.bias"])
    assert model.encoder.layers[0].feed_forward.up.weight.equal(state["encoder.layers.0.fc1.weight"])
    assert model.decoder.layers[0].cross.key.bias.equal(state["span_decoder.decoder.layers.0.encoder_attn.k_proj.bias"])
    assert (model.words.weight[7, 0], model.image_tokens[:, 0].tolist()) == (7, [50271, 50272])
    assert (model.polarities[:, 0].tolist(), model.task_token[0, 0]) == ([50279, 50278, 50277], 50276)
    assert not any("VLP" in departure or "bottom-up" in departure for departure in map(str, run.cell.departures))


@pytest.mark.parametrize(
    ("size", "separator", "positive", "task"),
    [(50295, 50287, 50276, 50288), (50288, 50280, 50276, 50281), (50289, 50280, 50276, 50281), (50290, 9, None, None)],
)
def test_each_release_of_the_checkpoint_gives_its_own_rows(tmp_path, size, separator, positive, task):
    state = {"encoder.embed_tokens.weight": torch.arange(float(size))[:, None]}
    torch.save(state | {"span_decoder.mapping": torch.tensor([0, 2, separator - 1, separator])}, tmp_path / "m.bin")
    with nullcontext() if positive else pytest.raises(InputError, match="fits no release"):
        rows = torch.zeros(2, 1)
        VlpCheckpoint(tmp_path / "m.bin").load_tokens(rows, "POS", "AESC")
        assert rows.flatten().tolist() == [positive, task]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("encoder.layers.0.fc1.bias", None, "lacks encoder.layers.0.fc1.bias"),
        ("encoder.layers.0.fc1.bias", torch.zeros(3), "has shape"),
        ("encoder.layers.7.fc1.bias", torch.zeros(3), "no place for"),
        ("hook", print, "not a file of plain tensors"),
    ],
)
def test_another_layout_is_refused(runner, regions, state, tmp_path, name, value, message):
    with pytest.raises(InputError, match=message):
        start_from_checkpoint(
            runner, regions, tmp_path / "m.bin", {k: v for k, v in (state | {name: value}).items() if v is not None}
        )


def test_glove_is_read_from_its_archive(runner, tmp_path):
    directory = tmp_path / "glove"
    directory.mkdir()
    with ZipFile(directory / hub.GLOVE_ARCHIVE, "w") as archive:
        archive.writestr(
            "glove.twitter.27B.25d.txt", "".join(f"{w}{f' {n}' * 25}\n" for n, w in enumerate(['"', "null", "the"]))
        )
    example = runner.run(
        "model=memnet", f"features.vectors={directory}", "features.vector_width=25"
    ).trainer.batches.examples[0]
    assert example.array("vectors")[:, 0].tolist() == [2 * (word.lower() == "the") for word in example.post.words]


REGION_BOXES = [[100 * index, 0, 100 * (index + 1), 100] for index in range(10)]


def write_relation_corpora(directory, label):
    """Write both corpora, with `label` as the relevance and as the index of the matching region. Return overrides."""
    rows = read_csv(directory / "train.csv")[:6]
    for index, row in enumerate(rows):
        shutil.copy(directory / "images" / row["image"], directory / "images" / f"T{index}.jpg")
    labels = {"text_is_represented": 1 - label, "image_adds": label}  # opposite, so that swapped columns fail
    write_csv(directory / "r.csv", [{"tweet_id": n, "tweet": row["text"]} | labels for n, row in enumerate(rows)])
    match = {"sentence": "a $T$", "aspect": "cat", "relation": label, "boxes": [REGION_BOXES[label]]}
    (directory / "m.json").write_text(json.dumps({n: match | {"iid": f"T{n}.jpg"} for n in range(len(rows))}))
    (directory / "regions").mkdir(exist_ok=True)
    region_features = np.random.default_rng(0).normal(size=(64, len(REGION_BOXES)))
    for image in (directory / "images").iterdir():
        np.savez(directory / "regions" / f"{image.name}.npz", x=region_features, bbox=REGION_BOXES)
    return [
        f"extras.relations.path={directory}/r.csv",
        f"extras.matching.path={directory}/m.json",
        f"extras.matching.regions100={directory}/regions",
        f"datasets.small.regions100={directory}/regions",
    ]


def test_the_matching_corpus_trains_beside_a_dataset_with_other_classes(runner, rated, tmp_path):
    data = shutil.copytree(rated, tmp_path / "data")
    overrides = ["model=itm", "datasets.small.classes=[1,2,3,4,5]", "train.epochs=1", "train.turns=1"]
    run = runner.run(*overrides, *write_relation_corpora(data, 1), data=data)
    relevance = run.model.relevance[-1].weight.clone()
    runner.finish(run)
    assert run.model.auxiliary == "matching" and not run.model.relevance[-1].weight.equal(relevance)


@torch.no_grad()
def compute_label_probability(run, part):
    """Return the mean probability of label 1 against label 0 that `part` gives on the training posts."""
    model = run.model.eval()
    batch = run.trainer.batches[range(len(run.trainer.batches))]
    if part == "relation":  # JML's frozen relation network has scored the posts already
        return float(batch["image_adds"].mean())
    logits = []
    if part == "relevance":
        model.relevance.register_forward_hook(lambda module, inputs, output: logits.append(output))
        model(batch)
    else:
        attention = model.match.attention
        projections = {}
        attention.query.register_forward_hook(lambda module, inputs, output: projections.update(query=output))
        attention.key.register_forward_hook(lambda module, inputs, output: projections.update(key=output))
        model(batch)
        queries = projections["query"]
        keys = projections["key"].view(len(queries), len(REGION_BOXES), -1)
        logits.append((keys[:, :2] * queries[:, None]).mean(-1))
    return float(logits[0].softmax(-1)[:, 1].mean())


@pytest.mark.parametrize(
    ("model", "part"), [("rpbert", "relevance"), ("jml", "relation"), ("itm", "relevance"), ("itm", "match")]
)
def test_a_relation_module_learns_from_its_corpus(runner, copied, model, part):
    """ITM's match goes on learning from the boxes where M2DF replaces its relevance."""

    def train_on_label(label):
        overrides = write_relation_corpora(copied, label)
        if model == "jml":
            overrides.append("stage_epochs=10")
        if part == "match":
            overrides.append("relation=false")
        task = "masc" if model == "itm" else "jmasa"
        overrides.append(f"train.epochs={10 if model == 'itm' else 1}")  # ITM's auxiliary rate is a tenth of train.lr
        run = runner.run(f"model={model}", f"task={task}", "train.turns=1", *overrides, data=copied)
        assert not any("from the task alone" in departure for departure in map(str, run.cell.departures))
        run.train(CheckpointConfig())
        return compute_label_probability(run, part)

    assert train_on_label(0) < train_on_label(1)


def test_a_model_trained_on_imported_captions_says_what_it_needs(runner, copied, tmp_path):
    (copied / "c.json").write_text(json.dumps({image.name: "a cat" for image in (copied / "images").iterdir()}))
    run = runner.run("model=capbert", "train.epochs=1", f"datasets.small.captions={copied}/c.json", data=copied)
    runner.finish(run)
    export_cell(runner.out, run.cell.id, tmp_path / "model")
    predictor = Predictor(tmp_path / "model")
    post = {"text": "a fine cat", "image": "1.jpg", "aspects": ["cat"]}
    with pytest.raises(InputError, match="or a 'caption' column"):
        predictor.predict([post])
    assert predictor.predict([post | {"caption": "a cat"}])[0]["aspects"][0]["start"] == 7
