"""The rows of M2DF's Table 6: which curricula a run has, and which of them each turn follows."""

from dataclasses import dataclass
from random import Random

from trials.errors import create_unknown_name_error
from trials.plugins.registry import Registry, strategy

Noise = dict[str, list[float]]
"""This maps the name of a metric or a curriculum to each training post's noise."""


@dataclass
class CurriculumState:
    """The progress of one curriculum, as the selector tracks it."""

    clock: int = 0  # optimizer steps
    turns: int = 0
    ratio: float = 1.0  # of the dev scores after and before its last turn


class Strategy:
    """The base class of strategies, which define a run's curricula and choose one of them for each turn.

    A subclass sets `metrics`, and may override `curricula` and `choose`. It is constructed without arguments. It must
    keep no state: a run calls the two methods on separate instances, and saves neither in its checkpoint.
    """

    metrics: tuple[str, ...] = ("coarse", "fine")
    """The names of the noise metrics to compute, shipped or from a plug-in. They are the keys of `noise`."""

    def curricula(self, noise: Noise, rng: Random) -> Noise:
        """Derive the curricula from the noise scores. By default, each metric is one curriculum.

        Args:
            noise: For each name in `metrics`, the noise of each training post, from 0 to 1.
            rng: A random generator that is seeded with the cell's seed.

        Returns:
            For each curriculum's name, a score from 0 to 1 for each training post, in the same order. Posts with lower
            scores are admitted first. If it is empty, the run trains on all posts from the start.
        """
        return noise

    def choose(self, progress: dict[str, CurriculumState], rng: Random) -> str:
        """Choose the curriculum of the next turn. By default, the curricula alternate in their order.

        Args:
            progress: For each curriculum's name, its `clock` in optimizer steps, its number of `turns`, and the `ratio`
                of the dev scores after and before its last turn. Do not modify it.
            rng: A random generator that is seeded with the selector's seed and the number of finished turns.

        Returns:
            A key of `progress`.
        """
        return min(progress, key=lambda name: progress[name].turns)


@strategy("none")
class NoCurriculum(Strategy):
    """The baseline, which trains on all posts from the start."""

    metrics = ()


@strategy("coarse")
class Coarse(Strategy):
    """Follows only the coarse-grained noise metric."""

    metrics = ("coarse",)


@strategy("fine")
class Fine(Strategy):
    """Follows only the fine-grained noise metric."""

    metrics = ("fine",)


@strategy("dynamic")
class Dynamic(Strategy):
    """Algorithm 1: two turns of each curriculum, then the one with the highest dev score ratio."""

    def choose(self, progress: dict[str, CurriculumState], rng: Random) -> str:
        warming_up = [name for name in progress if progress[name].turns < 2]
        return (
            warming_up[0]
            if warming_up
            else max(progress, key=lambda name: (progress[name].ratio, -progress[name].turns))
        )


@strategy("merge")
class Merge(Strategy):
    """Follows one curriculum, whose noise is the mean of the metrics."""

    def curricula(self, noise: Noise, rng: Random) -> Noise:
        return {"merged": [sum(scores) / len(scores) for scores in zip(*noise.values())]}


@strategy("random")
class RandomChoice(Strategy):
    """Chooses each turn's curriculum uniformly at random."""

    def choose(self, progress: dict[str, CurriculumState], rng: Random) -> str:
        return rng.choice(list(progress))


@strategy("sequential")
class Sequential(Strategy):
    """Alternates between the curricula."""


@strategy("shuffled")
class Shuffled(Dynamic):
    """The control: `Dynamic` with the same scores and pace, but with the scores permuted across the posts."""

    def curricula(self, noise: Noise, rng: Random) -> Noise:
        post_count = len(next(iter(noise.values())))
        order = rng.sample(range(post_count), post_count)
        return {name: [scores[index] for index in order] for name, scores in noise.items()}


def create_strategy(name: str, registry: Registry) -> Strategy:
    """Create the strategy with this name. The name of a metric gives the strategy that follows only that metric."""
    if registration := registry.find("strategy", name):
        return registration.value()
    if name not in registry.list_metric_names():
        raise create_unknown_name_error("strategy", name, registry.list_strategy_names())
    single_metric_strategy = Strategy()
    single_metric_strategy.metrics = (name,)
    return single_metric_strategy
