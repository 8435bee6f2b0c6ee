"""An approximation of SaliencyBERT (Wang et al., 2021), of which only the abstract could be read."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from trials.blocks.fusion import CrossLayer, Pooler, SelfLayer, create_head, create_linear, prepend_vector
from trials.blocks.text import TextEncoder
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("saliencybert")
class SaliencyBert(Classifier):
    """A classifier that attends to the image in `hops` rounds, with a loss on each round."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, hops: int) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.hops = hops
        width = self.encoder.width
        self.project = create_linear(setup.width("grid"), width)
        self.look = CrossLayer(width)
        self.align = SelfLayer(width)
        self.pool = Pooler(width)
        self.head = create_head(width, len(self.classes))

    def inputs(self, example: Example) -> ModelInput:
        return {"text": self.encoder.pieces.pair(example.marked, example.term), "grid": example.stored("grid")}

    def compute_hop_logits(self, batch: Batch) -> list[Tensor]:
        """Return the B×C logits after each hop."""
        states = self.encoder(batch["text"])
        grid = self.project(batch["grid"])
        query = states[:, :1]
        logits = []
        for _ in range(self.hops):
            visual = self.look(query, grid)[:, 0]
            query = self.align.compute_first_position(*prepend_vector(visual, states, batch["text"]["mask"]))
            logits.append(self.head(self.pool(query)).float())
        return logits

    def forward(self, batch: Batch) -> Tensor:
        return self.compute_hop_logits(batch)[-1]

    def loss(self, batch: Batch) -> Tensor:
        losses = [cross_entropy(logits, batch["label"], reduction="none") for logits in self.compute_hop_logits(batch)]
        return self.apply_class_weights(torch.stack(losses), batch["label"]).mean()
