"""`data fetch` against a server on loopback."""

import hashlib
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests

from orchestrator.planning.datasets import digest_images
from orchestrator.settings.catalog import get_data_directory, load_benchmarks
from orchestrator.settings.schema import Benchmark
from orchestrator.settings.sweeps import load_sweep
from orchestrator.workflows.fetch import download_benchmark
from orchestrator.workflows.http_client import MAX_ATTEMPTS, compute_retry_delay
from tests.support import DATA, read_csv, real_data
from trials.data.dataset import SPLITS
from trials.errors import InputError

HEADER = "index\t#1 Label\t#2 ImageID\t#3 String\t#3 String\n"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    served_directory = tmp_path / "served"
    requested_paths = []
    failing_paths = set()
    queued_responses = []
    monkeypatch.setattr("orchestrator.workflows.http_client.ERROR_BACKOFF_SECONDS", 0.001)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            if self.path in failing_paths:
                self.send_error(500)
            elif queued_responses:
                queued_responses.pop()(self)
            else:
                super().do_GET()

    (served_directory / "images").mkdir(parents=True)
    for split in ("train", "dev", "test"):
        (served_directory / f"{split}.tsv").write_text(f"{HEADER}1\t1\t{split}.jpg\tI see $T$\tcats\n")
        (served_directory / "images" / f"{split}.jpg").write_text(split)

    def fetch(pinned_sha256=None):
        def describe_file(path):
            return {"source": path.name, "sha256": pinned_sha256 or hashlib.sha256(path.read_bytes()).hexdigest()}

        files = {path.name: describe_file(path) for path in served_directory.glob("*.tsv")}
        image_digests = {split: digest_images({split: hashlib.sha256(split.encode()).hexdigest()}) for split in SPLITS}
        source = Benchmark(aspects={}, digests={}, images="images", image_digests=image_digests, files=files)
        download_benchmark(source, tmp_path / "data", f"http://127.0.0.1:{server.server_port}", images=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served_directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(
            served_directory=served_directory,
            requested_paths=requested_paths,
            failing_paths=failing_paths,
            queued_responses=queued_responses,
            fetch=fetch,
            data=tmp_path / "data",
        )
        server.shutdown()


def test_it_resumes_where_it_failed(mirror):
    mirror.failing_paths.add("/images/train.jpg")
    with pytest.raises(InputError, match="again to resume"):
        mirror.fetch()
    mirror.failing_paths.clear()
    mirror.requested_paths.clear()
    mirror.fetch()
    assert "/images/train.jpg" in mirror.requested_paths
    assert all(path.startswith("/images/") for path in mirror.requested_paths)
    mirror.requested_paths.clear()
    mirror.fetch()
    assert mirror.requested_paths == []
    assert sorted(path.read_text() for path in (mirror.data / "images").iterdir()) == ["dev", "test", "train"]


def create_responder(status, **headers):
    def send(handler):
        handler.send_response(status, "Refused")
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()

    return send


def test_it_honours_retry_after_and_survives_lost_connections(mirror, capsys):
    mirror.queued_responses += [
        create_responder(429, Retry_After="1"),
        create_responder(200, Content_Length="99"),
        lambda handler: None,
    ]
    started = time.monotonic()
    mirror.fetch()
    assert time.monotonic() - started >= 1 and not mirror.queued_responses
    assert "dev has 1 of its 1 images" in capsys.readouterr().err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_rate_limit_without_retry_after_shows_a_countdown(mirror, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr("orchestrator.workflows.http_client.RATE_LIMIT_BACKOFF_SECONDS", 2)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "160")
    mirror.queued_responses.append(create_responder(429))
    mirror.fetch()
    log = capsys.readouterr().err
    assert "429 Refused: retrying in 0:02" in log
    assert ("━" in log) == is_terminal


@pytest.mark.parametrize(("status", "headers"), [(429, {}), (403, {"X-RateLimit-Remaining": "0"})])
def test_the_retries_outlast_a_rate_limit_of_30_minutes(status, headers):
    response = requests.Response()
    response.status_code = status
    response.headers.update(headers)
    assert sum(compute_retry_delay(response, attempt) for attempt in range(MAX_ATTEMPTS - 1)) > 30 * 60


def test_a_permanent_error_is_not_retried(mirror):
    mirror.queued_responses.append(create_responder(401))
    with pytest.raises(InputError, match="401 Refused"):
        mirror.fetch()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.unlink(), "lacks 1 images of the dev split, such as dev.jpg"),
        (lambda path: path.write_text("resized"), "the dev images .* do not have the pinned digest"),
    ],
)
def test_images_that_are_not_the_pinned_ones_are_reported(mirror, change, message):
    change(mirror.served_directory / "images" / "dev.jpg")
    with pytest.raises(InputError, match=message):
        mirror.fetch()


def test_a_file_with_another_checksum_is_not_kept(mirror):
    with pytest.raises(InputError, match="pinned checksum"):
        mirror.fetch(pinned_sha256="0" * 64)
    assert list(mirror.data.glob("*")) == []


def test_a_users_own_file_is_not_overwritten(mirror):
    mirror.data.mkdir()
    (mirror.data / "dev.tsv").write_text("mine")
    with pytest.raises(InputError, match="not the published file"):
        mirror.fetch()
    assert (mirror.data / "dev.tsv").read_text() == "mine"


def test_an_image_name_cannot_leave_the_directory(mirror):
    (mirror.served_directory / "dev.tsv").write_text(f"{HEADER}1\t1\t../../out.jpg\tI see $T$\tcats\n")
    with pytest.raises(InputError, match=r"dev\.tsv, line 2: .* leaves the image directory"):
        mirror.fetch()


@real_data
def test_the_shipped_sources_are_the_pinned_ones():
    pinned = {(f"{r['github_repo']}/{r['commit']}/{r['path']}", r["sha256"]) for r in read_csv(DATA / "sources.csv")}
    assert {
        (file.source, file.sha256) for benchmark in load_benchmarks().values() for file in benchmark.files.values()
    } <= pinned


@pytest.mark.parametrize("name", load_benchmarks())
def test_stronger_reads_the_fetched_descriptions_of_each_benchmark(name):
    assert (
        load_sweep("stronger")[0].sweep.datasets[name].descriptions
        == get_data_directory() / name / "descriptions.jsonl"
    )
    assert "descriptions.jsonl" in load_benchmarks()[name].files
