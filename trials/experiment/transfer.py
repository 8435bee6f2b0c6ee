"""`init_from`: the weights of an export as the initial weights of a model."""

from pathlib import Path

import torch
from torch import Tensor

from trials.blocks.recurrent import WordVectors
from trials.cells.departures import Departure
from trials.cells.exports import WEIGHTS_FILE, read_export_metadata
from trials.modeling.model import Model
from trials.training.weights import load_weights

MAX_LISTED_LAYERS = 5


def load_initial_weights(model: Model, directory: Path) -> list[Departure]:
    """Copy the weights of the export at `directory` into `model`.

    A layer keeps its own initialisation unless the export has all its tensors, in the same shapes. The result names
    those layers, if there are any.
    """
    weights = load_weights(directory / WEIGHTS_FILE)
    weights |= _align_word_corrections(model, weights, read_export_metadata(directory)["setup"]["vocabulary"])
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    unmatched_names = (name for name, shape in shapes.items() if name not in weights or weights[name].shape != shape)
    new_layers = dict.fromkeys(map(_get_layer_name, unmatched_names))
    matched_weights = {name: weights[name] for name in shapes if _get_layer_name(name) not in new_layers}
    model.load_state_dict(matched_weights, strict=False)
    if not new_layers:
        return []
    listing = ", ".join(list(new_layers)[:MAX_LISTED_LAYERS])
    if len(new_layers) > MAX_LISTED_LAYERS:
        listing += f" and {len(new_layers) - MAX_LISTED_LAYERS:,} more"
    description = f"These layers start afresh, since {directory.name} has no weights of their shape: {listing}"
    return [Departure(kind="method", key="init_from", description=description)]


def _get_layer_name(tensor_name: str) -> str:
    """A tensor of the root module counts as a layer of its own."""
    return tensor_name.rpartition(".")[0] or tensor_name


def _align_word_corrections(model: Model, weights: dict[str, Tensor], vocabulary: list[str]) -> dict[str, Tensor]:
    """Reorder each table in `weights` that is indexed by `vocabulary` to the vocabulary of `model`.

    A word outside `vocabulary` takes row 0, which is zero.
    """
    exported_rows = {word: row for row, word in enumerate(vocabulary, 1)}
    tables = {}
    for path, module in model.named_modules(remove_duplicate=False):
        name = f"{path}.corrections.weight"
        if isinstance(module, WordVectors) and name in weights:
            tables[name] = weights[name][torch.tensor([0, *(exported_rows.get(word, 0) for word in module.rows)])]
    return tables
