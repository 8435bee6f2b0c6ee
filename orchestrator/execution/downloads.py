"""Fetches a plan's networks, each at the commit that its output directory and feature cache have used."""

from pathlib import Path

from filelock import FileLock

from orchestrator.planning.downloads import Downloads
from orchestrator.settings.catalog import load_network_commits
from trials.errors import InputError
from trials.logs import logger
from trials.networks import hub
from trials.storage.files import write_json


def fetch_downloads(downloads: Downloads, directories: list[Path], record_in: list[Path]) -> list[Path]:
    """Fetch `downloads` at the commits of `directories`, record the commits in `record_in`, and return the paths."""
    used_commits = _read_commits(directories)
    shipped_commits = load_network_commits()
    paths = list(map(hub.fetch_file, downloads.files))
    for download in (*downloads.networks, *downloads.candidates):
        try:
            snapshot = hub.fetch(hub.pin_commit(download.name, shipped_commits | used_commits), download.parts)
        except InputError as error:
            if download in downloads.networks:
                raise
            logger.warning(f"Note: {error}. If that option names no network, nothing is wrong.")
            continue
        paths.append(snapshot)
        if not Path(download.name).is_absolute():
            used_commits[download.name] = snapshot.name
    paths += map(hub.fetch, downloads.declared)
    for directory in record_in:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / ".networks.lock"):  # sweeps that run at once may share a feature cache
            write_json(directory / hub.LOCK_FILE, used_commits | hub.read_commits(directory))
    return paths


def _read_commits(directories: list[Path]) -> dict[str, str]:
    commits: dict[str, str] = {}
    for directory in directories:
        for name, commit in hub.read_commits(directory).items():
            if commits.setdefault(name, commit) != commit:
                raise InputError(
                    f"{directories[0]} was made with {name} at commit {commits[name]}, but {directory} at {commit}. "
                    "Give this sweep a feature cache of its own."
                )
    return commits
