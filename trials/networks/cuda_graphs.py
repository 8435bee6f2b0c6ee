"""A function of tensors, recorded once for each shape as a CUDA graph and then replayed with one launch.

A recording is used only after it has matched the result of eager mode, in less time, on the same device.
"""

import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from time import perf_counter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from trials.networks.gpu import get_first_sentence

Inputs = dict[str, Any]
"""Tensors, or further such dictionaries."""
Function = Callable[[Inputs], Tensor]
Replay = Callable[[], Tensor]
Shapes = tuple[torch.Size, ...]

MAX_SHAPES = 8
TIMED_CALLS = 3
# Sums on a GPU have no fixed order, and Adam magnifies the differences.
OUTPUT_TOLERANCE = 0.01
UPDATE_TOLERANCE = 0.05
COMPILED_UPDATE_TOLERANCE = 0.25  # fused kernels also round to bfloat16 at other points

allowed = ContextVar("allowed", default=True)
"""A trial sets this to false to run every step in eager mode."""


class CudaGraphs:
    """Records graphs that share their memory, since only one runs at a time."""

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, function: Replay) -> Replay:
        side_stream = torch.cuda.Stream()
        side_stream.wait_stream(torch.cuda.current_stream())
        with warnings.catch_warnings(action="ignore"):  # torch warns that this mode misses some synchronisations
            torch.cuda.set_sync_debug_mode("error")  # raise on a host synchronisation before it can break the capture
        try:
            with torch.cuda.stream(side_stream):
                function()
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.cuda.current_stream().wait_stream(side_stream)
        graph = torch.cuda.CUDAGraph()
        torch.clear_autocast_cache()  # a cast from outside the graph would stay as it is now
        try:
            with torch.cuda.graph(graph, pool=self.pool):
                output = function()
        finally:
            torch.clear_autocast_cache()

        def replay() -> Tensor:
            graph.replay()
            return output.clone()

        return replay


def create_recorder(device: torch.device) -> Callable[[Replay], Replay] | None:
    """Create a recorder of CUDA graphs, or return None if `device` is no GPU or `allowed` is false."""
    return CudaGraphs() if device.type == "cuda" and allowed.get() else None


class _Recording(NamedTuple):
    inputs: list[Tensor]
    replay: Replay
    is_compiled: bool

    def run(self, inputs: Inputs) -> Tensor:
        for recorded, tensor in zip(self.inputs, iter_leaves(inputs), strict=True):
            recorded.copy_(tensor)
        return self.replay()


class CudaGraphRunner:
    """Calls a function through one validated CUDA graph per input shape, and otherwise in eager mode."""

    def __init__(
        self, function: Function, record: Callable[[Replay], Replay], state: Callable[[], list[Tensor]] = list
    ) -> None:
        """`state` lists the tensors that the function changes in place."""
        self.function = function
        self.record = record
        self.state = state
        self.compiled: Function | None = None  # a faster equivalent, which is recorded until it fails validation
        self.recordings: dict[Shapes, _Recording] = {}
        self.refusal: str | None = None  # why a recording of `function` was rejected
        self.compiled_refusal: str | None = None  # likewise for `compiled`

    def __call__(self, inputs: Inputs) -> Tensor:
        recording = self.get_recording(inputs)
        return recording.run(inputs) if recording else self.function(inputs)

    def get_recording(self, inputs: Inputs) -> _Recording | None:
        """Return the graph for the shapes of `inputs`, which is recorded if necessary, or None if there is none."""
        shapes = tuple(tensor.shape for tensor in iter_leaves(inputs))
        if len(self.recordings) < MAX_SHAPES:
            if shapes not in self.recordings and self.compiled and not self.compiled_refusal:
                self.compiled_refusal = self._record_and_validate(self.compiled, shapes, inputs)
            if shapes not in self.recordings and not self.refusal:
                self.refusal = self._record_and_validate(self.function, shapes, inputs)
        return self.recordings.get(shapes)

    @property
    def may_run_compiled(self) -> bool:
        return not self.compiled_refusal or any(recording.is_compiled for recording in self.recordings.values())

    @property
    def outcome(self) -> str:
        if not self.recordings:
            return f"plain, because {self.refusal}" if self.refusal else "plain"
        if self.compiled_refusal:
            return f"replayed; not compiled, because {self.compiled_refusal}"
        return "compiled and replayed" if self.compiled else "replayed"

    def _record_and_validate(self, function: Function, shapes: Shapes, inputs: Inputs) -> str | None:
        """Record a graph of `function` for `shapes`. Keep it if it passes validation, and otherwise return why not.

        It is recorded on other inputs than it is validated on, which shows that a replay reads new inputs.
        """
        capture_inputs = _repeat_first_row(inputs)
        is_compiled = function is self.compiled
        try:
            with _Trial(self.state(), inputs) as trial:
                if is_compiled:
                    function(inputs)  # compilation synchronises, which a recording must not
                replay = self.record(lambda: function(capture_inputs))
                recording = _Recording(list(iter_leaves(capture_inputs)), replay, is_compiled)
                refusal = trial.get_rejection_reason(self.function, recording)
        except RuntimeError as error:
            return f"it could not be recorded ({get_first_sentence(str(error))})"
        if not refusal:
            self.recordings[shapes] = recording
        return refusal


