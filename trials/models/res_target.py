"""Res-Target: the image and the aspect, without the post."""

import torch
from torch import Tensor, nn

from trials.blocks.recurrent import WordVectors
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("res_target")
class ResTarget(Classifier):
    """A linear classifier on the mean grid vector and the aspect's mean word vector."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup)
        self.head = nn.Linear(setup.width("grid") + self.vectors.width, len(self.classes))

    def inputs(self, example: Example) -> ModelInput:
        return {"aspect": self.vectors.encode_aspect(example), "image": example.array("grid").mean(0, dtype="float32")}

    def forward(self, batch: Batch) -> Tensor:
        return self.head(torch.cat([batch["image"], self.vectors.compute_mean(batch["aspect"])], -1))
