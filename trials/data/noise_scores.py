"""Imported noise: a JSON object with a score for each image, or the table that `mabsa noise` writes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from trials.data.data_file import DataFile
from trials.data.imported import read_by_image
from trials.data.names import NameIndex
from trials.data.options import ReadOptions
from trials.data.post import Post
from trials.data.text import annotate_errors, parse_number, remove_formula_escape
from trials.errors import InputError

Scores = dict[str, float | dict[str, float]]
"""The score of each image. Where the posts of an image differ in theirs, it is a score for each post."""


def read_noise(path: Path, metric: str, posts: list[Post]) -> Scores:
    """Read the scores that the file has for `posts`. A table has them in the column `metric`."""
    file = DataFile(path, ReadOptions())
    is_table = file.is_binary or (file.grid is not None) or (file.is_json and re.search(r'"text"\s*:\s*"', file.text))
    if not is_table:
        names = list(dict.fromkeys(post.image for post in posts))
        return read_by_image(path, names, Annotated[float, Field(ge=0, le=1, strict=True)])
    by_image = _read_table(file, metric)
    entries = NameIndex(path, by_image).match({post.image: None for post in posts}) | {"": ""}
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    post_keys = defaultdict(set)
    for post in posts:
        post_keys[post.image].add(_get_post_key(post))
        by_text = by_image.get(entries.get(post.image, post.image), {})
        if (score := by_text.get(_get_text_key(post.original_text))) is not None:
            scores[post.image][_get_post_key(post)] = score
    return {image: _collapse_scores(by_post, len(post_keys[image])) for image, by_post in scores.items()}


def get_score(scores: Mapping[str, Any], post: Post) -> float | None:
    """Return the score of `post` in the result of `read_noise`, or None if it has none."""
    score = scores.get(post.image)
    return score.get(_get_post_key(post)) if isinstance(score, dict) else score


def _collapse_scores(by_post: dict[str, float], post_count: int) -> float | dict[str, float]:
    """Return the one score that all `post_count` posts of an image have, or else `by_post`."""
    first, *others = set(by_post.values())
    return by_post if others or len(by_post) < post_count else first


def _read_table(file: DataFile, metric: str) -> dict[str, dict[str, float]]:
    """Return the scores by image and text. Of several rows with the same image and text, the first counts."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for line, record in file.iter_records():
        with annotate_errors(file.path, line):
            image, text, value = _get_values(record, ("image", "text", metric.lower()))
            score = parse_number(value)
            if score is None or not 0 <= score <= 1:
                raise ValueError(f"{metric} must be a number from 0 to 1, not {value!r}")
            image = image.strip() if file.has_objects else remove_formula_escape(image.strip())
            scores[image].setdefault(_get_text_key(text), score)
    return scores


def _get_values(record: Any, names: Iterable[str]) -> list[str]:
    if not isinstance(record, dict):
        raise ValueError(record if isinstance(record, InputError) else "expected a JSON object")
    values = {key.strip().lower(): "" if value is None else str(value) for key, value in record.items()}
    if missing_names := [name for name in names if name not in values]:
        raise ValueError(f"the row lacks {missing_names[0]!r}; it has {', '.join(record)}")
    return [values[name] for name in names]


def _get_post_key(post: Post) -> str:
    """Return a key that a corpus snapshot keeps, and that splitting words at aspects does not change."""
    return "".join(post.words)


def _get_text_key(text: str) -> str:
    """Return `text` without what a change of format alters: white space, and the apostrophe that guards a formula."""
    return "".join(unicodedata.normalize("NFC", text).split()).lstrip("'")
