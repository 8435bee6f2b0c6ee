"""Batches from the examples that a curriculum has admitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trials.cells.settings import Pacing
from trials.curriculum.competence import compute_competence, count_admitted
from trials.curriculum.selector import EVERYTHING, Turn


class CurriculumSampler:
    """Draws batches of example indices from the examples that a curriculum has admitted (M2DF §3.3).

    While a curriculum admits only some examples, each batch is an independent uniform sample of those. Once it admits
    all of them, the batches make ordinary passes over the data.

    Args:
        examples: The number of training examples.
        noise: For each curriculum's name, a score from 0 (clean) to 1 (noisy) for each example. It may be empty. The
            name `"all"` is reserved for the curriculum that always admits every example.
        batch_size: The number of examples in a batch.
        total_steps: The number of optimizer steps in the whole run, of which `pacing.duration` is a fraction.
        pacing: The competence schedule and the admission rule. The default is `Pacing()`.
        seed: The seed of the sampler's random generator.
        shuffle: Whether a pass over all examples is in random order. If false, its batches go in index order.

    Raises:
        ValueError: If a value of `noise` is not a sequence of `examples` numbers from 0 to 1.
    """

    def __init__(
        self,
        examples: int,
        noise: Mapping[str, Sequence[float]],
        batch_size: int,
        total_steps: int,
        pacing: Pacing | None = None,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        scores = {name: np.asarray(values, dtype=float) for name, values in noise.items()}
        for name, values in scores.items():
            if values.shape != (examples,) or not ((values >= 0) & (values <= 1)).all():
                raise ValueError(f"the noise {name!r} must be {examples} numbers from 0 to 1")
        self.examples = examples
        self.batch_size = batch_size
        self.total_steps = total_steps
        self.pacing = pacing or Pacing()
        self.order = {name: np.argsort(values, kind="stable") for name, values in scores.items()}
        self.sorted_noise = {name: np.sort(values) for name, values in scores.items()}
        self.rng = np.random.default_rng(seed)
        self.shuffle = shuffle
        self.remaining: list[int] = []  # the undrawn indices of the current pass, consumed from the end

    def get_pool(self, curriculum: str, clock: int) -> tuple[float, int]:
        """Compute a curriculum's competence, and the number of examples that it admits.

        Args:
            curriculum: A key of `noise`, or `"all"`.
            clock: The number of optimizer steps that this curriculum has taken.

        Returns:
            The competence, from 0 to 1, and the number of admitted examples. That is at least `batch_size`, or all
            examples if there are fewer.

        Raises:
            KeyError: If `curriculum` is unknown.
        """
        if curriculum == EVERYTHING:
            return 1.0, self.examples
        competence = compute_competence(clock, max(self.total_steps, 1), self.pacing)
        return competence, count_admitted(self.sorted_noise[curriculum], competence, self.batch_size, self.pacing)

    def draw(self, curriculum: str = EVERYTHING, clock: int = 0) -> list[int]:
        """Draw one batch, and advance the sampler's state.

        Args:
            curriculum: A key of `noise`, or `"all"`.
            clock: The number of optimizer steps that this curriculum has taken.

        Returns:
            `batch_size` distinct example indices. The last batch of a pass over all examples may have fewer.

        Raises:
            KeyError: If `curriculum` is unknown.
        """
        _, pool_size = self.get_pool(curriculum, clock)
        if pool_size < self.examples:
            return self.order[curriculum][self.rng.choice(pool_size, self.batch_size, replace=False)].tolist()
        if not self.remaining:
            order = self.rng.permutation(self.examples) if self.shuffle else np.arange(self.examples)[::-1]
            self.remaining = order.tolist()
        batch = self.remaining[-self.batch_size :]
        del self.remaining[-self.batch_size :]
        return batch

    def batches(self, turn: Turn, steps: int) -> "TurnBatches":
        """Return one turn's batches, as a `batch_sampler` for a `DataLoader`.

        Args:
            turn: The curriculum and its clock at the start of the turn, from `Selector.choose`.
            steps: The number of batches.

        Returns:
            An iterable of length `steps`, which calls `draw` lazily and advances the clock by one for each batch.
            Iterating over it again draws new batches.
        """
        return TurnBatches(self, turn, steps)

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint.

        Returns:
            The state of the random generator, and the indices that remain in the current pass.
        """
        return {"rng": self.rng.bit_generator.state, "rest": list(self.remaining)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state, so that the following batches are those of the saved sampler.

        Args:
            state: The result of `state_dict`, from a sampler with the same constructor arguments.
        """
        self.rng.bit_generator.state = state["rng"]
        self.remaining = list(state["rest"])


@dataclass
class TurnBatches:
    """The batches of one turn, which are drawn during iteration."""

    sampler: CurriculumSampler
    turn: Turn
    steps: int

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[list[int]]:
        for step in range(self.steps):
            yield self.sampler.draw(self.turn.curriculum, self.turn.clock + step)
