"""OSCGA (Wu et al., 2020): a BiLSTM tagger that attends to the names of the image's objects."""

import re
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from trials.blocks.crf import Crf
from trials.blocks.fusion import gather_positions
from trials.blocks.recurrent import BiLstm, WordVectors
from trials.blocks.tagger import Tagger, WordTags
from trials.blocks.tags import Tags
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.networks.transformer import Attention, FeedForward, Packing, TransformerLayer
from trials.plugins.registry import model

WIDTH = 200
HEADS = 2
ALPHABET_SIZE = 256
MAX_WORD_LENGTH = 30
CHARACTER_INIT_BOUND = (3 / 30) ** 0.5  # gives a character's vector a norm of about 1


@model("oscga")
class Oscga(Tagger):
    """A BiLSTM-CRF over word and character vectors, with attention to the object labels."""

    def __init__(self, setup: Setup, dropout: float) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup, tuned=True)
        self.tags = Tags(typed=setup.task == "jmasa", classes=self.classes)
        self.characters = nn.Embedding(ALPHABET_SIZE, 30)
        self.spell = BiLstm(30, 25)
        nn.init.uniform_(self.characters.weight, -CHARACTER_INIT_BOUND, CHARACTER_INIT_BOUND)
        self.lstm = BiLstm(self.vectors.width + 50, WIDTH // 2)
        self.dropout = Dropout(min(dropout, 0.5))
        self.project = nn.Linear(setup.width("objects"), WIDTH)
        self.text_layer = TransformerLayer(
            Attention.create(WIDTH, HEADS, dropout), FeedForward.create(WIDTH, relu, dropout)
        )
        self.among_objects, self.guided = (Attention.create(WIDTH, HEADS, dropout) for _ in range(2))
        self.feed_forward = FeedForward.create(WIDTH, relu, dropout)
        self.norm = nn.BatchNorm1d(WIDTH)
        self.emit = nn.Linear(WIDTH, len(self.tags))
        self.crf = Crf(len(self.tags))

    def prepare(self, example: Example) -> ModelInput:
        words = [re.sub(r"\d", "0", word)[:MAX_WORD_LENGTH] for word in example.post.words]
        character_ids = np.zeros((len(words), max(1, *map(len, words))), np.int64)
        for index, word in enumerate(words):
            character_ids[index, : len(word)] = [min(max(ord(character), 1), ALPHABET_SIZE - 1) for character in word]
        return {
            "words": self.vectors.encode_words(example),
            "letters": character_ids,
            "objects": example.array("objects"),
            "tags": self.tags.encode(example.post.aspects, len(words)),
        }

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["words"]["mask"]
        words = torch.cat([self.vectors(batch["words"]), self._encode_characters(batch["letters"])], -1)
        packing = Packing(mask)
        object_packing = Packing(batch["objects"].any(-1))
        text = packing.flatten(self.dropout(self.lstm(self.dropout(words), mask)))
        objects = object_packing.flatten(self.project(batch["objects"]))
        keys_values = self.among_objects.project_keys_values(objects, object_packing)
        objects = self.among_objects(objects, object_packing, keys_values)
        memory = self.guided.project_keys_values(objects, object_packing)
        # The values are all zero for an image without objects.
        memory = memory._replace(values=memory.values * object_packing.mask[:, None, :, None])
        guided = self.guided.norm(self.guided.read(self.text_layer(text, packing), packing, memory))
        joined = packing.pad(text + self.feed_forward.norm(self.feed_forward.read(guided)))
        return self.emit(self._apply_batch_norm(joined, mask))

    def _encode_characters(self, character_ids: Tensor) -> Tensor:
        """Return the last state of each direction, for every word."""
        mask = character_ids.flatten(0, 1) > 0
        embedded = self.dropout(self.characters(character_ids.flatten(0, 1)))
        forward_states, backward_states = self.spell(embedded, mask).chunk(2, -1)
        last_states = gather_positions(forward_states, (mask.sum(1, keepdim=True) - 1).clamp(min=0))
        return torch.cat([last_states[:, 0], backward_states[:, 0]], -1).unflatten(0, character_ids.shape[:2])

    def _apply_batch_norm(self, words: Tensor, mask: Tensor) -> Tensor:
        """Apply batch normalisation, excluding padding. Indexing by `mask` would synchronise with the GPU."""
        norm: Any = self.norm
        mean = norm.running_mean
        variance = norm.running_var
        if self.training:
            weights = mask[..., None] / mask.sum()
            mean = (words * weights).sum((0, 1))
            variance = ((words - mean).square() * weights).sum((0, 1))
            norm.running_mean.lerp_(mean.detach(), norm.momentum)
            norm.running_var.lerp_(variance.detach(), norm.momentum)
        return (words - mean) * (variance + norm.eps).rsqrt() * norm.weight + norm.bias

    def loss(self, batch: Batch) -> Tensor:
        return self.crf.compute_nll(self(batch), batch["tags"], batch["words"]["mask"]).sum()

    def tag_words(self, batch: Batch) -> WordTags:
        return WordTags.from_emissions(self.crf, self(batch), batch["words"]["mask"])
