"""The trials of a sweep: one for each missing cell, with a progress report."""

from collections.abc import Callable
from typing import Any

from ray import tune

from orchestrator.execution.progress import Progress, format_count
from orchestrator.execution.training import DriverCallback, TrialRound
from trials.cells.cell import Cell
from trials.experiment.workspace import Workspace
from trials.logs import logger


class GridTrials(DriverCallback):
    """A `TrialSource` for a list of cells. As Tune's callback, it also reports their progress."""

    def __init__(
        self,
        cells: list[Cell],
        costs: dict[str, float],
        workspace: Workspace,
        progress: Progress,
        on_change: Callable[[Cell, bool], None],
        cluster_may_grow: bool,
    ) -> None:
        """`costs` weighs each cell's progress. `on_change` is called after each turn, and with True at a cell's end."""
        self.cells = {cell.id: cell for cell in cells}
        self.costs = costs
        self.workspace = workspace
        self.progress = progress
        self.on_change = on_change
        self.cluster_may_grow = cluster_may_grow
        self.total_cost = sum(costs[cell.id] for cell in cells)
        self.finished_cost = 0.0
        self.ended_count = 0
        self.fractions: dict[str, float] = {}

    def create_round(self, cell_ids: list[str], max_concurrency: int) -> TrialRound:
        """Return a grid over `cell_ids`."""
        logger.info(
            f"Training {format_count(len(cell_ids), 'cell')}, up to {min(max_concurrency, len(cell_ids))} at a time"
        )
        # Without a limit, the pending trials show an autoscaler the demand.
        options = {"max_concurrent_trials": None if self.cluster_may_grow else max_concurrency}
        return TrialRound({"cell": tune.grid_search(cell_ids)}, [self], options)

    def handle_failure(self, cell_id: str, cause: str) -> None:
        """Report the end of a cell that failed."""
        self._report_end(self.cells[cell_id], cause)

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        """Update the progress bar from a trial's report."""
        if "progress" not in result:
            return
        cell = self.cells[trial.config["cell"]]
        self.finished_cost += (result["progress"] - self.fractions.get(cell.id, 0)) * self.costs[cell.id]
        self.fractions[cell.id] = result["progress"]
        if "failure" in result:
            self._report_end(cell, result["failure"])
        elif result["progress"]:
            self.progress.update(
                self.finished_cost / self.total_cost, f"{self._format_label(cell)}: {result['progress']:.0%}"
            )
            self.on_change(cell, False)

    def _report_end(self, cell: Cell, failure: str) -> None:
        self.ended_count += 1
        result = None if failure else self.workspace.get_cell_files(cell.id).read_result()
        outcome = f"dev {result.dev_score:.1f}" if result else f"FAILED: {failure}"
        fraction = self.finished_cost / self.total_cost if self.ended_count < len(self.cells) else 1
        self.progress.log(fraction, f"{self._format_label(cell)}: {outcome}")
        self.on_change(cell, True)

    def _format_label(self, cell: Cell) -> str:
        return f"[{self.ended_count}/{len(self.cells)}] {cell.title}"
