"""What a dataset lacks, split by split, and what else about it a reader of its scores must know."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from trials.cells.departures import Departure
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS, FileRows
from trials.data.images import is_readable_image
from trials.data.oddities import Oddity
from trials.data.post import POLARITIES, Post, count_classes
from trials.errors import InputError

SOURCE_LABELS = {"captions": "caption", "descriptions": "description", "faces": "face text", "regions100": "regions"}


class SplitCounts(BaseModel):
    """The statistics of one split, as `data check` reports them."""

    format: str
    posts: int
    aspects: int
    categories: int  # of the aspects
    classes: dict[str, int]  # the aspects of each
    fingerprint: str
    missing_images: int
    unreadable_images: int
    repeated_posts: int
    overlapping_aspects: int
    aspects_inside_words: int
    merged_aspects: int
    dropped_aspects: int

    @model_serializer(mode="wrap")
    def _flatten_classes(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Replace `classes` by a key for each class."""
        values: dict[str, Any] = {}
        for name, value in serialize(self).items():
            values |= value if name == "classes" else {name: value}
        return values


class OddityCount(BaseModel):
    """How often one kind of irregularity occurs in a split's file."""

    split: str
    kind: str
    description: str
    count: int
    first_line: int


class SharedPost(BaseModel):
    """A post that occurs in several splits."""

    text: str
    image: str
    splits: list[str]


class DataCheck(BaseModel):
    """The report of `data check` on one dataset."""

    splits: dict[str, SplitCounts]
    in_several_splits: list[SharedPost]
    oddities: list[OddityCount]


