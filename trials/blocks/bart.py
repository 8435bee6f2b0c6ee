"""BART's encoder and decoder, over embeddings that the caller supplies."""

from typing import Any

import torch
from torch import Tensor, nn

from trials.networks.dropout import Dropout
from trials.networks.hardware import cast_to_autocast_dtype
from trials.networks.transformer import KeyValueCache, Packing, TransformerLayer, encode


class Stack(nn.Module):
    """The position embeddings and layers that BART's encoder and decoder both have."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.positions = network.embed_positions
        self.norm = network.layernorm_embedding
        self.layers: Any = nn.ModuleList(map(TransformerLayer.from_bart, network.layers))
        self.dropout = Dropout(network.dropout)

    def add_positions(self, embedded: Tensor, start: int = 0) -> Tensor:
        """Add the position embeddings from index `start`, then apply layer normalisation and dropout."""
        offset = self.positions.offset + start
        return self.dropout(self.norm(embedded + self.positions.weight[offset : offset + embedded.shape[1]]))


class Encoder(Stack):
    """BART's encoder, from B×L×D embeddings to B×L×D states."""

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        return encode(self.layers, self.add_positions(embedded), mask)


class Decoder(Stack):
    """BART's decoder, over a whole target sequence in one pass."""

    def project_keys_values(self, encoded: Tensor, mask: Tensor) -> list[KeyValueCache]:
        """Project the encoder's states to each layer's cross-attention keys and values."""
        packing = Packing(mask)
        states = cast_to_autocast_dtype(packing.flatten(encoded))
        return [layer.cross.project_keys_values(states, packing) for layer in self.layers]

    def forward(self, embedded: Tensor, mask: Tensor, sources: list[KeyValueCache]) -> Tensor:
        packing = Packing(mask)
        states = packing.flatten(self.add_positions(embedded))
        for layer, source in zip(self.layers, sources):
            states = layer(states, packing, source)
        return packing.pad(states)


class Decoding:
    """The state of incremental decoding. The beams of a post share its source, as queries of one sequence."""

    def __init__(self, decoder: Decoder, sources: list[KeyValueCache]) -> None:
        self.decoder = decoder
        self.sources = sources
        self.past: list[KeyValueCache] = []

    def step(self, embedded: Tensor) -> Tensor:
        """Decode one token, and return the B×beams×D states for B×beams×D inputs."""
        tokens = embedded.flatten(0, 1)[:, None]
        post_packing = Packing.from_padded(embedded)
        beam_packing = Packing.from_padded(tokens)
        position = self.past[0].keys.shape[2] if self.past else 0
        states = self.decoder.add_positions(tokens, position)[:, 0]
        past = []
        for index, layer in enumerate(self.decoder.layers):
            keys, values, _ = layer.attention.project_keys_values(states, beam_packing)
            if self.past:
                keys = torch.cat([self.past[index].keys, keys], 2)
                values = torch.cat([self.past[index].values, values], 2)
            past.append(KeyValueCache(keys, values, None))
            states = layer.attention(states, beam_packing, past[index])
            states = layer.feed_forward(layer.cross(states, post_packing, self.sources[index]))
        self.past = past
        return post_packing.pad(states)

    def select_beams(self, beam_indices: Tensor) -> None:
        """Keep the self-attention caches at `beam_indices`, which index the flattened B×beams axis."""
        self.past = [_select_rows(cache, beam_indices) for cache in self.past]

    def select_posts(self, post_indices: Tensor) -> None:
        """Keep the cross-attention caches at `post_indices`."""
        self.sources = [_select_rows(cache, post_indices) for cache in self.sources]


def _select_rows(cache: KeyValueCache, rows: Tensor) -> KeyValueCache:
    return KeyValueCache(cache.keys[rows], cache.values[rows], None if cache.bias is None else cache.bias[rows])
