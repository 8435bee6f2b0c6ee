"""What a model supplies to the training loop, and what it is built from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trials.cells.records import PROBABILITIES, Prediction, Span
from trials.cells.tag_distribution import TagDistribution
from trials.data.post import POLARITIES
from trials.modeling.examples import Example, Posts
from trials.modeling.setup import Setup

ModelInput = dict[str, Any]
"""One example's inputs: numbers, arrays, `CachedArray` arrays or further such dictionaries."""
Batch = dict[str, Any]
"""Inputs stacked into tensors on the model's device, padded with zeros."""


class Guess(NamedTuple):
    """One aspect that a model predicts for an example.

    Attributes:
        start: The index of the aspect's first word in `example.post.words`.
        end: The index after its last word.
        polarity: One of the model's `classes`, or `None` on `mate`.
        confidence: The model's confidence, which is stored with the prediction.
        strength: The score that is compared with `Model.threshold`. It is ignored if the model has no threshold.
        notes: Further JSON-serializable values by name, which are stored with the prediction. Each name's values
            are one list per post, with null for a guess that lacks it. A name such as `gold` or `image`, which is a
            field of `predictions.jsonl`, is stored with the prefix `note_`.
    """

    start: int
    end: int
    polarity: str | None
    confidence: float
    strength: float = 0.0
    notes: dict[str, Any] | None = None

    @classmethod
    def from_probabilities(
        cls, start: int, end: int, probabilities: list[float], classes: Sequence[str] = POLARITIES, **notes: Any
    ) -> "Guess":
        """Create the guess for a given aspect from its class probabilities.

        Args:
            start: The index of the aspect's first word.
            end: The index after its last word.
            probabilities: The probability of each of `classes`, in that order.
            classes: The model's `classes`. The default is negative, neutral and positive.
            **notes: Further notes to store.

        Returns:
            A guess with the most probable class, and its probability as `confidence`. The note `probabilities`
            holds them all, rounded to six decimals.

        Raises:
            ValueError: If `probabilities` and `classes` differ in length.
        """
        if len(probabilities) != len(classes):
            raise ValueError(f"got {len(probabilities)} probabilities for the classes {', '.join(classes)}")
        polarity = classes[probabilities.index(max(probabilities))]
        rounded = [round(probability, 6) for probability in probabilities]
        return cls(start, end, polarity, max(probabilities), notes={PROBABILITIES: rounded} | notes)

    def add_notes(self, **notes: Any) -> "Guess":
        """Copy this guess with further notes.

        Args:
            **notes: The notes to add. They replace existing notes of the same name.

        Returns:
            A new guess. This one is unchanged.
        """
        return self._replace(notes=(self.notes or {}) | notes)

    @property
    def span(self) -> Span:
        """The `start`, `end` and `polarity`, as the span that is compared with the gold spans."""
        return Span(self.start, self.end, self.polarity)


class Output(NamedTuple):
    """The guesses for one example, with the probabilities of its tags if the model has any."""

    guesses: list[Guess]
    tags: TagDistribution | None = None


class Stage(Protocol):
    """The operations that `Model.before_training` can use to pre-train a part of its model."""

    posts: dict[str, Posts]  # train, dev and the extra corpora; never test

    def fit(self, model: "Model", posts: Posts, **changes: Any) -> None:
        """Train by the cell's recipe with these changes, and without a curriculum."""

    def predictions(self, model: "Model", posts: Posts) -> list[Prediction]:
        """Predict the aspects of these posts."""

    def cached(self, module: nn.Module, train: Callable[[], None], corpus: str | None = None) -> None:
        """Load the weights of `module` from the cache, after calling `train` if they are not cached yet.

        If the weights depend on only one extra `corpus`, cells with the same recipe and seed share them.
        """


