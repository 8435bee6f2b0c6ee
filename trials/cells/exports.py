"""The files of an export that can be read without torch."""

from pathlib import Path
from typing import Any

from trials.errors import InputError
from trials.storage.digests import compute_digest, replace_paths_with_digests
from trials.storage.files import check_format, read_json

METADATA_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


def read_export_metadata(directory: Path) -> dict[str, Any]:
    """Read the metadata of the export at `directory`. That of an ensemble has the key `members`."""
    if not (directory / METADATA_FILE).is_file():
        raise InputError(f"{directory} is not an exported model. `mabsa export` makes one.")
    metadata = read_json(directory / METADATA_FILE)
    check_format(directory, metadata["format"])
    return metadata


def list_member_directories(directory: Path) -> list[Path]:
    """List the directory of each cell in the export at `directory`, which for a single cell is `directory` itself."""
    return [directory / name for name in read_export_metadata(directory).get("members", [""])]


def compute_export_digest(directory: Path) -> str:
    """Return the digest of the metadata and weights of the export at the absolute path `directory`."""
    paths = {name: directory / name for name in (METADATA_FILE, WEIGHTS_FILE)}
    for path in paths.values():
        if not path.is_file():
            raise InputError(f"the export at {directory} has no {path.name}")
    return compute_digest(replace_paths_with_digests({name: str(path) for name, path in paths.items()}))
