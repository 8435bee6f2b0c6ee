"""Thumbnails of posts' images. They are cached in the output directory, so a report still has them after a move."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trials.data.corpus import Corpus
from trials.data.images import read_unchanged, try_image
from trials.errors import InputError
from trials.storage.files import write_atomically

THUMBNAIL_SIZE = 160
MAX_PARENT_LEVELS = 3


def load_thumbnail(out: Path, corpus: Corpus, name: str) -> str | None:
    """Return the thumbnail of the image `name` as a data URI, or None if the image is not readable."""
    digest = corpus.sources.get("image", {}).get(name)
    if digest is None:
        return None
    path = out / "datasets" / "thumbnails" / f"{digest}.jpg"
    if not path.exists():
        image = try_image(_read_image_bytes(out, Path(corpus.paths[digest]), digest), THUMBNAIL_SIZE)
        if isinstance(image, str):
            return None
        image.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        with write_atomically(path) as temp_path:
            image.save(temp_path, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{b64encode(path.read_bytes()).decode()}"


def _read_image_bytes(out: Path, original_path: Path, digest: str) -> bytes | None:
    for path in _iterate_candidate_paths(out, original_path):
        with suppress(OSError, InputError):
            return read_unchanged(str(path), digest)
    return None


def _iterate_candidate_paths(out: Path, original_path: Path) -> Iterator[Path]:
    """Yield the paths at which an image may be.

    An image that moved with the output directory keeps a suffix of its path, under `out` or one of its near parents.
    """
    yield original_path
    for root in (out, *out.parents[:MAX_PARENT_LEVELS]):
        for start in range(1, len(original_path.parts)):
            yield root.joinpath(*original_path.parts[start:])
