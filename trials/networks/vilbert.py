"""ViLBERT (Lu et al., 2019): a text stream and a region stream that attend to each other in their last layers."""

from torch import Tensor, nn
from torch.nn.functional import gelu

from trials.errors import InputError
from trials.networks.pretrained import read_tensors
from trials.networks.transformer import Attention, FeedForward, Packing, TransformerLayer

HEAD_WIDTH = 64  # in the text stream
VISUAL_HEADS = 8  # in the region stream, and between the streams


class Checkpoint:
    """Builds layers from the authors' checkpoint. Each tensor is consumed once, so leftover ones can be rejected."""

    def __init__(self, path: str) -> None:
        state = read_tensors(path)
        tensors = {name.removeprefix("module.").removeprefix("bert."): tensor for name, tensor in state.items()}
        self.path = path
        self.remaining = {name: tensor for name, tensor in tensors.items() if not _is_unused(name)}

    def count_layers(self, stack: str) -> int:
        """Count the layers in `encoder.<stack>` that are not consumed yet."""
        return len({name.split(".")[2] for name in self.remaining if name.startswith(f"encoder.{stack}.")})

    def pop_parameter(self, name: str) -> nn.Parameter:
        """Consume the tensor `name` as a frozen parameter. Raise `InputError` if it is missing."""
        if name not in self.remaining:
            raise InputError(f"{self.path} lacks {name}, so it is not a checkpoint of ViLBERT")
        return nn.Parameter(self.remaining.pop(name).float(), requires_grad=False)

    def build_linear(self, name: str) -> nn.Linear:
        """Build the linear layer `name`."""
        weight = self.pop_parameter(f"{name}.weight")
        return self._load_parameters(nn.Linear(weight.shape[-1], len(weight), device="meta"), name, weight)

    def build_norm(self, name: str) -> nn.LayerNorm:
        """Build the layer norm `name`."""
        weight = self.pop_parameter(f"{name}.weight")
        return self._load_parameters(nn.LayerNorm(len(weight), eps=1e-12), name, weight)

    def _load_parameters[Layer: nn.Module](self, layer: Layer, name: str, weight: Tensor) -> Layer:
        try:
            layer.load_state_dict({"weight": weight, "bias": self.pop_parameter(f"{name}.bias")}, assign=True)
        except RuntimeError:
            raise InputError(f"{self.path}: the weight and the bias of {name} do not fit each other") from None
        return layer

    def build_attention(self, projection_names: list[str], norm_name: str, heads: int) -> Attention:
        """Build an attention sublayer from its query, key, value and output projections and its layer norm."""
        projections = [self.build_linear(name) for name in projection_names]
        return Attention(projections, self.build_norm(norm_name), heads, dropout=0, inner_dropout=0)

    def build_feed_forward(self, prefix: str) -> FeedForward:
        """Build the feed-forward sublayer whose tensor names start with `prefix`."""
        up = self.build_linear(f"{prefix}intermediate.dense")
        down = self.build_linear(f"{prefix}output.dense")
        return FeedForward(up, down, self.build_norm(f"{prefix}output.LayerNorm"), gelu, dropout=0)

    def build_layer(self, name: str, heads: int) -> TransformerLayer:
        """Build the self-attention layer `name`."""
        projection_names = [
            f"{name}.attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense")
        ]
        attention = self.build_attention(projection_names, f"{name}.attention.output.LayerNorm", heads)
        return TransformerLayer(attention, self.build_feed_forward(f"{name}."))

    def build_co_attention_layer(self, name: str, stream: str) -> TransformerLayer:
        """Build one stream's half of a co-attention layer. The authors number the regions 1, and the text 2."""
        query_stream, key_stream = (1, 2) if stream == "v" else (2, 1)
        projection_names = [
            f"{name}.biattention.{part}" for part in (f"query{query_stream}", f"key{key_stream}", f"value{key_stream}")
        ]
        output = f"{name}.biOutput"
        attention = self.build_attention(
            [*projection_names, f"{output}.dense{query_stream}"], f"{output}.LayerNorm{query_stream}", VISUAL_HEADS
        )
        return TransformerLayer(attention, self.build_feed_forward(f"{name}.{stream}_"))


