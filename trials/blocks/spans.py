"""The span head of SPAN and JML: start and end scores, then a polarity for each span."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trials.blocks.fusion import create_linear
from trials.blocks.text import TextEncoder
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput
from trials.modeling.setup import Setup
from trials.networks.transformer import MASKED_SCORE

TOP_BOUNDARY_COUNT = 20
MAX_PIECES = 12
MAX_SPANS = 10


class Candidate(NamedTuple):
    """A candidate aspect span. `strength` is the sum of its start and end logits."""

    strength: float
    start: int  # in words
    end: int
    first_piece: int
    last_piece: int


class SpanModel(Model):
    """A model that extracts spans by their boundaries, then classifies each span.

    A subclass implements `classify`, and a `forward` that returns B×L×D states and the context for `classify`.
    """

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.boundaries = create_linear(self.encoder.width, 2)
        self.weigh = create_linear(self.encoder.width, 1)
        self.threshold = None if setup.task == "masc" else torch.tensor(0.0)

    def classify(self, pooled: Tensor, context: Tensor | None) -> Tensor:
        """Return B×K×C logits for B×K×D spans."""
        raise NotImplementedError

    def prepare(self, example: Example) -> ModelInput:
        text = self.encoder.pieces.words(example.post.words)
        aspects = example.post.aspects
        word_spans = np.array([aspect[:2] for aspect in aspects], np.int64).reshape(-1, 2)
        boundary_words = (word_spans - [0, 1]).clip(max=len(text["first"]) - 1)
        return {
            "text": text,
            "words": word_spans,
            "spans": np.stack([text["first"][boundary_words[:, 0]], text["last"][boundary_words[:, 1]]], axis=1),
            "whole": word_spans[:, 1] <= len(text["first"]),
            "labels": np.array([self.classes.index(aspect.polarity) for aspect in aspects], np.int64),
        }

    def loss(self, batch: Batch) -> Tensor:
        states, context = self(batch)
        is_complete = batch["whole"]
        log_likelihoods = self._compute_boundary_logits(states, batch).log_softmax(1).gather(1, batch["spans"]).mean(2)
        extraction_loss = -((log_likelihoods * is_complete).sum(1) / is_complete.sum(1).clamp(min=1)).mean()
        if is_complete.shape[1] == 0:
            return extraction_loss
        logits = self._compute_polarity_logits(states, context, batch["spans"])
        losses = cross_entropy(logits.transpose(1, 2), batch["labels"], reduction="none")
        losses = self.apply_class_weights(losses, batch["labels"])
        return extraction_loss + (losses * is_complete).sum() / is_complete.sum().clamp(min=1)

    def predict(self, batch: Batch) -> list[list[Guess]]:
        states, context = self(batch)
        boundaries = self._compute_boundary_logits(states, batch)
        text = {name: values.cpu().numpy() for name, values in batch["text"].items()}
        candidates = list(map(_select_candidates, boundaries.cpu().numpy(), text["word"], text["mask"]))
        if self.task == "masc":
            logits = self._compute_polarity_logits(states, context, batch["spans"])
            return self._classify_gold_spans(batch, logits, candidates)
        spans = [torch.tensor([(span.first_piece, span.last_piece) for span in row]) for row in candidates]
        padded_spans = nn.utils.rnn.pad_sequence(spans, batch_first=True).to(states.device)
        logits = self._compute_polarity_logits(states, context, padded_spans)
        results: list[list[Guess]] = []
        for row, confidences, labels in zip(candidates, *(values.tolist() for values in logits.softmax(-1).max(-1))):
            results.append([])
            for candidate, confidence, label in zip(row, confidences, labels):
                margin = candidate.strength - self._get_threshold()
                span_probability = 0.5 + 0.5 * float(np.tanh(margin / 2))  # sigmoid(margin)
                polarity, confidence = (self.classes[label], confidence) if self.task == "jmasa" else (None, 1.0)
                results[-1].append(
                    Guess(candidate.start, candidate.end, polarity, confidence * span_probability, candidate.strength)
                )
        return results

    def convert_to_classifier(self) -> Model:
        self.task = "masc"
        self.threshold = None
        return self

    def _classify_gold_spans(
        self, batch: Batch, logits: Tensor, candidates: list[list[Candidate]]
    ) -> list[list[Guess]]:
        """Classify the gold aspects, with a note on whether each would have been extracted."""
        results = []
        for row, word_spans, probabilities in zip(candidates, batch["words"].tolist(), logits.softmax(-1).tolist()):
            gold_spans = [(start, end) for start, end in word_spans if end]
            # No threshold is fitted for this task: as many spans count as extracted as the post has aspects.
            extracted = {(candidate.start, candidate.end) for candidate in row[: len(gold_spans)]}
            results.append(
                [
                    Guess.from_probabilities(*span, span_probabilities, self.classes, extracted=span in extracted)
                    for span, span_probabilities in zip(gold_spans, probabilities)
                ]
            )
        return results

    def _get_threshold(self) -> float:
        return 0.0 if self.threshold is None else float(self.threshold)

    def _compute_boundary_logits(self, states: Tensor, batch: Batch) -> Tensor:
        return self.boundaries(states).float().masked_fill(~batch["text"]["mask"][..., None], MASKED_SCORE)

    def _compute_polarity_logits(self, states: Tensor, context: Tensor | None, spans: Tensor) -> Tensor:
        positions = torch.arange(states.shape[1], device=states.device)
        is_masked = (positions < spans[..., :1]) | (positions > spans[..., 1:])  # B×K×L
        weights = self.weigh(states).float().mT.expand_as(is_masked).masked_fill(is_masked, MASKED_SCORE).softmax(-1)
        return self.classify(weights @ states, context).float()


def _select_candidates(boundaries: np.ndarray, word_indices: np.ndarray, mask: np.ndarray) -> list[Candidate]:
    """Select the highest-scoring spans that share no word, with a penalty of 1 for each additional piece."""
    positions = np.flatnonzero(mask & (word_indices >= 0))
    starts, ends = (
        positions[np.argsort(-boundaries[positions, column], kind="stable")[:TOP_BOUNDARY_COUNT]] for column in (0, 1)
    )
    first, last = (values.ravel() for values in np.meshgrid(starts, ends))
    strength = boundaries[first, 0] + boundaries[last, 1]
    order = np.argsort(last - first - strength, kind="stable")
    order = order[((first <= last) & (last - first < MAX_PIECES))[order]]
    selected = list[Candidate]()
    covered_words = set[int]()
    columns = (
        values[order].tolist() for values in (strength, word_indices[first], word_indices[last] + 1, first, last)
    )
    for candidate in map(Candidate, *columns):
        words = range(candidate.start, candidate.end)
        if len(selected) < MAX_SPANS and covered_words.isdisjoint(words):
            selected.append(candidate)
            covered_words.update(words)
    return selected or [Candidate(strength=MASKED_SCORE, start=0, end=1, first_piece=1, last_piece=1)]
