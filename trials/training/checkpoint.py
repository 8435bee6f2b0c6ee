"""A run's whole state in one file."""

import pickle
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from trials.storage.files import write_atomically


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    """Write `state` to `path` atomically."""
    with write_atomically(path) as temp_path, temp_path.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch hides a full disk behind its own failure to close the archive
            raise error.__context__ or error from None


def load_checkpoint(path: Path) -> dict[str, Any] | None:
    """Load a checkpoint. Return None if the file is missing or corrupt, since a restart gives the same result."""
    try:
        with ZipFile(path) as archive:
            if archive.testzip():  # torch does not read the checksums that it writes
                return None
        return torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, BadZipFile, pickle.UnpicklingError):
        return None
