"""A tagger's probabilities for one post, in the form that ensembles average."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

WordSpan = tuple[int, int]

DECIMALS = 4
MIN_WORD_PROBABILITY = 1e-3
"""A word that is less likely than this to lie in an aspect is not stored."""
MIN_SPAN_PROBABILITY = 5e-3
MAX_PLAUSIBLE_SPANS = 16
"""This bounds the cost of classifying the spans of an undertrained tagger, under which most are plausible."""


class WordProbabilities(NamedTuple):
    """The probabilities that a word begins an aspect (tag B), and that it continues one (tag I)."""

    begin: float = 0.0
    inside: float = 0.0

    @property
    def outside(self) -> float:
        return max(0.0, 1 - self.begin - self.inside)


@dataclass
class TagDistribution:
    """The marginal probabilities of a post's tags, and the polarity probabilities of its plausible spans."""

    words: dict[int, WordProbabilities] = field(default_factory=dict)  # by index; an absent word has the tag O
    polarities: dict[WordSpan, list[float]] = field(default_factory=dict)  # empty on `mate`

    @classmethod
    def from_marginals(cls, marginals: list[list[float]]) -> "TagDistribution":
        """Create the distribution from each word's probabilities of B and I.

        The probability of I that exceeds that of an aspect at the previous word moves to B, since a tagger's
        decoding starts an aspect at such an I.
        """
        words = {}
        previous_total = 0.0
        for index, (begin, inside) in enumerate(marginals):
            total = begin + inside
            if total >= MIN_WORD_PROBABILITY:
                continuing = min(inside, previous_total)
                words[index] = WordProbabilities(total - continuing, continuing)
            previous_total = total
        return cls(words)

    def get_word(self, index: int) -> WordProbabilities:
        """Return the probabilities of the word at `index`."""
        return self.words.get(index, WordProbabilities())

    def list_plausible_spans(self) -> list[WordSpan]:
        """List the most probable spans, which an ensemble may find even where this tagger does not."""
        return [span for _, span in heapq.nlargest(MAX_PLAUSIBLE_SPANS, self._iter_span_probabilities())]

    def _iter_span_probabilities(self) -> Iterator[tuple[float, WordSpan]]:
        """Yield the spans above `MIN_SPAN_PROBABILITY`, taking each word's tag to depend on the previous one only."""
        for start, word in self.words.items():
            end = start + 1
            prefix_probability = word.begin
            while prefix_probability >= MIN_SPAN_PROBABILITY:
                continuation = min(1.0, self.get_word(end).inside / (1 - self.get_word(end - 1).outside))
                if prefix_probability * (1 - continuation) >= MIN_SPAN_PROBABILITY:
                    yield prefix_probability * (1 - continuation), (start, end)
                prefix_probability *= continuation
                end += 1

    def decode_spans(self) -> list[WordSpan]:
        """Return the spans of the most probable tag sequence in which no I follows an O."""
        outside: tuple[float, list[WordSpan]] = (0.0, [])  # the score and spans of the best path that ends in O
        in_aspect: tuple[float, list[WordSpan]] = (-math.inf, [])
        for index in range(max(self.words, default=-1) + 1):
            word = self.get_word(index)
            score, spans = outside if outside[0] >= in_aspect[0] else in_aspect
            outside = (score + _compute_log(word.outside), spans)
            begin_score = score + _compute_log(word.begin)
            inside_score = in_aspect[0] + _compute_log(word.inside)
            if inside_score > begin_score:
                *earlier_spans, (start, _) = in_aspect[1]
                in_aspect = (inside_score, [*earlier_spans, (start, index + 1)])
            else:
                in_aspect = (begin_score, [*spans, (index, index + 1)])
        return outside[1] if outside[0] >= in_aspect[0] else in_aspect[1]

    def to_json(self) -> dict[str, list[list[float]]]:
        """Serialize as rows of `[index, B, I]`, and of `[start, end, *class probabilities]`."""
        return {
            "words": [[index, *_round_values(word)] for index, word in sorted(self.words.items())],
            "polarities": [[*span, *_round_values(values)] for span, values in sorted(self.polarities.items())],
        }

    @classmethod
    def from_json(cls, stored: dict[str, list[list[float]]]) -> "TagDistribution":
        """Parse the result of `to_json`."""
        return cls(
            {int(index): WordProbabilities(begin, inside) for index, begin, inside in stored["words"]},
            {(int(start), int(end)): values for start, end, *values in stored["polarities"]},
        )


def _compute_log(probability: float) -> float:
    return math.log(max(probability, 10**-DECIMALS))


def _round_values(values: tuple[float, ...] | list[float]) -> list[float]:
    return [round(value, DECIMALS) for value in values]
