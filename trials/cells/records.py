"""What a cell records: its turns, its predictions and its result."""

import json
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from trials.cells.departures import Departure
from trials.cells.tag_distribution import TagDistribution

PROBABILITIES = "probabilities"
"""This note holds an aspect's probability of each class, in the order of the cell's `classes`."""
STRING_MATCH = "string_match"
"""This note says whether a gold aspect anywhere in the post has the same normalised words and polarity."""
TAGS = "tag_distribution"
FIELD_NAMES = ("image", "gold", "predicted", "confidence", TAGS)
"""These keys of `predictions.jsonl` are no notes."""


class Span(NamedTuple):
    """The position and polarity of a gold or predicted aspect."""

    start: float  # in words; a fraction marks a gold boundary inside a word, which no model can give
    end: float  # exclusive
    polarity: str | None  # None on `mate`


@dataclass
class Prediction:
    """The gold and the predicted aspects of one post."""

    gold: list[Span]
    predicted: list[Span]
    confidence: list[float] = field(default_factory=list)
    notes: dict[str, list[Any]] = field(default_factory=dict)  # each list has an item for each predicted aspect
    image: str = ""
    tags: TagDistribution | None = None  # of a tagger, outside validation

    @property
    def right(self) -> bool:
        return set(self.gold) == set(self.predicted)

    def list_probabilities(self) -> list[list[float] | None]:
        """List the polarity probabilities of each predicted aspect, with None where the model gave none."""
        return self.notes.get(PROBABILITIES) or [None] * len(self.predicted)

    def remove_polarities(self) -> "Prediction":
        """Return the spans alone, as `mate` scores them. Notes are dropped, and so are confidences of polarities."""
        gold, predicted = ([span._replace(polarity=None) for span in spans] for spans in (self.gold, self.predicted))
        confidence = self.confidence if predicted == self.predicted else []
        tags = self.tags and replace(self.tags, polarities={})
        return Prediction(gold, predicted, confidence, image=self.image, tags=tags)

    def exclude_words(self, indices: set[int]) -> "Prediction":
        """Return the prediction without the aspects and tag probabilities that include a word at `indices`."""
        is_kept = [indices.isdisjoint(range(int(span.start), int(span.end))) for span in self.predicted]
        words = {index: word for index, word in self.tags.words.items() if index not in indices} if self.tags else {}
        return replace(
            self,
            predicted=list(compress(self.predicted, is_kept)),
            confidence=list(compress(self.confidence, is_kept)),
            notes={name: list(compress(values, is_kept)) for name, values in self.notes.items()},
            tags=self.tags and replace(self.tags, words=words),
        )

    def to_line(self) -> str:
        """Serialize the prediction as one line of `predictions.jsonl`."""
        fields = {"image": self.image, "gold": self.gold, "predicted": self.predicted, "confidence": self.confidence}
        notes = {}
        for name, values in self.notes.items():
            stored_name = name
            while stored_name in FIELD_NAMES or (stored_name != name and stored_name in self.notes):
                stored_name = f"note_{stored_name}"
            notes[stored_name] = values
        return json.dumps(fields | notes | ({TAGS: self.tags.to_json()} if self.tags else {})) + "\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Prediction":
        """Parse one line of `predictions.jsonl`."""
        stored = json.loads(line)
        gold, predicted = ([Span(*span) for span in stored.pop(side)] for side in ("gold", "predicted"))
        tags = TagDistribution.from_json(stored.pop(TAGS)) if TAGS in stored else None
        return cls(gold, predicted, stored.pop("confidence"), image=stored.pop("image"), notes=stored, tags=tags)


def parse_predictions(content: bytes) -> list[Prediction]:
    """Parse the content of a `predictions.jsonl`."""
    return [Prediction.from_line(line) for line in content.splitlines()]


class Cost(BaseModel):
    """How many examples were trained on and decoded, and how long that took."""

    train_examples: int
    train_seconds: float
    eval_examples: int
    eval_seconds: float

    @property
    def seconds(self) -> float:
        return self.train_seconds + self.eval_seconds


class TurnRecord(Cost):
    """One stretch of training, and the validation that ends it."""

    turn: int
    step: int
    curriculum: str
    competence: float
    admitted: float  # the fraction of the training examples that the curriculum had opened
    ratios: dict[str, float]
    loss: float
    dev_score: float
    dev: dict[str, float]
    ended_at: float | None = None  # in Unix time; format 1 did not record it


def compute_ranking_score(turns: list[TurnRecord]) -> float:
    """Rank a run by its best dev score so far. The lower loss wins a tie, which is common early on."""
    return max(turn.dev_score - 1e-6 * turn.loss for turn in turns)


def get_start_time(turns: list[TurnRecord], now: float) -> float:
    """Return when training began. Turns without a time are taken to have run back to back until `now`."""
    if turns and turns[0].ended_at:
        return turns[0].ended_at - turns[0].seconds
    return now - sum(turn.seconds for turn in turns)


class History(BaseModel):
    """The turns that a run has completed, as stored in `history.json`."""

    turns: int = 0  # how many the run will take
    history: list[TurnRecord] = Field(default_factory=list)


class Result(Cost):
    """The scores, costs and environment of a finished run, as stored in `result.json`."""

    dev_score: float
    best_turn: int
    seconds_to_best: float
    started_at: float  # in Unix time
    ended_at: float
    dev: dict[str, float]
    test: dict[str, float]
    arithmetic: str
    steps: str = "plain"  # or replayed as CUDA graphs
    device: str
    versions: dict[str, str]
    placement: dict[str, Any]  # the node, actor, GPUs and selector that Ray gave the trial
    departures: list[Departure] = Field(default_factory=list)  # those that only the run itself could find

    def get_value(self, metric: str) -> float | None:
        """Look up a test score, or a figure of the run such as `train_seconds`."""
        return self.test.get(metric, getattr(self, metric, None))


class CellTiming(NamedTuple):
    """What a rehearsal of a cell measured, in seconds."""

    setup: float  # loading the model, with the forecast of any stage before training
    best_copy: float  # of the weights, after a turn that is the best so far
    prepare: float  # this and the next three are for one post
    train: float
    dev: float
    test: float
    megabytes: float
    steps: str


class FeatureTiming(NamedTuple):
    """What a rehearsal of an extractor measured, in seconds."""

    setup: float
    entry: float
    megabytes: float
