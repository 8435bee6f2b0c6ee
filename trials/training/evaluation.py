"""A model's predictions for a split."""

from collections.abc import Iterable

import numpy as np
import torch

from trials.cells.records import STRING_MATCH, Prediction, Span
from trials.cells.scoring import normalise_term
from trials.cells.settings import Task
from trials.cells.tag_distribution import TagDistribution
from trials.data.post import Post
from trials.modeling.batches import Batches, get_device
from trials.modeling.examples import Posts
from trials.modeling.model import Batch, Guess, Model, Output
from trials.modeling.windows import Window
from trials.networks.hardware import use_precision

BATCH_SIZES = {"cpu": 64, "cuda": 256}


class Evaluator:
    """Runs a model on the posts of one split, with their labels hidden."""

    def __init__(self, model: Model, posts: Posts, precision: str = "float32") -> None:
        self.model = model
        self.posts = posts.posts
        self.precision = precision
        self.batches = Batches(model, posts.remove_labels(model.task, model.classes))
        self.device = get_device(model)
        self.batch_size = BATCH_SIZES[self.device.type]
        # Posts of similar length share a batch.
        self.order = sorted(range(len(self.batches)), key=lambda n: len(self.batches.examples[n].post.text))

    def predict(self, validating: bool = False, with_tags: bool = True) -> list[Prediction]:
        """Predict the aspects of each post.

        Args:
            validating: Whether to fit the model's threshold to these posts first. Validation gives no tags.
            with_tags: Whether a tagger also gives the probabilities that an ensemble averages.
        """
        self.model.eval().validating = validating
        outputs = self._predict_posts(with_tags and not validating)
        threshold = self.model.threshold
        if threshold is not None:
            if validating:
                gold_spans = [get_gold_spans(post, self.model.task) for post in self.posts]
                threshold.fill_(find_best_threshold([output.guesses for output in outputs], gold_spans))
            min_strength = float(threshold)
            outputs = [
                Output([guess for guess in guesses if guess.strength >= min_strength], tags)
                for guesses, tags in outputs
            ]
        note_names = dict.fromkeys(name for output in outputs for guess in output.guesses for name in guess.notes or ())
        return [_build_prediction(post, output, self.model, note_names) for post, output in zip(self.posts, outputs)]

    def _predict_posts(self, with_tags: bool) -> list[Output]:
        windows_by_post: list[list[tuple[Window, Output]]] = [[] for _ in self.posts]
        for index, output in self._predict_windows(with_tags):
            window = self.batches.windows[index]
            windows_by_post[window.example.index].append((window, output))
        return list(map(_join_windows, windows_by_post))

    @torch.no_grad()
    def _predict_windows(self, with_tags: bool) -> list[tuple[int, Output]]:
        """Predict every window. An out-of-memory error halves the batch size, for later calls too."""
        results: list[tuple[int, Output]] = []
        with use_precision(self.device, self.precision):
            while len(results) < len(self.order):
                indices = self.order[len(results) : len(results) + self.batch_size]
                try:
                    results += zip(indices, self._predict_batch(self.batches[indices], with_tags), strict=True)
                except torch.OutOfMemoryError:
                    if len(indices) == 1:
                        raise
                    self.batch_size = len(indices) // 2
        return results

    def _predict_batch(self, batch: Batch, with_tags: bool) -> list[Output]:
        return self.model.predict_with_tags(batch) if with_tags else list(map(Output, self.model.predict(batch)))


def _join_windows(windows: list[tuple[Window, Output]]) -> Output:
    """Join the outputs of a post's `windows`. Each contributes the words and spans in its core."""
    guesses: list[Guess] = []
    post_tags = TagDistribution() if any(output.tags for _, output in windows) else None
    for window, (window_guesses, tags) in windows:
        offset = window.example.offset
        shifted = (guess._replace(start=guess.start + offset, end=guess.end + offset) for guess in window_guesses)
        guesses += [guess for guess in shifted if window.contains_span(guess.start, guess.end)]
        if post_tags and tags:
            words = ((index + offset, word) for index, word in tags.words.items())
            post_tags.words |= {index: word for index, word in words if window.contains_span(index, index + 1)}
            spans = (((start + offset, end + offset), values) for (start, end), values in tags.polarities.items())
            post_tags.polarities |= {span: values for span, values in spans if window.contains_span(*span)}
    return Output(sorted(guesses, key=lambda guess: (guess.start, guess.end)), post_tags)


def get_gold_spans(post: Post, task: Task) -> list[Span]:
    """Return the annotated spans of `post`, without their polarities on `mate`."""
    return [Span(start, end, None if task == "mate" else polarity) for start, end, polarity in post.annotated]


def find_best_threshold(guesses: list[list[Guess]], gold_spans: list[list[Span]]) -> float:
    """Find the point halfway between the two strengths where F1 peaks."""
    ranked = sorted(
        (-guess.strength, guess.span in expected)
        for post_guesses, expected in zip(guesses, gold_spans)
        for guess in post_guesses
    )
    if not ranked:
        return 0.0
    strengths = -np.array([negated_strength for negated_strength, _ in ranked])
    correct_counts = np.cumsum([is_correct for _, is_correct in ranked])
    best_index = int(np.argmax(correct_counts / (np.arange(1, len(ranked) + 1) + sum(map(len, gold_spans)))))
    return float(np.append(strengths, strengths[-1] - 1)[best_index : best_index + 2].mean())


def _build_prediction(post: Post, output: Output, model: Model, note_names: Iterable[str]) -> Prediction:
    """Build the record of `post`. Each of `note_names` gets a value for every guess, so that the lists line up."""
    guesses = output.guesses
    notes = {name: [(guess.notes or {}).get(name) for guess in guesses] for name in note_names if guesses}
    gold_spans = get_gold_spans(post, model.task)
    predicted_spans = [guess.span for guess in guesses]
    if model.matches_strings and model.task != "masc":
        gold_strings = {(normalise_term(post.get_term(span)), span.polarity) for span in gold_spans}
        notes[STRING_MATCH] = [
            (normalise_term(post.get_term(span)), span.polarity) in gold_strings for span in predicted_spans
        ]
    confidences = [round(guess.confidence, 4) for guess in guesses]
    return Prediction(gold_spans, predicted_spans, confidences, notes, post.image, output.tags)
