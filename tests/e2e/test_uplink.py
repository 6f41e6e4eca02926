"""A local cluster's way out, into a namespace that stands for this machine and has no way out itself."""

import functools
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from kubewright.backends.local.container import NAMESPACES, ensure_namespace, remove_namespace
from kubewright.backends.local.process import Process
from kubewright.scaffold import programs
from tests.support import host
from tests.support.yard import Yard

OUTSIDE = "198.51.100.1"


def test_nodes_reach_what_this_machine_reaches_and_the_uplink_ends_with_the_site(tmp_path, monkeypatch, request):
    programs.require(programs.UPLINK)
    ensure_namespace("kubewright-outside")
    request.addfinalizer(lambda: remove_namespace("kubewright-outside"))
    (tmp_path / "page").write_text("hello")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with host.inside(NAMESPACES / "kubewright-outside"):
        subprocess.run(
            ["ip", "-batch", "-"], input=f"link set lo up\naddress add {OUTSIDE} dev lo", text=True, check=True
        )
        monkeypatch.delenv("KUBEWRIGHT_OFFLINE")
        with (
            ThreadingHTTPServer((OUTSIDE, 80), handler) as server,
            Yard(tmp_path, "out", "10.214.3.0/24", True) as yard,
        ):
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yard.boot("a")
                assert yard.run("a", f"curl -sS --max-time 20 http://{OUTSIDE}/page") == "hello"
            finally:
                server.shutdown()
            uplink = Process.recorded(yard.site.directory / "uplink.json")
    assert not uplink.alive()
