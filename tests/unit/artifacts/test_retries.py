"""Which failures of a download are tried again, against a server on loopback."""

import hashlib
import http.server
import socket
import threading
import time

import pytest

from kubewright.artifacts import download
from kubewright.base.errors import Failure

BODY = b"an archive" * 1000
DIGEST = hashlib.sha256(BODY).hexdigest()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.fixture
def answers():
    """What the server does, request by request: a status, perhaps with a Retry-After, or a fault."""
    return []


@pytest.fixture
def url(answers):
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            answer, _, retry_after = answers.pop(0).partition(" ")
            if answer == "silence":
                ended.wait()
            elif answer != "hang-up":
                self.send_response(200 if answer == "half" else int(answer))
                self.send_header("Content-Length", str(len(BODY)))
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                self.end_headers()
                self.wfile.write(BODY[:100] if answer == "half" else BODY)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/file"
        ended.set()
        server.shutdown()


@pytest.mark.parametrize("fault", ["429", "500", "503", "522", "hang-up", "half"])
def test_a_fault_that_passes_is_not_seen(url, answers, fault):
    answers += [fault] * 3 + ["200"]
    assert download.download(url, DIGEST).read_bytes() == BODY


@pytest.mark.parametrize(("fault", "says"), [("503", "answered 503"), ("half", "broke off")])
def test_a_fault_that_lasts_is_named_and_leads_to_no_other_source(url, answers, cache, fault, says):
    answers += [fault] * 4 + ["200"]
    with pytest.raises(Failure, match=says) as raised:
        download.download(url, DIGEST)
    assert raised.type is Failure and answers == ["200"]
    assert [file.suffix for file in (cache / "downloads").iterdir()] == [".lock"]


def test_retry_after_is_honoured_within_a_bound(url, answers, waits):
    answers += ["429 7", "503 86400", "503 soon", "200"]
    download.download(url, DIGEST)
    assert waits == [7, 30, 4]


@pytest.mark.parametrize("status", ["401", "404"])
def test_a_refusal_is_final(url, answers, status):
    answers += [status, "200"]
    with pytest.raises(Failure, match=f"answered {status}"):
        download.download(url, DIGEST)


@pytest.mark.parametrize("faults", [["silence"], ["hang-up"] * 4])
def test_a_host_that_never_answers_costs_no_more_time(url, answers, waits, monkeypatch, faults):
    monkeypatch.setattr(download, "TIMEOUT", (5, 0.5))
    answers += [*faults, "200"]
    with pytest.raises(download.Unreachable):
        download.download(url, DIGEST)
    assert (answers, waits) == (["200"], [])


def test_a_closed_port_is_tried_once(monkeypatch):
    tries, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda *given: tries.append(given) or connect(*given))
    with socket.socket() as closed, pytest.raises(download.Unreachable, match="refused"):
        closed.bind(("127.0.0.1", 0))
        download.request(f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert len(tries) == 1


def test_a_connection_that_takes_too_long_once_is_made_again(url, answers, monkeypatch):
    connect, slow = socket.socket.connect, [TimeoutError()]

    def once_slowly(*given):
        if slow:
            raise slow.pop()
        connect(*given)

    monkeypatch.setattr(socket.socket, "connect", once_slowly)
    answers.append("200")
    assert download.download(url, DIGEST).exists() and not slow
