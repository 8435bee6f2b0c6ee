"""The post-norm Transformer layer of BERT, RoBERTa, BART and the fusion layers, computed without padding."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, scaled_dot_product_attention

from trials.networks.dropout import Dropout
from trials.networks.hardware import cast_to_autocast_dtype

MASKED_SCORE = -1e9  # finite, so that a row with no key at all stays a number
ROW_MULTIPLE = 32  # the matrix library compiles a kernel for each shape that it meets


class Packing:
    """Converts between padded B×L×D states and the N×D states of the real tokens.

    On a GPU the padding is kept, because finding the real tokens would cost a synchronisation.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self.index: Tensor | None = None
        if mask.is_cpu:
            row_count = math.ceil(int(mask.sum()) / ROW_MULTIPLE) * ROW_MULTIPLE
            if row_count < mask.numel():
                self.index = (~mask).flatten().argsort(stable=True)[:row_count]

    @classmethod
    def from_padded(cls, padded: Tensor, mask: Tensor | None = None) -> "Packing":
        """Create the packing of `padded`. Without a `mask`, every position is a real token."""
        return cls(padded.new_ones(padded.shape[:2], dtype=torch.bool) if mask is None else mask)

    def flatten(self, padded: Tensor) -> Tensor:
        """Convert B×L×D states to N×D."""
        flat = padded.flatten(0, 1)
        return flat if self.index is None else flat.index_select(0, self.index)

    def pad(self, flat: Tensor) -> Tensor:
        """Convert N×D states to B×L×D."""
        if self.index is not None:
            flat = flat.new_zeros(self.mask.numel(), flat.shape[1]).index_copy_(0, self.index, flat)
        return flat.unflatten(0, self.mask.shape)


class KeyValueCache(NamedTuple):
    """The projected keys and values that an attention layer attends to, with their mask as a bias."""

    keys: Tensor  # B×heads×L×d
    values: Tensor
    bias: Tensor | None  # added to the scores


class Attention(nn.Module):
    """Multi-head attention on packed states, with a residual connection and a layer norm after it."""

    def __init__(
        self, projections: Sequence[nn.Module], norm: nn.Module, heads: int, dropout: float, inner_dropout: float
    ) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = projections
        self.norm = norm
        self.heads = heads
        self.dropout = Dropout(dropout)
        self.inner_dropout = Dropout(inner_dropout)

    @classmethod
    def create(cls, width: int, heads: int, dropout: float = 0.1) -> "Attention":
        """Create a randomly initialised attention layer."""
        return cls([nn.Linear(width, width) for _ in range(4)], nn.LayerNorm(width), heads, dropout, dropout)

    def project_keys_values(self, states: Tensor, packing: Packing, causal: bool = False) -> KeyValueCache:
        """Project `states` to keys and values. Padding is masked, and with `causal` so are later positions."""
        keys, values = self._project(states, packing, self.key, self.value)
        return _build_cache(keys, values, packing.mask, causal)

    def compute_scores(self, states: Tensor, packing: Packing, memory: KeyValueCache) -> Tensor:
        """Compute the scaled and masked attention scores before the softmax, as B×heads×queries×keys."""
        return _compute_scores(self._project(states, packing, self.query)[0], memory)

    def read(self, states: Tensor, packing: Packing, memory: KeyValueCache) -> Tensor:
        """Compute the attention output, without the residual connection and the layer norm."""
        return self._attend(self._project(states, packing, self.query)[0], packing, memory)

    def read_self(self, states: Tensor, packing: Packing, causal: bool) -> Tensor:
        """Compute `read` with the keys and values of `states` themselves."""
        inputs = cast_to_autocast_dtype(states)  # once, instead of once for each projection
        queries, keys, values = self._project(inputs, packing, self.query, self.key, self.value)
        return self._attend(queries, packing, _build_cache(keys, values, packing.mask, causal))

    def forward(self, states: Tensor, packing: Packing, memory: KeyValueCache) -> Tensor:
        return self.norm(states + self.read(states, packing, memory))

    def _project(self, states: Tensor, packing: Packing, *projections: Any) -> list[Tensor]:
        """Apply each projection, and split its result into heads. Compiled code joins them into one product."""
        if torch.compiler.is_compiling() and len(projections) > 1:
            weight = torch.cat([projection.weight for projection in projections])
            bias = torch.cat([projection.bias for projection in projections])
            outputs = list(linear(states, weight, bias).chunk(len(projections), -1))
        else:
            outputs = [projection(states) for projection in projections]
        return [packing.pad(output).unflatten(2, (self.heads, -1)).transpose(1, 2) for output in outputs]

    def _attend(self, queries: Tensor, packing: Packing, memory: KeyValueCache) -> Tensor:
        if self.training and queries.is_cpu:  # torch has no fused CPU kernel with dropout
            context = self.inner_dropout(_compute_scores(queries, memory).softmax(-1)) @ memory.values
        else:
            rate = self.inner_dropout.rate if self.training else 0.0
            context = scaled_dot_product_attention(queries, *memory, dropout_p=rate)
        return self.dropout(self.out(packing.flatten(context.transpose(1, 2).flatten(2))))