def _is_unused(name: str) -> bool:
    """Return whether `name` belongs to a pre-training head, or to a projection that the authors never apply."""
    return name.startswith("cls.") or ".q_dense" in name


class Vilbert(nn.Module):
    """ViLBERT's encoder with its two poolers, loaded from the checkpoint at `path`."""

    def __init__(self, path: str) -> None:
        super().__init__()
        checkpoint = Checkpoint(path)
        self.words, self.positions, self.segments = (
            checkpoint.pop_parameter(f"embeddings.{name}_embeddings.weight")
            for name in ("word", "position", "token_type")
        )
        self.text_norm = checkpoint.build_norm("embeddings.LayerNorm")
        self.region_norm = checkpoint.build_norm("v_embeddings.LayerNorm")
        self.project = checkpoint.build_linear("v_embeddings.image_embeddings")
        self.locate = checkpoint.build_linear("v_embeddings.image_location_embeddings")
        heads = self.words.shape[1] // HEAD_WIDTH
        depth = checkpoint.count_layers("layer")
        co_attention_depth = checkpoint.count_layers("c_layer")
        text_layers = [checkpoint.build_layer(f"encoder.layer.{index}", heads) for index in range(depth)]
        self.text_only = nn.ModuleList(text_layers[: depth - co_attention_depth])
        self.blocks = nn.ModuleList()
        for index, text_layer in enumerate(text_layers[depth - co_attention_depth :]):
            co_attention_layers = (
                checkpoint.build_co_attention_layer(f"encoder.c_layer.{index}", stream) for stream in "tv"
            )
            self.blocks.append(
                _Block(
                    *co_attention_layers, text_layer, checkpoint.build_layer(f"encoder.v_layer.{index}", VISUAL_HEADS)
                )
            )
        self.pool_text = checkpoint.build_linear("t_pooler.dense")
        self.pool_regions = checkpoint.build_linear("v_pooler.dense")
        if checkpoint.remaining:
            raise InputError(
                f"{path} holds {next(iter(checkpoint.remaining))}, which ViLBERT's encoder has no place for"
            )

    def forward(
        self, ids: Tensor, mask: Tensor, regions: Tensor, locations: Tensor, region_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return both streams' pooled states. `locations` are each region's corners and area, relative to the image."""
        text_packing = Packing(mask)
        region_packing = Packing(region_mask)
        text = text_packing.flatten(self.text_norm(self.words[ids] + self.positions[: ids.shape[1]] + self.segments[0]))
        image = self.project(region_packing.flatten(regions)) + self.locate(region_packing.flatten(locations))
        image = self.region_norm(image)
        for layer in self.text_only:
            text = layer(text, text_packing)
        for block in self.blocks:
            text, image = block(text, text_packing, image, region_packing)
        pooled_text = self.pool_text(text_packing.pad(text)[:, 0]).relu()
        pooled_image = self.pool_regions(region_packing.pad(image)[:, 0]).relu()
        return pooled_text, pooled_image


class _Block(nn.Module):
    """Each stream attends to the other, and then to itself."""

    def __init__(self, *layers: TransformerLayer) -> None:
        super().__init__()
        self.text_across, self.image_across, self.text_layer, self.image_layer = layers

    def forward(
        self, text: Tensor, text_packing: Packing, image: Tensor, region_packing: Packing
    ) -> tuple[Tensor, Tensor]:
        text_attention = self.text_across.attention
        image_attention = self.image_across.attention
        image_memory = text_attention.project_keys_values(image, region_packing)
        attended_text = self.text_across.feed_forward(text_attention(text, text_packing, image_memory))
        text_memory = image_attention.project_keys_values(text, text_packing)
        attended_image = self.image_across.feed_forward(image_attention(image, region_packing, text_memory))
        return self.text_layer(attended_text, text_packing), self.image_layer(attended_image, region_packing)
