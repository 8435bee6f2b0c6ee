"""JML (Ju et al., 2021): SPAN with the image, scaled by the predicted probability that it adds to the text."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trials.blocks.backbone import Backbone
from trials.blocks.fusion import compute_masked_mean, create_linear, init_like_bert
from trials.blocks.spans import SpanModel
from trials.blocks.text import TextEncoder
from trials.modeling.batches import compute_frozen_output
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Model, ModelInput, Stage
from trials.modeling.setup import Setup, mark_pretrained
from trials.networks.dropout import Dropout
from trials.networks.transformer import Attention, Packing
from trials.plugins.registry import model

HEADS = 8
RELATION_RECIPE = {"optimizer": "adam", "batch_size": 8, "lr": 1e-6, "head_factor": 100, "schedule": "constant"}


class WideAttention(nn.Module):
    """Multi-head attention in which every head is as wide as the model."""

    def __init__(self, width: int) -> None:
        super().__init__()
        projections: list[nn.Module] = [nn.Linear(width, HEADS * width, bias=False) for _ in range(3)]
        projections.append(nn.Linear(HEADS * width, width, bias=False))
        self.attention = Attention(projections, nn.LayerNorm(width), HEADS, 0.1, 0.1)

    def forward(self, queries: Tensor, memory: Tensor, memory_mask: Tensor | None = None) -> Tensor:
        packing = Packing.from_padded(queries)
        memory_packing = Packing.from_padded(memory, memory_mask)
        keys_values = self.attention.project_keys_values(memory_packing.flatten(memory), memory_packing)
        return packing.pad(self.attention(packing.flatten(queries), packing, keys_values))


class Relation(Model):
    """A classifier of the relation between a post's text and its image."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, backbone: str) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.backbone = Backbone(setup, backbone)
        width = self.encoder.width
        self.project = nn.Linear(self.backbone.width, width)
        self.mix = nn.Linear(4 * width, width)
        self.views = nn.ModuleList(WideAttention(width) for _ in range(4))
        mark_pretrained(self)  # all but the last layer use the pretrained learning rate
        self.out = nn.Linear(width, 4)

    def prepare(self, example: Example) -> ModelInput:
        text = self.encoder.pieces.words(example.post.words)
        labels = [int(label) for label in example.post.labels]
        return {"text": text, "pixels": example.stored("pixels"), "relation": labels}

    def forward(self, batch: Batch) -> Tensor:
        """Return B×2×2 logits: whether the text is represented, and whether the image adds to it."""
        text = self.encoder(batch["text"])
        mask = batch["text"]["mask"]
        image = self.project(self.backbone(batch["pixels"]))
        views = [
            self.views[0](image, text, mask).mean(1),
            compute_masked_mean(self.views[1](text, image), mask),
            compute_masked_mean(self.views[2](text, text, mask), mask),
            self.views[3](image, image).mean(1),
        ]
        return self.out(self.mix(torch.cat(views, -1).tanh())).float().view(-1, 2, 2)

    def predict_relevance(self, batch: Batch) -> Tensor:
        """Return each post's probability that its image adds to its text."""
        return self(batch)[:, 1].softmax(-1)[:, 1]

    def loss(self, batch: Batch) -> Tensor:
        return 2 * cross_entropy(self(batch).flatten(0, 1), batch["relation"].flatten())


@model("jml")
class Jml(SpanModel):
    """A span model whose text states and spans attend to the relevance-scaled image."""

    matches_strings = True

    def __init__(
        self, setup: Setup, encoder: str, max_pieces: int, backbone: str, relation: bool, stage_epochs: int
    ) -> None:
        super().__init__(setup, encoder, max_pieces)
        self.relation = Relation(setup, encoder, max_pieces, backbone) if relation else None
        self.staged = "relations" in setup.extras
        self.stage_epochs = stage_epochs
        self.backbone = Backbone(setup, backbone)
        width = self.encoder.width
        self.project = create_linear(self.backbone.width, width)
        self.for_text, self.for_spans = (WideAttention(width).apply(init_like_bert) for _ in range(2))
        self.join = nn.Sequential(create_linear(2 * width, width), Dropout())
        self.dense: nn.Module = nn.Sequential(create_linear(width, width), nn.Tanh(), Dropout())
        if setup.revision == 1:  # exports of revision 1 were trained without this layer
            self.dense = nn.Identity()
        self.head = nn.Sequential(
            create_linear(2 * width, 2 * width),
            Dropout(),
            create_linear(2 * width, width),
            create_linear(width, len(self.classes)),
        )

    def before_training(self, stage: Stage) -> None:
        relation = self.relation
        if relation and self.staged:
            recipe = RELATION_RECIPE | {"epochs": self.stage_epochs, "weight_decay": 0}
            stage.cached(relation, lambda: stage.fit(relation, stage.posts["relations"], **recipe), "relations")
            relation.requires_grad_(False)

    def prepare(self, example: Example) -> ModelInput:
        model_input = super().prepare(example) | {"pixels": example.stored("pixels")}
        if self.relation and self.staged:  # the relation network is frozen, so its output is computed once
            model_input["image_adds"] = compute_frozen_output(
                self.relation, self.relation.predict_relevance, model_input
            )
        return model_input

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        visual = self.project(self.backbone(batch["pixels"]))
        if self.relation:
            relevance = batch["image_adds"] if self.staged else self.relation.predict_relevance(batch)
            visual = visual * relevance[:, None, None]
        states = self.encoder(batch["text"])
        return self.join(torch.cat([states, self.for_text(states, visual)], -1)), visual

    def classify(self, pooled: Tensor, context: Tensor | None) -> Tensor:
        spans = self.dense(pooled)
        return self.head(torch.cat([spans, self.for_spans(spans, context)], -1))
