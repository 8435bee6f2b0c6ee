"""Conversion between aspects and per-word tags."""

from collections.abc import Iterable, Sequence

import numpy as np

from trials.data.post import POLARITIES, Aspect


class Tags:
    """A tagging scheme: O, then the `positions` (BI or BIES). If `typed`, each class has separate tags."""

    def __init__(self, typed: bool, positions: str = "BI", classes: Sequence[str] = POLARITIES) -> None:
        polarities: Sequence[str | None] = classes if typed else (None,)
        self.names = [("O", None), *((position, polarity) for polarity in polarities for position in positions)]
        self.typed = typed
        self.class_count = len(polarities)
        self.closed = "E" in positions

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, aspects: Iterable[Aspect], word_count: int) -> np.ndarray:
        """Return each word's tag. Aspects that end past `word_count`, or overlap an earlier one, are skipped."""
        tags = np.zeros(word_count, np.int64)
        for start, end, polarity in aspects:
            if end <= word_count and not tags[start:end].any():
                positions = "B" + "I" * (end - start - 1)
                if self.closed:
                    positions = "S" if len(positions) == 1 else positions[:-1] + "E"
                tags[start:end] = [
                    self.names.index((position, polarity if self.typed else None)) for position in positions
                ]
        return tags

    def decode(self, tags: Sequence[int]) -> list[tuple[int, int, str | None]]:
        """Return the `(start, end, polarity)` spans that `tags` mark. A tag outside the scheme counts as O."""
        tag_names = [self.names[tag if tag < len(self) else 0] for tag in tags]
        spans: list[tuple[int, int, str | None]] = []
        span_start = None
        for index, (position, polarity) in enumerate(tag_names):
            if self.closed:
                span_start = index if position in "BS" else span_start
                if position in "ES" and span_start is not None:
                    spans.append((span_start, index + 1, polarity))
                    span_start = None
            elif position == "I" and spans and spans[-1][1:] == (index, polarity):
                spans[-1] = (spans[-1][0], index + 1, polarity)
            elif position != "O":
                spans.append((index, index + 1, polarity))
        return spans

    def sum_by_position(self, marginals: np.ndarray) -> np.ndarray:
        """Reduce words×tags `marginals` to each word's probabilities of beginning and of continuing an aspect."""
        membership = [[position in "BS", position in "IE"] for position, _ in self.names]
        return marginals[:, : len(self)] @ np.array(membership, float)

    def compute_polarity_probabilities(self, marginals: np.ndarray) -> list[float]:
        """Return each polarity's fraction of the probability that the words×tags `marginals` give to aspect tags."""
        totals = marginals[:, 1 : len(self)].sum(0, dtype=float).reshape(self.class_count, -1).sum(1)
        totals += np.finfo(float).tiny
        return (totals / totals.sum()).tolist()
