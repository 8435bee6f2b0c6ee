"""Files that are written whole or not at all, and the version of their format."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from trials.errors import InputError

FORMAT = 3
"""The version of output directories and exports. The feature cache has a version of its own."""


@contextmanager
def write_atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. If `durable`, it is synced to disk first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield temp_path
        if durable:
            with temp_path.open("r+b") as file:
                os.fsync(file.fileno())
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)


def write_text(path: Path, text: str, durable: bool = True) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path, durable) as temp_path:
        temp_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    """Write `value` to `path` atomically, as JSON."""
    write_text(path, json.dumps(value), durable)


def read_json(path: Path) -> Any:
    """Read a JSON file."""
    return json.loads(path.read_bytes())


def check_format(path: Path, version: int) -> None:
    """Raise an `InputError` if `version` is newer than `FORMAT`."""
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, but this mabsa reads up to {FORMAT}. Upgrade mabsa.")
