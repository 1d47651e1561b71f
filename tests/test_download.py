"""The models' first download, from a stand-in for the Hub on loopback that can drop the line halfway."""

import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE, Popen

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 400}
# The Hub's client reads its address when it is imported, and sleeps between its own retries.
TWICE = f"""
import time
from relviz.errors import RelvizError
from relviz.backbones.runtime import fetch
time.sleep = lambda seconds: None
try:
    fetch("someone/model", {list(FILES)})
except RelvizError as error:
    print(error)
    input()
    print(fetch("someone/model", {list(FILES)}))
"""


class Hub(BaseHTTPRequestHandler):
    dropping = True

    def do_HEAD(self):
        name = self.path.split("?")[0].rsplit("/", 1)[1]
        if "/tree/" in self.path:
            listed = [{"type": "file", "path": path, "size": len(data), "oid": COMMIT} for path, data in FILES.items()]
        else:
            listed = {"id": "someone/model", "sha": COMMIT, "siblings": [{"rfilename": path} for path in FILES]}
        content = FILES.get(name) or json.dumps(listed).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return content[: 999 if self.dropping and name == "model.safetensors" else None]

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


def test_an_interrupted_download_is_named_and_never_taken_for_a_model(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        with Popen([sys.executable, "-uc", TWICE], env=environment, stdin=PIPE, stdout=PIPE, text=True) as client:
            assert "could not be downloaded" in client.stdout.readline()
            assert not list(tmp_path.rglob("model.safetensors"))
            monkeypatch.setattr(Hub, "dropping", False)
            folder = Path(client.communicate("\n")[0].strip())
        hub.shutdown()
    assert {name: (folder / name).read_bytes() for name in FILES} == FILES
