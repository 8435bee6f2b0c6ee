"""D-GCN (Chen et al., 2020): a directional graph convolution over the dependency parse."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trials.blocks.fusion import create_linear, gather_positions
from trials.blocks.tagger import Tagger, WordTags
from trials.blocks.tags import Tags
from trials.blocks.text import TextEncoder
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.networks.transformer import MASKED_SCORE
from trials.plugins.registry import model

POSITIONS = "BIES"


@model("d_gcn")
class DGcn(Tagger):
    """A tagger with one graph convolution, which has separate weights for left, self and right edges."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.dropout = Dropout()
        width = self.encoder.width
        self.tags = Tags(typed=setup.task == "jmasa", positions=POSITIONS, classes=self.classes)
        self.left, self.own, self.right = (create_linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)
        self.emit = create_linear(width, len(self.tags))

    def prepare(self, example: Example) -> ModelInput:
        text = self.encoder.pieces.words(example.post.words)
        word_count = len(text["first"])
        arcs = example.array("parse", "heads")[:word_count, None] == np.arange(word_count)
        adjacency = arcs | arcs.T | np.eye(word_count, dtype=bool)
        return {"text": text, "links": adjacency, "tags": self.tags.encode(example.post.aspects, word_count)}

    def forward(self, batch: Batch) -> Tensor:
        words = self.dropout(gather_positions(self.encoder(batch["text"]), batch["text"]["first"]))
        scores = (words @ words.mT / words.shape[-1] ** 0.5).float()
        weights = scores.masked_fill(~batch["links"], MASKED_SCORE).softmax(-1)
        self_loops = torch.diagonal(weights, dim1=1, dim2=2)[..., None] * self.own(words)
        aggregated = weights.tril(-1) @ self.left(words) + self_loops + weights.triu(1) @ self.right(words)
        return self.emit(self.norm(aggregated).relu()).float()

    def loss(self, batch: Batch) -> Tensor:
        mask = batch["text"]["word_mask"]
        losses = cross_entropy(self(batch).transpose(1, 2), batch["tags"], reduction="none")
        labels = (batch["tags"] - 1) // len(POSITIONS)  # -1 for the tag O
        return (self.apply_class_weights(losses, labels) * mask).sum() / mask.sum()

    def tag_words(self, batch: Batch) -> WordTags:
        marginals = self(batch).softmax(-1)
        return WordTags(marginals.argmax(-1), marginals, batch["text"]["word_mask"])
