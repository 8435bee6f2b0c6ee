"""The settings of one training run, as typed values."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

Task = Literal["mate", "masc", "jmasa"]
Fraction = Annotated[float, Field(ge=0, le=1)]

POLARITIES = ("negative", "neutral", "positive")
"""The classes of a dataset that lists none. An aspect's class is its `polarity`, whatever the classes are."""
MIN_TURNS = 20
OPTIONAL_IN_ID = ("shuffle", "select_by", "early_stopping_patience", "class_weights", "train_fraction", "folds", "fold")
"""These keys of `TrainingConfig` and `DataConfig` enter a cell's id only with another value than their default."""


class Settings(BaseModel):
    """The base of immutable settings, which reject unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class CellSection(Settings):
    """A section of settings that is part of a cell's id."""

    def dump_identity(self) -> dict[str, Any]:
        """Return the values that ids and cache keys are computed from."""
        fields = type(self).model_fields
        unchanged = {name for name, value in self if name in OPTIONAL_IN_ID and value == fields[name].default}
        return self.model_dump(exclude=unchanged)


class TrainingConfig(CellSection):
    """The `train` settings: duration, optimizer, schedule, precision and model selection."""

    epochs: NonNegativeInt = 10
    batch_size: PositiveInt = 16
    turns: PositiveInt | Literal["epochs"] | None = None
    optimizer: Literal["adamw", "adam", "bertadam", "sgd"] = "adamw"
    lr: PositiveFloat = 5e-5
    head_factor: PositiveFloat = 1.0  # multiplies the rate of layers that are not pretrained
    auxiliary_factor: PositiveFloat = 1.0  # multiplies the rate of a model's auxiliary update
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["linear", "squared", "constant", "exponential", "inverse"] = "linear"
    warmup: Fraction = 0.0
    decay: Fraction = 0.0  # per epoch, in the exponential and inverse schedules
    clip_norm: PositiveFloat | None = None
    clip_value: PositiveFloat | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    shuffle: bool = True  # false makes each pass over all examples follow the order of the file
    select_by: Literal["f1", "accuracy", "last"] = "f1"  # which turn's weights are tested
    early_stopping_patience: PositiveInt | None = None  # training ends after this many turns without a gain on dev
    class_weights: Literal["balanced"] | None = None  # in the loss, inversely proportional to the classes' frequencies

    def resolve_for_task(self, task: Task) -> "TrainingConfig":
        """Return the settings that apply to `task`. Only `masc` has an accuracy, so other tasks select by F1."""
        lacks_score = self.select_by == "accuracy" and task != "masc"
        return self.model_copy(update={"select_by": "f1"}) if lacks_score else self

    def count_steps(self, example_count: int) -> int:
        """Return the number of optimizer steps in all epochs."""
        return self.epochs * math.ceil(example_count / self.batch_size)

    def compute_turn_lengths(self, example_count: int) -> list[int]:
        """Count the optimizer steps of each turn. They do not depend on the strategy."""
        steps = self.count_steps(example_count)
        requested_turns = self.epochs if self.turns == "epochs" else self.turns or max(self.epochs, MIN_TURNS)
        turns = max(1, min(requested_turns, steps))
        return [steps * (turn + 1) // turns - steps * turn // turns for turn in range(turns)]


class Pacing(Settings):
    """How a curriculum's competence p(t) grows to 1 (M2DF's Equation 9), and which examples it admits.

    All arguments are keywords, and an instance is immutable.

    Args:
        start: The initial competence p(0), from 0 to 1.
        duration: The time T at which the competence reaches 1, as a fraction of the run's steps. It must be above 0,
            and may exceed 1.
        pace: `"sqrt"` for Equation 9, or `"linear"` for a straight line from `start` to 1.
        admit: `"noise"` admits the examples whose noise is at most p(t), and `"quantile"` the least noisy fraction
            p(t) of them. Either admits at least one batch.

    Raises:
        pydantic.ValidationError: If an argument is unknown, or its value is invalid.
    """

    start: Fraction = 0.01
    duration: PositiveFloat = 0.5
    pace: Literal["sqrt", "linear"] = "sqrt"
    admit: Literal["noise", "quantile"] = "noise"


class DataConfig(CellSection):
    """How a cell sees its dataset."""

    images: bool = True
    swapped: Fraction = 0.0
    shots: PositiveInt | None = None  # training examples per class
    draw: PositiveInt = 1
    full_dev: bool = False  # a few-shot cell validates on all of dev
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the training posts
    folds: Annotated[int, Field(ge=2)] | None = None  # into which cross-validation divides the training split
    fold: PositiveInt | None = None  # the one that is held out as the test split


class CheckpointConfig(Settings):
    """What a trial stores. It changes no result."""

    every_seconds: float = 300  # between checkpoints, which are taken at the end of a turn
    weights: bool = True
