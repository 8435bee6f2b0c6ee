"""What is particular to `tandem`. The registry test covers the rest."""

import json

import pytest
import sentencepiece
import torch
from transformers import DebertaV2Config, DebertaV2Model

import mabsa
from tests.support import read_csv, write_csv
from trials.training.weights import copy_weights


@pytest.fixture
def tandem_settings(small, tmp_path):
    texts = {path.name: f"a picture{' of something' * (n % 3)}" for n, path in enumerate((small / "images").iterdir())}
    (tmp_path / "descriptions.json").write_text(json.dumps(texts))
    return ["model=tandem", "train.turns=1", f"datasets.small.descriptions={tmp_path / 'descriptions.json'}"]


@pytest.mark.parametrize("question", [False, True])
def test_the_classifier_reads_the_post_with_one_aspect_marked_and_then_the_description(
    runner, tandem_settings, question
):
    run = runner.run(*tandem_settings, "task=masc", f"question={question}")
    classifier = run.model.classifier
    batches = run.trainer.batches
    batch = batches[range(len(batches))]
    posts, aspect_indices = (batch["spans"][..., 1] > 0).nonzero().T
    text, aspect_mask = classifier.build_inputs(batch, posts, batch["spans"][posts, aspect_indices])
    tokenizer = classifier.encoder.pieces.tokenizer
    for row, (example, aspect_index) in enumerate(zip((batches.examples[n] for n in posts), aspect_indices)):
        words = example.post.words
        start, end, _ = example.post.aspects[aspect_index]
        marked = " ".join([*words[:start], "{", *words[start:end], "}", *words[end:]])
        if question:
            marked = f"What is the sentiment towards {' '.join(words[start:end])} in this post? {marked}"
        expected = tokenizer(marked, example.text("description"))
        assert text["ids"][row, text["mask"][row]].tolist() == expected["input_ids"]
        assert text["segments"][row, text["mask"][row]].tolist() == expected["token_type_ids"]
        assert tokenizer.decode(text["ids"][row, aspect_mask[row]]) == " ".join(["{", *words[start:end], "}"])


def test_each_component_keeps_its_own_best_turn(runner, tandem_settings):
    run = runner.run(*tandem_settings, "task=jmasa", "train.turns=3", "train.epochs=3")
    scripted = iter([(10, 90), (30, 50), (20, 70)])
    score_dev = run._score_dev
    weights_by_turn = []

    def score_with_scripted_components():
        weights_by_turn.append(copy_weights(run.model))
        return score_dev() | dict(zip(("mate_f1", "masc_accuracy"), next(scripted, ())))

    run._score_dev = score_with_scripted_components
    result = runner.finish(run)
    for name, tensor in run.model.state_dict().items():
        assert tensor.equal(weights_by_turn[1 if name.startswith("extractor.") else 0][name]), name
    assert result.best_turn == 2
    mabsa.export(runner.out, to=runner.out / "model")
    captions = tandem_settings[-1].partition("=")[2]
    assert mabsa.evaluate(runner.out / "model", on=runner.data / "dev.csv", captions=captions)["f1"] == result.dev_score
    assert 0 < result.test["accuracy"] <= 100


def test_it_reads_no_picture_where_it_needs_none(runner):
    cells = runner.plan("model=tandem", "task=[mate,masc]", "grid.descriptions=[true,false]").cells.values()
    assert [(cell.task, cell.options["descriptions"]) for cell in cells if cell.features] == [("masc", True)]


def test_it_trains_on_posts_without_images(runner, tmp_path):
    for split in ("train", "dev", "test"):
        rows = read_csv(runner.data / f"{split}.csv")
        write_csv(
            tmp_path / f"{split}.csv", [{key: row[key] for key in ("text", "aspect", "polarity")} for row in rows]
        )
    run = runner.run("model=tandem", "task=masc", "train.turns=1", "train.epochs=1", data=tmp_path)
    assert not run.cell.features and runner.finish(run).test["accuracy"] > 0


def save_sentencepiece_model(texts, directory):
    """Write the two tokenizer files that DeBERTa-v3 ships. It has no `tokenizer.json`."""
    special_tokens = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    options = {f"{role}_piece": token for role, token in special_tokens.items()}
    options |= {f"{role}_id": index for index, role in enumerate(special_tokens)}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, "{ a picture of something }"] * 5),
        model_prefix=str(directory / "spm"),
        vocab_size=190,
        hard_vocab_limit=False,
        character_coverage=1.0,
        **options,
    )
    (directory / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))


def test_a_deberta_v3_trains_and_exports(runner, tandem_settings, tmp_path):
    """The network is tiny and random, with that family's relative attention and its lack of segments."""
    architecture = {
        "relative_attention": True,
        "position_buckets": 256,
        "pos_att_type": ["p2c", "c2p"],
        "type_vocab_size": 0,
    }
    architecture |= {"position_biased_input": False, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    directory = tmp_path / "deberta"
    DebertaV2Model(DebertaV2Config(vocab_size=200, **sizes, **architecture)).save_pretrained(directory)
    save_sentencepiece_model([row["text"] for row in read_csv(runner.data / "train.csv")], directory)
    run = runner.run(*tandem_settings, "task=jmasa", f"encoder={directory}", "train.lr=0.003", "train.epochs=30")
    scores = runner.finish(run).test
    mabsa.export(runner.out, to=tmp_path / "model")
    export_scores = mabsa.evaluate(
        tmp_path / "model", on=runner.data / "test.csv", captions=tmp_path / "descriptions.json"
    )
    assert export_scores["f1"] == scores["f1"] > 20


@pytest.mark.slow
def test_the_captioner_describes_the_images_that_come_without_a_description(runner, tandem_settings, tmp_path):
    from skimage import data, io

    runner.finish(runner.run(*tandem_settings, "task=masc", "features.captioner=HuggingFaceTB/SmolVLM-256M-Instruct"))
    mabsa.export(runner.out, to=tmp_path / "model")
    io.imsave(tmp_path / "1.jpg", data.chelsea())
    predictor = mabsa.Predictor(tmp_path / "model")
    post = {"text": "look at this", "aspects": ["this"]}
    descriptions = []
    prepare = predictor.model.prepare
    predictor.model.prepare = lambda example: (descriptions.append(example.text("description")), prepare(example))[1]
    predictor.predict([post | {"image": str(tmp_path / "1.jpg")}, post | {"caption": "mine"}, post])
    print(descriptions)
    assert "cat" in descriptions[0].lower() and descriptions[1:] == ["mine", ""]
