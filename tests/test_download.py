"""The models' download, from a stand-in for the Hub on loopback that can drop the line halfway."""

import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

FILES = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 400}
# The Hub's client reads its address when it is imported, and sleeps between its own retries.
CLIENT = f"""
import sys, time
from relviz.errors import RelvizError
from relviz.backbones.runtime import REVISIONS, fetch
time.sleep = lambda seconds: None
REVISIONS["someone/pinned"] = "a" * 40
for line in sys.stdin:
    try:
        print(fetch(line.strip(), {list(FILES)}))
    except RelvizError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, name = self.server, self.path.split("?")[0].rsplit("/", 1)[1]
        hub.requests += 1
        if "/tree/" in self.path:
            listed = [
                {"type": "file", "path": path, "size": len(data), "oid": hub.sha} for path, data in hub.files.items()
            ]
        else:
            listed = {"id": "someone/model", "sha": hub.sha, "siblings": [{"rfilename": path} for path in hub.files]}
        content = hub.files.get(name) or json.dumps(listed).encode()
        self.send_response(hub.status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", hub.sha)
        self.end_headers()
        return content[: 999 if hub.dropping and name == "model.safetensors" else None]

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    home = tmp_path_factory.mktemp("hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(home)}
        environment["HF_HUB_ETAG_TIMEOUT"] = str(10**9)  # Too long for a socket to wait.
        with Popen([sys.executable, "-uc", CLIENT], env=environment, stdin=PIPE, stdout=PIPE, text=True) as client:

            def fetch(repository):
                print(repository, file=client.stdin, flush=True)
                return client.stdout.readline().strip()

            hub.fetch, hub.home = fetch, home
            yield hub
        hub.shutdown()


@pytest.fixture
def hub(connection):
    vars(connection).update(sha="a" * 40, files=FILES, status=200, dropping=False, requests=0)
    return connection


def contents(folder):
    return {name: (Path(folder) / name).read_bytes() for name in FILES}


def test_an_interrupted_download_is_named_and_never_taken_for_a_model(hub):
    hub.dropping = True
    assert "could not be downloaded" in hub.fetch("someone/interrupted")
    assert not list(hub.home.rglob("*--interrupted/**/model.safetensors"))
    hub.dropping = False
    assert contents(hub.fetch("someone/interrupted")) == FILES


def test_a_repository_is_updated_and_still_opens_when_the_hub_is_down(hub):
    assert contents(hub.fetch("someone/model")) == FILES
    hub.sha, hub.files = "b" * 40, FILES | {"model.safetensors": b"retrained"}
    assert contents(hub.fetch("someone/model")) == hub.files
    hub.status = 503
    assert contents(hub.fetch("someone/model")) == hub.files


def test_a_pinned_repository_is_asked_for_only_once(hub):
    folder = hub.fetch("someone/pinned")
    hub.requests = 0
    assert (hub.fetch("someone/pinned"), contents(folder), hub.requests) == (folder, FILES, 0)
