"""A post on each line, as in E2E-ABSA: `The tea is hot.####The=O tea=T-POS is=O hot=O .=O`."""

import re
from collections.abc import Iterator

from trials.data.data_file import DataFile
from trials.data.formats.parsing import SEPARATOR, iter_parsed_rows
from trials.data.formats.tags import TaggedWord, decode_tags
from trials.data.row_reader import Row

_TAGS_START = re.compile(rf"{SEPARATOR}(?=\S+=(?:O|[A-Z]+-\w+)(?:\s|$|{SEPARATOR}))")


def is_inline_tags(file: DataFile) -> bool:
    """Return whether a tagged word follows `####` on the first line."""
    return bool(_TAGS_START.search(file.first_line))


def read_inline_tags(file: DataFile) -> Iterator[Row]:
    """Yield a row for each line, with the tagged words. A further section, which tags opinions, is not used."""
    return iter_parsed_rows(file.iter_lines(), _parse_line)


def _parse_line(number: int, line: str) -> Row:
    start = _TAGS_START.search(line)
    if not start:
        raise ValueError(f"expected the text, {SEPARATOR}, and words with tags such as tea=T-POS")
    section = re.split(rf"(?<=\w){SEPARATOR}", line[start.end() :])[0]
    pairs = (token.rsplit("=", 1) if "=" in token else (token, "") for token in section.split())
    return decode_tags(number, "", (TaggedWord(number, word, tag) for word, tag in pairs))
