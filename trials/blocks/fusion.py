"""Freshly initialised layers that join text and image."""

import torch
from torch import Tensor, nn

from trials.networks.dropout import Dropout
from trials.networks.transformer import Attention, FeedForward, Packing

HEAD_WIDTH = 64


def init_like_bert(module: nn.Module) -> None:
    """Initialise `module` as BERT does, if it is a linear layer."""
    if isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, std=0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)


def create_linear(input_width: int, output_width: int) -> nn.Module:
    """Create a linear layer with BERT's initialisation."""
    return nn.Linear(input_width, output_width).apply(init_like_bert)


def create_head(width: int, class_count: int) -> nn.Module:
    """Create a classification head: dropout, then a linear layer."""
    return nn.Sequential(Dropout(), create_linear(width, class_count))


def prepend_vector(vector: Tensor, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Prepend a B×D vector to B×L×D states, and extend their mask."""
    return torch.cat([vector[:, None], states], 1), nn.functional.pad(mask, (1, 0), value=True)


def compute_masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """Average B×L×D states over the positions where the B×L `mask` is true."""
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def gather_positions(states: Tensor, positions: Tensor) -> Tensor:
    """Gather B×K×D from B×L×D states, at B×K positions."""
    return states.gather(1, positions[..., None].expand(-1, -1, states.shape[-1]))


class Pooler(nn.Module):
    """BERT's pooler: a linear layer and tanh on the first position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense = create_linear(width, width)

    def forward(self, states: Tensor) -> Tensor:
        return self.dense(states[:, 0]).tanh()


class CrossLayer(nn.Module):
    """A BERT layer whose keys and values come from `memory`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = Attention.create(width, width // HEAD_WIDTH)
        self.feed_forward = FeedForward.create(width)
        self.apply(init_like_bert)

    def forward(
        self, queries: Tensor, memory: Tensor, mask: Tensor | None = None, memory_mask: Tensor | None = None
    ) -> Tensor:
        packing = Packing.from_padded(queries, mask)
        memory_packing = Packing.from_padded(memory, memory_mask)
        keys_values = self.attention.project_keys_values(memory_packing.flatten(memory), memory_packing)
        return packing.pad(self.feed_forward(self.attention(packing.flatten(queries), packing, keys_values)))


class SelfLayer(nn.Module):
    """A BERT layer with self-attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = CrossLayer(width)

    def forward(self, states: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.layer(states, states, mask, mask)

    def compute_first_position(self, states: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute only the first position, as B×1×D."""
        return self.layer(states[:, :1], states, memory_mask=mask)
