"""Each fast path against the plain computation."""

import itertools
import json
import shutil
from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn.functional import pad
from transformers import AutoModel

from tests.support import SMALL_BERT
from trials.blocks.bart import Decoder, Decoding, Encoder
from trials.blocks.crf import Crf
from trials.blocks.search import END, search
from trials.blocks.tagger import BertCrf
from trials.blocks.tags import Tags
from trials.blocks.text import TextEncoder
from trials.cells.settings import TrainingConfig
from trials.data.post import POLARITIES, Aspect
from trials.features.extractor import Item
from trials.features.vision import Grid
from trials.modeling.batches import Batches
from trials.modeling.setup import Setup
from trials.networks import hub
from trials.networks.dropout import apply_dropout
from trials.networks.pretrained import load_network
from trials.training.optimizers import Updater

TEXTS = ["Hi", "a tweet of middling length", "and one that goes on and on , for a good many more words than those " * 3]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", [SMALL_BERT, "FacebookAI/roberta-base"])
def test_unpadded_layers_give_the_states_and_gradients_of_transformers(name):
    setup = Setup("masc", {}, [], [])
    network = setup.load_network(AutoModel, name, num_hidden_layers=2)
    encoder = TextEncoder(setup, name, 128, network).eval()
    inputs = setup.load_tokenizer(name)(TEXTS, TEXTS[::-1][:1] * 3, padding=True, return_tensors="pt")
    mask = inputs["attention_mask"].bool()
    weight = network.encoder.layer[0].attention.self.query.weight
    text = {"ids": inputs["input_ids"], "mask": mask, "segments": inputs.get("token_type_ids")}
    actual = encoder(text)[mask]
    expected = network(**inputs).last_hidden_state[mask]
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(states.square().mean(), weight)[0] for states in (actual, expected)))


@torch.no_grad()
def test_bart_gives_the_states_of_transformers_whole_and_a_token_at_a_time():
    network = load_network(AutoModel, "facebook/bart-base", encoder_layers=2, decoder_layers=2)
    inputs = Setup("jmasa", {}, [], []).load_tokenizer("facebook/bart-base")(TEXTS, padding=True, return_tensors="pt")
    mask = inputs["attention_mask"].bool()
    decoder_ids = inputs["input_ids"][2:, :6].expand(3, -1)
    expected = network(**inputs, decoder_input_ids=decoder_ids)
    embed = network.encoder.embed_tokens
    encoded = Encoder(network.encoder).eval()(embed(inputs["input_ids"]), mask)
    assert_close(encoded[mask], expected.encoder_last_hidden_state[mask])
    decoder = Decoder(network.decoder).eval()
    sources = decoder.project_keys_values(encoded, mask)
    assert_close(
        decoder(embed(decoder_ids), torch.ones_like(decoder_ids, dtype=torch.bool), sources), expected.last_hidden_state
    )
    decoding = Decoding(decoder, sources)
    assert_close(
        torch.cat([decoding.step(token) for token in embed(decoder_ids).split(1, 1)], 1), expected.last_hidden_state
    )


@torch.no_grad()
def score_uncached(model, batches, n, choices):
    """The log-probabilities of each step after `choices`, from a whole forward pass on one post."""
    return model(batches[[n]] | {"target": torch.tensor([[*choices, END]])})[0].log_softmax(-1)


def test_cached_decoding_finds_what_uncached_decoding_finds(runner):
    run = runner.run("model=vlp-mabsa", "task=jmasa", "train.epochs=5", "train.batch_size=8", "train.turns=1")
    run.trainer.run([run.trainer.sampler.draw() for _ in range(15)])
    model = run.model.eval()
    batches = Batches(run.model, run.test.remove_labels("jmasa"))
    with torch.no_grad():
        greedy, beam = (model.decode(batches[range(len(batches))], beams) for beams in (1, 4))
    assert any(hypothesis.choices for hypothesis in greedy)
    for n, (greedy_result, beam_result) in enumerate(zip(greedy, beam)):
        assert score_uncached(model, batches, n, greedy_result.choices).argmax(1).tolist()[:-1] == greedy_result.choices
        scores = score_uncached(model, batches, n, beam_result.choices)[
            range(len(beam_result.choices)), beam_result.choices
        ]
        assert beam_result.log_probabilities == pytest.approx(scores.tolist(), abs=1e-2)


