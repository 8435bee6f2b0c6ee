"""Words with one tag each, in the BIO, BIOES, BILOU or OT scheme, which several formats hold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from trials.data.oddities import Oddity
from trials.data.row_reader import Row, RowAspect
from trials.data.text import iter_lines

TAG = re.compile(r"(?i)O|([BIESLU]|T+)[-_](\S+)")
Block = list[tuple[int, list[str]]]
"""Consecutive lines, each as its number and its fields."""


class TaggedWord(NamedTuple):
    """A word, its tag, and the line that holds them."""

    line: int
    word: str
    tag: str


def split_fields(line: str) -> list[str]:
    """Split `line` at white space. A word that is itself white space, before a tab and a tag, is an empty field."""
    word, tab, rest = line.partition("\t")
    return ["", rest.strip()] if tab and not word.strip() and TAG.fullmatch(rest.strip()) else line.split()


def iter_blocks(text: str) -> Iterator[Block]:
    """Yield each run of lines that are not blank."""
    block: Block = []
    for number, line in enumerate(iter_lines(text), 1):
        if fields := split_fields(line):
            block.append((number, fields))
        elif block:
            yield block
            block = []
    if block:
        yield block


def is_mostly_tags(values: Sequence[str]) -> bool:
    """Return whether more than half of `values` are tags, so that one invalid tag gets its own error."""
    return 2 * sum(bool(TAG.fullmatch(value)) for value in values) > len(values)


def decode_tags(line: int, image: str, tagged_words: Iterable[TaggedWord]) -> Row:
    """Return the row of the post at `line`. The label of an aspect is the part of its tags after the prefix."""
    words: list[str] = []
    aspects: list[RowAspect] = []
    oddities = []
    open_tag = None  # the label that the next word may continue, and in the OT scheme its prefix
    start = 0
    for number, word, tag in tagged_words:
        match = TAG.fullmatch(tag)
        if not match:
            cause = f"the tag {tag!r} is neither O nor a prefix such as B- or I- with a label"
            return Row(number, error=cause if tag else f"the word {word!r} has no tag")
        if not word:
            oddities.append(Oddity.BLANK_WORD)
            continue
        words.append(word)
        if not match[1]:
            open_tag = None
            continue
        prefix = match[1].upper()
        current_tag = (match[2].upper(), prefix if prefix.startswith("T") else "")
        if prefix in ("B", "S", "U") or current_tag != open_tag:
            start = len(words) - 1
            oddity = Oddity.UNOPENED_TAG if prefix in ("I", "E", "L") else None
            aspects.append(RowAspect(match[2], line=number, oddity=oddity))
        aspects[-1] = aspects[-1]._replace(span=(start, len(words)))
        open_tag = None if prefix in ("S", "U", "E", "L") else current_tag
    return Row(line, image=image, aspects=aspects, words=words, oddities=oddities)
