"""Digests that stand for content in ids and cache keys."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

LENGTH = 24


def compute_digest(value: Any) -> str:
    """Return the digest of a JSON-serializable `value`, whatever the order of its keys."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    """Return the first `LENGTH` hexadecimal digits of the SHA-256 of `data`."""
    return hashlib.sha256(data).hexdigest()[:LENGTH]


def digest_file(path: Path) -> str:
    """Return the digest of a file's content, without loading the whole file into memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]


def list_local_paths(settings: dict[str, Any]) -> list[str]:
    """List the values of `settings` that are absolute paths."""
    return [value for value in settings.values() if isinstance(value, str) and Path(value).is_absolute()]


def replace_paths_with_digests(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with each absolute path replaced by a digest of its content."""
    paths = list_local_paths(settings)
    return {key: _compute_tree_digest(Path(value)) if value in paths else value for key, value in settings.items()}


def _compute_tree_digest(path: Path) -> str:
    files = [path] if path.is_file() else sorted(file for file in path.rglob("[!.]*") if file.is_file())
    return compute_digest(
        [_compute_cached_digest(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    )


@lru_cache(maxsize=256)
def _compute_cached_digest(path: Path, *_version: int) -> str:
    return digest_file(path)
