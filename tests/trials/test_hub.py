"""Model downloads, against a hub on loopback and a cache in a temporary directory."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_api

from tests.support import serve_http
from trials.errors import InputError
from trials.networks import hub
from trials.storage.digests import compute_digest

REPOSITORY = "owner/model"
COMMIT = "a" * 40
FILES = {"config.json": b"{}", "vocab.txt": b"words", "model.safetensors": b"weights"}


@pytest.fixture
def local_hub(tmp_path, monkeypatch):
    state = SimpleNamespace(is_gated=False, paths=[], cache=tmp_path / "hub")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.paths.append(self.path)
            status = 200
            headers = {}
            if "/tree/" in self.path:
                tree = [{"type": "file", "path": name, "size": len(data), "oid": name} for name, data in FILES.items()]
                body = json.dumps(tree).encode()
            elif self.path.startswith("/api/"):
                body = json.dumps({"id": REPOSITORY, "sha": COMMIT}).encode()
            elif state.is_gated:
                status = 401
                headers = {"X-Error-Code": "GatedRepo", "X-Error-Message": "Access to this model is restricted."}
                body = b""
            else:
                body = FILES[self.path.rpartition("/")[2]]
                headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with serve_http(Handler) as url:
        state.url = url
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(state.cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        yield state


def write_snapshot(cache, *file_names):
    snapshot = cache / "models--owner--model" / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    for name in file_names:
        (snapshot / name).write_bytes(FILES[name])
    return snapshot


def fetch_files():
    return {path.name: path.read_bytes() for path in hub.fetch(f"{REPOSITORY}@{COMMIT}").iterdir()}


def test_a_complete_download_needs_no_further_request(local_hub):
    assert fetch_files() == FILES
    local_hub.paths.clear()
    assert fetch_files() == FILES
    assert local_hub.paths == []


def test_an_offline_run_refuses_a_snapshot_without_weights_and_the_next_online_run_completes_it(local_hub, monkeypatch):
    write_snapshot(local_hub.cache, "config.json", "vocab.txt")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"could not download owner/model.*offline"):
        fetch_files()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert fetch_files() == FILES


def test_an_offline_run_uses_cached_weights_and_the_next_online_run_adds_the_tokenizer(local_hub, monkeypatch):
    write_snapshot(local_hub.cache, "config.json", "model.safetensors")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert set(fetch_files()) == {"config.json", "model.safetensors"}
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert fetch_files() == FILES


def test_a_released_receipt_for_a_snapshot_without_weights_is_ignored(local_hub):
    snapshot = write_snapshot(local_hub.cache, "config.json")
    receipt = local_hub.cache.parent / "mabsa" / compute_digest([f"{REPOSITORY}@{COMMIT}", ()])
    receipt.parent.mkdir()
    receipt.write_text(str(snapshot.relative_to(local_hub.cache)))
    assert fetch_files() == FILES


def test_a_deleted_file_is_downloaded_again(local_hub):
    (hub.fetch(REPOSITORY) / "vocab.txt").unlink()
    assert (hub.fetch(REPOSITORY) / "vocab.txt").read_bytes() == FILES["vocab.txt"]


def test_a_gated_model_is_reported_with_its_cause(local_hub):
    local_hub.is_gated = True
    with pytest.raises(InputError, match=r"gated repo.*Access to this model is restricted.*HF_TOKEN"):
        fetch_files()


def test_a_checkpoint_url_is_downloaded_once_into_hf_home(local_hub):
    paths = [hub.fetch_file(f"{local_hub.url}/zoo/model.safetensors") for _ in range(2)]
    assert paths[0].read_bytes() == FILES["model.safetensors"]
    assert paths[1].is_relative_to(local_hub.cache.parent)
    assert local_hub.paths == ["/zoo/model.safetensors"]