class _Trial:
    """Runs functions from one saved state, and restores that state and the random generator on exit."""

    def __init__(self, state: list[Tensor], inputs: Inputs) -> None:
        self.state = state
        self.inputs = inputs
        self.device = next(iter_leaves(inputs)).device
        self.saved = [tensor.detach().clone() for tensor in state]
        self.generator = torch.cuda if self.device.type == "cuda" else torch
        self.random_state = self.generator.get_rng_state()

    def __enter__(self) -> "_Trial":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore_state()

    @torch.no_grad()
    def restore_state(self) -> None:
        for tensor, saved in zip(self.state, self.saved):
            tensor.copy_(saved)
            tensor.grad = None
        self.generator.set_rng_state(self.random_state)

    def get_rejection_reason(self, eager: Function, recording: _Recording) -> str | None:
        """Return why `recording` cannot replace `eager`, or None if it gives the same results in less time."""
        self.restore_state()
        expected_output = eager(self.inputs)
        expected_updates = list(self._iter_updates())
        self.restore_state()
        output = recording.run(self.inputs)
        squared_norm = sum(update.square().sum() for update in expected_updates)
        squared_error = sum(
            (update - expected_update).square().sum()
            for update, expected_update in zip(self._iter_updates(), expected_updates)
        )
        is_output_close = torch.allclose(output, expected_output, rtol=OUTPUT_TOLERANCE, atol=OUTPUT_TOLERANCE / 10)
        tolerance = COMPILED_UPDATE_TOLERANCE if recording.is_compiled else UPDATE_TOLERANCE
        if not (is_output_close and squared_error <= tolerance**2 * squared_norm):
            return "its replay gave another result"
        return None if self._seconds(recording.run) < self._seconds(eager) else "its replay was no faster"

    def _iter_updates(self) -> Iterator[Tensor]:
        """Yield the change of each float32 weight. Their bfloat16 copies follow them only in a compiled step."""
        for tensor, saved in zip(self.state, self.saved):
            if isinstance(tensor, nn.Parameter) and tensor.dtype == torch.float32:
                yield tensor.detach() - saved

    def _seconds(self, function: Function) -> float:
        durations = []
        for _ in range(TIMED_CALLS):
            start_time = perf_counter()
            function(self.inputs).cpu()
            durations.append(perf_counter() - start_time)
        return min(durations)


def iter_leaves(inputs: Inputs) -> Iterator[Any]:
    """Yield the values of a nested dictionary, depth first."""
    for value in inputs.values():
        yield from iter_leaves(value) if isinstance(value, dict) else [value]


def _repeat_first_row(inputs: Any) -> Any:
    if isinstance(inputs, dict):
        return {name: _repeat_first_row(value) for name, value in inputs.items()}
    return inputs[:1].repeat_interleave(len(inputs), 0)
