"""The pointer decoder of BARTABSA and VLP-MABSA: aspects as a sequence of word positions and polarities."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from trials.blocks.bart import Decoder, Decoding, Encoder
from trials.blocks.fusion import gather_positions
from trials.blocks.pieces import Pieces
from trials.blocks.search import END, Hypothesis, Scorer, decode_fixed_steps, parse_fixed_steps, search
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput
from trials.modeling.setup import Setup
from trials.networks import cuda_graphs
from trials.networks.dropout import Dropout
from trials.networks.hardware import use_float32
from trials.networks.transformer import KeyValueCache

# A choice is END, then one of the classes, then from `first_position` a position of `<s> words </s>`.
FIRST_POLARITY = 1
POLARITY_TOKENS = {"negative": "NEG", "neutral": "NEU", "positive": "POS"}
"""The token of any other class is its name."""
MAX_PIECES = 512
UNROLLED_STEPS = 22  # enough for seven aspects with their polarities


class EncoderOutput(NamedTuple):
    """The tensors that the decoder needs from an encoded batch."""

    sources: list[KeyValueCache]
    prefix: Tensor  # B×P×D, the decoder's first inputs
    table: Tensor  # B×choices×D, each choice as an input
    keys: Tensor  # B×choices×D, each choice as an output
    blocked: Tensor  # B×choices
    lengths: Tensor  # of the encoder's input


class PointerModel(Model):
    """A BART that generates each aspect as its first word, its last word and its polarity."""

    slope: float
    """Decoding stops after 10 + slope × the encoder's length."""

    def __init__(self, setup: Setup, network: Any, name: str, beams: int, tune_words: bool, dropout: float) -> None:
        super().__init__(setup)
        self.pieces = Pieces(setup.load_tokenizer(name), MAX_PIECES)
        self.beams = beams
        self.words = network.encoder.embed_tokens.requires_grad_(tune_words)
        self.encoder = Encoder(network.encoder)
        self.decoder = Decoder(network.decoder)
        self.class_tokens = [POLARITY_TOKENS.get(class_name, class_name) for class_name in self.classes]
        self.polarities = self.create_tokens(*self.class_tokens)
        self.first_position = FIRST_POLARITY + len(self.classes)
        width = self.words.embedding_dim
        self.mlp = nn.Sequential(nn.Linear(width, width), Dropout(0.3), nn.ReLU(), nn.Linear(width, width))
        self.dropout = Dropout(dropout)
        self.greedy: cuda_graphs.CudaGraphRunner | None = None

    def create_tokens(self, *names: str) -> nn.Parameter:
        """Create one embedding for each of `names`, initialised to the mean of that name's piece embeddings."""
        pieces = [self.pieces.tokenizer.encode(name, add_special_tokens=False) for name in names]
        return nn.Parameter(torch.stack([self.words.weight[ids].detach().mean(0) for ids in pieces]))

    def build_prefixes(self, batch: Batch, start: Tensor) -> tuple[Tensor, Tensor]:
        """Return the prefixes of the encoder's and the decoder's inputs. `start` is the B×1×D embedding of `<s>`."""
        return start[:, :0], start

    def prepare(self, example: Example) -> ModelInput:
        text = self.pieces.words(example.post.words)
        word_count = len(text["first"])
        target = []
        for start, end, polarity in example.post.aspects:
            if end <= word_count or self.task == "masc":
                target += [self.first_position + text["first"][min(word, word_count - 1)] for word in (start, end - 1)]
                target += [] if self.task == "mate" else [FIRST_POLARITY + self.classes.index(polarity)]
        loss_mask = np.array([True] * len(target) + [self.task != "masc"])
        spans = np.array([aspect[:2] for aspect in example.post.aspects], np.int64).reshape(-1, 2)
        return {"text": text, "target": np.array([*target, END], np.int64), "covered": loss_mask, "spans": spans}

    def encode(self, batch: Batch) -> EncoderOutput:
        """Run the encoder, and build each choice's input and output embeddings."""
        mask = batch["text"]["mask"]
        embedded = self.words(batch["text"]["ids"])
        last_index = mask.sum(1, keepdim=True) - 1
        encoder_prefix, prefix = self.build_prefixes(batch, embedded[:, :1])
        encoder_mask = pad(mask, (encoder_prefix.shape[1], 0), value=True)
        states = self.encoder(torch.cat([encoder_prefix, embedded], 1), encoder_mask)
        end_embedding = gather_positions(embedded, last_index)
        table = torch.cat([end_embedding, self.polarities.expand(len(mask), -1, -1), embedded], 1)
        special_keys, text_keys = self.dropout(table).split([self.first_position, mask.shape[1]], 1)
        keys = torch.cat([special_keys, (self.mlp(states[:, encoder_prefix.shape[1] :]) + text_keys) / 2], 1)
        blocked = pad(~mask.scatter(1, last_index, False), (self.first_position, 0))
        blocked[:, FIRST_POLARITY : self.first_position] = self.task == "mate"
        sources = self.decoder.project_keys_values(states, encoder_mask)
        return EncoderOutput(sources, prefix, table, keys, blocked, encoder_mask.sum(1))

    def compute_logits(self, states: Tensor, keys: Tensor, blocked: Tensor) -> Tensor:
        """Score each choice's key against the decoder's `states`. A `blocked` choice scores -inf."""
        with use_float32(states):  # the scores are large and their differences small
            return (self.dropout(states).float() @ keys.mT).masked_fill(blocked[:, None], -torch.inf)

    def forward(self, batch: Batch) -> Tensor:
        """Return B×T×choices logits, with teacher forcing."""
        encoded = self.encode(batch)
        decoder_choices = batch["target"][:, :-1]
        prefix_length = encoded.prefix.shape[1]
        inputs = torch.cat([encoded.prefix, gather_positions(encoded.table, decoder_choices)], 1)
        states = self.decoder(inputs, pad(decoder_choices != END, (prefix_length, 0), value=True), encoded.sources)
        return self.compute_logits(states[:, prefix_length - 1 :], encoded.keys, encoded.blocked)

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self(batch).transpose(1, 2), batch["target"], reduction="none")
        losses = self.apply_class_weights(losses, batch["target"] - FIRST_POLARITY)
        return (losses * batch["covered"]).sum() / batch["covered"].sum().clamp(min=1)

    def predict(self, batch: Batch) -> list[list[Guess]]:
        hypotheses = self.decode(batch, 1 if self.validating or self.task == "masc" else self.beams)
        if self.task == "masc":
            return self._classify_spans(batch, hypotheses)
        word_indices = batch["text"]["word"].tolist()
        return [self._parse_hypothesis(hypothesis, indices) for hypothesis, indices in zip(hypotheses, word_indices)]

    def convert_to_classifier(self) -> Model:
        self.task = "masc"
        return self

    def decode(self, batch: Batch, beams: int) -> list[Hypothesis]:
        """Return each post's best hypothesis, by a search with `beams` beams."""
        if beams == 1 and self.validating:
            hypotheses = self._replayed_greedy(batch)
            if hypotheses:
                return hypotheses
        encoded = self.encode(batch)
        decoding = Decoding(self.decoder, encoded.sources)
        scorer = self._create_scorer(batch, encoded)
        return search(decoding, encoded.prefix, encoded.table, scorer, beams)

    def _create_scorer(self, batch: Batch, encoded: EncoderOutput) -> Scorer:
        step_limits = (10 + self.slope * encoded.lengths).long().clamp(max=MAX_PIECES) - encoded.prefix.shape[1] - 1
        choices = torch.arange(encoded.table.shape[1], device=step_limits.device)
        is_polarity = (choices >= FIRST_POLARITY) & (choices < self.first_position)

        def score_choices(states: Tensor, posts: Tensor, step: int) -> Tensor:
            blocked = encoded.blocked[posts]
            if self.task == "masc":  # the gold boundaries are forced, and only the polarities are predicted
                target = batch["target"][posts, step]
                blocked = torch.where(is_polarity[target, None], ~is_polarity, choices != target[:, None])
            else:
                blocked = blocked | ((step_limits[posts, None] <= step) & (choices != END))
            return self.compute_logits(states, encoded.keys[posts], blocked).log_softmax(-1)

        return score_choices

    def decode_greedily(self, batch: Batch) -> Tensor:
        """Decode for a fixed number of steps, without synchronising with the device."""
        encoded = self.encode(batch)
        steps = batch["target"].shape[1] if self.task == "masc" else UNROLLED_STEPS
        decoding = Decoding(self.decoder, encoded.sources)
        scorer = self._create_scorer(batch, encoded)
        return decode_fixed_steps(decoding, encoded.prefix, encoded.table, scorer, steps)

    def _replayed_greedy(self, batch: Batch) -> list[Hypothesis] | None:
        """Decode greedily with a CUDA graph, or return None if the batch needs `search`.

        The dev batches are the same in every turn, so their graphs can be replayed.
        """
        if self.greedy is None:
            recorder = cuda_graphs.create_recorder(batch["target"].device)
            if recorder:
                self.greedy = cuda_graphs.CudaGraphRunner(self.decode_greedily, recorder)
        if self.greedy is None or self.greedy.refusal:
            return None
        return parse_fixed_steps(self.greedy(batch))

    def _classify_spans(self, batch: Batch, hypotheses: list[Hypothesis]) -> list[list[Guess]]:
        """Build a guess for each gold span.

        The search keeps only the probability of its choice, so outside validation one more pass computes the others.
        """
        spans = batch["spans"].tolist()
        guesses = [
            list(self._iterate_span_guesses(hypothesis, post_spans))
            for hypothesis, post_spans in zip(hypotheses, spans)
        ]
        if self.validating or not any(guesses):
            return guesses
        sequences = [torch.tensor([*hypothesis.choices, END]) for hypothesis in hypotheses]
        target = nn.utils.rnn.pad_sequence(sequences, batch_first=True).to(batch["target"].device)
        logits = self(batch | {"target": target})[:, 2::3, FIRST_POLARITY : self.first_position]
        return [
            [
                Guess.from_probabilities(guess.start, guess.end, probabilities, self.classes)
                for guess, probabilities in zip(post_guesses, post_probabilities)
            ]
            for post_guesses, post_probabilities in zip(guesses, logits.softmax(-1).tolist())
        ]

    def _parse_hypothesis(self, hypothesis: Hypothesis, word_indices: list[int]) -> list[Guess]:
        """Convert a hypothesis to guesses.

        No grammar is enforced, so groups that are not a valid span are dropped. A repeated span keeps its last
        polarity.
        """
        guesses = {}
        group = []
        log_likelihood = 0.0
        for choice, log_probability in zip(hypothesis.choices, hypothesis.log_probabilities):
            log_likelihood += log_probability
            if choice >= self.first_position:
                group.append(word_indices[choice - self.first_position])
            if choice < self.first_position or (self.task == "mate" and len(group) == 2):
                if len(group) == 2 and 0 <= group[0] <= group[1]:
                    polarity = None if self.task == "mate" else self.classes[choice - FIRST_POLARITY]
                    guesses[*group] = Guess(group[0], group[1] + 1, polarity, math.exp(log_likelihood))
                group = []
                log_likelihood = 0.0
        return list(guesses.values())

    def _iterate_span_guesses(self, hypothesis: Hypothesis, spans: list[list[int]]) -> Iterator[Guess]:
        polarity_choices = hypothesis.choices[2::3]
        for (start, end), choice, log_probability in zip(spans, polarity_choices, hypothesis.log_probabilities[2::3]):
            yield Guess(start, end, self.classes[choice - FIRST_POLARITY], math.exp(log_probability))
