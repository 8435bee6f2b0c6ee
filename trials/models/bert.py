"""BERT-pair (Sun et al., 2019): the post and its aspect as a sentence pair."""

from torch import Tensor

from trials.blocks.fusion import create_head
from trials.blocks.text import TextEncoder
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("bert")
class BertPair(Classifier):
    """A linear classifier on the pooled encoding of the post and its aspect."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.head = create_head(self.encoder.width, len(self.classes))

    def inputs(self, example: Example) -> ModelInput:
        return {"text": self.encoder.pieces.pair(example.marked, example.term)}

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.encoder.pooled(batch["text"]))
