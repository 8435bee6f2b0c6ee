"""tandem: one encoder finds the aspects, and another reads the post with one of them marked, beside the image's text.

The two share no weight. They train on the same batches, so that one curriculum serves both, but each keeps the weights
of its own best turn.
"""

from dataclasses import replace

import torch
from torch import Tensor

from trials.blocks.marked_classifier import MarkedClassifier
from trials.blocks.tagger import BertCrf, list_spans_to_classify
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput, Output
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("tandem")
class Tandem(Model):
    """An extractor and a classifier. `mate` builds only the first, and `masc` only the second."""

    def __init__(
        self,
        setup: Setup,
        encoder: str,
        max_pieces: int,
        descriptions: bool,
        description_pieces: int,
        question: bool = False,  # exports of revision 1 omit this option
    ) -> None:
        super().__init__(setup)
        self.extractor = None if setup.task == "masc" else BertCrf(replace(setup, task="mate"), encoder, max_pieces)
        self.classifier = None
        if setup.task != "mate":
            piece_count = description_pieces if descriptions else 0
            self.classifier = MarkedClassifier(replace(setup, task="masc"), encoder, max_pieces, piece_count, question)
            self.indexes_aspects = True
        if setup.task == "jmasa":
            self.components = ("extractor", "classifier")

    def prepare(self, example: Example) -> ModelInput:
        return {key: value for submodel in self._get_submodels() for key, value in submodel.prepare(example).items()}

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack([submodel.loss(batch) for submodel in self._get_submodels()]).sum()

    def predict(self, batch: Batch) -> list[list[Guess]]:
        outputs = list(map(Output, self._get_submodels()[0].predict(batch)))
        return [output.guesses for output in self._add_polarities(batch, outputs)]

    def predict_with_tags(self, batch: Batch) -> list[Output]:
        return self._add_polarities(batch, self._get_submodels()[0].predict_with_tags(batch))

    def convert_to_classifier(self) -> Model | None:
        return self.classifier

    def _add_polarities(self, batch: Batch, outputs: list[Output]) -> list[Output]:
        """On `jmasa`, classify the guesses of the extractor's `outputs`, and the plausible spans of their tags."""
        if not (self.extractor and self.classifier):
            return outputs
        spans = [list_spans_to_classify(*output) for output in outputs]
        return [
            Output(
                list(map(self._add_polarity, guesses, probabilities)),
                tags and replace(tags, polarities=dict(zip(row, probabilities))),
            )
            for (guesses, tags), row, probabilities in zip(outputs, spans, self.classifier.classify_spans(batch, spans))
        ]

    def _get_submodels(self) -> list[Model]:
        return [submodel for submodel in (self.extractor, self.classifier) if submodel]

    def _add_polarity(self, span: Guess, probabilities: list[float]) -> Guess:
        guess = Guess.from_probabilities(span.start, span.end, probabilities, self.classes)
        return guess._replace(confidence=guess.confidence * span.confidence)
