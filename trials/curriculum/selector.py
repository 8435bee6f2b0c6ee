"""The state of M2DF's Algorithm 1: each curriculum's clock and validation ratio."""

from collections.abc import Iterable
from dataclasses import asdict
from random import Random
from typing import Any, NamedTuple

from trials.curriculum.strategies import CurriculumState, Strategy, create_strategy
from trials.errors import InputError
from trials.plugins.registry import Registry

EPSILON = 0.001
EVERYTHING = "all"


class Turn(NamedTuple):
    """The curriculum that the next steps follow, and the number of optimizer steps that it has already taken."""

    curriculum: str
    clock: int


class Selector:
    """Chooses the curriculum of each turn, from the dev scores of earlier turns (M2DF's Algorithm 1).

    A turn is the training between two validations. Call `choose` before each turn, and `update` after it.

    Args:
        strategy: A `Strategy`, or the name of a shipped one. `"none"` follows `"all"`, and `"coarse"` or `"fine"`
            only the curriculum of that name. For `"merge"` and `"shuffled"`, give the sampler merged or shuffled noise.
        curricula: The names of the curricula, such as the keys of the sampler's `noise`. If it is empty, every turn
            follows `"all"`, which admits every example.
        seed: The seed of the random generator that `Strategy.choose` receives.

    Raises:
        InputError: If `strategy` is a string that names no shipped strategy, or is `"merge"` with several curricula.
    """

    def __init__(
        self, strategy: str | Strategy = "dynamic", curricula: Iterable[str] = ("coarse", "fine"), seed: int = 0
    ) -> None:
        if isinstance(strategy, str):
            curricula = _select_curricula(strategy, list(curricula))
            strategy = create_strategy(strategy, Registry())
        self.strategy = strategy
        self.seed = seed
        self.progress = {name: CurriculumState() for name in list(curricula) or [EVERYTHING]}
        self.scores: list[float] = []

    def choose(self) -> Turn:
        """Choose the next turn. Repeated calls return the same turn until `update` is called.

        Returns:
            A named tuple of the `curriculum` and its `clock`, for `CurriculumSampler.batches`.

        Raises:
            KeyError: If the strategy returns a name that is not in `curricula`.
        """
        name = self.strategy.choose(self.progress, Random(f"{self.seed} {len(self.scores)}"))
        return Turn(name, self.progress[name].clock)

    def update(self, turn: Turn, steps: int, score: float) -> dict[str, float]:
        """Record a finished turn and the dev score that followed it.

        Args:
            turn: The result of `choose`.
            steps: The number of optimizer steps in the turn, by which its curriculum's clock advances.
            score: The dev score after the turn, from 0 to 1. Higher is better.

        Returns:
            For each curriculum except `"all"`, the ratio of the dev scores after and before its last turn, with 0.001
            added to both. A ratio starts at 1, and the run's first turn leaves it there.

        Raises:
            KeyError: If `turn.curriculum` is not in `curricula`.
        """
        trained = self.progress[turn.curriculum]
        trained.clock += steps
        trained.turns += 1
        if self.scores:
            trained.ratio = (score + EPSILON) / (self.scores[-1] + EPSILON)
        self.scores.append(score)
        return {name: state.ratio for name, state in self.progress.items() if name != EVERYTHING}

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint.

        Returns:
            Each curriculum's clock, turn count and ratio, and all dev scores, as JSON-serializable values.
        """
        return {"progress": {name: asdict(state) for name, state in self.progress.items()}, "scores": list(self.scores)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state, so that the following turns are those of the saved selector.

        Args:
            state: The result of `state_dict`, from a selector with the same constructor arguments.
        """
        self.progress = {name: CurriculumState(**fields) for name, fields in state["progress"].items()}
        self.scores = list(state["scores"])


def _select_curricula(strategy_name: str, names: list[str]) -> list[str]:
    """Return those of the curricula `names` that the shipped strategy `strategy_name` follows."""
    if strategy_name == "merge" and len(names) > 1:
        raise InputError(f"the strategy 'merge' follows one curriculum, but got {names}. Pass the mean of their noise.")
    if strategy_name == "none":
        return []
    return [strategy_name] if strategy_name in names else names
