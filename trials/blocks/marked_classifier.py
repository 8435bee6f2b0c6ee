"""A classifier that reads a post with one aspect in braces, followed by a description of the image."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trials.blocks.fusion import compute_masked_mean, create_head
from trials.blocks.pieces import build_sequence
from trials.blocks.text import TextEncoder
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput
from trials.modeling.setup import Setup

MARKS = ("{", "}")
QUESTION = ("What is the sentiment towards", "in this post ?")
"""The words before and after the aspect in the question."""
MAX_QUESTION_ASPECT_PIECES = 16
MAX_PREDICTION_TOKENS = {"cpu": 4_096, "cuda": 131_072}
"""One forward pass of a prediction reads at most this many tokens, padding included."""


class Segment(NamedTuple):
    """A range of source columns for each of N inputs. Each field is an N×1 tensor, or one number for all."""

    start: Tensor | int
    length: Tensor | int


class MarkedClassifier(Model):
    """Classifies given aspects from `[CLS] question words { aspect } words [SEP] description [SEP]`.

    A batch holds each post once. The input of each aspect is assembled from it on the device.
    """

    indexes_aspects = True

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, description_pieces: int, question: bool) -> None:
        """Build the classifier. If `description_pieces` is 0, no description is read."""
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.description_pieces = description_pieces
        encode = self.encoder.pieces.of_word
        self.marks = nn.Buffer(torch.tensor([encode(mark)[-1] for mark in MARKS]))
        prefix, suffix = (encode(words) if question else [] for words in QUESTION)
        self.question = nn.Buffer(torch.tensor(prefix + suffix, dtype=torch.long), persistent=False)
        self.prefix_length = len(prefix)
        self.aspect_pieces = MAX_QUESTION_ASPECT_PIECES if question else 0
        self.head = create_head(2 * self.encoder.width, len(self.classes))

    def prepare(self, example: Example) -> ModelInput:
        pieces = self.encoder.pieces
        description = []
        if self.description_pieces and "description" in example.source.features:
            description = pieces.tokenizer.encode(example.text("description"), add_special_tokens=False)
        aspects = example.post.aspects
        return {
            "text": pieces.words(example.post.words),
            "description": build_sequence([*description[: self.description_pieces], pieces.tokenizer.sep_token_id]),
            "spans": np.array([aspect[:2] for aspect in aspects], np.int64).reshape(-1, 2),
            "labels": np.array([self.classes.index(aspect.polarity) for aspect in aspects], np.int64),
        }

    def loss(self, batch: Batch) -> Tensor:
        post_indices, aspect_indices, is_real = batch["aspect_index"].unbind(1)
        if len(post_indices) == 0:
            return 0 * next(self.parameters()).sum()
        logits = self(batch, post_indices, batch["spans"][post_indices, aspect_indices])
        labels = batch["labels"][post_indices, aspect_indices]
        losses = self.apply_class_weights(cross_entropy(logits, labels, reduction="none"), labels)
        return (losses * is_real).sum() / is_real.sum().clamp(min=1)

    def predict(self, batch: Batch) -> list[list[Guess]]:
        spans = [[(start, end) for start, end in row if end] for row in batch["spans"].tolist()]
        return [
            [Guess.from_probabilities(*span, values, self.classes) for span, values in zip(row, probabilities)]
            for row, probabilities in zip(spans, self.classify_spans(batch, spans))
        ]

    def classify_spans(self, batch: Batch, spans: list[list[tuple[int, int]]]) -> list[list[list[float]]]:
        """Return the polarity probabilities of each example's `spans`."""
        rows = [(index, *span) for index, row in enumerate(spans) for span in row]
        device = self.marks.device
        chunk_size = max(1, MAX_PREDICTION_TOKENS[device.type] // self._get_input_length(batch))
        chunks = torch.tensor(rows, device=device).split(chunk_size) if rows else ()
        logits = (self(batch, chunk[:, 0], chunk[:, 1:]) for chunk in chunks)
        probabilities = (row for chunk in logits for row in chunk.softmax(-1).tolist())
        return [[next(probabilities) for _ in row] for row in spans]

    def forward(self, batch: Batch, post_indices: Tensor, spans: Tensor) -> Tensor:
        """Return N×C logits for N×2 `spans` of words, each in the post at its index."""
        text, is_aspect = self.build_inputs(batch, post_indices, spans)
        states = self.encoder(text)
        return self.head(torch.cat([states[:, 0], compute_masked_mean(states, is_aspect)], -1)).float()

    def build_inputs(self, batch: Batch, post_indices: Tensor, spans: Tensor) -> tuple[Batch, Tensor]:
        """Return the encoder's input for each span, and a mask of the marked aspect in it."""
        text = {key: value[post_indices] for key, value in batch["text"].items()}
        description = {key: value[post_indices] for key, value in batch["description"].items()}
        # An aspect that is itself longer than the input is marked as far as it fits.
        last_word = (text["word_mask"].sum(1, keepdim=True) - 1).clamp(min=0)
        aspect_start = text["first"].gather(1, spans[:, :1].minimum(last_word))
        aspect_end = text["last"].gather(1, (spans[:, 1:] - 1).clamp(min=0).minimum(last_word)) + 1
        constants = torch.cat([self.marks, self.question]).expand(len(spans), -1)
        source = torch.cat([text["ids"], constants, description["ids"]], 1)
        marks_start = text["ids"].shape[1]
        question_start = marks_start + len(MARKS)
        segments = {
            "cls": Segment(0, 1),
            "question prefix": Segment(question_start, self.prefix_length),
            "question aspect": Segment(aspect_start, (aspect_end - aspect_start).clamp(max=self.aspect_pieces)),
            "question suffix": Segment(question_start + self.prefix_length, len(self.question) - self.prefix_length),
            "left context": Segment(1, aspect_start - 1),
            "opening mark": Segment(marks_start, 1),
            "aspect": Segment(aspect_start, aspect_end - aspect_start),
            "closing mark": Segment(marks_start + 1, 1),
            "right context": Segment(aspect_end, text["mask"].sum(1, keepdim=True) - aspect_end),
            "description": Segment(question_start + len(self.question), description["mask"].sum(1, keepdim=True)),
        }
        ids, segment_index = _concatenate(source, list(segments.values()), self._get_input_length(batch))
        index_of = list(segments).index
        is_aspect = (segment_index >= index_of("opening mark")) & (segment_index <= index_of("closing mark"))
        is_description = segment_index >= index_of("description")
        return {"ids": ids, "mask": segment_index < len(segments), "segments": is_description.long()}, is_aspect

    def _get_input_length(self, batch: Batch) -> int:
        added_length = len(MARKS) + len(self.question) + self.aspect_pieces
        return batch["text"]["ids"].shape[1] + added_length + batch["description"]["ids"].shape[1]


def _concatenate(source: Tensor, segments: list[Segment], length: int) -> tuple[Tensor, Tensor]:
    """Join the `segments` of each row of `source`, padded to `length`.

    Returns the values, and each position's index in `segments`, which is `len(segments)` in the padding.
    """
    zeros = source.new_zeros(len(source), 1)
    starts = torch.cat([zeros + segment.start for segment in segments], 1)
    lengths = torch.cat([zeros + segment.length for segment in segments], 1)
    ends = lengths.cumsum(1)
    positions = torch.arange(length, device=source.device)
    segment_index = (positions[:, None] >= ends[:, None]).sum(2)
    offsets = (starts + lengths - ends).gather(1, segment_index.clamp(max=len(segments) - 1))
    return source.gather(1, (positions + offsets).clamp(max=source.shape[1] - 1)), segment_index