class Model(nn.Module):
    """The base class of all models. A model is built as `Model(setup, **options)`, and is independent of curricula.

    A subclass implements `prepare`, `loss` and `predict`. It may also override `before_training` and `auxiliary_loss`.

    Args:
        setup: The cell's task, its feature shapes and the loaders of pretrained networks.

    Attributes:
        task: The task of the cell, from `setup.task`.
        classes: The dataset's classes, from `setup.classes`. They are negative, neutral and positive unless the recipe
            has `classes` in `supports`.
    """

    per_aspect = False
    """If true, an example is one aspect of a post. Otherwise it is the post."""
    auxiliary: str | None = None
    """The name of the extra corpus on which `auxiliary_loss` makes a separate update before each training step."""
    threshold: Tensor | None
    """If set to a scalar tensor, it is fitted to maximise F1 on dev, and guesses of lower `strength` are dropped."""
    matches_strings = False
    """If true, extraction is also scored by string match at any position in the post, beside the strict span match."""
    validating = False
    """The evaluator sets this to true for validation on dev, where `predict` may use a cheaper decoding."""
    indexes_aspects = False
    """If true, batches hold `aspect_index`: a row `(example, aspect, 1)` for each aspect, and zero rows as padding."""
    components: tuple[str, ...] = ()
    """The attributes that hold single-task sub-models. These hold all weights, and each selects its own best turn."""
    class_weights: Tensor | None
    """The weight of each of `classes` under `train.class_weights`, or None if that is unset."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.task = setup.task
        self.classes = setup.classes
        self.register_buffer("threshold", None)
        class_weights = torch.tensor(setup.class_weights) if setup.class_weights else None
        self.register_buffer("class_weights", class_weights, persistent=False)

    def apply_class_weights(self, losses: Tensor, labels: Tensor) -> Tensor:
        """Multiply each loss by the weight of its class, as `train.class_weights` requests.

        Args:
            losses: The unreduced losses.
            labels: Each loss's index in `classes`. A loss whose label is outside that range has the weight 1.

        Returns:
            The weighted losses, or `losses` itself if `train.class_weights` is unset.
        """
        if self.class_weights is None:
            return losses
        return losses * pad(self.class_weights, (1, 1), value=1.0)[labels.clamp(-1, len(self.classes)) + 1]

    def get_components(self) -> dict[str, "Model"]:
        """Return the single-task sub-models.

        Returns:
            The model in each attribute that `components` names, by that name. It is empty by default.
        """
        return {name: getattr(self, name) for name in self.components}

    def prepare(self, example: Example) -> ModelInput:
        """Convert an example to the model's inputs.

        The result is cached for the whole run. For a post that exceeds the length of a `TextEncoder`, this method is
        called again with narrower windows of the post.

        Args:
            example: A post, or one aspect of it if `per_aspect` is true. Its labels are hidden outside training.

        Returns:
            A dictionary of numbers, arrays, results of `example.stored`, or nested dictionaries of those. All examples
            must have the same keys. Arrays are padded with zeros in a batch, except those of `example.stored`, which
            must have one shape.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """Compute the training loss of a batch.

        Args:
            batch: The results of `prepare`, stacked into tensors on the model's device. On a GPU, they may be padded
                beyond the batch's longest example.

        Returns:
            A scalar tensor to minimise.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError

    def predict(self, batch: Batch) -> list[list[Guess]]:
        """Predict the aspects of each example in a batch. It is called in evaluation mode, without gradients.

        Args:
            batch: The results of `prepare`, stacked into tensors on the model's device.

        Returns:
            One list of guesses for each example, in batch order. On `masc`, a list has one guess for each given aspect,
            in the order of the aspects.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError

    def predict_with_tags(self, batch: Batch) -> list[Output]:
        """Predict as `predict` does, with the tag probabilities that an ensemble averages. The default has none.

        Args:
            batch: The results of `prepare`, stacked into tensors on the model's device.

        Returns:
            The guesses and tag probabilities of each example, in batch order.
        """
        return [Output(guesses) for guesses in self.predict(batch)]

    def convert_to_classifier(self) -> "Model | None":
        """Turn a trained `jmasa` model into one that labels given aspects, for `--task masc`.

        Returns:
            A model with these weights whose `task` is `masc`, which may be this one after a change. The default is
            None, for an architecture that cannot label given aspects.
        """
        return None

    def before_training(self, stage: Stage) -> None:
        """Pre-train a part of the model. The default does nothing.

        It is called after the model has moved to its device and before `prepare` is called for the main training. A
        resumed run calls it again, so wrap expensive work in `stage.cached`.

        Args:
            stage: The posts of train, dev and the extra corpora, with the methods `fit`, `predictions` and `cached`.
        """

    def auxiliary_loss(self, batch: Batch) -> Tensor:
        """Compute the loss of a batch of the extra corpus. It is called only if `auxiliary` names one.

        Args:
            batch: The results of `prepare` for examples of that corpus, stacked into tensors on the model's device.

        Returns:
            A scalar tensor, which a separate optimizer minimises before each training step.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError
