"""Image names as people type them: in another case, without their extension, or with their accents decomposed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from trials.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif")


def reject_url(name: str) -> None:
    """Raise a `ValueError` if the image `name` is a URL."""
    if re.match(r"[a-z][a-z0-9+.-]+://|data:image/|www\.[^/]+/|pic\.twitter\.com/", name, re.IGNORECASE):
        raise ValueError(
            f"the image {name[:80]!r} is a URL, and mabsa reads only files. Download it, and give its name"
        )


def check_name(name: str) -> None:
    """Raise a `ValueError` if the image `name` is a URL or leaves the image directory."""
    reject_url(name)
    path = PureWindowsPath(name)  # reads both kinds of separator
    if path.anchor or ".." in path.parts:
        raise ValueError(f"the image name {name!r} leaves the image directory")


def _normalise_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def strip_extension(name: str) -> str:
    """Drop an image's extension."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


class NameIndex:
    """Finds the one entry that a name can mean. `1.jpg` never means `1.png`, but `1` means either."""

    def __init__(self, path: Path, entries: Iterable[str]) -> None:
        self.path = path
        self.entries = set(entries)
        self.by_name: dict[str, list[str]] = defaultdict(list)
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        for entry in sorted(self.entries):
            self.by_name[_normalise_name(entry)].append(entry)
            self.by_stem[strip_extension(_normalise_name(entry))].append(entry)

    def find(self, name: str) -> str | None:
        """Return the entry that `name` means, or None. An ambiguous `name` is an `InputError`."""
        if name in self.entries:
            return name
        candidates = self.by_name.get(_normalise_name(name)) or self.by_stem.get(_normalise_name(name)) or []
        candidates = [entry for entry in candidates if strip_extension(entry) == name] or candidates
        if len(candidates) > 1:
            raise InputError(
                f"{self.path}: {name!r} could be {candidates[0]!r} or {candidates[1]!r}. Give the name in full."
            )
        return candidates[0] if candidates else None

    def match(self, names: Iterable[str]) -> dict[str, str]:
        """Find each name's entry in a side file. There an entry may lack the extension, if only one image fits it."""
        matched = {}
        name_by_entry = dict[str | None, str]()
        for name in filter(None, names):
            entry = self.find(name)
            if entry is None and _normalise_name(strip_extension(name)) in self.by_name:
                entry = self.find(strip_extension(name))
                first_name = name_by_entry.setdefault(entry, name)
                if _normalise_name(first_name) != _normalise_name(name):
                    raise InputError(
                        f"{self.path}: {entry!r} could belong to {first_name!r} or to {name!r}. Name it in full."
                    )
            if entry is not None:
                matched[name] = entry
        return matched


class ImageDirectory:
    """A directory whose image files are looked up by inexact names."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._indexes: dict[Path, NameIndex] = {}

    def find(self, name: str) -> Path | None:
        """Return the file that `name` means, or None."""
        if not name or len(name.encode()) >= 4000:
            return None
        path = self.root
        for part in Path(name.replace("\\", "/")).parts:
            if len(part.encode()) > 255:
                return None
            if not (path / part).exists():
                part = (self._get_index(path).find(part) if path.is_dir() else None) or part
            path /= part
        return path if path.is_file() else None

    def _get_index(self, directory: Path) -> NameIndex:
        if directory not in self._indexes:
            self._indexes[directory] = NameIndex(directory, (entry.name for entry in directory.iterdir()))
        return self._indexes[directory]
