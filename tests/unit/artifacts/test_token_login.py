"""Login by bearer token, which needs a token service that Debian's registry does not have."""

import base64
import http.server
import json
import threading
from urllib.parse import parse_qs, urlsplit

from kubewright.artifacts.registry import Repository
from kubewright.artifacts.sources import RegistryAccess
from tests.unit.artifacts.releases import digest, oci_image

BLOBS, MANIFESTS = oci_image("app", ["amd64"])
CONTENT = {"1.0": MANIFESTS[-1], **{digest(content): content for content in (*BLOBS, *MANIFESTS)}}


def test_a_token_is_fetched_with_the_login_and_again_when_it_runs_out(monkeypatch):
    granted, valid = [], set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            url, login = urlsplit(self.path), self.headers["Authorization"]
            status, body = 401, b""
            if url.path == "/token":
                granted.append((login, parse_qs(url.query)))
                valid.add(f"Bearer t{len(granted)}")
                status, body = 200, json.dumps({"token": f"t{len(granted)}"}).encode()
            elif login in valid:
                valid.remove(login)
                status, body = 200, CONTENT[url.path.rpartition("/")[2]]
            self.send_response(status)
            self.send_header("WWW-Authenticate", f'Bearer realm="{base}/token",service="hub",scope="app:pull,push"')
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("PASSWORD", "secret")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        base = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        image = Repository(f"{base}/v2", "app", RegistryAccess("hub", (), "me", "PASSWORD")).image("1.0", "amd64")
        server.shutdown()
    assert [layer.read_bytes() for layer in image.layers] == BLOBS[:1]
    login = f"Basic {base64.b64encode(b'me:secret').decode()}"
    assert granted == [(login, {"service": ["hub"], "scope": ["app:pull,push"]})] * 4
