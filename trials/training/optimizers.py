"""One update of a model's weights, by any of the baselines' recipes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from trials.cells.settings import TrainingConfig
from trials.modeling.setup import get_pretrained_parameters

STEPS_WITHOUT_BIAS_CORRECTION = 1e6
"""Adam divides its moments by 1 − β^step, which is exactly 1 from this step on."""
CLIP_EPSILON = 1e-6


class AdamW(torch.optim.AdamW):
    """torch's fused AdamW, with the `correct_bias` option that BertAdam turns off."""

    def __init__(self, groups: list[dict[str, Any]], eps: float, correct_bias: bool) -> None:
        super().__init__(groups, eps=eps, fused=True)
        if correct_bias:
            return
        for parameter in (parameter for group in self.param_groups for parameter in group["params"]):
            self.state[parameter] = {
                "step": torch.tensor(STEPS_WITHOUT_BIAS_CORRECTION, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }


def compute_rate_factor(settings: TrainingConfig, total_steps: int, step: int) -> float:
    """Compute the fraction of the peak learning rate that a step uses."""
    if step >= total_steps:
        return 0.0
    if settings.schedule == "squared":
        return compute_rate_factor(settings.model_copy(update={"schedule": "linear"}), total_steps, step) ** 2
    progress = step / total_steps
    epoch = step * settings.epochs // total_steps
    if settings.schedule == "exponential":
        return (1 - settings.decay) ** epoch
    if settings.schedule == "inverse":
        return 1 / (1 + settings.decay * epoch)
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "constant":
        return 1.0
    return 1 - progress if settings.optimizer == "bertadam" else (1 - progress) / (1 - settings.warmup)


class Updater:
    """The optimizer, the learning-rate schedule and the gradient clipping of one model. A call makes one step."""

    def __init__(self, model: nn.Module, settings: TrainingConfig, total_steps: int, factor: float = 1.0) -> None:
        self.settings = settings
        self.get_rate_factor = partial(compute_rate_factor, settings, total_steps)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        embeddings = (module for module in model.modules() if isinstance(module, nn.Embedding))
        self.embeddings = [
            embedding for embedding in embeddings if embedding.weight.requires_grad and embedding.weight.is_cpu
        ]
        groups = self._build_parameter_groups(get_pretrained_parameters(model), factor * settings.lr)
        self.optimizer: torch.optim.Optimizer
        if settings.optimizer == "sgd":
            self.optimizer = torch.optim.SGD(groups, fused=True)
        elif settings.optimizer == "adam":
            self.optimizer = torch.optim.Adam(groups, eps=settings.eps, fused=True)
        else:
            self.optimizer = AdamW(groups, settings.eps, correct_bias=settings.optimizer != "bertadam")
        self.scheduler = LambdaLR(self.optimizer, self.get_rate_factor)

    def _build_parameter_groups(self, pretrained: set[Tensor], rate: float) -> list[dict[str, Any]]:
        settings = self.settings
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in self.parameters:
            parameter_rate = rate if parameter in pretrained else rate * settings.head_factor
            skips_decay = settings.optimizer == "bertadam" and parameter.dim() < 2  # biases and norms
            groups.setdefault((parameter_rate, 0.0 if skips_decay else settings.weight_decay), []).append(parameter)
        return [{"params": group, "lr": lr, "weight_decay": decay} for (lr, decay), group in groups.items()]

    @property
    def step(self) -> int:
        return self.scheduler.last_epoch

    def __call__(self, loss: Tensor) -> None:
        self.apply_gradients(loss)
        self.scheduler.step()

    def apply_gradients(self, loss: Tensor) -> None:
        """Backpropagate `loss` and update the weights, without advancing the schedule."""
        loss.backward()
        dense_gradients = {
            embedding.weight: embedding.weight.grad.to_dense()
            for embedding in self.embeddings
            if embedding.weight.grad is not None
        }
        for weight, gradient in dense_gradients.items():
            weight.grad = gradient
        self.step_optimizer(self.compute_clip_norms(self._get_gradients()))
        for weight, gradient in dense_gradients.items():
            weight.grad = gradient.zero_()

    @contextmanager
    def use_sparse_gradients(self) -> Iterator[None]:
        """Make the CPU embeddings produce sparse gradients in this block.

        They are added row by row to a persistent dense buffer, because allocating a new one is slow on a CPU.
        """
        for embedding in self.embeddings:
            embedding.sparse = True
        try:
            yield
        finally:
            for embedding in self.embeddings:
                embedding.sparse = False

    @property
    def rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    @contextmanager
    def use_device_rates(self, rates: Tensor) -> Iterator[None]:
        """Read the learning rates from the tensor `rates` in this block, so a CUDA graph can capture the step."""
        host_rates = self.rates
        for group, rate in zip(self.optimizer.param_groups, rates):
            group.update(lr=rate, capturable=True)
        try:
            yield
        finally:
            for group, host_rate in zip(self.optimizer.param_groups, host_rates):
                group.update(lr=host_rate, capturable=False)

    def list_moments(self) -> list[Tensor]:
        """List the tensors of the optimizer's state."""
        return [value for state in self.optimizer.state.values() for value in state.values() if torch.is_tensor(value)]

    def compute_clip_norms(self, gradients: dict[Tensor, Tensor]) -> dict[Tensor, Tensor]:
        """Compute for each weight the norm that `clip_norm` limits: its gradient's with BertAdam, else the total."""
        if not self.settings.clip_norm:
            return {}
        if max_value := self.settings.clip_value:
            gradients = {weight: gradient.clamp(-max_value, max_value) for weight, gradient in gradients.items()}
        norms: dict[Tensor, Tensor] = {}
        for dtype in (torch.float32, torch.bfloat16):  # a call is one kernel only if its tensors have one dtype
            weights = [weight for weight, gradient in gradients.items() if gradient.dtype == dtype]
            if weights:
                norms.update(zip(weights, torch._foreach_norm([gradients[w] for w in weights], dtype=torch.float32)))
        if self.settings.optimizer == "bertadam":
            return norms
        return dict.fromkeys(norms, torch.stack(list(norms.values())).norm())

    def step_optimizer(self, norms: dict[Tensor, Tensor]) -> None:
        """Clip, apply and free the weights' gradients. `norms` is a result of `compute_clip_norms`."""
        gradients = self._get_gradients()
        if self.settings.clip_value:  # foreach saves a GPU's launches, but takes two passes over the memory
            nn.utils.clip_grad_value_(self.parameters, self.settings.clip_value, foreach=self.parameters[0].is_cuda)
        if self.settings.clip_norm and gradients:
            scales = self.settings.clip_norm / (torch.stack([norms[weight] for weight in gradients]) + CLIP_EPSILON)
            scales = scales.clamp(max=1)
            has_one_scale = self.settings.optimizer != "bertadam"
            torch._foreach_mul_(list(gradients.values()), scales[0] if has_one_scale else scales.unbind())
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _get_gradients(self) -> dict[Tensor, Tensor]:
        return {parameter: parameter.grad for parameter in self.parameters if parameter.grad is not None}

    def state_dict(self) -> dict[str, Any]:
        """Return the optimizer's state and the step count."""
        return {"optimizer": self.optimizer.state_dict(), "step": self.step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the moments and the step count. The learning rates are recomputed from the settings."""
        fresh = self.optimizer.state_dict()
        self.optimizer.load_state_dict(fresh | {"state": fresh["state"] | state["optimizer"]["state"]})
        self.scheduler = LambdaLR(self.optimizer, self.get_rate_factor, last_epoch=state["step"] - 1)
