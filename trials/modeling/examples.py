"""Posts with their features, and the examples that a model receives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trials.cells.cell import Feature
from trials.cells.settings import Task
from trials.data.corpus import Corpus
from trials.data.post import POLARITIES, Aspect, Post, get_placeholder_class
from trials.errors import require_feature
from trials.features.cache import Entry, FeatureCache
from trials.features.catalog import IMPORTED

PER_WORD_FEATURES = ("vectors", "parse")


class CachedArray(NamedTuple):
    """An array that stays on disk until a batch needs it."""

    entry: Entry
    name: str
    start: int = 0  # of its rows
    stop: int | None = None

    def load(self) -> np.ndarray:
        """Read rows `start` to `stop` of the array from disk."""
        return self.entry.read_array(self.name)[self.start : self.stop]


@dataclass(frozen=True)
class Posts:
    """The posts of one split, with the features that a model reads and the cache that stores them."""

    posts: list[Post]
    features: dict[str, Feature]
    corpus: Corpus
    cache: FeatureCache

    def list_examples(self, per_aspect: bool) -> list["Example"]:
        """List one example for each post, or with `per_aspect` one for each aspect."""
        if not per_aspect:
            return [Example(post, index, self) for index, post in enumerate(self.posts)]
        return [
            Example(replace(post, aspects=(aspect,)), index, self)
            for index, post in enumerate(self.posts)
            for aspect in post.aspects
        ]

    def remove_labels(self, task: Task, classes: Sequence[str] = POLARITIES) -> "Posts":
        """Keep only the inputs of `task`. All predictions start here, so no label can leak into one."""
        placeholder = get_placeholder_class(classes)

        def get_input_aspects(post: Post) -> tuple[Aspect, ...]:
            return tuple(aspect._replace(polarity=placeholder) for aspect in post.aspects) if task == "masc" else ()

        return replace(
            self, posts=[replace(post, aspects=get_input_aspects(post), fragments=()) for post in self.posts]
        )

    def split_at_aspects(self) -> "Posts":
        """Split words so that every aspect consists of whole ones, as `masc` reads its posts."""
        return replace(self, posts=[post.split_at_aspects() for post in self.posts])

    def select_posts(self, indices: Iterable[int]) -> "Posts":
        """Return the subset of the posts at `indices`."""
        return replace(self, posts=[self.posts[n] for n in indices])

    def get_feature_shapes(self) -> dict[str, list[int]]:
        """Look up the shape of each feature's main array."""
        extracted = {name: feature for name, feature in self.features.items() if feature.extractor != IMPORTED}
        shapes = {
            name: self.cache.get_entry(feature, self.posts[0], self.corpus).read_shapes()
            for name, feature in extracted.items()
        }
        return {
            name: array_shapes.get(name) or array_shapes.get("embedding", []) for name, array_shapes in shapes.items()
        }


@dataclass(frozen=True)
class Example:
    """A post, or for a per-aspect model the post with one of its aspects. Of a long post it holds a window."""

    post: Post
    index: int  # of the post in its split
    source: Posts
    offset: int = 0  # how many of the post's words lie before the window

    @property
    def end(self) -> int:
        return self.offset + len(self.post.words)

    def select_window(self, start: int, end: int) -> "Example":
        """Keep the words from `start` to `end`, and the aspects that lie within them."""
        contained_aspects = (aspect for aspect in self.post.aspects if start <= aspect.start and aspect.end <= end)
        aspects = tuple(Aspect(first - start, last - start, polarity) for first, last, polarity in contained_aspects)
        post = replace(self.post, words=self.post.words[start:end], aspects=aspects, fragments=())
        return replace(self, post=post, offset=self.offset + start)

    @property
    def aspect(self) -> Aspect:
        return self.post.aspects[0]

    @property
    def term(self) -> str:
        return self.post.get_term(self.aspect)

    @property
    def marked(self) -> str:
        return self.post.mark_aspect(self.aspect)

    def stored(self, feature: str, array: str | None = None, rows: int | None = None) -> CachedArray:
        """Return a lazy reference to a feature's array, which is loaded when a batch needs it.

        `array` defaults to the feature's name. `rows` limits the row count, unless the feature has one row per word.
        """
        if feature in PER_WORD_FEATURES:
            return CachedArray(self._get_entry(feature), array or feature, self.offset, self.end)
        return CachedArray(self._get_entry(feature), array or feature, stop=rows)

    def array(self, feature: str, array: str | None = None) -> np.ndarray:
        """Load a feature's array. `array` defaults to the feature's name."""
        values = self.stored(feature, array).load()
        if feature == "parse":  # a word whose head is outside the window becomes its own head, like a root
            is_in_window = (values >= self.offset) & (values < self.end)
            return np.where(is_in_window, values - self.offset, np.arange(len(values)))
        return values

    def text(self, feature: str) -> str:
        """Read a text feature, such as the caption."""
        spec = require_feature(self.source.features, feature)
        if spec.extractor == IMPORTED:
            return self.source.corpus.sources.get(spec.reads[0], {}).get(self.post.image, "")
        return self._get_entry(feature).read_text("text")

    def _get_entry(self, feature: str) -> Entry:
        source = self.source
        return source.cache.get_entry(
            require_feature(source.features, feature), source.posts[self.index], source.corpus
        )