class PrefixDecoder:
    """A decoder whose state is the choices so far, as the digits of a number."""

    def __init__(self):
        self.states = torch.zeros(1, 1, 1)

    def step(self, embedded):
        self.states = 3 * self.states.view_as(embedded) + embedded
        return self.states

    def select_beams(self, beams):
        self.states = self.states.flatten()[beams]


@given(st.integers(0, 1000))
def test_a_wide_beam_finds_the_best_sequence_and_one_beam_the_greedy_one(seed):
    torch.manual_seed(seed)
    logits = 2 * torch.randn(81, 3)
    logits[14:, 1:] = -torch.inf  # after three choices, or two of the second kind, it must end
    table = logits.log_softmax(-1)

    def encode_state(choices):
        return sum(choice * 3**n for n, choice in enumerate(reversed(choices)))

    def compute_mean_score(choices):
        return sum(table[encode_state(choices[:n]), choice] for n, choice in enumerate([*choices, END])) / (
            len(choices) + 2
        )

    def run_search(beams):
        def score_states(states, posts, step):
            return pad(table[states[..., 0].long().clamp(max=80)], (0, 30), value=-torch.inf)

        choices = torch.arange(33.0).view(1, 33, 1)
        return search(PrefixDecoder(), torch.zeros(1, 1, 1), choices, score_states, beams)[0].choices

    candidates = [list(choices) for length in range(5) for choices in itertools.product((1, 2), repeat=length)]
    assert run_search(32) == max(candidates, key=compute_mean_score)
    greedy = []
    choice = int(table[encode_state(greedy)].argmax())
    while choice != END:
        greedy.append(choice)
        choice = int(table[encode_state(greedy)].argmax())
    assert compute_mean_score(run_search(1)) >= compute_mean_score(greedy)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_crf_agrees_with_enumeration(seed, length):
    torch.manual_seed(seed)
    crf = Crf(3).requires_grad_(False)
    emissions = torch.randn(1, 4, 3)
    mask = torch.arange(4)[None] < length
    crf.transitions.normal_()
    paths = list(itertools.product(range(3), repeat=length))

    def score_path(path):
        transition_score = sum(crf.transitions[a, b] for a, b in itertools.pairwise(path))
        return (
            crf.start[path[0]]
            + sum(emissions[0, t, tag] for t, tag in enumerate(path))
            + transition_score
            + crf.end[path[-1]]
        )

    likelihoods = torch.stack([score_path(path) for path in paths]).softmax(0)
    best = paths[likelihoods.argmax()]
    tags = crf.find_best_path(emissions, mask)
    marginals = crf.compute_marginals(emissions, mask)
    assert tuple(tags[0, :length].tolist()) == best
    assert_close(crf.compute_nll(emissions, tags, mask)[0], -likelihoods.max().log())
    assert_close(marginals[0, 0, best[0]], sum(p for p, path in zip(likelihoods, paths) if path[0] == best[0]))


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.sampled_from(POLARITIES))),
    st.booleans(),
    st.sampled_from(["BI", "BIES"]),
)
def test_spans_survive_the_way_to_tags_and_back(steps, typed, positions):
    aspects = []
    end = 0
    for gap, length, polarity in steps:
        start = end + gap
        end = start + length
        aspects.append(Aspect(start, end, polarity))
    tags = Tags(typed, positions)
    assert tags.decode(tags.encode(aspects, end + 1)) == [(a, b, p if typed else None) for a, b, p in aspects]


def test_dropout_keeps_the_mean_and_follows_torchs_seed():
    def sample_dropout(seed):
        torch.manual_seed(seed)
        return apply_dropout(torch.ones(100_001), 0.3, training=True)

    assert float((sample_dropout(1) == 0).float().mean()) == pytest.approx(0.3, abs=0.01)
    assert float(sample_dropout(1).mean()) == pytest.approx(1, abs=0.01)
    assert sample_dropout(1).equal(sample_dropout(1)) and not sample_dropout(1).equal(sample_dropout(2))


