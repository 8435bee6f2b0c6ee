"""UP-MPF (Yu et al., 2022): a cloze prompt whose image tokens are pre-trained to predict the image's rotation."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from trials.blocks.backbone import Backbone
from trials.blocks.prompts import LEARNED_TEMPLATE, MaskedLm, PromptModel, Template
from trials.modeling.batches import compute_frozen_output
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Model, ModelInput, Stage
from trials.modeling.setup import Setup
from trials.plugins.registry import model

TEMPLATES = {
    1: LEARNED_TEMPLATE,
    2: Template('[CLS] IMG [SEP] Text : " S " . Aspect : " A " . Sentiment of aspect : [MASK] . [SEP]'),
}
ROTATION_TEMPLATE = Template(
    '[CLS] Image : " IMG " . Rotation direction of the image : [MASK] . [SEP]', ("keep", "left", "right")
)
ROTATION_RECIPE = {"batch_size": 64, "lr": 1e-5, "head_factor": 1, "schedule": "constant"}


class Rotation(Model):
    """The pre-training task. It tunes the backbone and the projection through the frozen language model."""

    def __init__(self, setup: Setup, lm: MaskedLm, backbone: Backbone, project: nn.Module) -> None:
        super().__init__(setup)
        self.lm = lm
        self.backbone = backbone
        self.project = project

    def prepare(self, example: Example) -> ModelInput:
        text = self.lm.fill_template(ROTATION_TEMPLATE, self.backbone.cells)
        return {"text": text, "pixels": example.stored("pixels"), "turn": example.index % 3}

    def loss(self, batch: Batch) -> Tensor:
        pixels = batch["pixels"]
        labels = batch["turn"]
        rotations = torch.stack([pixels.rot90(quarter_turns, (2, 3)) for quarter_turns in (0, 1, -1)])
        rotated = rotations[labels, torch.arange(len(labels), device=labels.device)]
        return self.lm.compute_losses(batch["text"], self.project(self.backbone(rotated)), labels).mean()


@model("up_mpf")
class UpMpf(PromptModel):
    """A prompt model whose image tokens are a pre-trained backbone's grid, pooled to `side`×`side`."""

    def __init__(
        self, setup: Setup, encoder: str, max_pieces: int, backbone: str, template: int, side: int, stage_epochs: int
    ) -> None:
        super().__init__(setup, encoder, max_pieces, TEMPLATES[template], learned=1)
        self.backbone = Backbone(setup, backbone)
        self.side = side
        self.stage_epochs = stage_epochs
        self.setup = setup
        self.project = nn.Linear(self.backbone.width, self.lm.encoder.width, bias=False)

    def before_training(self, stage: Stage) -> None:
        def train_rotation() -> None:
            rotation = Rotation(self.setup, self.lm.requires_grad_(False), self.backbone, self.project)
            stage.fit(rotation, stage.posts["rotations"], epochs=self.stage_epochs, **ROTATION_RECIPE)
            self.lm.requires_grad_(True)

        stage.cached(nn.ModuleList([self.backbone, self.project]), train_rotation, "rotations")
        self.backbone.requires_grad_(False)

    def inputs(self, example: Example) -> ModelInput:
        cells = compute_frozen_output(self.backbone, self._pool_grid, {"pixels": example.stored("pixels")})
        return {"text": self.encode_prompt(example, self.side**2), "cells": cells}

    def _pool_grid(self, batch: Batch) -> Tensor:
        grid = self.backbone(batch["pixels"]).transpose(1, 2).unflatten(2, (round(self.backbone.cells**0.5), -1))
        return adaptive_avg_pool2d(grid, self.side).flatten(2).transpose(1, 2)

    def embed_image(self, batch: Batch) -> Tensor:
        return self.project(batch["cells"])
