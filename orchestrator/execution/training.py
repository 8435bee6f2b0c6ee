"""Runs trials on Ray Tune, in rounds, until none needs another GPU or a larger fraction of one."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from ray import tune

from actors.trainable import ANY_CELL, Trainable, TrialConfig
from orchestrator.execution.gpu_health import GpuQuarantine
from orchestrator.execution.memory import handle_memory_kills
from orchestrator.execution.resources import Hardware, Slot
from orchestrator.planning.requirements import CellRequirements
from trials.cells.settings import CheckpointConfig
from trials.experiment.workspace import Workspace
from trials.logs import logger
from trials.plugins.plugin import Plugin
from trials.storage.files import write_json

MAX_RETRIES = 10
"""How often a trial whose process or node was lost starts again. Each attempt resumes from its checkpoint."""


@dataclass(frozen=True)
class TrialRound:
    """The arguments of one run of Tune. Each configuration of `param_space` names a `cell`."""

    param_space: dict[str, Any] = field(default_factory=dict)
    callbacks: list[Any] = field(default_factory=list)
    tune_options: dict[str, Any] = field(default_factory=dict)


class TrialSource(Protocol):
    """Supplies the cells to train: a sweep's list, or a search."""

    def create_round(self, cell_ids: list[str], max_concurrency: int) -> TrialRound:
        """Return a round that trains `cell_ids`, which in the first round of a search hold only `ANY_CELL`."""

    def handle_failure(self, cell_id: str, cause: str) -> None:
        """Receive a failure that the trial itself could not report."""


class DriverCallback(tune.Callback):
    """A callback that stays in the driver."""

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.Callback, ()  # Tune pickles its callbacks for a restore that we never request


class RecoveryCallback(DriverCallback):
    """Collects the cells that must run again, and fails those that are out of attempts."""

    def __init__(self, workspace: Workspace, source: TrialSource) -> None:
        self.workspace = workspace
        self.source = source
        self.out_of_memory_ids: list[str] = []
        self.displaced_ids: list[str] = []
        self.displacement_counts = Counter[str]()
        self.last_notes: dict[str, str] = {}

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        """Log a trial's note, or queue its cell for the next round if it needs another GPU or more memory."""
        cell_id = trial.config["cell"]
        if "note" in result:
            self.last_notes[cell_id] = result["note"]
            self._warn(cell_id, result["note"])
        elif "outgrown" in result:
            self.out_of_memory_ids.append(cell_id)
            self._warn(cell_id, "out of memory, so it will get twice its fraction of a GPU")
        elif "displaced" in result:
            self.displacement_counts[cell_id] += 1
            if self.displacement_counts[cell_id] > MAX_RETRIES:
                self._fail(cell_id, result["displaced"])
            else:
                self.displaced_ids.append(cell_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        """Fail the cell of a trial that has used all its retries."""
        cell_id = trial.config["cell"]
        message = str(trial.get_error()).strip().partition("\n")[0]
        detail = self.last_notes.get(cell_id, f"perhaps for lack of memory. {message}")
        self._fail(cell_id, f"its process was lost {MAX_RETRIES + 1} times: {detail}")

    def _warn(self, cell_id: str, message: str) -> None:
        logger.warning(f"{self.workspace.get_cell_files(cell_id).read_cell().title}: {message}")

    def _fail(self, cell_id: str, cause: str) -> None:
        with suppress(OSError):
            write_json(self.workspace.get_cell_files(cell_id).failure, {"cause": cause})
        self.source.handle_failure(cell_id, cause)


def run_trials(
    source: TrialSource,
    workspace: Workspace,
    requirements: Mapping[str, CellRequirements],
    hardware: Hardware,
    plugins: list[Plugin],
) -> None:
    """Train the cells of `source`. `requirements` holds each cell's, or those of all under `ANY_CELL`."""

    def get_requirements(cell_id: str) -> CellRequirements:
        return requirements.get(cell_id) or requirements[ANY_CELL]

    quarantine = GpuQuarantine(plugins)
    recovery = RecoveryCallback(workspace, source)
    slots = {cell_id: hardware.get_cell_slot(get_requirements(cell_id)) for cell_id in requirements}
    cell_ids = list(requirements)
    while cell_ids:
        configs = {cell_id: _create_trial_config(get_requirements(cell_id), slot) for cell_id, slot in slots.items()}
        trainable = Trainable(workspace, configs, plugins)
        max_concurrency = max((slots.get(cell_id) or slots[ANY_CELL]).count for cell_id in cell_ids)
        _run_round(trainable, source.create_round(cell_ids, max_concurrency), recovery)
        if recovery.displaced_ids:
            quarantine.isolate_broken_gpus()
        for cell_id in recovery.out_of_memory_ids:
            gpu_fraction = 2 * trainable.get_config(cell_id).gpus
            slots[cell_id] = hardware.get_slot(get_requirements(cell_id).resources, gpu_fraction)
        cell_ids = [*recovery.displaced_ids, *recovery.out_of_memory_ids]
        recovery.displaced_ids.clear()
        recovery.out_of_memory_ids.clear()


def _create_trial_config(requirements: CellRequirements, slot: Slot) -> TrialConfig:
    checkpointing = CheckpointConfig(every_seconds=requirements.checkpoint_seconds, weights=requirements.keep != "none")
    may_grow = requirements.resources.gpus is None and 0 < slot.gpus < 1
    return TrialConfig(slot.cpus, slot.gpus, checkpointing, requirements.replay, may_grow)


def _run_round(trainable: Trainable, trial_round: TrialRound, recovery: RecoveryCallback) -> None:
    """Run one Tune experiment. Tune's own state is temporary, since the output directory holds all that resumes."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)

    def run_trial(config: dict[str, Any]) -> None:
        trainable.run(config)

    def get_resources(config: dict[str, Any]) -> Any:
        trial_config = trainable.get_config(config["cell"])
        return tune.PlacementGroupFactory([{"CPU": trial_config.cpus, "GPU": trial_config.gpus}])

    try:
        shutil.rmtree(trainable.temp_directory, ignore_errors=True)
        tuner = tune.Tuner(
            tune.with_resources(run_trial, get_resources),
            param_space=trial_round.param_space,
            tune_config=tune.TuneConfig(reuse_actors=True, **trial_round.tune_options),
            run_config=tune.RunConfig(
                storage_path=str(trainable.temp_directory),
                verbose=0,
                callbacks=[recovery, *trial_round.callbacks],
                failure_config=tune.FailureConfig(max_failures=MAX_RETRIES),
            ),
        )
        with handle_memory_kills():
            tuner.fit()
    finally:
        shutil.rmtree(trainable.temp_directory, ignore_errors=True)
