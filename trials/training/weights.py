"""A module's weights as one safetensors file."""

from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_model
from torch import Tensor, nn

from trials.modeling.batches import get_device
from trials.storage.files import write_atomically


def copy_weights(module: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """Copy the weights to the CPU, with `prefix` before each name. Tied tensors stay tied."""
    copies: dict[tuple, Tensor] = {}
    weights = {}
    for name, tensor in module.state_dict(prefix=prefix).items():
        key = (tensor.data_ptr(), tensor.shape)
        if key not in copies:
            copies[key] = tensor.to("cpu", copy=True).contiguous()
        weights[name] = copies[key]
    return weights


def save_weights(module: nn.Module, path: Path) -> None:
    """Write the weights of `module` to `path` atomically.

    The module moves to the CPU meanwhile, because on a GPU an LSTM's weights share a buffer, which safetensors rejects.
    """
    device = get_device(module)
    with write_atomically(path) as temp_path:
        save_model(module.cpu(), str(temp_path))
    module.to(device)


def load_weights(path: Path) -> dict[str, Tensor]:
    """Read every name, with the ties that the file records. A network built from its config may be tied otherwise."""
    with safe_open(path, "pt") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return weights | {alias: weights[name] for alias, name in (file.metadata() or {}).items()}
