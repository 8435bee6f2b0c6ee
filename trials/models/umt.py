"""UMT (Yu et al., 2020): cross-modal layers and a visual gate, guided by a text-only span tagger."""

import torch
from torch import Tensor, nn

from trials.blocks.crf import Crf
from trials.blocks.fusion import CrossLayer, SelfLayer, create_linear
from trials.blocks.tagger import PIECE_TAGS, PieceTagger, build_piece_tags
from trials.blocks.tags import Tags
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.plugins.registry import model


@model("umt")
class Umt(PieceTagger):
    """A multimodal CRF tagger whose emissions include those of an auxiliary text-only span tagger."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup, encoder, max_pieces)
        width = self.encoder.width
        self.span_tags = Tags(typed=False)
        self.dropout = Dropout()
        self.for_spans = SelfLayer(width)
        self.for_text = SelfLayer(width)
        self.as_keys, self.as_queries = (create_linear(setup.width("grid"), width) for _ in range(2))
        self.text_to_image, self.image_to_text, self.back_to_text = (CrossLayer(width) for _ in range(3))
        self.gate = create_linear(2 * width, width)
        self.emit = create_linear(2 * width, self.size)
        span_tag_count = len(self.span_tags) + PIECE_TAGS
        self.emit_spans = create_linear(width, span_tag_count)
        self.span_crf = Crf(span_tag_count)
        positions = [position for position, _ in self.tags.names]
        span_positions = [position for position, _ in self.span_tags.names]
        matches = torch.tensor([[float(row == column) for column in positions] for row in span_positions])
        self.conversion = nn.Buffer(torch.block_diag(matches / matches.sum(1, keepdim=True), torch.eye(PIECE_TAGS)))

    def prepare(self, example: Example) -> ModelInput:
        model_input = super().prepare(example)
        return model_input | {
            "span_tags": build_piece_tags(self.span_tags, example, model_input["text"]),
            "grid": example.stored("grid"),
        }

    def compute_emissions(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the emissions of the main tags, and those of the auxiliary ones."""
        mask = batch["text"]["mask"]
        states = self.dropout(self.encoder(batch["text"]))
        span_emissions = self.emit_spans(self.for_spans(states, mask))
        text = self.for_text(states, mask)
        visual = self.text_to_image(text, self.as_keys(batch["grid"]), mask)
        cells = self.image_to_text(self.as_queries(batch["grid"]), text, memory_mask=mask)
        multimodal_text = self.back_to_text(text, cells, mask)
        gate = self.gate(torch.cat([multimodal_text, visual], -1)).sigmoid()
        emissions = self.emit(torch.cat([multimodal_text, gate * visual], -1))
        return (emissions + span_emissions @ self.conversion) / 2, span_emissions

    def forward(self, batch: Batch) -> Tensor:
        return self.compute_emissions(batch)[0]

    def loss(self, batch: Batch) -> Tensor:
        main_emissions, span_emissions = self.compute_emissions(batch)
        mask = batch["text"]["mask"]
        main_losses = self.crf.compute_nll(main_emissions, batch["tags"], mask)
        span_losses = self.span_crf.compute_nll(span_emissions, batch["span_tags"], mask)
        return (main_losses + span_losses / 2).mean()
