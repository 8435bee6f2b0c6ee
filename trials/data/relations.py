"""The labelled corpora that relation modules learn from."""

import io
import pickle
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, ConfigDict, Field

from trials.data.formats.markers import fill_markers
from trials.data.post import Post
from trials.data.text import MAX_BYTES, Table, annotate_errors, parse_json, read_text
from trials.data.words import create_post, split_at_spaces, split_words
from trials.errors import InputError, create_line_error

TRAINING_ROWS = 3576
"""The authors of RpBERT and JML train on this many of the corpus's 4,471 rows, and test on the rest."""


class _Relation(BaseModel):
    tweet_id: Annotated[str, Field(pattern=r"^\d+$")]  # a spreadsheet rounds long ones to 1.2E+17
    tweet: str
    text_is_represented: Annotated[int, Field(ge=0, le=1)]
    image_adds: Annotated[int, Field(ge=0, le=1)]


def read_relations(path: Path) -> list[Post]:
    """Read Vempala and Preoţiuc-Pietro's relations. The labels: the text is represented, and the image adds to it."""
    columns = set(_Relation.model_fields) - {"tweet"}
    table = Table.find(path, read_text(path), columns.issubset, escapechar="\\")
    if table is None:
        raise create_line_error(path, 1, f"found no header with the columns {', '.join(_Relation.model_fields)}")
    if "tweet" not in map(str.lower, table.names):
        raise InputError(
            f"{path} has tweet ids and labels but no text, as the corpus is published. Get each tweet by its id, "
            "add its text in a column `tweet`, and save its image as T<tweet_id>.jpg in extras.relations.images."
        )
    posts = []
    for line, fields in islice(table.iter_named_rows(), TRAINING_ROWS):
        with annotate_errors(path, line):
            row = _Relation.model_validate({name: value.strip() for name, value in fields.items()})
            post = create_post(row.tweet, split_words(row.tweet), f"T{row.tweet_id}.jpg", None, line)
            posts.append(replace(post, labels=(row.text_is_represented, row.image_adds)))
    if not posts:
        raise InputError(f"{path} holds no posts")
    return posts


class _Match(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    iid: str
    sentence: str
    aspect: str
    relation: Annotated[int, Field(ge=0, le=2)]
    boxes: list[tuple[float, float, float, float]]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain values are read")


def read_matching(path: Path) -> list[Post]:
    """Read ITM's matches, pickled or as JSON. The labels: related (its code reads 2 as 1), then a box."""
    records = parse_json(path, read_text(path)) if path.suffix == ".json" else _load_pickle(path)
    if not isinstance(records, dict) or not records:
        raise InputError(f"{path}: expected a dictionary of records")
    posts = []
    for key, record in records.items():
        with annotate_errors(path, 1, f"record {key}: "):
            match = _Match.model_validate(record)
            text, span = fill_markers(match.sentence, match.aspect)
            post = create_post(text, split_at_spaces(text), match.iid, (span, "neutral"), 1).split_at_aspects()
            posts.append(replace(post, labels=(min(match.relation, 1), *(match.boxes or [(0, 0, 0, 0)])[0])))
    return posts


def _load_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _PlainUnpickler(io.BytesIO(file.read(MAX_BYTES))).load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise InputError(f"{path} is refused: {error}") from None
