"""Pretrained weights: announced and downloaded once into `HF_HOME`, then read from disk with no network."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from trials.errors import InputError
from trials.logs import logger
from trials.storage.digests import compute_digest
from trials.storage.files import read_json, write_atomically, write_text

GLOVE_ARCHIVE = "glove.twitter.27B.zip"
GLOVE = "stanfordnlp/glove"
INDEX = "model.safetensors.index.json"
SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja"]
IGNORED_FILES = ["onnx/*", "coreml/*"]
OPEN_CLIP_WEIGHTS = "open_clip_model.safetensors"
PICKLED_WEIGHTS = "pytorch_model.bin"
TIMEOUT_SECONDS = 60

VISION = ("vision_model.",)
QFORMER = ("qformer.", "query_tokens")
"""These are the parts of InstructBLIP, as prefixes of tensor names."""

LOCK_FILE = "mabsa-networks.json"
"""Records the commit of each hub network that an output directory or a feature cache has used."""


class Download(NamedTuple):
    """A hub repository, and the prefixes of the tensors to download. No prefix means all tensors."""

    name: str
    parts: tuple[str, ...] = ()


def fetch(name: str, parts: tuple[str, ...] = ()) -> Path:
    """Return the directory of a local model, or of a hub repository given as `OWNER/NAME` or `OWNER/NAME@COMMIT`.

    Of a sharded network, only the shards that hold `parts` are downloaded. The hub's cache does not record whether a
    snapshot is complete, so a receipt lists the files of each finished download.
    """
    if Path(name).is_absolute():
        return Path(name)
    repository, _, commit = name.partition("@")
    for key in (name, repository):
        snapshot = _read_receipt(key, parts)
        if snapshot and (key == name or snapshot.name == commit):
            return snapshot
    try:
        downloaded, file_names = _download_snapshot(repository, commit or None, parts)
    except Exception as error:
        # A snapshot that another program cached is used without a receipt, so that the next online run verifies it.
        snapshot = _find_cached_snapshot(repository, commit or None)
        if snapshot and _has_weights(snapshot, parts):
            return snapshot
        raise InputError(f"could not download {name}: {_describe_error(error, repository)}") from error
    write_text(_get_receipt_path(name, parts), "\n".join([str(downloaded.relative_to(_get_hub_cache())), *file_names]))
    return downloaded


def fetch_file(location: str) -> Path:
    """Return a local file, or the copy of a URL that is kept in `HF_HOME`."""
    if Path(location).is_absolute():
        return Path(location)
    path = _get_mabsa_directory() / f"{compute_digest(location)}-{Path(location).name}"
    if not path.exists():
        import requests

        logger.info(f"Downloading {location}")
        try:
            response = requests.get(location, timeout=TIMEOUT_SECONDS)
            response.raise_for_status()
        except requests.RequestException as error:
            raise InputError(f"could not download {location}: {error}") from error
        with write_atomically(path) as temp_path:
            temp_path.write_bytes(response.content)
    return path


def pin_commit(name: str, commits: dict[str, str]) -> str:
    """Name a network together with its commit, where one is recorded."""
    return f"{name.partition('@')[0]}@{commits[name]}" if name in commits else name


def read_commits(directory: Path) -> dict[str, str]:
    """Read the commit of each network from the lock file in `directory`, if there is one."""
    return read_json(directory / LOCK_FILE) if (directory / LOCK_FILE).exists() else {}


def list_shards(directory: Path, parts: tuple[str, ...]) -> list[str]:
    """List the safetensors files that hold the tensors with the prefixes `parts`, or all files if it is empty."""
    if not (directory / INDEX).exists():
        return ["model.safetensors"]
    weight_map = read_json(directory / INDEX)["weight_map"]
    return sorted({shard for tensor, shard in weight_map.items() if tensor.startswith(parts or "")})


def _get_hub_cache() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).expanduser().resolve()


def _get_mabsa_directory() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE).parent / "mabsa"


def _get_receipt_path(name: str, parts: tuple[str, ...]) -> Path:
    return _get_mabsa_directory() / compute_digest([name, parts])


def _read_receipt(name: str, parts: tuple[str, ...]) -> Path | None:
    """Return the snapshot that a receipt names, if its files are all there. A receipt of 0.2.0 lists none."""
    receipt = _get_receipt_path(name, parts)
    if not receipt.exists():
        return None
    relative_path, *file_names = receipt.read_text(encoding="utf-8").splitlines()
    snapshot = _get_hub_cache() / relative_path
    is_complete = _has_files(snapshot, file_names) if file_names else _has_weights(snapshot, parts)
    return snapshot if is_complete else None


def _has_files(snapshot: Path, file_names: list[str]) -> bool:
    return all((snapshot / file_name).exists() for file_name in file_names)


def _has_weights(snapshot: Path, parts: tuple[str, ...]) -> bool:
    layouts = (list_shards(snapshot, parts), [OPEN_CLIP_WEIGHTS], [PICKLED_WEIGHTS], [GLOVE_ARCHIVE])
    return any(_has_files(snapshot, file_names) for file_names in layouts)


def _download_snapshot(repository: str, commit: str | None, parts: tuple[str, ...]) -> tuple[Path, list[str]]:
    """Download the files that mabsa loads, and return the snapshot with their names."""
    from huggingface_hub import list_repo_files, snapshot_download
    from huggingface_hub.utils import disable_progress_bars, filter_repo_objects

    available = list_repo_files(repository, revision=commit)  # unlike `snapshot_download`, it raises when offline
    logger.info(f"Downloading {repository} from huggingface.co")

    def download(patterns: list[str]) -> tuple[Path, list[str]]:
        file_names = list(filter_repo_objects(available, allow_patterns=patterns, ignore_patterns=IGNORED_FILES))
        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            snapshot = Path(snapshot_download(repository, revision=commit, allow_patterns=file_names))
        if not _has_files(snapshot, file_names):
            raise ConnectionError("the connection was lost before all files had arrived")
        return snapshot, file_names

    if repository == GLOVE:
        return download([GLOVE_ARCHIVE])
    snapshot, small_files = download(SMALL_FILES)
    weights = [name for name in (*list_shards(snapshot, parts), OPEN_CLIP_WEIGHTS) if name in available]
    return snapshot, small_files + download(weights or [PICKLED_WEIGHTS])[1]


def _find_cached_snapshot(repository: str, commit: str | None) -> Path | None:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        return Path(snapshot_download(repository, revision=commit, allow_patterns=[], local_files_only=True))
    return None


def _describe_error(error: Exception, repository: str) -> str:
    """Return the whole message on one line. The hub's first line holds only a status code."""
    from huggingface_hub.errors import GatedRepoError

    message = " ".join(str(error).split())
    if isinstance(error, GatedRepoError):
        message += f" Accept its terms at https://huggingface.co/{repository}, and set HF_TOKEN."
    return message