def _build_cache(keys: Tensor, values: Tensor, mask: Tensor, causal: bool) -> KeyValueCache:
    is_masked = ~mask[:, None, None, :]
    if causal:
        is_masked = is_masked | is_masked.new_ones(is_masked.shape[-1], is_masked.shape[-1]).triu(1)
    return KeyValueCache(keys, values, keys.new_zeros(is_masked.shape).masked_fill(is_masked, MASKED_SCORE))


def _compute_scores(queries: Tensor, memory: KeyValueCache) -> Tensor:
    scores = queries @ memory.keys.mT
    scale = queries.shape[-1] ** -0.5
    return scores * scale if memory.bias is None else memory.bias.add(scores, alpha=scale)


class FeedForward(nn.Module):
    """The position-wise feed-forward sublayer, with a residual connection and a layer norm after it."""

    def __init__(
        self,
        up: nn.Module,
        down: nn.Module,
        norm: nn.Module,
        activation: Callable,
        dropout: float,
        inner_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.up = up
        self.down = down
        self.norm = norm
        self.activation = activation
        self.dropout = Dropout(dropout)
        self.inner_dropout = Dropout(inner_dropout)

    @classmethod
    def create(cls, width: int, activation: Callable = gelu, dropout: float = 0.1) -> "FeedForward":
        """Create a randomly initialised sublayer with a hidden size of 4 × `width`."""
        return cls(nn.Linear(width, 4 * width), nn.Linear(4 * width, width), nn.LayerNorm(width), activation, dropout)

    def read(self, states: Tensor) -> Tensor:
        """Compute the sublayer's output, without the residual connection and the layer norm."""
        return self.dropout(self.down(self.inner_dropout(self.activation(self.up(states)))))

    def forward(self, states: Tensor) -> Tensor:
        return self.norm(states + self.read(states))


class TransformerLayer(nn.Module):
    """Self-attention, optional cross-attention and a feed-forward sublayer, on packed states."""

    def __init__(self, attention: Attention, feed_forward: FeedForward, cross: Attention | None = None) -> None:
        super().__init__()
        self.attention = attention
        self.feed_forward = feed_forward
        self.cross: Any = cross

    @classmethod
    def from_bert(cls, layer: Any, config: Any) -> "TransformerLayer":
        """Create a layer that shares the weights of a transformers BERT or RoBERTa layer."""
        self_attention = layer.attention.self
        dropout = config.hidden_dropout_prob
        projections = [self_attention.query, self_attention.key, self_attention.value, layer.attention.output.dense]
        heads = config.num_attention_heads
        attention_dropout = config.attention_probs_dropout_prob
        up = layer.intermediate
        down = layer.output
        return cls(
            Attention(projections, layer.attention.output.LayerNorm, heads, dropout, attention_dropout),
            FeedForward(up.dense, down.dense, down.LayerNorm, up.intermediate_act_fn, dropout),
        )

    @classmethod
    def from_bart(cls, layer: Any) -> "TransformerLayer":
        """Create a layer that shares the weights of a transformers BART encoder or decoder layer."""

        def convert_attention(name: str) -> Attention:
            module = getattr(layer, name)
            norm = getattr(layer, f"{name}_layer_norm")
            projections = [module.q_proj, module.k_proj, module.v_proj, module.out_proj]
            return Attention(projections, norm, module.num_heads, layer.dropout, module.dropout)

        dropout_rates = layer.dropout, layer.activation_dropout
        return cls(
            convert_attention("self_attn"),
            FeedForward(layer.fc1, layer.fc2, layer.final_layer_norm, layer.activation_fn, *dropout_rates),
            convert_attention("encoder_attn") if hasattr(layer, "encoder_attn") else None,
        )

    def forward(self, states: Tensor, packing: Packing, source: KeyValueCache | None = None) -> Tensor:
        """Apply the layer. With a `source` it is a decoder layer: causal, and with cross-attention to `source`."""
        states = self.attention.norm(states + self.attention.read_self(states, packing, causal=source is not None))
        return self.feed_forward(states if source is None else self.cross(states, packing, source))

    def compute_first_position(self, states: Tensor, packing: Packing) -> Tensor:
        """Compute only each sequence's first position, as B×1×D."""
        query = packing.pad(states)[:, :1]
        query_packing = Packing.from_padded(query)
        attended = self.attention(query[:, 0], query_packing, self.attention.project_keys_values(states, packing))
        return self.feed_forward(attended)[:, None]


def encode(layers: nn.ModuleList, embedded: Tensor, mask: Tensor, first_only: bool = False) -> Tensor:
    """Run `layers` on padded B×L×D embeddings. With `first_only`, return only the first position, as B×1×D."""
    packing = Packing(mask)
    last_layer = cast(TransformerLayer, layers[-1])
    states = packing.flatten(embedded)
    for layer in layers[:-1]:
        states = layer(states, packing)
    if first_only:
        return last_layer.compute_first_position(states, packing)
    return packing.pad(last_layer(states, packing))
