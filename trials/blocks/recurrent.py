"""The parts of the word-vector models."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from trials.blocks.fusion import compute_masked_mean, gather_positions
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.transformer import MASKED_SCORE


def init_xavier(module: nn.Module) -> None:
    """Apply Xavier initialisation to each weight matrix of `module` that is not all zeros."""
    for parameter in module.parameters():
        if parameter.dim() > 1 and parameter.any():  # a table of corrections starts at zero
            nn.init.xavier_uniform_(parameter)


def pool_by_attention(scores: Tensor, memory: Tensor, mask: Tensor | None = None) -> Tensor:
    """Average B×L×D memory under the softmax of B×L×1 scores."""
    if mask is not None:
        scores = scores.masked_fill(~mask[..., None], MASKED_SCORE)
        memory = memory * mask[..., None]
    return (scores.softmax(1) * memory).sum(1)


def append_vector(states: Tensor, vector: Tensor) -> Tensor:
    """Concatenate a B×D vector to each of B×L×E states."""
    return torch.cat([states, vector[:, None].expand(-1, states.shape[1], -1)], -1)


def compute_offsets(example: Example) -> np.ndarray:
    """Compute each word's signed distance from the aspect."""
    positions = np.arange(len(example.post.words), dtype=np.float32)
    return positions - positions.clip(example.aspect.start, example.aspect.end - 1)


class WordVectors(nn.Module):
    """Frozen word vectors. If `tuned`, each training word has a learned correction, and unseen words have none."""

    def __init__(self, setup: Setup, tuned: bool = False) -> None:
        super().__init__()
        self.width = setup.width("vectors")
        self.rows = {word: row for row, word in enumerate(setup.vocabulary, 1)} if tuned else {}
        self.corrections = nn.Embedding(len(self.rows) + 1, self.width, padding_idx=0) if tuned else None
        if self.corrections is not None:
            nn.init.zeros_(self.corrections.weight)

    def encode_words(self, example: Example, positions: Sequence[int] | None = None) -> ModelInput:
        """Build the input for the words at `positions`, or for all words."""
        indices = list(range(len(example.post.words)) if positions is None else positions)
        return {
            "vectors": example.array("vectors")[indices],
            "rows": np.array([self.rows.get(example.post.words[index].lower(), 0) for index in indices], np.int64),
            "mask": np.ones(len(indices), bool),
        }

    def encode_aspect(self, example: Example) -> ModelInput:
        """Build the input for the aspect's words."""
        return self.encode_words(example, range(*example.aspect[:2]))

    def forward(self, words: Batch) -> Tensor:
        return words["vectors"] if self.corrections is None else words["vectors"] + self.corrections(words["rows"])

    def compute_mean(self, words: Batch) -> Tensor:
        """Average the vectors of `words`, excluding padding."""
        return compute_masked_mean(self(words), words["mask"])


class BiLstm(nn.Module):
    """A bidirectional LSTM over padded sequences.

    Reversing each sentence within its length keeps padding out of both directions, and the fused kernels in use.
    """

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(input_width, width, batch_first=True) for _ in range(2))

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        reversed_positions = (mask.sum(1, keepdim=True) - 1 - positions).clamp(min=0)
        forward_states, _ = self.ahead(inputs)
        backward_states, _ = self.back(gather_positions(inputs, reversed_positions))
        return torch.cat([forward_states, gather_positions(backward_states, reversed_positions)], -1)


class MlpAttention(nn.Module):
    """Attention that scores the concatenation of each key and the query."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.query, self.out = (nn.Linear(width, width) for _ in range(3))
        self.score = nn.Linear(2 * width, 1, bias=False)

    def forward(self, memory: Tensor, query: Tensor, mask: Tensor | None = None) -> Tensor:
        keys = self.key(memory)
        return self.out(pool_by_attention(self.score(append_vector(keys, self.query(query))).tanh(), keys, mask))
