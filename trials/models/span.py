"""SPAN (Hu et al., 2019), the joint variant: extract spans, then classify them."""

from torch import Tensor, nn

from trials.blocks.fusion import create_head, create_linear
from trials.blocks.spans import SpanModel
from trials.modeling.model import Batch
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("span")
class Span(SpanModel):
    """A text-only span model with an MLP classifier."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup, encoder, max_pieces)
        width = self.encoder.width
        self.head = nn.Sequential(create_linear(width, width), nn.Tanh(), create_head(width, len(self.classes)))

    def forward(self, batch: Batch) -> tuple[Tensor, None]:
        return self.encoder(batch["text"]), None

    def classify(self, pooled: Tensor, context: Tensor | None) -> Tensor:
        return self.head(pooled)
