"""Optimizer steps on the batches that a sampler draws."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from trials.cells.settings import Pacing, TrainingConfig
from trials.curriculum.sampler import CurriculumSampler
from trials.modeling.batches import Batches, get_device
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.networks.hardware import choose_precision
from trials.training.fused_update import WeightCopies
from trials.training.optimizers import Updater
from trials.training.step import Step

MIN_COMPILED_STEPS = 1_000
"""A shorter run would not save the time that compilation takes."""


class Trainer:
    """The state of one model's training: its batches, sampler and optimizer, and those of an auxiliary corpus."""

    def __init__(
        self,
        model: Model,
        posts: Posts,
        settings: TrainingConfig,
        seed: int,
        noise: Mapping[str, Sequence[float]] | None = None,
        pacing: Pacing | None = None,
        auxiliary: Posts | None = None,
    ) -> None:
        """Prepare the training examples. `noise` maps each curriculum to a score for each post."""
        self.model = model
        self.batches = Batches(model, posts)
        self.device = get_device(model)
        self.precision = choose_precision(settings.precision, self.device)
        self.total_steps = settings.count_steps(len(self.batches))
        scores = {
            name: [values[example.index] for example in self.batches.examples] for name, values in (noise or {}).items()
        }
        self.sampler = CurriculumSampler(
            len(self.batches), scores, settings.batch_size, self.total_steps, pacing, seed, settings.shuffle
        )
        self.update = Updater(model, settings, self.total_steps)
        self.parts: dict[str, Any] = {"model": model, "sampler": self.sampler, "update": self.update}
        self.step = Step(model, model.loss, self.batches, self.update, self.precision)
        self.auxiliary = None
        if auxiliary:
            batches = Batches(model, auxiliary)
            update = Updater(model, settings, self.total_steps, settings.auxiliary_factor)
            self.auxiliary = Step(model, model.auxiliary_loss, batches, update, self.precision)
            self.parts["auxiliary_sampler"] = CurriculumSampler(
                len(batches), {}, settings.batch_size, self.total_steps, seed=seed
            )
            self.parts["auxiliary_update"] = update
        self.compile_if_long(self.total_steps)

    def compile_if_long(self, step_count: int) -> None:
        """Compile the steps if they are replayed in bfloat16, and a run of `step_count` steps repays that."""
        is_supported = self.step.replayer and self.precision == "bfloat16" and self.update.settings.optimizer != "sgd"
        if is_supported and step_count >= MIN_COMPILED_STEPS:
            copies = WeightCopies(self.model)
            for step in filter(None, (self.step, self.auxiliary)):
                step.enable_compilation(copies)

    def run(self, batches: Iterable[list[int]]) -> tuple[float, int]:
        """Train on `batches`, and return the mean loss and the example count. It synchronises only at the end."""
        self.model.train()
        total_loss = torch.zeros((), device=self.device)
        step_count = 0
        example_count = 0
        for indices in batches:
            if self.auxiliary:
                self.auxiliary(self.parts["auxiliary_sampler"].draw())
            total_loss += self.step(indices)
            step_count += 1
            example_count += len(indices)
        if not total_loss.isfinite():
            raise FloatingPointError(
                f"the loss is {float(total_loss)} by step {self.update.step}; try a lower train.lr"
            )
        return float(total_loss) / max(step_count, 1), example_count

    def state_dict(self) -> dict[str, Any]:
        """Return the weights and the states of the samplers, the optimizers and the random generators."""
        state = {name: part.state_dict() for name, part in self.parts.items()} | {"rng": torch.get_rng_state()}
        return state | ({"cuda_rng": torch.cuda.get_rng_state()} if self.device.type == "cuda" else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a result of `state_dict`."""
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        torch.set_rng_state(state["rng"])
        if "cuda_rng" in state and self.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_rng"])
