"""MemNet (Tang et al., 2016): hops of attention over the context's word vectors, weighted by distance."""

import numpy as np
from torch import Tensor, nn

from trials.blocks.recurrent import MlpAttention, WordVectors, compute_offsets, init_xavier
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("memnet")
class MemNet(Classifier):
    """A memory network whose query starts as the aspect's mean vector."""

    def __init__(self, setup: Setup, hops: int) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup)
        self.hops = hops
        width = self.vectors.width
        self.step = nn.Linear(width, width)
        self.attention = MlpAttention(width)
        self.head = nn.Linear(width, len(self.classes))
        init_xavier(self)

    def inputs(self, example: Example) -> ModelInput:
        distance = np.abs(compute_offsets(example))
        return {
            "words": self.vectors.encode_words(example),
            "aspect": self.vectors.encode_aspect(example),
            "context": distance > 0,
            "nearness": 1 - distance / len(distance),
        }

    def forward(self, batch: Batch) -> Tensor:
        memory = self.vectors(batch["words"]) * batch["nearness"][..., None]
        query = self.vectors.compute_mean(batch["aspect"])
        for _ in range(self.hops):
            query = self.step(query)
            query = query + self.attention(memory, query, batch["context"])
        return self.head(query)
