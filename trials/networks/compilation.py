"""Compilation of the blocks that networks repeat. Each kind is compiled once, and shared by all layers and models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import nn

BLOCK_CLASS_NAMES = {"TransformerLayer", "T5Block", "InstructBlipQFormerLayer", "Bottleneck"}
"""Matched by name, so that no library is imported for a model that does not use it."""
MAX_VARIANTS = 256
"""The limit on compiled variants of one function. A worker that is reused accumulates those of many models."""


@cache
def compile_function(function: Callable, dynamic: bool) -> Callable:
    """Compile `function`, for any input sizes if `dynamic` is true. Dropout draws the masks of eager mode."""
    return torch.compile(function, dynamic=dynamic, options={"fallback_random": True})


@contextmanager
def use_compiled_blocks(model: nn.Module) -> Iterator[None]:
    """Run the repeated blocks of `model` through their compiled `forward` in this context."""
    blocks = [module for module in model.modules() if type(module).__name__ in BLOCK_CLASS_NAMES]
    for block in blocks:
        has_fixed_shape = any(isinstance(child, nn.Conv2d) for child in block.children())  # images have one size
        block.forward = partial(compile_function(type(block).forward, not has_fixed_shape), block)
    try:
        with torch._dynamo.config.patch(recompile_limit=MAX_VARIANTS, accumulated_recompile_limit=MAX_VARIANTS):
            yield
    finally:
        for block in blocks:
            del block.forward
