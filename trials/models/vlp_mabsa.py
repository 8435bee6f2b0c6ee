"""VLP-MABSA (Ling et al., 2022): regions in front of the text, and a task token in front of the pointers."""

import torch
from torch import Tensor, nn
from transformers import AutoModel

from trials.blocks.pointer import PointerModel
from trials.blocks.vlp_checkpoint import VlpCheckpoint
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model

TASK_TOKENS = {"jmasa": "AESC", "mate": "AE", "masc": "SC"}
BOTTOM_UP_WIDTH = 2048


@model("vlp_mabsa")
class VlpMabsa(PointerModel):
    """A pointer model over regions and text, optionally initialised from the authors' `checkpoint`."""

    slope = 0.6

    def __init__(
        self, setup: Setup, bart: str, layers: int, tune_words: bool, beams: int, regions: int, checkpoint: str | None
    ) -> None:
        network = setup.load_network(AutoModel, bart, encoder_layers=layers, decoder_layers=layers)
        pretrained = VlpCheckpoint(checkpoint) if checkpoint and setup.pretrained else None
        if pretrained:
            pretrained.load_bart(network)
        super().__init__(setup, network, bart, beams, tune_words, dropout=0.1)
        self.regions = regions
        self.project = nn.Linear(setup.width("regions"), self.words.embedding_dim)
        self.image_tokens = self.create_tokens("img", "/img")
        self.task_token = self.create_tokens(TASK_TOKENS[setup.task])
        if pretrained:
            is_bottom_up = setup.width("regions") == BOTTOM_UP_WIDTH  # no built-in detector has this width
            pretrained.load_tokens(self.image_tokens, "img", "/img")
            pretrained.load_tokens(self.polarities, *self.class_tokens)
            pretrained.load_tokens(self.task_token, TASK_TOKENS[setup.task])
            pretrained.load_heads(self.mlp, self.project if is_bottom_up else None)

    def prepare(self, example: Example) -> ModelInput:
        return super().prepare(example) | {"regions": example.stored("regions", rows=self.regions)}

    def build_prefixes(self, batch: Batch, start: Tensor) -> tuple[Tensor, Tensor]:
        image_start, image_end = (token.expand_as(start) for token in self.image_tokens)
        task = self.task_token.expand(len(start), 2, -1)
        return torch.cat([image_start, self.project(batch["regions"]), image_end], 1), torch.cat([start, task], 1)
