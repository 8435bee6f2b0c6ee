"""CoNLL-style tags: a word and its tag on each line, and a blank line after each post."""

from collections.abc import Iterator

from trials.data.data_file import DataFile
from trials.data.formats.tags import TaggedWord, decode_tags, is_mostly_tags, iter_blocks
from trials.data.row_reader import Row

DOCUMENT_START = "-DOCSTART-"


def is_conll(file: DataFile) -> bool:
    """Return whether most of the first lines end with a tag, and have as many fields as the first."""
    width = len(file.first_line.split())
    rows = [line.split() for line in file.first_lines]
    is_tagged = is_mostly_tags([fields[-1] if len(fields) == width > 1 else "" for fields in rows])
    return is_tagged and len(rows) > 1 and not file.grid


def read_conll(file: DataFile) -> Iterator[Row]:
    """Yield a row for each block. The word is the first field of its line, and the tag is the last."""
    for block in iter_blocks(file.text):
        words = [
            TaggedWord(number, word, fields[-1] if fields else "")
            for number, (word, *fields) in block
            if word != DOCUMENT_START
        ]
        if words:
            yield decode_tags(words[0].line, "", words)
