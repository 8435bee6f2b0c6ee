"""MIMN (Xu et al., 2019): a text memory and an image memory that query each other over several hops."""

import torch
from torch import Tensor, nn

from trials.blocks.fusion import compute_masked_mean
from trials.blocks.recurrent import BiLstm, MlpAttention, WordVectors, init_xavier
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("mimn")
class Mimn(Classifier):
    """A pair of memory networks, each queried by both the textual and the visual state."""

    def __init__(self, setup: Setup, states: int, hops: int) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup, tuned=True)
        self.hops = hops
        width = 2 * states
        self.text, self.aspect = (BiLstm(self.vectors.width, states) for _ in range(2))
        self.image = BiLstm(setup.width("grid"), states)
        self.text_by_text = MlpAttention(width)
        self.text_by_image = MlpAttention(width)
        self.image_by_image = MlpAttention(width)
        self.image_by_text = MlpAttention(width)
        self.update_text = nn.GRUCell(width, width)
        self.update_image = nn.GRUCell(width, width)
        self.head = nn.Linear(2 * width, len(self.classes))
        init_xavier(self)

    def inputs(self, example: Example) -> ModelInput:
        image = example.array("grid").mean(0, keepdims=True, dtype="float32")  # a memory of length 1
        return {
            "words": self.vectors.encode_words(example),
            "aspect": self.vectors.encode_aspect(example),
            "image": image,
        }

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["words"]["mask"]
        aspect = batch["aspect"]
        text = self.text(self.vectors(batch["words"]), mask)
        image = self.image(batch["image"], mask[:, :1])
        textual = visual = compute_masked_mean(self.aspect(self.vectors(aspect), aspect["mask"]), aspect["mask"])
        for _ in range(self.hops):
            attended_text = (self.text_by_text(text, textual, mask) + self.text_by_image(text, visual, mask)) / 2
            attended_image = (self.image_by_image(image, visual) + self.image_by_text(image, textual)) / 2
            textual = self.update_text(attended_text, textual)
            visual = self.update_image(attended_image, visual)
        return self.head(torch.cat([textual, visual], -1))
