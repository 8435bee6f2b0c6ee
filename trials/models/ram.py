"""RAM (Chen et al., 2017): recurrent attention on a position-weighted BiLSTM memory."""

import torch
from torch import Tensor, nn

from trials.blocks.recurrent import BiLstm, WordVectors, append_vector, compute_offsets, init_xavier, pool_by_attention
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("ram")
class Ram(Classifier):
    """A classifier whose GRU state is updated by `hops` rounds of attention over the memory."""

    def __init__(self, setup: Setup, states: int, hops: int) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup)
        self.hops = hops
        width = self.vectors.width
        memory_width = 2 * states + 1
        self.lstm = BiLstm(width, states)
        self.score = nn.Linear(memory_width + 2 * width, 1)
        self.update = nn.GRUCell(memory_width, width)
        self.head = nn.Linear(width, len(self.classes))
        init_xavier(self)

    def inputs(self, example: Example) -> ModelInput:
        offset = compute_offsets(example) / len(example.post.words)
        return {
            "words": self.vectors.encode_words(example),
            "aspect": self.vectors.encode_aspect(example),
            "offset": offset,
        }

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["words"]["mask"]
        offset = batch["offset"][..., None]
        memory = torch.cat([(1 - offset.abs()) * self.lstm(self.vectors(batch["words"]), mask), offset], -1)
        aspect = self.vectors.compute_mean(batch["aspect"])
        episode = torch.zeros_like(aspect)
        for _ in range(self.hops):
            scores = self.score(append_vector(memory, torch.cat([episode, aspect], -1)))
            episode = self.update(pool_by_attention(scores, memory, mask), episode)
        return self.head(episode)
