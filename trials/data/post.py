"""The one record that every file form is read into."""

import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from trials.cells.settings import POLARITIES as POLARITIES
from trials.storage.digests import compute_digest

MAX_WORDS = 1_000
MAX_CHARACTERS = 20_000
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_SUFFIX = re.compile(r"\.(jpe?g|png|gif|webp|bmp)$", re.IGNORECASE)


class Aspect(NamedTuple):
    """A span of whole words with its polarity."""

    start: int  # in words
    end: int  # exclusive
    polarity: str


class Fragment(NamedTuple):
    """An aspect that begins or ends inside a word. 2.25 lies a quarter of the way through the third word."""

    start: float
    end: float
    polarity: str


@dataclass(frozen=True, slots=True)
class Origin:
    """What a parser knows of a post beyond its content. It is never stored, and enters no comparison or id."""

    line: int = 0
    raw_text: str = ""  # as typed
    side_values: Mapping[str, str] | None = None  # its row's caption, faces or regions
    columns: Mapping[str, Any] | None = None  # all of its row as typed, if `ReadOptions.keeps_rows`
    dropped_count: int = 0  # of its aspects that are left out, by their label or for want of a span
    merged_count: int = 0  # of its aspects that repeat the span of another in the same record
    file_aspects: tuple[Aspect | Fragment | None, ...] = ()  # of a whole post, in the file's order; None if dropped
    has_category: bool = False  # its aspect is no part of its text, and is appended to it
    is_tokenized: bool = False  # it came split into words at its spaces
    error: str = ""  # why its row could not be read


@dataclass(frozen=True, slots=True)
class Post:
    """A text as words, with the name of its image and its aspects."""

    words: tuple[str, ...]  # they never depend on the aspects
    image: str
    aspects: tuple[Aspect, ...] = ()
    labels: tuple[float, ...] = ()  # of the corpora that relation modules learn from
    fragments: tuple[Fragment, ...] = ()
    origin: Origin = field(default=Origin(), compare=False)

    def replace_origin(self, **changes: Any) -> "Post":
        """Return a copy with these fields of its `Origin` changed."""
        return replace(self, origin=replace(self.origin, **changes))

    @property
    def original_text(self) -> str:
        """The text as typed, or the joined words where the file gave only words."""
        return self.origin.raw_text or self.text

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def annotated(self) -> list[Aspect | Fragment]:
        """List all aspects in their order, whether or not they consist of whole words."""
        return sorted([*self.aspects, *self.fragments])

    def list_row_aspects(self) -> list[Aspect | Fragment | None]:
        """List the aspects of an unmerged row in the file's order, with None for each dropped one."""
        return list(self.origin.file_aspects) or [*self.annotated, *[None] * self.origin.dropped_count]

    def get_term(self, span: tuple[float, float, str | None]) -> str:
        """Return the words that a span touches."""
        return " ".join(self.words[math.floor(span[0]) : math.ceil(span[1])])

    def mark_aspect(self, aspect: Aspect) -> str:
        """Return the text with `$T$` in place of the aspect."""
        return " ".join([*self.words[: aspect.start], "$T$", *self.words[aspect.end :]])

    def split_at_aspects(self) -> "Post":
        """Cut words so that every aspect consists of whole ones. Only `masc`, which is given its aspects, may."""
        if not self.fragments:
            return self
        edges = sorted({*range(len(self.words) + 1), *(edge for fragment in self.fragments for edge in fragment[:2])})
        words = []
        for start, end in pairwise(edges):
            word_index = math.floor(start)
            word = self.words[word_index]
            words.append(word[round((start - word_index) * len(word)) : round((end - word_index) * len(word))])
        aspects = (Aspect(edges.index(start), edges.index(end), polarity) for start, end, polarity in self.annotated)
        return replace(self, words=tuple(words), aspects=tuple(aspects), fragments=())

    def count_overlapping(self) -> int:
        """Count the aspects that share a word with an earlier one, so that one tag a word cannot hold them."""
        count = tagged_until = 0
        for aspect in self.aspects:
            if aspect.start < tagged_until:
                count += 1
            else:
                tagged_until = aspect.end
        return count


def get_placeholder_class(classes: Sequence[str]) -> str:
    """Return the class that stands in for a hidden or absent label. Of the polarities it is `neutral`."""
    return classes[len(classes) // 2]


def check_length(words: Sequence[str], character_count: int) -> None:
    """Raise a `ValueError` if a post exceeds `MAX_WORDS` or `MAX_CHARACTERS`. Punctuation alone is not a word."""
    has_too_many_words = len(words) > MAX_WORDS and sum(any(map(str.isalnum, word)) for word in words) > MAX_WORDS
    if has_too_many_words or character_count > MAX_CHARACTERS:
        raise ValueError(f"the post is longer than {MAX_WORDS:,} words or {MAX_CHARACTERS:,} characters")


def count_classes(posts: Iterable[Post], classes: Sequence[str]) -> list[int]:
    """Count the annotated aspects of `posts`, in the order of `classes`."""
    counts = Counter(aspect.polarity for post in posts for aspect in post.annotated)
    return [counts[name] for name in classes]


def list_present_classes(posts: Iterable[Post]) -> list[str]:
    """List the classes that occur in `posts`, in alphabetical order."""
    return sorted({aspect.polarity for post in posts for aspect in post.annotated})


def normalise_words(words: Sequence[str]) -> tuple[str, ...]:
    """Compose accents. Equal words share one string, which more than halves the memory of a large file."""
    if not words:
        raise ValueError("the text is empty")
    if surrogate := _SURROGATE.search("".join(words)):
        raise ValueError(f"the text has {surrogate[0]!a}, an unpaired surrogate, which is half of a character")
    return tuple([sys.intern(unicodedata.normalize("NFC", word)) for word in words])


def assign_post_indices(rows: Iterable[Post]) -> Iterator[tuple[int, Post]]:
    """Number the post that each row of one aspect belongs to. A row that repeats another opens a repeat of its post."""
    post_indices: dict[tuple[object, ...], int] = {}
    occurrence_counts: dict[tuple[object, ...], int] = {}
    for row in rows:
        spans = (row.words, row.image, *(edge for aspect in row.annotated for edge in aspect[:2]))
        repeat = 0 if row.origin.dropped_count else occurrence_counts.get(spans, 0)
        occurrence_counts[spans] = repeat + 1
        yield post_indices.setdefault((row.words, row.image, repeat), len(post_indices)), row


def join_rows(post: Post, row: Post) -> Post:
    """Return `post` with the aspects of `row` added."""
    aspects = tuple(sorted(post.aspects + row.aspects))
    fragments = tuple(sorted(post.fragments + row.fragments))
    return replace(post, aspects=aspects, fragments=fragments).replace_origin(
        dropped_count=post.origin.dropped_count + row.origin.dropped_count,
        merged_count=post.origin.merged_count + row.origin.merged_count,
    )


def merge_rows(rows: Iterable[Post]) -> list[Post]:
    """Merge rows of one aspect each into posts."""
    posts: list[Post] = []
    for index, row in assign_post_indices(rows):
        if index == len(posts):
            posts.append(row)
        else:
            posts[index] = join_rows(posts[index], row)
    return posts


def get_image_stem(name: str) -> str:
    """Drop the extension, which some of the published forms leave out."""
    return _SUFFIX.sub("", name)


def compute_fingerprint(posts: Iterable[Post]) -> str:
    """Compute a digest of `posts` that does not depend on their file format."""
    return compute_digest([(post.words, get_image_stem(post.image), post.annotated, post.labels) for post in posts])
