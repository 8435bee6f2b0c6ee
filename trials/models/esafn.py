"""ESAFN (Yu et al., 2019): the aspect attends to its left context, its right context and the gated image."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trials.blocks.fusion import compute_masked_mean
from trials.blocks.recurrent import WordVectors, init_xavier, pool_by_attention
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.plugins.registry import model

CONTEXT_WORDS = 26


class ContextEncoder(nn.Module):
    """An LSTM over the left or the right context, pooled by attention from the aspect and fused with it."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_width, width, batch_first=True)
        self.key, self.query, self.bilinear = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.out = nn.Sequential(nn.Linear(width, width), Dropout(0.5))
        self.of_context = nn.Linear(width, width)
        self.of_aspect = nn.Linear(width, width)

    def forward(self, words: Tensor, mask: Tensor, aspect: Tensor) -> Tensor:
        keys = self.key(self.lstm(words)[0])
        scores = (self.bilinear(keys) @ self.query(aspect)[..., None]).tanh()
        context = self.out(pool_by_attention(scores, keys, mask))
        return torch.cat([self.of_context(context).tanh() * self.of_aspect(aspect).tanh(), context], -1)


@model("esafn")
class Esafn(Classifier):
    """A classifier on the bilinear fusion of both contexts with the gated image."""

    def __init__(self, setup: Setup, states: int) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup)
        grid_width = setup.width("grid")
        self.marker = nn.Buffer(torch.empty(self.vectors.width).uniform_(-0.25, 0.25))
        self.left, self.right = (ContextEncoder(self.vectors.width, states) for _ in range(2))
        self.aspect = nn.LSTM(self.vectors.width, states, batch_first=True)
        self.of_aspect = nn.Linear(states, states)
        self.of_cell = nn.Linear(grid_width, states)
        self.score = nn.Linear(states, 1)
        self.project = nn.Linear(grid_width, states)
        self.gate = nn.Linear(4 * states + grid_width, states)
        self.of_text = nn.Linear(4 * states, states)
        self.of_image = nn.Linear(states, states)
        self.head = nn.Sequential(Dropout(0.5), nn.Linear(6 * states, len(self.classes)))
        init_xavier(self)

    def inputs(self, example: Example) -> ModelInput:
        start, end, _ = example.aspect
        return {
            "left": self.vectors.encode_words(example, range(start)[-CONTEXT_WORDS:]),
            "right": self.vectors.encode_words(example, range(end, len(example.post.words))[:CONTEXT_WORDS]),
            "aspect": self.vectors.encode_aspect(example),
            "grid": example.stored("grid"),
        }

    def forward(self, batch: Batch) -> Tensor:
        aspect = compute_masked_mean(self.aspect(self.vectors(batch["aspect"]))[0], batch["aspect"]["mask"])
        # The marker closes the left context and opens the right one.
        left_mask, right_mask = (pad(batch[side]["mask"], (1, 0), value=True) for side in ("left", "right"))
        is_padding = ~pad(batch["left"]["mask"], (0, 1))[..., None]
        left = pad(self.vectors(batch["left"]), (0, 0, 0, 1)) + is_padding * self.marker
        right = torch.cat([self.marker.expand(len(aspect), 1, -1), self.vectors(batch["right"])], 1)
        text = torch.cat([self.left(left, left_mask, aspect), self.right(right, right_mask, aspect)], -1)

        grid = batch["grid"]
        scores = self.score((self.of_aspect(aspect)[:, None] + self.of_cell(grid)).tanh())
        attended_grid = pool_by_attention(scores, grid)
        image = self.gate(torch.cat([text, attended_grid], -1)).sigmoid() * self.project(attended_grid.tanh())
        return self.head(torch.cat([text, image, self.of_text(text).tanh() * self.of_image(image).tanh()], -1))
