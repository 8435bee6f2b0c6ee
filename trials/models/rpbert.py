"""RpBERT (Sun et al., 2021): BERT reads text and image, then again with the image scaled by its relevance."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from trials.blocks.backbone import Backbone
from trials.blocks.crf import Crf
from trials.blocks.pieces import build_sequence
from trials.blocks.recurrent import BiLstm
from trials.blocks.tagger import Tagger, WordTags
from trials.blocks.tags import Tags
from trials.blocks.text import TextEncoder
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.networks.hardware import use_float32
from trials.plugins.registry import model

LSTM_WIDTH = 256
RELATION_WEIGHT = 0.05


@model("rpbert")
class RpBert(Tagger):
    """A BERT-BiLSTM-CRF tagger whose input ends with the image's relevance-scaled grid."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, backbone: str, relation: bool) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.backbone = Backbone(setup, backbone)
        width = self.encoder.width
        self.tags = Tags(typed=setup.task == "jmasa", classes=self.classes)
        self.project = nn.Linear(self.backbone.width, width)
        self.relevance = nn.Linear(width, 2) if relation else None
        self.dropout = Dropout(0.5)
        self.lstms = nn.ModuleList([BiLstm(width, LSTM_WIDTH), BiLstm(2 * LSTM_WIDTH, LSTM_WIDTH)])
        self.emit = nn.Linear(2 * LSTM_WIDTH, len(self.tags))
        self.crf = Crf(len(self.tags))
        self.auxiliary = "relations" if "relations" in setup.extras else None

    def prepare(self, example: Example) -> ModelInput:
        text = self.encoder.pieces.words(example.post.words)
        cell_count = self.backbone.cells
        length = len(text["ids"])
        joined = build_sequence([*text["ids"], *[0] * cell_count]) | {
            "segments": np.repeat([0, 1], [length, cell_count]),
            "slots": np.arange(length, length + cell_count),
        }
        return {
            "text": text | joined,
            "pixels": example.stored("pixels"),
            "tags": self.tags.encode(example.post.aspects, len(text["first"])),
            "image_adds": int(example.post.labels[1]) if example.post.labels else 0,
        }

    def encode_image(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Return the image's vectors, and the logits of their relevance."""
        visual = self.project(self.backbone(batch["pixels"]))
        if self.relevance is None:
            return visual, None
        return visual, self.relevance(self.encoder(batch["text"], visual, first_only=True)[:, 0]).float()

    def forward(self, batch: Batch) -> Tensor:
        text = batch["text"]
        visual, logits = self.encode_image(batch)
        states = self.encoder(text, visual if logits is None else visual * logits.softmax(-1)[:, 1, None, None])
        positions = torch.arange(states.shape[1], device=states.device)
        # B×words×pieces
        in_word = (positions >= text["first"][..., None]) & (positions <= text["last"][..., None])
        with use_float32(states):
            words = in_word / in_word.sum(2, keepdim=True) @ states.float()
            for lstm in self.lstms:
                words = lstm(self.dropout(words), text["word_mask"])
        return self.emit(words)

    def loss(self, batch: Batch) -> Tensor:
        return self.crf.compute_nll(self(batch), batch["tags"], batch["text"]["word_mask"]).mean()

    def auxiliary_loss(self, batch: Batch) -> Tensor:
        _, logits = self.encode_image(batch)
        assert logits is not None
        return RELATION_WEIGHT * cross_entropy(logits, batch["image_adds"])

    def tag_words(self, batch: Batch) -> WordTags:
        return WordTags.from_emissions(self.crf, self(batch), batch["text"]["word_mask"])
