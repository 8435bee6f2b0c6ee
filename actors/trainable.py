"""The function that Ray Tune runs for each cell."""

import gc
import os
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ray import tune
from ray.exceptions import RayError

from actors.selector import RemoteSelector
from trials.cells.cell import Cell
from trials.cells.records import compute_ranking_score
from trials.cells.settings import CheckpointConfig
from trials.experiment.activity import format_turn, mark_running
from trials.experiment.workspace import Workspace
from trials.logs import capture_output
from trials.plugins.plugin import Plugin, format_plugin_error
from trials.plugins.registry import Registry
from trials.storage.files import read_json, write_json, write_text

ANY_CELL = "*"
"""The key of the configuration for cells that a search has yet to suggest."""
SUCCESS: dict[str, Any] = {"failure": ""}
MAX_CUDA_ERRORS = 3
"""A cell fails permanently after this many CUDA errors, since its own code is then their likely cause."""
QUARANTINE_SECONDS = 300
"""How long a trial keeps an unusable GPU or node reserved, so that it does not receive one cell after another."""


class TrialConfig(NamedTuple):
    """The resources and the checkpoint settings of a cell's trial."""

    cpus: int
    gpus: float
    checkpointing: CheckpointConfig
    replay: bool
    may_grow: bool = False  # whether it is retried with a larger GPU fraction after running out of memory


@dataclass(frozen=True)
class Trainable:
    """Trains cells in Tune's workers, and reports their progress and failures."""

    workspace: Workspace
    configs: dict[str, TrialConfig]  # by the cell's id, or under `ANY_CELL`
    plugins: list[Plugin]

    @property
    def temp_directory(self) -> Path:
        return self.workspace.out / ".tune"

    def get_config(self, cell_id: str) -> TrialConfig:
        """Return the configuration of the trial for `cell_id`."""
        return self.configs.get(cell_id) or self.configs[ANY_CELL]

    def run(self, config: dict[str, Any]) -> None:
        """Train the cell `config["cell"]` and then any `config["other_cells"]`, and report the outcome to Tune."""
        trial_config = self.get_config(config["cell"])
        for cell_id in (config["cell"], *config.get("other_cells", ())):
            outcome = self._run_cell(cell_id, trial_config, is_ranked=cell_id == config["cell"])
            if outcome != SUCCESS:
                break
        tune.report({"progress": 1.0 if "failure" in outcome else 0.0} | outcome)

    def _run_cell(self, cell_id: str, trial_config: TrialConfig, is_ranked: bool) -> dict[str, Any]:
        """Train a cell unless it has ended, and return its outcome. A scheduler may stop it only if it `is_ranked`.

        Tune retries a trial whose process is lost or exits. Any other error would recur, so it is recorded.
        """
        import torch  # it stays out of the driver

        from actors.placement import describe_worker

        files = self.workspace.get_cell_files(cell_id)
        if not files.cell.exists():
            _quarantine_worker(f"{describe_worker()} cannot see {self.workspace.out}")
            os._exit(1)
        outcome = SUCCESS
        try:
            cell = files.read_cell()
            lacks_weights = trial_config.checkpointing.weights and cell.train.epochs and not files.weights.exists()
            if files.failure.exists():  # the previous process recorded it before exiting
                outcome = {"failure": read_json(files.failure)["cause"]}
            elif not files.result.exists() or lacks_weights:  # a retry can come after both were written
                with mark_running(files), capture_output(files.log):
                    print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {cell.title}, on {describe_worker()}")
                    self._train(cell, trial_config, is_ranked)
        except RayError:
            raise
        except Exception as error:
            outcome = self._handle_error(error, cell_id, trial_config)
        gc.collect()  # the actor is reused, and other trials on its GPU and the next model need the memory
        torch.cuda.empty_cache()
        if outcome == SUCCESS and not trial_config.gpus:  # a traceback or a compiler's cache may still hold the model
            _freeze_libraries()
        return outcome

    def _train(self, cell: Cell, trial_config: TrialConfig, is_ranked: bool) -> None:
        from actors.placement import acquire_device, get_worker_placement
        from trials.experiment.run import Run
        from trials.networks import cuda_graphs

        registry = Registry(self.plugins)
        strategy = registry.find("strategy", cell.strategy) or registry.get_metric(cell.strategy)
        log_path = self.workspace.get_cell_files(cell.id).log
        selectors: list[RemoteSelector] = []

        def start_selector(curricula: list[str], seed: int) -> RemoteSelector:
            plugins = [strategy.plugin] if strategy.plugin else []  # the others may be slow to import
            selectors.append(RemoteSelector(plugins, log_path, cell.strategy, curricula, seed))
            return selectors[0]

        def report_progress(progress: float) -> None:
            print(format_turn(run.history[-1]))
            ranking = {"standing": compute_ranking_score(run.history)} if is_ranked else {}
            tune.report({"progress": progress} | ranking)

        try:
            # CUDA graphs may have caused a CUDA error, so a cell runs in eager mode after one.
            cuda_graphs.allowed.set(trial_config.replay and self._read_cuda_error_count(cell.id) == 0)
            device = acquire_device(trial_config.cpus, trial_config.gpus)
            run = Run(cell, self.workspace, device, registry, start_selector)
            run.train(trial_config.checkpointing, report_progress)
            run.finish(
                trial_config.checkpointing,
                get_worker_placement() | {"selector": selectors[0].get_actor_id(), "gpu_share": trial_config.gpus},
            )
        finally:
            for selector in selectors:
                selector.close()

    def _handle_error(self, error: Exception, cell_id: str, trial_config: TrialConfig) -> dict[str, Any]:
        from actors.placement import describe_worker
        from trials.networks import gpu

        cause = format_plugin_error(error, self.plugins)
        if isinstance(error, gpu.UnusableGpuError):
            _quarantine_worker(cause)
            return {"displaced": cause}
        if gpu.is_out_of_memory(error):
            if trial_config.may_grow:
                return {"outgrown": True}
        elif gpu.is_cuda_error(error):
            error_count = self._read_cuda_error_count(cell_id) + 1
            write_text(self.temp_directory / "faults" / cell_id, str(error_count))
            if error_count == MAX_CUDA_ERRORS:
                self._record_failure(cell_id, cause)
            tune.report({"note": f"{cause.splitlines()[0]}, on {describe_worker()}"})
            os._exit(1)
        self._record_failure(cell_id, cause)
        return {"failure": cause}

    def _record_failure(self, cell_id: str, cause: str) -> None:
        with suppress(OSError):  # the disk may be what failed
            write_json(
                self.workspace.get_cell_files(cell_id).failure, {"cause": cause, "traceback": traceback.format_exc()}
            )

    def _read_cuda_error_count(self, cell_id: str) -> int:
        path = self.temp_directory / "faults" / cell_id
        return int(path.read_text()) if path.exists() else 0


@cache
def _freeze_libraries() -> None:
    """Exempt what outlives a worker's first cell from garbage collection, which takes 0.2 s to scan the libraries."""
    gc.freeze()


def _quarantine_worker(cause: str) -> None:
    tune.report({"note": f"{cause}. It is left idle for {QUARANTINE_SECONDS} s, and the cell then starts again"})
    time.sleep(QUARANTINE_SECONDS)
