"""A²II's selector and ablations, and the InstructBLIP loader."""

import json
import shutil

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, InstructBlipForConditionalGeneration

from trials.blocks.instructions import INSTRUCTIONS, QFormer, with_fast_layers
from trials.features.vision import Patches
from trials.modeling.setup import Setup
from trials.networks import hub
from trials.networks.pretrained import load_network


@pytest.fixture
def start_run(runner, instructblip):
    vision = [f"qformer={instructblip}", f"features.vision={instructblip}", "features.vision_side=56"]
    return lambda *settings: runner.run("model=a2ii", "fusion=pretrained", *vision, *settings)


def get_two_aspect_batch(run):
    examples = run.trainer.batches.examples
    first = next(n for n in range(len(examples)) if examples[n].index == examples[n + 1].index)
    return run.trainer.batches[[first, first + 1]]


@pytest.mark.parametrize("selector", ["learned", "frozen"])
def test_only_the_learned_selector_gets_a_gradient(start_run, selector):
    run = start_run(f"selector={selector}")
    run.model.loss(get_two_aspect_batch(run)).backward()
    gradient = run.model.selector.weight.grad
    assert gradient.abs().sum() > 0 if selector == "learned" else gradient is None
    assert run.model.project.weight.grad.abs().sum() > 0


@torch.no_grad()
def describe_model(run):
    model = run.model.eval()
    batch = get_two_aspect_batch(run)
    weights = model.state_dict()
    prompts = {name: model.answerer.tokenizer.decode(prompt["ids"][0]) for name, prompt in batch["prompts"].items()}
    fused = model.fuse(batch)[0]
    return {
        "query": batch["query"]["ids"].tolist(),
        "aspects differ": not torch.allclose(fused[0], fused[1], atol=1e-6),
        "qformer": [float(weight.sum()) for name, weight in weights.items() if name.startswith("qformer.")],
        "others": [float(weight.sum()) for name, weight in weights.items() if not name.startswith("qformer.")],
        "prompts": {n: [i for i, text in INSTRUCTIONS.items() if text in prompt] for n, prompt in prompts.items()},
        "sentence": {prompt.partition("Sentence:")[2].partition("</s>")[0] for prompt in prompts.values()},
    }


def test_each_ablation_changes_what_it_names_and_nothing_else(start_run):
    baseline = describe_model(start_run())
    assert baseline["aspects differ"]
    assert baseline["prompts"] == {"related": ["related"], "unrelated": ["unrelated"]}

    def get_changes(setting):
        return {name: value for name, value in describe_model(start_run(setting)).items() if value != baseline[name]}

    assert get_changes("query=post").keys() == {"query", "aspects differ"}
    assert get_changes("fusion=fresh").keys() == {"qformer"}
    assert get_changes("selector=none") == {"prompts": {"related": ["related"]}}
    assert get_changes("instruction=false") == {"prompts": {"none": []}}


@torch.no_grad()
def test_the_loader_needs_only_its_shards_and_matches_the_real_class(instructblip, tmp_path):
    directory = shutil.copytree(instructblip, tmp_path / "part")
    unneeded = set(hub.list_shards(directory, ())) - set(hub.list_shards(directory, hub.VISION + hub.QFORMER))
    for shard in unneeded:
        (directory / shard).unlink()
    reference = InstructBlipForConditionalGeneration.from_pretrained(instructblip).eval()
    qformer = QFormer(Setup("masc", {"patches": [17, 32]}, [], []), str(directory), 4, pretrained=True).eval()
    pixels = torch.randn(2, 3, 56, 56)
    ids = torch.tensor([[101, 4937, 102], [101, 3899, 102]])
    patches = Patches(torch.device("cpu"), str(directory), 56).network(pixel_values=pixels).last_hidden_state
    actual = reference.language_projection(qformer({"ids": ids, "mask": torch.ones_like(ids)}, patches))
    assert unneeded
    torch.testing.assert_close(actual, reference.get_image_features(pixels, ids, torch.ones_like(ids)).pooler_output)


@torch.no_grad()
def test_the_quickened_t5_gives_the_same_logits():
    network = load_network(AutoModelForSeq2SeqLM, "google/flan-t5-small")
    ids = torch.tensor([[37, 1712, 19, 248, 1]])
    assert not network.use_kernels
    expected = network(ids, decoder_input_ids=ids).logits
    torch.testing.assert_close(
        with_fast_layers(network)(ids, decoder_input_ids=ids).logits, expected, atol=1e-3, rtol=1e-3
    )


def test_a_missing_tensor_is_refused(instructblip, tmp_path):
    directory = shutil.copytree(instructblip, tmp_path / "part")
    index = json.loads((directory / hub.INDEX).read_text())
    shard = index["weight_map"]["qformer.embeddings.word_embeddings.weight"]
    index["weight_map"] = {name: file for name, file in index["weight_map"].items() if file != shard}
    (directory / hub.INDEX).write_text(json.dumps(index))
    with pytest.raises(RuntimeError, match="word_embeddings"):
        QFormer(Setup("masc", {"patches": [17, 32]}, [], []), str(directory), 4, pretrained=True)


@torch.no_grad()
def test_the_loss_weighs_each_instructions_own_loss(start_run):
    run = start_run()
    model = run.model.eval()
    batch = get_two_aspect_batch(run)
    visual, weights = model.fuse(batch)
    related, unrelated = (
        model.answerer.compute_losses(visual, batch["prompts"][n], batch["label"]) for n in INSTRUCTIONS
    )
    torch.testing.assert_close(model.loss(batch), (weights[:, 0] * related + weights[:, 1] * unrelated).mean())
