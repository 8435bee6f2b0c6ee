"""Ray Tune's search: Optuna suggests settings, and ASHA stops the trials that fall behind on dev."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import optuna
from optuna import distributions
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Searcher
from ray.tune.search.optuna import OptunaSearch

from orchestrator.execution.study import Study
from orchestrator.execution.training import TrialRound
from orchestrator.settings.search import Range, Space
from orchestrator.store.searches import Trial
from trials.cells.records import compute_ranking_score

METRIC = "standing"
# At 15% and at 60% of its steps, a trial continues only if it is in the best quarter of those that reached that rung.
FIRST_RUNG = 0.15
REDUCTION_FACTOR = 4
MAX_SUGGESTION_ATTEMPTS = 20


class SearchTrials:
    """A `TrialSource` whose cells Optuna suggests. `on_end` is called with each trial that has ended."""

    def __init__(self, study: Study, on_end: Callable[[Trial], None]) -> None:
        self.study = study
        self.on_end = on_end

    def create_round(self, cell_ids: list[str], max_concurrency: int) -> TrialRound:
        """Return a round for the rest of the budget. The study itself knows which trials continue."""
        searcher = CellSearcher(self.study, self.study.list_initial_points(), self.on_end)
        options = {
            "search_alg": ConcurrencyLimiter(searcher, max_concurrency),
            "scheduler": create_scheduler(self.study),
            "num_samples": self.study.budget - len(self.study.ended),
        }
        return TrialRound(tune_options=options)

    def handle_failure(self, cell_id: str, cause: str) -> None:
        """Do nothing, since the searcher reads the failure when Tune ends the trial."""


def create_scheduler(study: Study) -> ASHAScheduler:
    """Create an ASHA scheduler, and replay the ended trials into it so that a resumed search stops the same trials."""
    rung_options = {
        "grace_period": FIRST_RUNG,
        "reduction_factor": REDUCTION_FACTOR,
        "max_t": 1.01,  # above 1, so that no trial is stopped at its end
    }
    scheduler = ASHAScheduler(time_attr="progress", metric=METRIC, mode="max", **rung_options)
    for trial in study.ended:
        tune_trial = SimpleNamespace(trial_id=trial.cell)
        history = study.read_history(trial)
        scheduler.on_trial_add(None, tune_trial)
        for turn_count in range(1, len(history.history) + 1):
            result = {
                "progress": turn_count / history.turns,
                METRIC: compute_ranking_score(history.history[:turn_count]),
            }
            scheduler.on_trial_result(None, tune_trial, result)
    return scheduler


class CellSearcher(Searcher):
    """Turns each of Optuna's suggestions into a planned cell, and never tries one cell twice."""

    def __init__(self, study: Study, initial_points: list[dict[str, Any]], on_end: Callable[[Trial], None]) -> None:
        super().__init__(METRIC, "max")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.study = study
        self.on_end = on_end
        self.running: dict[str, tuple[str | None, Trial]] = {}  # Optuna's id, if any, and the trial, by Tune's id
        self.paused_ids: set[str] = set()  # the cells that wait for the next round
        self.random_points = study.iter_random_points()
        self.optuna = OptunaSearch(
            _create_distributions(study.space), METRIC, "max", initial_points, seed=len(study.ended)
        )
        for trial in study.ended:
            self.optuna.add_evaluated_point(trial.values, trial.dev_score, error=trial.state == "failed")

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, ()  # Tune pickles its searcher for a restore that we never request

    def suggest(self, trial_id: str) -> Any:
        """Return the configuration of a cell that has not been tried, or `FINISHED` if none is left.

        Optuna soon repeats its best points. A random untried point then takes the trial's place.
        """
        for attempt in range(MAX_SUGGESTION_ATTEMPTS):
            optuna_id = f"{trial_id} {attempt}"
            values = self.optuna.suggest(optuna_id)
            if trial := self.study.start(values, self.paused_ids):
                self.running[trial_id] = optuna_id, trial
                return trial.model_dump(include={"cell", "other_cells"})
            self.optuna.on_trial_complete(optuna_id, error=True)
        for values in self.random_points:
            if trial := self.study.start(values, self.paused_ids):
                self.running[trial_id] = None, trial
                return trial.model_dump(include={"cell", "other_cells"})
        return Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Record the trial's outcome, or requeue it if it needs another GPU or a larger fraction of one."""
        optuna_id, trial = self.running.pop(trial_id)
        is_interrupted = not error and bool(result) and ("outgrown" in result or "displaced" in result)
        if is_interrupted and not self.study.find_failure(trial):
            self.study.requeue(trial)
            self.paused_ids.add(trial.cell)
            if optuna_id:
                self.optuna.on_trial_complete(optuna_id, error=True)
            return
        self.study.finish(trial, error)
        has_failed = trial.state == "failed"
        if optuna_id:
            self.optuna.on_trial_complete(optuna_id, None if has_failed else {METRIC: trial.dev_score}, has_failed)
        else:
            self.optuna.add_evaluated_point(trial.values, trial.dev_score, error=has_failed)
        self.on_end(trial)

    def save(self, checkpoint_path: str) -> None:
        """Do nothing, since the output directory holds all that a resumed search needs."""


def _create_distributions(space: Space) -> dict[str, Any]:
    def create_distribution(choices: list[Any] | Range) -> Any:
        if isinstance(choices, list):
            return distributions.CategoricalDistribution(choices)
        if isinstance(choices.low, int) and isinstance(choices.high, int):
            return distributions.IntDistribution(choices.low, choices.high, choices.log)
        return distributions.FloatDistribution(choices.low, choices.high, choices.log)

    return {key: create_distribution(choices) for key, choices in space.items()}
