"""Posts that are longer than a model's input."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests.support import SMALL_BERT
from trials.blocks.pieces import Pieces
from trials.cells.records import Prediction
from trials.cells.scoring import score
from trials.data.post import Aspect, Post
from trials.features.clip import load_clip
from trials.modeling.examples import Posts
from trials.modeling.model import Guess, Model
from trials.modeling.setup import Setup
from trials.modeling.windows import prepare_windows
from trials.training.evaluation import Evaluator

WORDS = st.lists(st.sampled_from(["so", "cat", "unaffordably", "xq" * 30]), min_size=1, max_size=70)


@pytest.fixture(scope="module")
def tokenizer():
    return Setup("mate", {}, [], []).load_tokenizer(SMALL_BERT)


class CatExtractor(Model):
    def __init__(self, pieces):
        super().__init__(Setup("mate", {}, [], []))
        self.pieces = pieces
        self.weight = nn.Parameter(torch.zeros(1))

    def prepare(self, example):
        return self.pieces.words(example.post.words)

    def predict(self, batch):
        is_cat = (batch["ids"] == self.pieces.of_word("cat")[0]) & batch["mask"]
        return [
            [Guess(n, n + 1, None, 1.0) for n in words[mask].tolist()] for words, mask in zip(batch["word"], is_cat)
        ]


@given(WORDS, st.integers(5, 40))
def test_an_extractor_finds_each_aspect_once_wherever_it_lies(tokenizer, words, limit):
    cats = tuple(Aspect(n, n + 1, "neutral") for n, word in enumerate(words) if word == "cat")
    posts = Posts([Post(tuple(words), "", cats)], {}, None, None)
    (prediction,) = predictions = Evaluator(CatExtractor(Pieces(tokenizer, limit)), posts).predict()
    assert prediction.predicted == prediction.gold and score("mate", predictions)["f1"] == (100 if cats else 0)


def test_notes_line_up_with_their_guesses_and_replace_no_field(tokenizer):
    class NotingExtractor(CatExtractor):
        def predict(self, batch):
            rows = super().predict(batch)
            return [[guess.add_notes(gold=guess.start) if guess.start else guess for guess in row] for row in rows]

    posts = [Post(words, "", (Aspect(0, 1, "neutral"),)) for words in (("cat", "so", "cat"), ("cat",))]
    predictions = Evaluator(NotingExtractor(Pieces(tokenizer, 9)), Posts(posts, {}, None, None)).predict()
    stored = [Prediction.from_line(prediction.to_line()) for prediction in predictions]
    assert [prediction.notes for prediction in stored] == [{"note_gold": [None, 2]}, {"note_gold": [None]}]
    assert stored[0].gold == [(0, 1, None)]


@given(WORDS, st.data(), st.sampled_from(["", "a caption " * 40]))
def test_a_classifier_reads_the_words_around_its_aspect_and_a_post_that_fits_as_it_is(tokenizer, words, data, caption):
    def prepare(example):
        return Pieces(tokenizer, 32).pair(example.marked, example.term + caption)

    words = ["so" if len(word) > 3 else word for word in words]
    index = data.draw(st.integers(0, len(words) - 1))
    post = Post(
        (*words[:index], "awful", "dog", "great", *words[index:]), "", (Aspect(index + 1, index + 2, "neutral"),)
    )
    (full_example,) = Posts([post], {}, None, None).list_examples(per_aspect=True)
    (window,) = prepare_windows(prepare, full_example, aspects_given=True)
    decoded = tokenizer.decode(window.inputs["ids"]).partition(" [SEP]")[0]
    assert "awful $ t $ great" in decoded and window.example.offset + window.example.aspect.start == index + 1
    if len(tokenizer(full_example.marked, "dog" + caption)["input_ids"]) <= 32:
        assert window.example is full_example
    else:
        assert len(window.example.post.words) >= min(len(post.words), 9 if caption else 22)


def test_clip_reads_a_long_post_to_its_end():
    clip = load_clip("timm/vit_base_patch32_clip_224.openai", torch.device("cpu"))
    words = [f"w{n}" for n in range(200)]
    parts = clip.split_text(words)
    assert " ".join(parts).split() == words
    assert all(len(clip.tokenizer.encode(part)) <= 75 for part in parts)
    assert clip.split_text(words[:9]) == [" ".join(words[:9])]
