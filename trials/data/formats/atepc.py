"""PyABSA's ATEPC: a word, its tag and a polarity on each line. A post is repeated for each aspect's polarity."""

import re
from collections.abc import Iterator
from itertools import pairwise

from trials.data.data_file import DataFile
from trials.data.formats.tags import Block, iter_blocks
from trials.data.oddities import Oddity
from trials.data.row_reader import Row, RowAspect

TAGS = ("O", "B-ASP", "I-ASP")
NO_LABELS = frozenset(("-100", "-999"))
_LINE = re.compile(r"\s*\S+\s+(?:O\s+-\d+|[BI]-ASP\s+\S+)\s*")


def is_atepc(file: DataFile) -> bool:
    """Return whether most of the first lines are a word, a tag and a polarity."""
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in file.first_lines) > len(file.first_lines)


def read_atepc(file: DataFile) -> Iterator[Row]:
    """Yield a row for each block, with the aspects that have a polarity in it."""
    # The first release has -1 for no polarity, which shows on the words outside aspects.
    no_labels = NO_LABELS | {"-1"} if re.search(r"(?m)[ \t]O[ \t]+-1[ \t]*$", file.text) else NO_LABELS
    return (_parse_block(block, no_labels) for block in iter_blocks(file.text))


def _parse_block(block: Block, no_labels: frozenset[str]) -> Row:
    for number, fields in block:
        if len(fields) != 3 or fields[1] not in TAGS:
            return Row(number, error=f"expected a word, one of {', '.join(TAGS)}, and a polarity")
        if fields[1] == "O" and fields[2] not in no_labels:
            return Row(number, error=f"the word {fields[0]!r} is tagged O, but has the polarity {fields[2]!r}")
    words, tags, raw_labels = zip(*(fields for _, fields in block))
    labels = [None if label in no_labels else label for label in raw_labels]
    aspects: list[RowAspect] = []
    oddities = set()
    start = 0
    for index, (previous_label, label) in enumerate(pairwise([None, *labels])):
        is_start = tags[index] == "B-ASP" or label != previous_label
        if is_start and tags[index] == "I-ASP":
            oddities.add(Oddity.MISALIGNED_POLARITY)
        if label and is_start:
            start = index
            aspects.append(RowAspect(label, line=block[index][0]))
        if label:
            aspects[-1] = aspects[-1]._replace(span=(start, index + 1))
    if not aspects and set(tags) != {"O"}:
        oddities.add(Oddity.NO_POLARITY)
    return Row(block[0][0], aspects=aspects, words=words, oddities=list(oddities))
