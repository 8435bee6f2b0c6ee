"""A dataset with all that is known of its images. Trials read a snapshot of it, never the user's files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

from trials.cells.settings import Task
from trials.data.post import Aspect, Fragment, Post, compute_fingerprint
from trials.storage.digests import compute_digest, digest_bytes


@dataclass(eq=False)
class Corpus:
    """The posts of each split, and the images and imported features that they refer to."""

    splits: dict[str, list[Post]]
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each kind ("image", "captions", "noise.fine", ...), this maps an image's name to its value or digest."""
    paths: dict[str, str] = field(default_factory=dict)
    """This maps a file's digest to its path."""

    def list_posts(self) -> list[Post]:
        """List the posts of all splits."""
        return [post for posts in self.splits.values() for post in posts]

    def list_image_names(self, splits: Iterable[str] | None = None) -> list[str]:
        """List the distinct image names of `splits`, or of all splits, in order."""
        return list(dict.fromkeys(post.image for split in splits or self.splits for post in self.splits[split]))

    def add_files(self, kind: str, files: Mapping[str, Path | None]) -> None:
        """Record the digests and paths of `files` as the source `kind`."""
        self.sources[kind] = {name: digest_bytes(path.read_bytes()) for name, path in files.items() if path}
        self.paths |= {digest: str(files[name]) for name, digest in self.sources[kind].items()}

    def resolve_for_task(self, task: Task) -> "Corpus":
        """Return the corpus for `task`.

        `masc` is given its aspects, so only there may words be cut where an aspect begins or ends.
        """
        return self._cut_at_aspects if task == "masc" else self

    @cached_property
    def _cut_at_aspects(self) -> "Corpus":
        if not any(post.fragments for post in self.list_posts()):
            return self
        return replace(
            self, splits={name: [post.split_at_aspects() for post in posts] for name, posts in self.splits.items()}
        )

    @cached_property
    def digests(self) -> dict[str, str]:
        """Digest each split and each source. A source is listed post by post, so file names do not matter."""
        images = [post.image for posts in self.splits.values() for post in posts]
        return {split: compute_fingerprint(posts) for split, posts in self.splits.items()} | {
            kind: compute_digest([values.get(name) for name in dict.fromkeys(images)])
            for kind, values in self.sources.items()
        }

    @cached_property
    def id(self) -> str:
        return compute_digest(self.digests)[:12]

    def to_json(self) -> dict[str, Any]:
        """Return the JSON-serializable snapshot."""

        def to_row(post: Post) -> list[Any]:
            return [post.words, post.image, post.aspects, post.labels, post.fragments]

        splits = {name: list(map(to_row, posts)) for name, posts in self.splits.items()}
        return {"splits": splits, "sources": self.sources, "paths": self.paths}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Corpus":
        """Restore a corpus from the result of `to_json`."""

        def from_row(
            words: list[str], image: str, aspects: list[Any], labels: list[float], fragments: Any = ()
        ) -> Post:
            return Post(
                tuple(words), image, tuple(starmap(Aspect, aspects)), tuple(labels), tuple(starmap(Fragment, fragments))
            )

        splits = {name: [from_row(*row) for row in rows] for name, rows in stored["splits"].items()}
        return cls(splits, stored["sources"], stored["paths"])
