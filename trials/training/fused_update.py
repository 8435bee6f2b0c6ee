"""An update that moves each large weight through memory once: it clips, applies Adam and writes a bfloat16 copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from trials.networks.compilation import compile_function
from trials.training.optimizers import CLIP_EPSILON, Updater

MIN_FUSED_SIZE = 2**18
"""A weight with fewer values is not worth a kernel of its own, and stays with torch's optimizer."""


class WeightCopies:
    """bfloat16 copies of a model's large linear and convolution weights, which autocast would cast in every step."""

    def __init__(self, model: nn.Module) -> None:
        self.layers = [
            module
            for module in model.modules()
            if type(module) in (nn.Linear, nn.Conv2d) and _is_large(module.get_parameter("weight"))
        ]
        other_modules = set(model.modules()) - set(self.layers)
        tied_weights = {weight for module in other_modules for weight in module.parameters(recurse=False)}
        self.layers = [layer for layer in self.layers if layer.weight not in tied_weights]
        self.is_stale = False  # something other than `apply_fused_update` has changed the weights
        self.by_weight: dict[Tensor, nn.Parameter] = {}
        for weight in (layer.get_parameter("weight") for layer in self.layers):
            layout = torch.channels_last if weight.dim() == 4 else torch.contiguous_format
            self.by_weight[weight] = nn.Parameter(weight.detach().to(torch.bfloat16, memory_format=layout))

    @torch.no_grad()
    def copy_if_stale(self) -> None:
        """Copy the weights again if `is_stale` is set."""
        if self.is_stale:
            for weight, copy in self.by_weight.items():
                copy.copy_(weight)
        self.is_stale = False

    @contextmanager
    def replace_weights(self) -> Iterator[None]:
        """Make the layers compute with the copies in this context, so that the copies receive the gradients."""
        weights = [layer.get_parameter("weight") for layer in self.layers]
        for layer, weight in zip(self.layers, weights):
            layer.weight = self.by_weight[weight]
        try:
            yield
        finally:
            for layer, weight in zip(self.layers, weights):
                layer.weight = weight


def _is_large(weight: Tensor) -> bool:
    return weight.requires_grad and weight.numel() >= MIN_FUSED_SIZE


@torch.no_grad()
def apply_fused_update(updater: Updater, copies: WeightCopies) -> None:
    """Update the weights and their `copies` from the gradients of either, as `updater` would with Adam."""
    gradients: dict[Tensor, Tensor] = {}
    for weight in updater.parameters:
        source = copies.by_weight.get(weight, weight)
        if source.grad is not None:
            gradients[weight] = source.grad
            if _is_large(weight):
                source.grad = None  # torch's optimizer then skips the weight
    norms = updater.compute_clip_norms(gradients)
    updater.step_optimizer(norms)
    update_weight = compile_function(_update_weight, False)
    settings = updater.settings
    for group in updater.optimizer.param_groups:
        weights = [weight for weight in group["params"] if weight in gradients and _is_large(weight)]
        if not weights:
            continue
        torch._foreach_add_([updater.optimizer.state[weight]["step"] for weight in weights], 1)
        rate = group["lr"].clone()  # a view would be copied to aligned memory in each call
        constants = {key: group[key] for key in ("betas", "eps", "weight_decay", "decoupled_weight_decay")}
        constants |= {"max_norm": settings.clip_norm, "max_value": settings.clip_value}
        for weight in weights:
            copy = copies.by_weight[weight].data if weight in copies.by_weight else None
            state = updater.optimizer.state[weight]
            update_weight(weight.data, copy, gradients[weight].data, norms.get(weight), state, rate, constants)


def _update_weight(
    weight: Tensor,
    copy: Tensor | None,
    gradient: Tensor,
    norm: Tensor | None,
    state: dict[str, Tensor],
    rate: Tensor,
    constants: dict[str, Any],
) -> None:
    """Apply clipping and Adam to one weight. It compiles to one kernel."""
    first_beta, second_beta = constants["betas"]
    gradient = gradient.float()
    if constants["max_value"]:
        gradient = gradient.clamp(-constants["max_value"], constants["max_value"])
    if norm is not None:
        gradient = gradient * (constants["max_norm"] / (norm + CLIP_EPSILON)).clamp(max=1)
    if constants["decoupled_weight_decay"]:
        weight.mul_(1 - rate * constants["weight_decay"])
    else:
        gradient = gradient + constants["weight_decay"] * weight
    mean = state["exp_avg"].lerp_(gradient, 1 - first_beta) / (1 - first_beta ** state["step"])
    variance = state["exp_avg_sq"].lerp_(gradient.square(), 1 - second_beta) / (1 - second_beta ** state["step"])
    weight.sub_(rate * mean / (variance.sqrt() + constants["eps"]))
    if copy is not None:
        copy.copy_(weight)
