"""Examples prepared once, and stacked into batches on demand."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trials.modeling.examples import CachedArray, Posts
from trials.modeling.model import Batch, Model, ModelInput
from trials.modeling.shapes import FixedShapes
from trials.modeling.windows import prepare_windows
from trials.networks.hardware import use_precision

RESIDENT_MEMORY_FRACTION = 0.1
"""Each split may keep its cached arrays in this fraction of the GPU memory that its process may use."""
MIN_ASPECT_MULTIPLE = 16


class Collator:
    """Pads the inputs of several examples with zeros, and stacks them into tensors on one device."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.resident: dict[CachedArray, Tensor] = {}
        self.free_bytes = 0.0
        if device.type == "cuda":
            process_fraction = torch.cuda.get_per_process_memory_fraction(torch.cuda.current_device())
            self.free_bytes = (
                RESIDENT_MEMORY_FRACTION * process_fraction * torch.cuda.get_device_properties().total_memory
            )

    def __call__(self, values: Sequence[Any], sizes: Iterator[int] | None = None) -> Any:
        """Stack `values`. `sizes` yields the length of each padded axis; the default is the longest example's."""
        if isinstance(values[0], dict):
            return {key: self([row[key] for row in values], sizes) for key in values[0]}
        if isinstance(values[0], CachedArray):
            with use_precision(self.device, "float32"):  # autocast cannot stack the stored float16
                return torch.stack([self._load_array(cached_array) for cached_array in values]).float()
        arrays = [np.asarray(value) for value in values]
        shape = [next(sizes) if sizes else max(axis) for axis in zip(*(array.shape for array in arrays))]
        padded = np.zeros((len(arrays), *shape), np.float32 if arrays[0].dtype.kind == "f" else arrays[0].dtype)
        for n, array in enumerate(arrays):
            padded[(slice(n, n + 1), *map(slice, array.shape))] = array
        return self.move_to_device(padded)

    def _load_array(self, cached_array: CachedArray) -> Tensor:
        tensor = self.resident.get(cached_array)
        if tensor is None:
            tensor = self.move_to_device(cached_array.load())
            if tensor.nbytes < self.free_bytes:
                self.resident[cached_array] = tensor
                self.free_bytes -= tensor.nbytes
        return tensor

    def move_to_device(self, array: np.ndarray) -> Tensor:
        """Copy `array` to the device, without waiting for a GPU."""
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self.device.type == "cuda" else tensor).to(self.device, non_blocking=True)


class Batches:
    """The prepared examples of one split. Indexing it with a sequence of example indices gives a batch."""

    def __init__(self, model: Model, posts: Posts) -> None:
        aspects_given = model.per_aspect or model.task == "masc"
        full_examples = posts.list_examples(model.per_aspect)
        self.windows = [
            window for example in full_examples for window in prepare_windows(model.prepare, example, aspects_given)
        ]
        self.examples = [window.example for window in self.windows]
        self.rows = [window.inputs for window in self.windows]
        self.collate = Collator(get_device(model))
        self.indexes_aspects = model.indexes_aspects

    def __len__(self) -> int:
        return len(self.rows)

    def count_long_posts(self) -> int:
        """Count the posts that exceed the model's input length and are read through windows."""
        return len(
            {
                example.index
                for example in self.examples
                if len(example.post.words) < len(example.source.posts[example.index].words)
            }
        )

    def __getitem__(self, indices: Sequence[int]) -> Batch:
        return self.collate([self.rows[n] for n in indices]) | self._index_aspects(indices, multiple=1)

    def collate_in_fixed_shape(self, indices: Sequence[int]) -> Batch:
        """Build a batch that is padded to one of the split's fixed shapes, for a CUDA graph."""
        batch = self.collate([self.rows[n] for n in indices], iter(self._shapes.get_shape(indices)))
        return batch | self._index_aspects(indices, multiple=max(len(indices), MIN_ASPECT_MULTIPLE))

    def _index_aspects(self, indices: Sequence[int], multiple: int) -> Batch:
        """List the aspects of a batch, padded to a `multiple` of rows, if the model asks for them."""
        if not self.indexes_aspects:
            return {}
        counts = (len(self.examples[n].post.aspects) for n in indices)
        rows = [(example, aspect, 1) for example, count in enumerate(counts) for aspect in range(count)]
        rows += [(0, 0, 0)] * (-len(rows) % multiple)
        return {"aspect_index": self.collate.move_to_device(np.array(rows, np.int64).reshape(-1, 3))}

    @cached_property
    def _shapes(self) -> FixedShapes:
        return FixedShapes(self.rows)


def get_device(module: nn.Module) -> torch.device:
    """Return the device of the first parameter of `module`."""
    return next(module.parameters()).device


@torch.no_grad()
def compute_frozen_output(frozen: nn.Module, compute: Callable[[Batch], Tensor], row: ModelInput) -> np.ndarray:
    """Run a frozen part of a model on one example, so that its output can be kept among the inputs."""
    frozen.eval()
    return compute(Collator(get_device(frozen))([row]))[0].float().cpu().numpy()
