"""The same posts in every file form that mabsa reads."""

import csv
import json
from pathlib import Path

from trials.data.post import POLARITIES, Post


def write_spans_json(posts: list[Post]) -> str:
    """Return `posts` as JSON text, with each aspect as a span of words."""

    def build_record(post: Post) -> dict[str, object]:
        aspects = [
            {"from": aspect.start, "to": aspect.end, "polarity": aspect.polarity[:3].upper()} for aspect in post.aspects
        ]
        return {"words": post.words, "image_id": post.image, "aspects": aspects}

    return json.dumps([build_record(post) for post in posts])


def write_forms(directory: Path, posts: list[Post]) -> None:
    """Write `posts` to `directory`, once in each file format."""
    pairs = [(post, aspect) for post in posts for aspect in post.aspects]
    rows: list[dict[str, object]] = [
        {"text": p.text, "image": p.image, "aspect": p.get_term(a), "polarity": a.polarity}
        | {"start": sum(len(word) + 1 for word in p.words[: a.start])}
        for p, a in pairs
    ]
    for name, delimiter in (("own.csv", ","), ("own.tsv", "\t")):
        with (directory / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([list(rows[0]), *(row.values() for row in rows)])

    def get_bio_tag(post: Post, index: int) -> str:
        tags = (f"{'BI'[index > a.start]}-{a.polarity[:3].upper()}" for a in post.aspects if a.start <= index < a.end)
        return next(tags, "O")

    texts = {
        "own.jsonl": "\n".join(map(json.dumps, rows)),
        "spans.json": write_spans_json(posts),
        "four.txt": "".join(
            f"{p.mark_aspect(a)}\n{p.get_term(a)}\n{POLARITIES.index(a.polarity) - 1}\n{p.image}\n" for p, a in pairs
        ),
        "marked.tsv": "index\t#1 Label\t#2 ImageID\t#3 String\t#3 String\n"
        + "".join(
            f"1\t{POLARITIES.index(a.polarity)}\t{p.image}\t{p.mark_aspect(a)}\t{p.get_term(a)}\n" for p, a in pairs
        ),
        "bio.txt": "".join(
            f"IMGID:{p.image}\n"
            + "".join(f"{word}\t{get_bio_tag(p, index)}\n" for index, word in enumerate(p.words))
            + "\n"
            for p in posts
        ),
    }
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8")
