"""From raw text to words, by rules that know nothing of labels, and between characters and word positions."""

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import regex

from trials.data.post import Aspect, Fragment, Origin, Post, check_length, normalise_words

Characters = tuple[int, int]
"""A span of a text, with its end exclusive."""

_RUN = regex.compile(r"\w+(?:['’]\w+)*|(?![\s\0])\X")
_SPACED_WORD = regex.compile(r"[^\s\x1c-\x1f]+")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_MAY_HAVE_PARTS = regex.compile(rf"{_UNSPACED}|[#＃'’]")
_CHARACTER = regex.compile(rf"(?={_UNSPACED})\X")
_NEXT_WORD_OF_A_HASHTAG = regex.compile(r"(?<=[\p{Ll}\d]\p{M}*)\p{Lu}|(?<=\p{Lu}\p{M}*)\p{Lu}(?=\p{M}*\p{Ll})")
_POSSESSIVE = regex.compile(r"\p{Lu}\w*(['’])[sS]")
_URL = regex.compile(r"(?i)(?:https?://|\b(?:www\.|pic\.twitter\.com/|t\.co/))[!#-+\--;=?-~]*[a-z0-9/]")


def split_words(text: str) -> list[Characters]:
    """Find the words and the punctuation. Text that is already split into these stays as it is."""
    check_length(text.split(), len(text))
    runs = [match.span() for match in _RUN.finditer(text)]
    marks = {match.start() for match in _MAY_HAVE_PARTS.finditer(text)}
    if not marks:
        return runs
    words: list[Characters] = []
    for start, end in runs:
        if marks.isdisjoint(range(start - 1, end)):
            words.append((start, end))
        else:
            words += pairwise(sorted({start, *_iter_boundaries(text, start, end), end}))
    return words


def _iter_boundaries(text: str, start: int, end: int) -> Iterator[int]:
    """Cut around each character of a script without spaces, at a hashtag's capitals, and before a name's 's."""
    for character in _CHARACTER.finditer(text, start, end):
        yield from character.span()
    if text[start - 1 : start] in ("#", "＃"):
        yield from (capital.start() for capital in _NEXT_WORD_OF_A_HASHTAG.finditer(text, start, end))
    if possessive := _POSSESSIVE.fullmatch(text, start, end):
        yield from possessive.span(1)


def split_at_spaces(text: str) -> list[Characters]:
    """Find the words that whitespace separates. The published forms come split into words already."""
    words = text.split()
    check_length(words, sum(map(len, words)))
    return [match.span() for match in _SPACED_WORD.finditer(text)]


def compute_joined_offsets(words: Sequence[str]) -> list[Characters]:
    """Return the span of each word in the text that joins `words` with spaces."""
    ends = accumulate(len(word) + 1 for word in words)
    return [(end - len(word) - 1, end - 1) for word, end in zip(words, ends)]


def create_post(
    text: str, words: list[Characters], image: str, aspect: tuple[Characters, str] | None, line: int
) -> Post:
    """Build a post from its text, with at most one aspect, which is given in characters."""
    normalised = normalise_words([text[start:end] for start, end in words])
    aspects = [create_aspect(to_word_span(text, words, aspect[0]), aspect[1])] if aspect else []
    return assemble_post(normalised, image, aspects, Origin(line, text))


def create_aspect(span: tuple[float, float], polarity: str) -> Aspect | Fragment:
    """Create the aspect at the word positions `span`. It is a `Fragment` if either lies inside a word."""
    start, end = span
    return Fragment(start, end, polarity) if start % 1 or end % 1 else Aspect(int(start), int(end), polarity)


def assemble_post(words: tuple[str, ...], image: str, aspects: Sequence[Aspect | Fragment], origin: Origin) -> Post:
    """Build a post from normalised `words`, and `aspects` of both kinds in any order."""
    whole_aspects = tuple(sorted(aspect for aspect in aspects if isinstance(aspect, Aspect)))
    fragments = tuple(sorted(aspect for aspect in aspects if isinstance(aspect, Fragment)))
    return Post(words, image.strip(), whole_aspects, fragments=fragments, origin=origin)


def to_word_span(text: str, words: list[Characters], characters: Characters) -> tuple[float, float]:
    """Convert a span of `characters` to word positions, which are fractional inside a word."""
    first, last = characters
    if not words[0][0] <= first < last <= words[-1][1]:
        raise ValueError(f"the characters {first} to {last} do not lie in the text")
    start = _to_word_position(text, words, bisect_right(words, first, key=lambda word: word[0]) - 1, first)
    return start, _to_word_position(text, words, bisect_left(words, last, key=lambda word: word[1]), last)


def _to_word_position(text: str, words: list[Characters], word_index: int, offset: int) -> float:
    start, end = words[word_index]
    return word_index + _count_characters(text[start:offset]) / _count_characters(text[start:end])


def to_character_span(text: str, words: list[Characters], start: float, end: float) -> Characters:
    """Convert the word positions `start` and `end` to a span of characters."""

    def to_offset(word_index: int, position: float) -> int:
        first, last = words[word_index]
        prefix_length = round((position - word_index) * _count_characters(text[first:last]))
        return max(
            offset for offset in range(first, last + 1) if _count_characters(text[first:offset]) == prefix_length
        )

    return to_offset(math.floor(start), start), to_offset(math.ceil(end) - 1, end)


def _count_characters(text: str) -> int:
    return len(unicodedata.normalize("NFC", text))


def compute_word_offsets(post: Post) -> list[Characters]:
    """Return the span of each word in the post's original text."""
    if not post.origin.raw_text or post.origin.has_category:
        return compute_joined_offsets(post.words)
    return split_at_spaces(post.origin.raw_text) if post.origin.is_tokenized else split_words(post.origin.raw_text)


def find_url_words(post: Post) -> set[int]:
    """Return the indices of the words that start inside a URL. No extracted aspect may include one."""
    urls = [match.span() for match in _URL.finditer(post.original_text)]
    word_offsets = compute_word_offsets(post) if urls else []
    return {index for index, (start, _) in enumerate(word_offsets) if any(first <= start < end for first, end in urls)}
