"""Features on disk: one memory-mapped file for each extractor and content."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from trials.cells.cell import Feature
from trials.data.corpus import Corpus
from trials.data.post import Post
from trials.storage.digests import compute_digest
from trials.storage.files import write_atomically

CACHE_FORMAT = 2
RELEASED_ID_FORMAT = 1
"""A cache of this format may hold entries of version 0.1.0, so its ids must tell them from corrected ones."""

Values = dict[str, np.ndarray | str]
FeatureInputs = tuple[tuple[str, Any], ...]


class Entry(NamedTuple):
    """One safetensors file in the cache. It holds arrays as tensors, and texts as metadata."""

    path: str

    def read_array(self, name: str) -> np.ndarray:
        """Read the array `name`."""
        with safe_open(self.path, "numpy") as file:
            return file.get_tensor(name)

    def read_text(self, name: str) -> str:
        """Read the text `name`, or return an empty string if the entry has none."""
        with safe_open(self.path, "numpy") as file:
            return (file.metadata() or {}).get(name, "")

    def read_shapes(self) -> dict[str, list[int]]:
        """Read the shape of each array, without loading its data."""
        with safe_open(self.path, "numpy") as file:
            return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118

    @property
    def problem(self) -> str:
        """The reason why the image could not be read, or an empty string if it could."""
        return self.read_text("problem")

    def is_whole(self) -> bool:
        """Return whether the file exists and is a valid safetensors file."""
        try:
            self.read_shapes()
        except (OSError, SafetensorError):
            return False
        return True

    def write(self, values: Values) -> None:
        """Write `values` to the file atomically."""
        arrays = {name: np.ascontiguousarray(value) for name, value in values.items() if not isinstance(value, str)}
        texts = {name: value for name, value in values.items() if isinstance(value, str)}
        with write_atomically(Path(self.path), durable=False) as temp_path:
            temp_path.write_bytes(save(arrays, texts or None))


class ExtractionJob(NamedTuple):
    """One entry to compute."""

    entry: Entry
    content: dict[str, Any]  # what the feature reads
    files: dict[str, str]  # those of its contents that are files, such as the image
    after: Entry | None


@dataclass(frozen=True)
class FeatureCache:
    """A directory with one entry for each feature and each distinct input of it."""

    directory: Path

    @cached_property
    def format(self) -> int:
        """The format of the entries. A cache keeps the one that it was created with."""
        return RELEASED_ID_FORMAT if (self.directory / f"v{RELEASED_ID_FORMAT}").is_dir() else CACHE_FORMAT

    def get_feature_directory(self, feature: Feature) -> str:
        """Return the directory of the entries of `feature`."""
        return f"{self.directory}/v{self.format}/{feature.extractor}-{feature.id}"

    def get_entry(self, feature: Feature, post: Post, corpus: Corpus) -> Entry:
        """Return the entry of `feature` for `post`. Its file may not exist yet."""
        key = _compute_key(get_feature_inputs(feature, post, corpus))
        return Entry(f"{self.get_feature_directory(feature)}/{key}.safetensors")

    def create_job(self, feature: Feature, post: Post, corpus: Corpus) -> ExtractionJob:
        """Create the job that computes the entry of `feature` for `post`."""
        content = dict(get_feature_inputs(feature, post, corpus))
        files = {kind: corpus.paths[value] for kind, value in content.items() if value in corpus.paths}
        after = self.get_entry(feature.after, post, corpus) if feature.after else None
        return ExtractionJob(self.get_entry(feature, post, corpus), content, files, after)


def find_image_problems(
    posts: Iterable[Post], features: Iterable[Feature], corpus: Corpus, cache: FeatureCache
) -> dict[str, str]:
    """Map each image that these features could not read to the cause. Entries that are not computed are left out."""
    image_features = [feature for feature in features if "image" in feature.reads]
    problems = {}
    for post in posts:
        for entry in (cache.get_entry(feature, post, corpus) for feature in image_features):
            with suppress(OSError, SafetensorError):
                if problem := _read_problem(entry):
                    problems[post.image] = problem
                break
    return problems


@lru_cache(maxsize=2**17)  # an entry never changes, and the cells of a worker read the same entries
def _read_problem(entry: Entry) -> str:
    return entry.problem


def get_feature_inputs(feature: Feature, post: Post, corpus: Corpus) -> FeatureInputs:
    """Collect all that this feature's value for a post depends on."""
    return tuple([(kind, _read_input(kind, post, corpus)) for kind in feature.reads])


@lru_cache(maxsize=2**17)  # most features have the same inputs
def _compute_key(content: FeatureInputs) -> str:
    return compute_digest(dict(content))


def _read_input(kind: str, post: Post, corpus: Corpus) -> Any:
    if kind == "words":
        return post.words
    if kind == "aspects":
        return tuple(map(post.get_term, post.aspects))
    return corpus.sources.get(kind, {}).get(post.image)
