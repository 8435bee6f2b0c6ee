"""`data fetch`: downloads a benchmark file by file, verifies it against its pinned digests, and resumes."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from urllib.parse import quote

from orchestrator.execution.progress import Progress
from orchestrator.planning.datasets import FETCH_RECORD, digest_images, read_split
from orchestrator.settings.catalog import get_data_directory, load_benchmarks
from orchestrator.settings.schema import Benchmark, Source
from orchestrator.workflows.http_client import RetryingClient
from trials.data.dataset import SPLITS
from trials.errors import InputError, create_unknown_name_error
from trials.logs import logger
from trials.storage.digests import digest_file
from trials.storage.files import write_atomically, write_json

GITHUB = "https://raw.githubusercontent.com"
THREAD_COUNT = 8
REFRESH_SECONDS = 0.25


def fetch_dataset(name: str, to: Path | None = None, mirror: str | None = None, images: bool = True) -> None:
    """Download the benchmark `name` into `to`, from GitHub or from a `mirror` with the same paths."""
    if name not in load_benchmarks():
        raise create_unknown_name_error("dataset", name, load_benchmarks())
    directory = to or get_data_directory() / name
    logger.info(f"Fetching {name} into {directory}")
    download_benchmark(load_benchmarks()[name], directory, (mirror or GITHUB).rstrip("/"), images)


def download_benchmark(benchmark: Benchmark, directory: Path, server: str, images: bool) -> None:
    """Download the files of `benchmark` that `directory` lacks, and its images if `images` is true."""
    logger.info(f"Downloading from {server}")
    client = RetryingClient(server)
    downloads = [partial(_download_file, client, file, directory / name) for name, file in benchmark.files.items()]
    _run_downloads("Files", downloads, client)
    if not (directory / FETCH_RECORD).exists():
        write_json(directory / FETCH_RECORD, benchmark.model_dump()["files"])
    # The reader refuses an image name that leaves the directory.
    names_by_split = {split: {post.image for post in read_split(directory / f"{split}.tsv")} for split in SPLITS}
    image_directory = directory / "images"
    if images:
        names = sorted(set().union(*names_by_split.values()))
        sources = {image_directory / name: f"{benchmark.images}/{quote(name)}" for name in names}
        _run_downloads("Images", [partial(_download_image, client, url, path) for path, url in sources.items()], client)
    for split, split_names in names_by_split.items():
        present_count = sum((image_directory / name).exists() for name in split_names)
        logger.info(f"{split} has {present_count:,} of its {len(split_names):,} images")
    for split, split_names in names_by_split.items() if images else ():
        _verify_images(image_directory, split, split_names, benchmark.image_digests[split])


def _run_downloads(description: str, downloads: Sequence[Callable[[], None]], client: RetryingClient) -> None:
    """Run `downloads` on threads under a progress bar. The first error, or Ctrl-C, cancels the others."""
    with Progress() as progress, ThreadPoolExecutor(THREAD_COUNT) as pool:
        previous_pause = ""
        pending = {pool.submit(download) for download in downloads}
        try:
            while pending:
                finished, pending = wait(pending, REFRESH_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                finished_count = len(downloads) - len(pending)
                pause = client.describe_pause()
                status = f"{description}: {finished_count:,} of {len(downloads):,}. {pause}".rstrip(". ")
                report = progress.log if pause and not previous_pause else progress.update
                report(finished_count / len(downloads), status)
                previous_pause = pause
        except BaseException:
            client.cancel()
            pool.shutdown(cancel_futures=True)
            raise


def _download_file(client: RetryingClient, file: Source, path: Path) -> None:
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
            raise InputError(f"{path} is not the published file. Move it away, or fetch to another directory.")
        return
    content = client.get(file.source)
    if content is None:
        raise InputError(f"{client.server}/{file.source} does not exist")
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise InputError(f"{client.server}/{file.source} does not have the pinned checksum, so it was not kept")
    with write_atomically(path) as temp_path:
        temp_path.write_bytes(content)


def _download_image(client: RetryingClient, source: str, path: Path) -> None:
    content = None if path.exists() else client.get(source)
    if content is not None:
        with write_atomically(path) as temp_path:
            temp_path.write_bytes(content)


def _verify_images(directory: Path, split: str, names: Iterable[str], expected_digest: str) -> None:
    paths = {name: directory / name for name in sorted(names)}
    missing = [name for name, path in paths.items() if not path.exists()]
    if missing:
        raise InputError(
            f"the server lacks {len(missing):,} images of the {split} split, such as {missing[0]}. "
            "Run the command again with another --mirror to add them."
        )
    if digest_images({name: digest_file(path) for name, path in paths.items()}) != expected_digest:
        raise InputError(
            f"the {split} images in {directory} do not have the pinned digest, so at least one is not the published "
            "file. Move that directory away and fetch again, or use it as it is, which tables footnote."
        )
