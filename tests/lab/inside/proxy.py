"""Stands in front of the APIs: with TLS for `private-ca`, and turning some requests away for `busy`."""

import http.client
import itertools
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.lab.facts import ADDRESS
from tests.lab.inside.paths import TLS
from tests.lab.profiles import PROXY_OFFSET

PORTS = (5000, 8774, 8776, 9292, 9696, 9876)
OWN_URL = re.compile(rf"http://{re.escape(ADDRESS)}:(\d{{4}})\b".encode())
NOT_PASSED_ON = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding")
WITH_TLS = sys.argv[1] == "private-ca"
_requests, _changes_by_provider = itertools.count(1), itertools.count(1)


def refusal(method: str, agent: str) -> int | None:
    """The provider gives up at a 503, so it gets only two."""
    if "gophercloud" in agent and method == "POST" and next(_changes_by_provider) in (5, 25):
        return 503
    return {0: 429, 5: None if "gophercloud" in agent else 503}.get(next(_requests) % 11)


def outside(text: bytes) -> bytes:
    scheme = "https" if WITH_TLS else "http"
    return OWN_URL.sub(lambda url: f"{scheme}://{ADDRESS}:{int(url[1]) + PROXY_OFFSET}".encode(), text)


class Proxy(BaseHTTPRequestHandler):
    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not WITH_TLS and (status := refusal(self.command, self.headers.get("User-Agent", ""))):
            return self.answer(status, [("Retry-After", "1")] if status == 429 else [], b"Try again later.")
        service = http.client.HTTPConnection(ADDRESS, self.connection.getsockname()[1] - PROXY_OFFSET)
        headers = {name: value for name, value in self.headers.items() if name.lower() not in NOT_PASSED_ON}
        service.request(self.command, self.path, body or None, headers)
        with service.getresponse() as said:
            self.answer(said.status, said.getheaders(), outside(said.read()))

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        print(status, self.command, self.path, self.headers.get("User-Agent", ""))
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in NOT_PASSED_ON:
                self.send_header(name, outside(value.encode()).decode())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = forward


ThreadingHTTPServer.request_queue_size = 128
for port in PORTS:
    server = ThreadingHTTPServer((ADDRESS, port + PROXY_OFFSET), Proxy)
    if WITH_TLS:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(TLS / "server.crt", TLS / "server.key")
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever).start()
Path("/run/proxy").touch()
threading.Event().wait()
