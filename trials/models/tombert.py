"""TomBERT (Yu and Jiang, 2019): the aspect queries the image, and the result is fused with the post's states."""

from torch import Tensor

from trials.blocks.fusion import CrossLayer, Pooler, SelfLayer, create_head, create_linear, prepend_vector
from trials.blocks.text import TextEncoder
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model

ASPECT_PIECES = 16


@model("tombert")
class TomBert(Classifier):
    """A classifier with a post encoder, a frozen aspect encoder, and cross-attention from aspect to image."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.sentence = TextEncoder(setup, encoder, max_pieces)
        self.target = TextEncoder(setup, encoder, ASPECT_PIECES).requires_grad_(False)  # as in the authors' code
        width = self.sentence.width
        self.project = create_linear(setup.width("grid"), width)
        self.match = CrossLayer(width)
        self.pool_match = Pooler(width)
        self.fuse = SelfLayer(width)
        self.pool = Pooler(width)
        self.head = create_head(width, len(self.classes))

    def inputs(self, example: Example) -> ModelInput:
        return {
            "text": self.sentence.pieces.pair(example.marked, example.term),
            "aspect": self.target.pieces.pair(example.term),
            "grid": example.stored("grid"),
        }

    def forward(self, batch: Batch) -> Tensor:
        # A cross layer's positions are independent, and only the first is read.
        aspect = self.target(batch["aspect"], first_only=True)[:, :1]
        text = batch["text"]
        visual = self.pool_match(self.match(aspect, self.project(batch["grid"])))
        fused = self.fuse.compute_first_position(*prepend_vector(visual, self.sentence(text), text["mask"]))
        return self.head(self.pool(fused))