def test_bertadam_has_no_bias_correction():
    layer = torch.nn.Linear(1, 1, bias=False)
    layer.weight.data.fill_(1)
    Updater(layer, TrainingConfig(optimizer="bertadam", lr=0.1, schedule="constant"), 10)(2 * layer.weight.sum())
    assert layer.weight.item() == pytest.approx(1 - 0.1 * 0.2 / 0.004**0.5, abs=1e-5)


def test_bertadam_clips_each_tensor_by_its_own_norm():
    weights = torch.nn.ParameterList([torch.zeros(2), torch.zeros(2)])
    updater = Updater(weights, TrainingConfig(optimizer="bertadam", clip_norm=1), 10)
    updater(weights[0] @ torch.tensor([3.0, 4.0]) + weights[1] @ torch.tensor([0.3, 0.4]))
    first_moments = torch.stack([updater.optimizer.state[weight]["exp_avg"] for weight in weights])
    assert_close(first_moments, 0.1 * torch.tensor([[0.6, 0.8], [0.3, 0.4]]))


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"schedule": "linear", "warmup": 0.5}, [0, 0.5, 1, 0.5]),
        ({"schedule": "linear", "warmup": 0.5, "optimizer": "bertadam"}, [0, 0.5, 0.5, 0.25]),
        ({"schedule": "constant"}, [1, 1, 1, 1]),
        ({"schedule": "exponential", "decay": 0.1}, [1, 1, 0.9, 0.9]),
        ({"schedule": "inverse", "decay": 0.25}, [1, 1, 0.8, 0.8]),
    ],
)
def test_each_step_takes_its_schedules_rate_also_after_a_restore(settings, rates):
    layer = torch.nn.Linear(1, 1)
    actual_rates = []
    state = None
    for _ in rates:
        updater = Updater(layer, TrainingConfig(epochs=2, lr=1, **settings), 4)
        if state:
            updater.load_state_dict(state)
        actual_rates.append(updater.optimizer.param_groups[0]["lr"])
        updater(layer.weight.sum())
        state = updater.state_dict()
    assert actual_rates == pytest.approx(rates)


def test_a_copy_of_a_model_trains_its_encoder_at_the_pretrained_rate():
    tagger = deepcopy(BertCrf(Setup("mate", {}, [], []), SMALL_BERT, 32))
    groups = Updater(tagger, TrainingConfig(lr=1, head_factor=10, schedule="constant"), 4).optimizer.param_groups
    rates = {parameter: group["lr"] for group in groups for parameter in group["params"]}
    assert (rates[tagger.encoder.layers[0].attention.query.weight], rates[tagger.crf.transitions]) == (1, 10)


def test_a_backbone_reads_images_in_its_own_format(tmp_path):
    directory = shutil.copytree(hub.fetch("timm/resnet18.a1_in1k"), tmp_path / "resnet")
    config = json.loads((directory / "config.json").read_text())
    config["pretrained_cfg"] |= {"input_size": [3, 96, 96], "mean": [0.5] * 3, "std": [0.5] * 3}
    (directory / "config.json").write_text(json.dumps(config))
    grid = Grid(torch.device("cpu"), str(directory), normalised=True, own_format=True)
    with torch.no_grad():
        (output,) = grid([Item({}, None, None, Image.new("RGB", (50, 50), "white"))])
        expected = grid.network.forward_features(torch.ones(1, 3, 96, 96))[0].flatten(1).T
    assert output["grid"] == pytest.approx(expected.numpy(), abs=0.02)


def test_clip_text_without_padding_is_open_clips():
    from trials.features.clip import load_clip

    clip = load_clip("timm/vit_base_patch32_clip_224.openai", torch.device("cpu"))
    with torch.no_grad():
        assert_close(clip.embed_texts(TEXTS), clip.network.encode_text(clip.tokenizer(TEXTS), normalize=True))
