"""The JSON of VLP-MABSA and BARTABSA: a list of `words`, and `aspects` with word offsets."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from trials.data.data_file import DataFile
from trials.data.formats.parsing import has_keys, iter_parsed_rows, list_matching_keys
from trials.data.row_reader import Row, RowAspect
from trials.data.rows import create_invalid_row


class _Span(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    start: int = Field(alias="from")
    to: int
    polarity: str = ""
    term: list[str] | None = None


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    words: list[str]
    image_id: str = ""
    aspects: list[_Span]

    @field_validator("aspects", mode="before")
    @classmethod
    def remove_placeholders(cls, aspects: Any) -> Any:
        """Remove `{"term": []}`, which BARTABSA lists for a post without aspects."""
        return [aspect for aspect in aspects if aspect != {"term": []}] if isinstance(aspects, list) else aspects


def is_word_spans(file: DataFile) -> bool:
    """Return whether the records have a list of `words`, and either word offsets or no text."""
    if not (file.has_objects and isinstance(file.samples.get("words"), list)):
        return False
    has_offsets = "aspects" in list_matching_keys(file, lambda item: has_keys(item, "from") or item == {"term": []})
    return has_offsets or "text" not in map(file.options.to_standard_name, file.keys)


def read_word_spans(file: DataFile) -> Iterator[Row]:
    """Yield a row for each record."""
    return iter_parsed_rows(file.iter_records(), _parse_record)


def _parse_record(line: int, raw_record: Any) -> Row:
    if not isinstance(raw_record, dict):
        return create_invalid_row(line, raw_record)
    record = _Record.model_validate(raw_record)
    for span in record.aspects:
        words = record.words[span.start : span.to]
        if span.term not in (None, words):
            raise ValueError(f"words {span.start} to {span.to} are {words}, but the term is {span.term}")
    aspects = [RowAspect(span.polarity, (span.start, span.to)) for span in record.aspects]
    columns = {key: value for key, value in raw_record.items() if key not in _Record.model_fields}
    return Row(line, image=record.image_id, aspects=aspects, words=record.words, columns=columns)
