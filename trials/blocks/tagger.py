"""Models that tag words, and BERT-CRF, which tags word pieces. UMT builds on it, and RDS routes between the two."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from trials.blocks.crf import Crf
from trials.blocks.fusion import create_head, gather_positions
from trials.blocks.tags import Tags
from trials.blocks.text import TextEncoder
from trials.cells.tag_distribution import TagDistribution
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput, Output
from trials.modeling.setup import Setup

PIECE_TAGS = 3
"""After the words' tags come X, for a word's later pieces, and those of [CLS] and [SEP]."""


class WordTags(NamedTuple):
    """A tagger's decoding of a batch."""

    path: Tensor  # B×words
    marginals: Tensor  # B×words×tags
    mask: Tensor  # B×words

    @classmethod
    def from_emissions(cls, crf: Crf, emissions: Tensor, mask: Tensor) -> "WordTags":
        """Decode B×L×tags `emissions` with `crf`."""
        return cls(crf.find_best_path(emissions, mask), crf.compute_marginals(emissions, mask), mask)

    def get_path_probabilities(self) -> Tensor:
        """Return the marginal probability of each word's tag, and 1 for padding."""
        return self.marginals.gather(2, self.path[..., None])[..., 0].masked_fill(~self.mask, 1)

    def list_marginals(self) -> list[np.ndarray]:
        """Return each example's words×tags marginals, without padding."""
        return [row[:length] for row, length in zip(self.marginals.cpu().numpy(), self.mask.sum(1).tolist())]


class Tagger(Model):
    """A model that gives each word one of its `tags`. A subclass implements `tag_words`."""

    tags: Tags

    def tag_words(self, batch: Batch) -> WordTags:
        """Decode the tags of the words of `batch`."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> list[list[Guess]]:
        return self._decode_guesses(self.tag_words(batch))

    def predict_with_tags(self, batch: Batch) -> list[Output]:
        word_tags = self.tag_words(batch)
        outputs = []
        for guesses, marginals in zip(self._decode_guesses(word_tags), word_tags.list_marginals()):
            distribution = TagDistribution.from_marginals(self.tags.sum_by_position(marginals).tolist())
            for start, end in list_spans_to_classify(guesses, distribution) if self.tags.typed else ():
                distribution.polarities[start, end] = self.tags.compute_polarity_probabilities(marginals[start:end])
            outputs.append(Output(guesses, distribution))
        return outputs

    def convert_to_classifier(self) -> Model:
        return TagClassifier(self)

    def _decode_guesses(self, word_tags: WordTags) -> list[list[Guess]]:
        """Convert tags to guesses. A guess's confidence is the lowest probability among its tags."""
        rows = zip(word_tags.path.tolist(), word_tags.get_path_probabilities().tolist(), word_tags.mask.sum(1).tolist())
        return [
            [
                Guess(start, end, polarity, min(probabilities[start:end]))
                for start, end, polarity in self.tags.decode(path[:length])
            ]
            for path, probabilities, length in rows
        ]


class TagClassifier(Model):
    """Labels given aspects by the probabilities that a `jmasa` tagger gives to each polarity's tags on their words."""

    def __init__(self, tagger: Tagger) -> None:
        super().__init__(Setup("masc", {}, [], [], classes=tagger.classes))
        self.tagger = tagger

    def prepare(self, example: Example) -> ModelInput:
        spans = np.array([aspect[:2] for aspect in example.post.aspects], np.int64).reshape(-1, 2)
        return {"tagger": self.tagger.prepare(example), "spans": spans}

    def predict(self, batch: Batch) -> list[list[Guess]]:
        classify = self.tagger.tags.compute_polarity_probabilities
        word_tags = self.tagger.tag_words(batch["tagger"])
        return [
            [
                Guess.from_probabilities(start, end, classify(marginals[start:end]), self.classes)
                for start, end in spans
                if end
            ]
            for spans, marginals in zip(batch["spans"].tolist(), word_tags.list_marginals())
        ]


def list_spans_to_classify(guesses: list[Guess], distribution: TagDistribution | None) -> list[tuple[int, int]]:
    """List the spans of `guesses`, followed by the others that are plausible under `distribution`."""
    plausible_spans = distribution.list_plausible_spans() if distribution else []
    return list(dict.fromkeys([*((guess.start, guess.end) for guess in guesses), *plausible_spans]))


def build_piece_tags(tags: Tags, example: Example, text: ModelInput) -> np.ndarray:
    """Build each piece's tag. A word's tag goes on its first piece."""
    piece_tags = np.full(len(text["ids"]), len(tags))
    piece_tags[text["first"]] = tags.encode(example.post.aspects, len(text["first"]))
    piece_tags[[0, -1]] = len(tags) + 1, len(tags) + 2
    return piece_tags


class PieceTagger(Tagger):
    """A CRF tagger over word pieces. A subclass implements `forward`, which returns B×L×tags emissions."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.tags = Tags(typed=setup.task == "jmasa", classes=self.classes)
        self.size = len(self.tags) + PIECE_TAGS
        self.crf = Crf(self.size)

    def prepare(self, example: Example) -> ModelInput:
        text = self.encoder.pieces.words(example.post.words)
        return {"text": text, "tags": build_piece_tags(self.tags, example, text)}

    def loss(self, batch: Batch) -> Tensor:
        return self.crf.compute_nll(self(batch), batch["tags"], batch["text"]["mask"]).mean()

    def tag_words(self, batch: Batch) -> WordTags:
        text = batch["text"]
        path, marginals, _ = WordTags.from_emissions(self.crf, self(batch), text["mask"])
        return WordTags(path.gather(1, text["first"]), gather_positions(marginals, text["first"]), text["word_mask"])


class BertCrf(PieceTagger):
    """A text encoder with a linear emission layer and a CRF."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup, encoder, max_pieces)
        self.emit = create_head(self.encoder.width, self.size)

    def forward(self, batch: Batch) -> Tensor:
        return self.emit(self.encoder(batch["text"]))
