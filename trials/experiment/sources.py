"""Finds the images and the imported features of posts that are to be predicted."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import StrictStr

from trials.data.dataset import require_path
from trials.data.imported import find_regions, read_by_image
from trials.data.names import ImageDirectory, reject_url
from trials.data.post import Post

COLUMNS = {
    "captions": "caption",
    "descriptions": "caption",
    "faces": "faces",
    "regions": "regions",
    "regions100": "regions",
}
"""For a model that was trained on imported features, a post may supply its value in this column."""
OPTIONS = {"caption": "--captions", "faces": "--faces", "regions": "--regions"}


@dataclass
class Sources:
    """The directories and side files in which the inputs of posts are looked up."""

    directory: Path  # where relative names start
    images: Path | None = None
    side_files: dict[str, Path] = field(default_factory=dict)  # by the kind of value that they hold
    _values_by_kind: dict[str, dict[str, Any]] = field(default_factory=dict)

    def load(self, posts: list[Post]) -> "Sources":
        """Read from the side files what these posts need."""
        names = list(dict.fromkeys(post.image for post in posts))
        for kind, path in self.side_files.items():
            if COLUMNS[kind] == "regions":
                self._values_by_kind[kind] = find_regions(require_path(path), names)
            else:
                self._values_by_kind[kind] = read_by_image(require_path(path), names, StrictStr, kind)
        return self

    def get_value(self, post: Post, kind: str) -> Any:
        """Return a file or a text. A ValueError says what the post lacks."""
        if kind == "image":
            return self._find_image(post.image)
        column = COLUMNS[kind]
        side_values = post.origin.side_values or {}
        if side_values.get(column) or (column in side_values and kind not in self._values_by_kind):
            return self._find_region_file(side_values[column]) if column == "regions" else side_values[column]
        if kind not in self._values_by_kind:
            raise ValueError(f"this model reads imported features, and needs {OPTIONS[column]} or a {column!r} column")
        if post.image not in self._values_by_kind[kind]:
            raise ValueError(f"{self.side_files[kind]} has nothing for the image {post.image!r}")
        return self._values_by_kind[kind][post.image]

    def has_value(self, post: Post, kind: str) -> bool:
        """Return whether the row of `post` or a side file has its value of `kind`."""
        column = COLUMNS[kind]
        side_values = post.origin.side_values or {}
        return bool(side_values.get(column)) or post.image in self._values_by_kind.get(kind, {})

    def _find_region_file(self, name: str) -> Path:
        if not (self.directory / name).is_file():
            raise ValueError(f"there are no regions at {self.directory / name}")
        return self.directory / name

    @cached_property
    def _image_directories(self) -> list[ImageDirectory]:
        paths = [require_path(self.images)] if self.images else [self.directory, self.directory / "images"]
        return list(map(ImageDirectory, paths))

    def _find_image(self, name: str) -> Path | None:
        reject_url(name)
        file = next(filter(None, (image_directory.find(name) for image_directory in self._image_directories)), None)
        if name and file is None:
            raise ValueError(f"there is no image at {(self.images or self.directory) / name}")
        return file
