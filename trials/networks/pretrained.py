"""Loading pretrained networks, strictly."""

import pickle
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from safetensors import safe_open
from torch import Tensor

from trials.errors import InputError
from trials.networks import hub
from trials.storage.files import read_json

transformers.logging.set_verbosity_error()  # its load reports are replaced by the check in `load_network`
transformers.logging.disable_progress_bar()


class ImageFormat(NamedTuple):
    """The size and the channel statistics of the images that a network was trained on."""

    side: int
    mean: Sequence[float]
    deviation: Sequence[float]


IMAGENET = ImageFormat(224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def load_config(directory: Path, **changes: Any) -> Any:
    """Load the transformers config in `directory`, with the attributes in `changes` overridden."""
    return transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False, **changes)


@cache
def load_tokenizer(directory: Path) -> Any:
    """Load the tokenizer in `directory`. It treats a literal `[SEP]` or `</s>` in a post as ordinary text."""
    tokenizer_class = transformers.AutoTokenizer
    config_path = directory / "config.json"
    if config_path.exists() and read_json(config_path).get("model_type") == "instructblip":
        # Without the hub's name, transformers would choose GPT-2's class.
        tokenizer_class = transformers.TokenizersBackend
    return tokenizer_class.from_pretrained(directory, split_special_tokens=True, trust_remote_code=False)


def load_network(auto_class: Any, name: str, **changes: Any) -> Any:
    """Load a pretrained transformers network in float32. Raise `InputError` if its checkpoint lacks weights."""
    # By default transformers fetches and runs compiled kernels from the hub, unannounced.
    options = {"dtype": torch.float32, "output_loading_info": True, "use_kernels": False, "trust_remote_code": False}
    network, loading_info = auto_class.from_pretrained(hub.fetch(name), **options, **changes)
    # RoBERTa was published without its pooler, which is then learned like any other head.
    if missing := sorted(key for key in loading_info["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{name} lacks weights that {type(network).__name__} needs: {', '.join(missing[:3])}, …")
    return network


def load_backbone(directory: Path, weights: bool = True) -> Any:
    """Load a timm network without its classifier. If `weights` is false, it is randomly initialised."""
    import timm

    return timm.create_model(f"local-dir:{directory}", pretrained=weights, num_classes=0)


def get_image_format(backbone: Any) -> ImageFormat:
    """Return the input size and the channel statistics in a timm network's data config."""
    from timm.data import resolve_model_data_config

    config = resolve_model_data_config(backbone)
    return ImageFormat(config["input_size"][-1], config["mean"], config["std"])


def read_part(directory: Path, prefix: str, parts: tuple[str, ...]) -> dict[str, Tensor]:
    """Read the tensors whose names start with `prefix`, and drop it. Only the shards that hold `parts` are opened."""
    tensors: dict[str, Tensor] = {}
    for shard in hub.list_shards(directory, parts):
        with safe_open(directory / shard, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            tensors |= {name.removeprefix(prefix): file.get_tensor(name).float() for name in names}
    # Older checkpoints store this constant buffer.
    return {name: tensor for name, tensor in tensors.items() if not name.endswith("position_ids")}


def read_tensors(path: str) -> dict[str, Tensor]:
    """Read a checkpoint that torch saved, without running any of its code."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a file of plain tensors") from error
    if not isinstance(state, dict):
        raise InputError(f"{path} is not a file of named tensors")
    return state


def normalise(pixels: Tensor, image_format: ImageFormat = IMAGENET) -> Tensor:
    """Scale B×3×H×W values from 0 to 255 as a network expects them."""
    channels = [(pixels[:, n] / 255 - image_format.mean[n]) / image_format.deviation[n] for n in range(3)]
    return torch.stack(channels, dim=-1).permute(0, 3, 1, 2)  # channels last in memory
