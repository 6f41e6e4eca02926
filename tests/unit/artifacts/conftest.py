import copy
import functools
import http.server
import threading

import pytest

from kubewright.artifacts import upstream
from tests.unit.artifacts.releases import Mirror


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no proxy between a test and its own servers."""
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KUBEWRIGHT_OFFLINE", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A plain file server on loopback. What a test publishes on it may replace a pin."""
    pins = copy.deepcopy(upstream.pins())
    monkeypatch.setattr(upstream, "pins", lambda: pins)
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    root = tmp_path / "mirror"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Mirror(f"http://127.0.0.1:{server.server_port}", root, pins, asked)
        server.shutdown()
