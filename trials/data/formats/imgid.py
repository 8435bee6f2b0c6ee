"""The blocks of CMMT and UMT: an `IMGID:` line, then a word and its tag on each line."""

from collections.abc import Iterator

from trials.data.data_file import DataFile
from trials.data.formats.tags import TaggedWord, decode_tags, split_fields
from trials.data.row_reader import Row
from trials.errors import create_line_error

PREFIX = "IMGID:"


def is_imgid(file: DataFile) -> bool:
    """Return whether the first line names an image."""
    return file.first_line.lstrip().startswith(PREFIX)


def read_imgid(file: DataFile) -> Iterator[Row]:
    """Yield a row for each block."""
    heading: tuple[int, str] | None = None
    words: list[TaggedWord] = []
    for number, line in file.iter_lines():
        if line.lstrip().startswith(PREFIX):
            if heading:
                yield decode_tags(*heading, words)
            heading = (number, line.strip().removeprefix(PREFIX))
            words = []
        elif heading:
            word, *tags = split_fields(line)
            words.append(TaggedWord(number, word, tags[0] if tags else ""))
        else:
            raise create_line_error(file.path, number, f"expected {PREFIX} and the name of an image")
    if heading:
        yield decode_tags(*heading, words)
