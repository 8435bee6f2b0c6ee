"""A list of aspects under one key or in one cell: `[{'term': 'tea', 'polarity': 'positive'}]`.

InstructABSA's tables and the JSON Lines of ACOS have this form.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from trials.data.data_file import DataFile
from trials.data.formats.mentions import IMPLICIT_TERM, locate_term
from trials.data.formats.parsing import has_keys, list_matching_keys, parse_list, parse_records
from trials.data.row_reader import Row, RowAspect
from trials.data.terms import Term
from trials.errors import InputError

NO_ASPECT_TERM = "noaspectterm"


class _Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    term: str | None = Field(validation_alias=AliasChoices("term", "aspect"))
    polarity: str | None = Field(None, validation_alias=AliasChoices("polarity", "sentiment"))
    opinion: Any = None
    start: str | None = Field(None, validation_alias=AliasChoices("start", "from"))
    end: str | None = Field(None, validation_alias=AliasChoices("end", "to"))
    ordinal: str | None = None


def is_aspect_list(file: DataFile) -> bool:
    """Return whether some key or column holds such a list."""
    return bool(_list_keys(file))


def read_aspect_list(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record. A term that is listed twice without an opinion means its first two mentions."""
    keys = _list_keys(file)
    if len(keys) != 1:
        raise InputError(f"{file.path}: expected one list of aspects, but found {', '.join(keys) or 'none'}")
    return parse_records(file, partial(_add_aspects, keys[0]))


def _list_keys(file: DataFile) -> list[str]:
    """List the keys with such a list. In JSON, `aspects` has the standard columns unless its items have a `term`."""
    if not (file.has_objects and "aspects" in map(file.options.to_standard_name, file.keys)):
        return list_matching_keys(file, lambda item: has_keys(item, "term") or has_keys(item, "aspect"))
    if file.options.columns:
        return []
    return list_matching_keys(file, lambda item: has_keys(item, "term") and not item.keys() & {"aspect", "text"})


def _add_aspects(key: str, row: Row, record: dict[str, Any]) -> Row:
    aspects: list[RowAspect] = []
    for item in map(_Item.model_validate, parse_list(record.get(key))):
        term = IMPLICIT_TERM if item.term is None else item.term
        label = item.polarity or ""
        if term == NO_ASPECT_TERM:
            continue
        if (item.start or item.ordinal) and term.strip() not in ("", IMPLICIT_TERM):
            aspects.append(RowAspect(label, term=Term(term, item.start or "", item.end or "", item.ordinal or "")))
        else:
            opinion = item.opinion if isinstance(item.opinion, str) else ""
            aspects.append(locate_term(row.text, term, label, opinion, {aspect.span for aspect in aspects}))
    return row._replace(aspects=aspects)
