"""The trials of a search, as the output directory records them. Their datasets have no test split."""

import math
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product
from random import Random
from statistics import fmean, stdev
from typing import Any

from orchestrator.planning.plan import Plan
from orchestrator.settings.precedence import add_trial_layer
from orchestrator.settings.search import Range, as_layer, read_space, read_trial_seeds
from orchestrator.settings.sweeps import TableSweep
from orchestrator.store.directory import Store
from orchestrator.store.searches import Trial, read_trials, write_trials
from trials.cells.records import History
from trials.errors import InputError

DEFAULT_TRIALS = 16
MAX_VARIANTS = 1_000
MAX_RANDOM_POINTS = 10_000


class Study:
    """The trials of one search, with the cells that each has."""

    def __init__(self, table: TableSweep, store: Store, plan_table: Callable[[TableSweep], Plan]) -> None:
        """`plan_table` plans a copy of `table` that has a trial's values."""
        self.table = table
        self.store = store
        self.plan_table = plan_table
        self.space = read_space(table)
        choice_lists = [choices for choices in self.space.values() if isinstance(choices, list)]
        self.size = math.prod(map(len, choice_lists)) if len(choice_lists) == len(self.space) else math.inf
        self.budget = int(min(self.size, table.sweep.trials or DEFAULT_TRIALS))
        self.seeds = read_trial_seeds(table)
        self.trials: list[Trial] = []
        self.queued: list[Trial] = []  # the trials that continue before any new one starts

    @property
    def ended(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state != "unfinished"]

    def plan(self, values: dict[str, Any]) -> Plan:
        """Plan the cells that have these values: one for each seed of a trial, and each few-shot draw."""
        layer = as_layer(self.table, values)
        layer.values["grid.seed"] = self.seeds
        plan = self.plan_table(add_trial_layer(self.table, layer))
        rows = (row for table in plan.tables for row in table.list_rows())
        tasks = {cell.task for cell in plan.cells.values()}
        if len(tasks) != 1 or all({cell.id for cell in row.list_cells()} != plan.cells.keys() for row in rows):
            titles = ", ".join(cell.title for cell in list(plan.cells.values())[:3]) or "; ".join(plan.notes)
            raise InputError(
                f"`tune` needs one model, task, dataset and strategy, but the sweep has {len(plan.cells)} cells "
                f"({titles}). Pick one, as in task=masc, or move the list into `search`."
            )
        return plan

    def plan_variants(self) -> Plan:
        """Plan a cell for everything that needs features or networks of its own, which also checks every value."""
        choices = {
            key: [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
            for key, dimension in self.space.items()
        }
        base_point = {key: values[0] for key, values in choices.items()}
        crossed_keys = [key for key in choices if not key.startswith(("train.", "curriculum."))]
        if math.prod(len(choices[key]) for key in crossed_keys) > MAX_VARIANTS:
            raise self.table.merged.create_error("search", f"the search has more than {MAX_VARIANTS:,} kinds of model")
        points = [dict(zip(crossed_keys, values)) for values in product(*(choices[key] for key in crossed_keys))]
        points += [{key: value} for key in choices if key not in crossed_keys for value in choices[key]]
        plans = [self.plan(base_point | point) for point in points]
        return replace(
            plans[-1],
            cells={cell_id: cell for plan in plans for cell_id, cell in plan.cells.items()},
            requirements={
                cell_id: requirements for plan in plans for cell_id, requirements in plan.requirements.items()
            },
            settings={cell_id: settings for plan in plans for cell_id, settings in plan.settings.items()},
            unmet_needs=list(dict.fromkeys(need for plan in plans for need in plan.unmet_needs)),
        )

    def resume(self) -> None:
        """Load the earlier trials whose cells the current settings and data still produce. Failed ones are retried."""
        for trial in read_trials(self.store.out):
            has_same_keys = trial.values.keys() == self.space.keys()
            if not (has_same_keys and all(value in self.space[key] for key, value in trial.values.items())):
                continue
            cell_ids = list(self.plan(trial.values).cells)
            if trial.cell != cell_ids[0]:
                continue
            has_other_seeds = trial.cell_ids != cell_ids and trial.state != "stopped early"
            if trial.state in ("unfinished", "failed") or has_other_seeds:
                self.queued.append(Trial(cell=trial.cell, values=trial.values))
            else:
                self.trials.append(trial)

    def list_initial_points(self) -> list[dict[str, Any]]:
        """Return the points to try before Optuna samples any.

        Unfinished trials come first. If the budget covers every combination, the others follow in a random order.
        """
        queued_points = [trial.values for trial in self.queued]
        if self.budget < self.size:
            return queued_points
        known_points = [*queued_points, *(trial.values for trial in self.trials)]
        return queued_points + [point for point in self.iter_random_points() if point not in known_points]

    def iter_random_points(self) -> Iterator[dict[str, Any]]:
        """Yield distinct points of the space in a random order. A space with a range of floats yields none."""
        dimensions: list[Sequence[Any]] = []
        for choices in self.space.values():
            if isinstance(choices, list):
                dimensions.append(choices)
            elif isinstance(choices.low, int) and isinstance(choices.high, int):
                dimensions.append(range(choices.low, choices.high + 1))
            else:
                return
        point_count = min(math.prod(map(len, dimensions)), sys.maxsize)
        for number in Random(0).sample(range(point_count), min(point_count, MAX_RANDOM_POINTS)):
            point = {}
            for key, values in zip(self.space, dimensions):
                number, index = divmod(number, len(values))
                point[key] = values[index]
            yield point

    def start(self, values: dict[str, Any], excluded_ids: Collection[str] = ()) -> Trial | None:
        """Record a trial with `values`. Return None if its cell is an earlier trial's, or in `excluded_ids`."""
        cells = self.plan(values).cells
        first_id, *other_ids = cells
        if first_id in excluded_ids or any(trial.cell == first_id for trial in self.trials):
            return None
        for cell in cells.values():
            self.store.prepare(cell)
        self.queued = [trial for trial in self.queued if trial.cell != first_id]
        trial = Trial(cell=first_id, other_cells=other_ids, values=values)
        self.trials.append(trial)
        self._save()
        return trial

    def requeue(self, trial: Trial) -> None:
        """Let `trial` continue from its checkpoint in the next round."""
        self.trials.remove(trial)
        self.queued.append(trial)

    def read_history(self, trial: Trial) -> History:
        """Read the turns that the first cell of `trial` has completed."""
        return self.store.workspace.get_cell_files(trial.cell).read_history()

    def find_failure(self, trial: Trial) -> str | None:
        """Return the cause of the first failure among the cells of `trial`."""
        return next(filter(None, (self.store.get(cell_id).failure for cell_id in trial.cell_ids)), None)

    def finish(self, trial: Trial, is_lost: bool) -> None:
        """Record the outcome of `trial`, and delete its checkpoints. `is_lost` means that Tune reported an error."""
        cells = list(map(self.store.get, trial.cell_ids))
        histories = [stored.files.read_history().history for stored in cells]
        scores = [stored.result.dev_score for stored in cells if stored.result]
        if len(scores) == len(cells):
            trial.state = "collapsed" if any(map(self.store.is_collapsed, cells)) else "finished"
            trial.dev_score = fmean(scores)
            trial.dev_deviation = stdev(scores) if len(scores) > 1 else None
        else:
            trial.state = "failed" if is_lost or self.find_failure(trial) else "stopped early"
            trial.dev_score = max((turn.dev_score for turn in histories[0]), default=0.0)
        trial.steps = sum(turns[-1].step for turns in histories if turns)
        for stored in cells:
            stored.files.checkpoint.unlink(missing_ok=True)
        self._save()

    def _save(self) -> None:
        write_trials(self.store.out, [*self.trials, *self.queued])
