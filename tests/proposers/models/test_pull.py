"""`assay model pull`, against a hub on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from assay.core.errors import InputError
from assay.proposers.models.local.catalogue import FALLBACKS
from assay.proposers.models.local.pull import Download, pull

FALLBACK = FALLBACKS[-1]
WEIGHTS = b"GGUF" + bytes(2_000_000)


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Keep test output quiet."""

    def do_HEAD(self):
        self.send_response(200 if self.path.startswith(("/a/b/", f"/{FALLBACK}/")) else 403)
        for name, value in {"Content-Length": len(WEIGHTS), "ETag": '"e"', "X-Repo-Commit": "0" * 40}.items():
            self.send_header(name, str(value))
        # The real hub offers every large file over Xet too, which this one cannot serve.
        self.send_header("X-Xet-Hash", "0" * 64)
        self.send_header("X-Xet-Refresh-Route", f"http://127.0.0.1:{self.server.server_port}/xet")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def assay_model(hub, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": hub}

    def run(*words, **more):
        command = [sys.executable, "-m", "assay", "model", *words]
        return subprocess.run(
            command, env=env | more, cwd=tmp_path, capture_output=True, text=True, check=False
        )

    return run


def test_a_cancelled_download_stops_there(hub, hub_cache, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 500_000)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "ENDPOINT", hub)
    seen = []

    def cancel_halfway(_, done, total):
        seen.append(done)
        if done >= 1_000_000:
            raise InputError("Cancelled.")

    with pytest.raises(InputError, match="Cancelled"):
        pull(Download("a/b/m.gguf", {"m.gguf": len(WEIGHTS)}), cancel_halfway)
    assert seen == [500_000, 1_000_000] and not list(tmp_path.rglob("*.gguf"))


def test_a_pull_shows_size_and_progress_and_serves_every_home(assay_model, tmp_path):
    pulled = assay_model("pull", "a/b/m.gguf")
    assert "a/b/m.gguf (2 MB)" in pulled.stdout and "100%" in pulled.stderr
    status = assay_model(ASSAY_MODEL="local:a/b", ASSAY_HOME=str(tmp_path / "other"))
    assert "m.gguf" in status.stdout


def test_a_named_model_that_is_refused_is_not_replaced(assay_model):
    refused = assay_model("pull", "a/gated/m.gguf")
    assert refused.returncode == 2 and "HTTP 403" in refused.stderr and FALLBACK not in refused.stdout


def test_a_refused_default_falls_back_and_a_failed_conversion_leaves_no_file(assay_model, tmp_path):
    pulled = assay_model("pull")
    assert f"falls back to {FALLBACK}" in pulled.stdout
    assert pulled.returncode == 2 and "Converting" in pulled.stderr and "Traceback" not in pulled.stderr
    assert not list(tmp_path.rglob("*.gguf"))