@dataclass
class Audit:
    """The checks of one corpus. Each result is computed once, however many cells read it."""

    name: str
    corpus: Corpus
    split_rows: Mapping[str, FileRows] = field(default_factory=dict)  # the format and oddities of each split's file
    classes: tuple[str, ...] = POLARITIES

    def __post_init__(self) -> None:
        self.find_gap = cache(self._find_gap)

    def _find_gap(self, kind: str, split: str, source_path: Path | None) -> Departure | None:
        """Return a departure if some posts of `split` lack the source `kind`.

        A few such posts are a flaw of the dataset. If most lack it, `source_path` is wrong, which is an error.
        """
        posts = self.corpus.splits[split]
        self.require_coverage(kind, source_path, split)
        if count := sum(self._is_missing(kind, post.image) for post in posts):
            owner = f" of {self.name}" if self.name.startswith("extras.") else ""
            description = f"{count:,} of {len(posts):,} {split} posts{owner} have no {SOURCE_LABELS.get(kind, kind)}"
            return Departure(kind="data", key=kind, description=description)
        return None

    def require_coverage(self, kind: str, source_path: Path | None, split: str | None = None) -> None:
        """Raise unless the source `kind` covers at least half of the images of `split`, or of the whole corpus."""
        names = list(filter(None, self.corpus.list_image_names([split] if split else None)))
        scope = f"the {split} split of {self.name}" if split else self.name
        if not names:
            raise InputError(
                f"no post of {scope} names an image. To train and test without them, set data.images=false."
            )
        missing_names = [name for name in names if self._is_missing(kind, name)]
        if 2 * len(missing_names) > len(names):
            raise InputError(
                f"{source_path} has nothing for {len(missing_names):,} of the {len(names):,} images of {scope}, "
                f"such as {missing_names[0]!r}. Is that the right path?"
            )

    def _is_missing(self, kind: str, image: str) -> bool:
        value = self.corpus.sources[kind].get(image)
        return value is None or (kind in ("captions", "descriptions") and not value.strip())

    @cached_property
    def shared_posts(self) -> list[SharedPost]:
        """The posts that are in several splits. An image counts by its content, or without a file by its name."""
        image_digests = self.corpus.sources.get("image", {})
        posts: dict[tuple[tuple[str, ...], str], SharedPost] = {}
        for split in SPLITS:
            for post in self.corpus.splits.get(split, []):
                key = (post.words, image_digests.get(post.image, post.image))
                entry = posts.setdefault(key, SharedPost(text=" ".join(post.words), image=post.image, splits=[]))
                if split not in entry.splits:
                    entry.splits.append(split)
        return [entry for entry in posts.values() if len(entry.splits) > 1]

    @cached_property
    def departures(self) -> list[Departure]:
        """The posts that leak between splits, and the aspects that are inside words, dropped or ambiguous."""
        leak_counts = Counter(" and ".join(post.splits) for post in self.shared_posts)
        descriptions = [f"Posts that are in each of {splits}: {count:,}" for splits, count in leak_counts.items()]
        fragment_counts = {split: _count_fragments(self.corpus.splits.get(split, [])) for split in SPLITS}
        if listing := ", ".join(f"{count:,} of {split}" for split, count in fragment_counts.items() if count):
            descriptions.append(
                f"Aspects that begin or end inside a word are not learned, and count as missed: {listing}"
            )
        if dropped_count := sum(post.origin.dropped_count for post in self.corpus.list_posts()):
            descriptions.append(f"Aspects whose label is dropped: {dropped_count:,}")
        if count := sum(len(rows.oddity_lines.get(Oddity.SEVERAL_MENTIONS, ())) for rows in self.split_rows.values()):
            descriptions.append(f"Aspects without an offset whose term has several mentions: {count:,}")
        return [Departure(kind="data", description=description) for description in descriptions]

    @cached_property
    def tagger_departures(self) -> list[Departure]:
        """The training aspects that a tagger cannot learn, since they overlap."""
        count = _count_overlapping(self.corpus.splits.get("train", []))
        description = f"Training aspects that overlap an earlier one are not learned: {count:,}"
        return [Departure(kind="data", description=description)] if count else []

    @cached_property
    def has_categories(self) -> bool:
        return any(post.origin.has_category for post in self.corpus.list_posts())

    def check(self) -> DataCheck:
        """Count every split and its oddities, and list the posts that occur in several."""
        return DataCheck(
            splits={split: self._count_split(split) for split in self.corpus.splits},
            in_several_splits=self.shared_posts,
            oddities=[
                OddityCount(
                    split=split, kind=kind.name.lower(), description=kind, count=len(lines), first_line=lines[0]
                )
                for split, rows in self.split_rows.items()
                for kind, lines in rows.oddity_lines.items()
            ],
        )

    @cached_property
    def _unreadable_images(self) -> set[str]:
        """The names of the images that are present but cannot be decoded."""
        contents = self.corpus.sources.get("image", {})
        with ThreadPoolExecutor() as pool:
            readable = pool.map(is_readable_image, (Path(self.corpus.paths[content]) for content in contents.values()))
            return {name for name, is_readable in zip(contents, readable) if not is_readable}

    def _count_split(self, split: str) -> SplitCounts:
        posts = self.corpus.splits[split]
        present = self.corpus.sources.get("image", {})
        class_counts = count_classes(posts, self.classes)
        return SplitCounts(
            format=self.split_rows.get(split, FileRows(())).format,
            posts=_count_posts(posts),
            aspects=sum(class_counts),
            categories=sum(post.origin.has_category for post in posts),
            classes=dict(zip(self.classes, class_counts)),
            fingerprint=self.corpus.digests[split],
            missing_images=sum(name not in present for name in self.corpus.list_image_names([split]) if name),
            unreadable_images=sum(name in self._unreadable_images for name in self.corpus.list_image_names([split])),
            repeated_posts=len(posts) - len({(post.words, post.image) for post in posts}),
            overlapping_aspects=_count_overlapping(posts),
            aspects_inside_words=_count_fragments(posts),
            merged_aspects=sum(post.origin.merged_count for post in posts),
            dropped_aspects=sum(post.origin.dropped_count for post in posts),
        )


def _count_posts(posts: list[Post]) -> int:
    """Count `posts`. Each category is stored as a copy of its post, so a file with categories counts distinct texts."""
    if any(post.origin.has_category for post in posts):
        return len({(post.original_text, post.image) for post in posts})
    return len(posts)


def _count_overlapping(posts: list[Post]) -> int:
    return sum(post.count_overlapping() for post in posts)


def _count_fragments(posts: list[Post]) -> int:
    return sum(len(post.fragments) for post in posts)
