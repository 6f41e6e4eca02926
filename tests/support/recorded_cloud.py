"""A lab project as it once was, served read-only on loopback.

Whole listings are recorded, not one program's requests. So a check may filter them, or get one of their items, in a way
that no code did at the time. For a new kind of request, add it to `LISTINGS` and store the OpenStack stack again.
"""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.lab import facts

#: Under the lab's port of each service.
LISTINGS = {
    "5000": "/ /v3 /v3/auth/projects /v3/projects/{project} /v3/users/{user} /v3/users/{user}/projects"
    " /v3/users/{user}/application_credentials /v3/users/{user}/access_rules",
    "8774": "/ /v2.1 /v2.1/servers/detail /v2.1/flavors/detail /v2.1/limits /v2.1/os-server-groups"
    " /v2.1/os-availability-zone /v2.1/os-keypairs",
    "9696": "/ /v2.0/networks /v2.0/subnets /v2.0/routers /v2.0/ports /v2.0/floatingips /v2.0/security-groups"
    " /v2.0/security-group-rules /v2.0/extensions /v2.0/quotas/{project}/details",
    "9876": "/ /v2.0/lbaas/loadbalancers /v2.0/lbaas/listeners /v2.0/lbaas/pools /v2.0/lbaas/healthmonitors"
    " /v2.0/lbaas/providers /v2.0/lbaas/flavors /v2.0/lbaas/availabilityzones",
    "9292": "/ /v2/images",
    "8776": "/ /v3 /v3/volumes/detail /v3/snapshots/detail /v3/types",
}
TOKENS = "/5000/v3/auth/tokens"


def record(cloud):
    """By `/PORT/PATH`, what the lab answers now."""
    ids = {"project": cloud.current_project_id, "user": cloud.current_user_id}
    answers = {}

    def ask(port, path):
        headers = {"OpenStack-API-Version": "compute latest"} if port == "8774" else {}
        answer = cloud.session.get(f"http://{facts.ADDRESS}:{port}{path}", headers=headers)
        answers[f"/{port}{path}".rstrip("/")] = answer.json()

    for port, paths in LISTINGS.items():
        for path in paths.format(**ids).split():
            ask(port, path)
    for pool in answers["/9876/v2.0/lbaas/pools"]["pools"]:
        ask("9876", f"/v2.0/lbaas/pools/{pool['id']}/members")
    for server in answers["/8774/v2.1/servers/detail"]["servers"]:
        for part in ("os-interface", "os-volume_attachments", "os-instance-actions"):
            ask("8774", f"/v2.1/servers/{server['id']}/{part}")
    token = cloud.session.get(f"{facts.AUTH_URL}/auth/tokens", headers={"X-Subject-Token": cloud.session.get_token()})
    answers[TOKENS] = {"token": token.json()["token"] | {"expires_at": "2999-01-01T00:00:00.000000Z"}}
    return answers


def _matches(item, key, wanted):
    if key not in item:  # Such as `limit` or `fields`.
        return True
    value = str(item[key])
    is_pattern = key == "name" and "flavor" in item  # Nova's way with servers.
    return any(re.search(each, value) if is_pattern else each.lower() == value.lower() for each in wanted)


def _answer(answers, url):
    path, query = url.path.rstrip("/").replace("/9876/v2/", "/9876/v2.0/"), parse_qs(url.query)

    def listing(path):
        return answers.get(path) or answers.get(f"{path}/detail") or {}

    if found := listing(path):
        return {
            name: [item for item in value if all(_matches(item, *each) for each in query.items())]
            if isinstance(value, list)
            else value
            for name, value in found.items()
        }
    parent, _, wanted = path.rpartition("/")
    for name, items in listing(parent).items():
        for item in items if isinstance(items, list) else ():
            if item.get("id") == wanted:
                return item if name == "images" else {name.removesuffix("s"): item}
    return None


@contextlib.contextmanager
def serving(answers):
    """Yields Keystone's URL, and a list that gets each request for which there is no answer."""
    unanswered = []

    class Cloud(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, _answer(answers, urlsplit(self.path)))

        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.reply(201, answers[TOKENS] if urlsplit(self.path).path == TOKENS else None)

        def reply(self, status, content):
            if content is None:
                unanswered.append(f"{self.command} {self.path}")
                status, content = 404, {"error": f"{self.command} {self.path} is not recorded; see {__name__}"}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Subject-Token", "recorded")
            self.end_headers()
            self.wfile.write(json.dumps(content).replace(f"http://{facts.ADDRESS}:", f"{address}/").encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64  # The checks ask everything at once.

    with Server(("127.0.0.1", 0), Cloud) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{address}/5000/v3", unanswered
        finally:
            server.shutdown()
