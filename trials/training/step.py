"""One optimizer step on a batch. On a GPU it is replayed, since launching its operations takes longer than they do."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from trials.modeling.batches import Batches, get_device
from trials.modeling.model import Batch, Model
from trials.networks import cuda_graphs
from trials.networks.compilation import use_compiled_blocks
from trials.networks.hardware import use_precision
from trials.training.fused_update import WeightCopies, apply_fused_update
from trials.training.optimizers import Updater

PLAIN_STEPS = 3
"""The eager steps before a graph is captured. They create the optimizer's moments and pass a warm-up's zero rate."""


class Step:
    """Makes one optimizer step per call, through a CUDA graph where that is possible."""

    def __init__(
        self,
        model: Model,
        loss: Callable[[Batch], Tensor],
        batches: Batches,
        update: Updater,
        precision: str,
    ) -> None:
        self.model = model
        self.loss = loss
        self.batches = batches
        self.update = update
        self.device = get_device(model)
        self.precision = precision
        self.copies: WeightCopies | None = None
        self.step_count = 0
        self.replayer = None
        if record := cuda_graphs.create_recorder(self.device):
            self.replayer = cuda_graphs.CudaGraphRunner(self.run_on_device, record, self._list_state)

    def enable_compilation(self, copies: WeightCopies) -> None:
        """Record compiled blocks and a fused update, which compute with `copies` of the weights."""
        assert self.replayer
        self.copies = copies
        self.replayer.compiled = self.run_compiled

    def __call__(self, indices: list[int]) -> Tensor:
        """Train on the examples at `indices`, and return the loss without synchronising with the device."""
        recording = None
        if self.replayer and self._should_replay(indices):
            if self.copies and self.replayer.may_run_compiled:
                self.copies.copy_if_stale()
            inputs = self.build_inputs(indices)
            recording = self.replayer.get_recording(inputs)
        loss = recording.run(inputs) if recording else self._train_on_batch(self.batches[indices])
        if self.copies and not (recording and recording.is_compiled):
            self.copies.is_stale = True
        self.update.scheduler.step()
        self.step_count += 1
        return loss

    def build_inputs(self, indices: list[int]) -> dict[str, Any]:
        """Build the inputs of `run_on_device`: a batch of a fixed shape, and the current learning rates."""
        rates = self.batches.collate(self.update.rates)
        return {"batch": self.batches.collate_in_fixed_shape(indices), "rates": rates}

    def run_on_device(self, inputs: dict[str, Any]) -> Tensor:
        """Run the device's part of a step, as a function of tensors alone."""
        with self.update.use_device_rates(inputs["rates"]):
            return self._train_on_batch(inputs["batch"])

    def run_compiled(self, inputs: dict[str, Any]) -> Tensor:
        """Do what `run_on_device` does, with compiled blocks, the weights' copies and the fused update."""
        assert self.copies
        with use_compiled_blocks(self.model), self.update.use_device_rates(inputs["rates"]):
            with self.copies.replace_weights(), use_precision(self.device, self.precision):
                loss = self.loss(inputs["batch"])
            loss.backward()
            apply_fused_update(self.update, self.copies)
        return loss.detach()

    def _list_state(self) -> list[Tensor]:
        copies = self.copies.by_weight.values() if self.copies else ()
        return [*self.model.parameters(), *self.model.buffers(), *self.update.list_moments(), *copies]

    def _should_replay(self, indices: list[int]) -> bool:
        """Return whether to use the CUDA graph. The short batch that ends an epoch runs in eager mode."""
        if self.replayer is None or (self.replayer.refusal and not self.replayer.recordings):
            return False
        full_batch_size = min(self.update.settings.batch_size, len(self.batches))
        return self.step_count >= PLAIN_STEPS and len(indices) == full_batch_size

    def _train_on_batch(self, batch: Batch) -> Tensor:
        with use_precision(self.device, self.precision), self.update.use_sparse_gradients():
            loss = self.loss(batch)
        self.update.apply_gradients(loss)
        return loss.detach()
