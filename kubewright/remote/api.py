"""The Kubernetes API, through an SSH connection to whichever controller serves it."""

import contextlib
import json
import re
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from subprocess import CompletedProcess
from typing import Any, TypeVar

from kubewright.base import layout
from kubewright.base.deadline import SLOWEST, Deadline, Progress
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Conversation, Shell

T = TypeVar("T")
Object = Mapping[str, Any]
FIELD_MANAGER = "kubewright"
RETRIED = {0, 429, 500, 502, 503, 504}
#: etcd's own words, which the API server and its clients pass on.
NO_SPACE = "mvcc: database space exceeded"


class Api:
    def __init__(self, shell: Shell, relay: Conversation) -> None:
        self.shell, self._relay = shell, relay
        #: The server that answers, for messages.
        self.name = shell.name

    def request(self, method: str, path: str, body: Any = None, kind: str = "application/json") -> tuple[int, str]:
        question = {"method": method, "path": path, "type": kind, "body": "" if body is None else json.dumps(body)}
        answer = self._relay.ask(question)
        return answer["status"], answer["body"]

    def call(
        self, method: str, path: str, body: Any = None, kind: str = "application/json", tolerate: Sequence[int] = ()
    ) -> Any:
        """Returns the answer, or None for a tolerated status. Sits out an etcd election, and a busy API server."""
        for _ in range(SLOWEST):
            deadline = time.monotonic() + 20
            while (answer := self.request(method, path, body, kind))[0] in RETRIED and time.monotonic() < deadline:
                raise_if_full(answer[1])
                time.sleep(0.3)
            if answer[0] or self.request("GET", "/readyz")[0] != 200:
                break
        status, text = answer
        if status in tolerate:
            return None
        if not 200 <= status < 300:
            seen = f"the API answered {status or 'nothing'} to {method} {path.partition('?')[0]}"
            raise self.refused(seen, json.loads(text).get("message", text) if text.startswith("{") else text)
        return json.loads(text) if text.startswith("{") else text

    def refused(self, seen: str, said: str) -> Diagnosis:
        fix = "run `kubewright doctor`; if an admission webhook or policy refused, exempt kubewright's objects"
        return Diagnosis(self.name, "api-refused", seen, fix=fix, evidence=said)

    def get(self, path: str) -> Any:
        return self.call("GET", path, tolerate=[404])

    def delete(self, path: str, options: Any = None) -> None:
        self.call("DELETE", path, options, tolerate=[404])

    def patch(self, path: str, changes: Any, tolerate: Sequence[int] = ()) -> Any:
        return self.call("PATCH", path, changes, "application/merge-patch+json", tolerate)

    def update(self, path: str, change: Callable[[Any], Any]) -> None:
        """Patches it with what `change` makes of it, and again if another has written it in between."""
        patched = None
        while patched is None:
            changes = change(found := self.call("GET", path))
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            patched = self.patch(path, {**changes, "metadata": changes.get("metadata", {}) | version}, [409])

    def apply(self, manifest: Object) -> Any:
        query = f"?fieldManager={FIELD_MANAGER}&force=true"
        return self.call("PATCH", path_of(manifest) + query, manifest, "application/apply-patch+yaml")

    def kubectl(self, *arguments: str, stdin: bytes = b"", waits: float = 0) -> tuple[int, str]:
        """With input, only what it complains of is returned."""
        done = self._run_kubectl(arguments, stdin, waits)
        if done.returncode:
            raise_if_full(done.stderr.decode(errors="replace"))
        return done.returncode, ((b"" if stdin else done.stdout) + done.stderr).decode(errors="replace")

    def _run_kubectl(self, arguments: Sequence[str], stdin: bytes, waits: float) -> CompletedProcess[bytes]:
        options = (f"--kubeconfig={layout.KUBERNETES}/operator.conf", f"--cache-dir={layout.STATE}/kubectl")
        return self.shell.run(f"{layout.BIN}/kubectl", *options, *arguments, stdin=stdin, check=False, waits=waits)


def raise_if_full(complaint: str) -> None:
    """No retry helps: etcd refuses writes until its alarm is cleared."""
    if NO_SPACE in complaint:
        raise Diagnosis(
            "etcd",
            "etcd-full",
            "it refuses writes",
            cause="its database has reached the quota",
            fix="run `kubewright defrag`, or raise `etcd.quota_mib`",
            evidence=f"etcdserver: {NO_SPACE}",
        )


def path_of(manifest: Object) -> str:
    version, metadata = manifest["apiVersion"], manifest["metadata"]
    namespace = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = re.sub("ss$", "ses", re.sub("ys$", "ies", f"{manifest['kind'].lower()}s"))
    return f"/{'apis' if '/' in version else 'api'}/{version}{namespace}/{plural}/{metadata['name']}"


def conditions(thing: Object | None) -> list[Any]:
    return (thing or {}).get("status", {}).get("conditions") or []


def holds(thing: Object | None, condition: str, status: str = "True") -> bool:
    return any((each["type"], each["status"]) == (condition, status) for each in conditions(thing))


def until(seconds: float, look: Callable[[], T | None], progress: Progress = lambda: None) -> T | None:
    """The first thing other than None or False that `look` returns, or None when its `Deadline` has passed."""
    deadline = Deadline(seconds, progress)
    while not (seen := look()):
        if deadline.passed():
            return None
        time.sleep(min(0.1 + deadline.waited / 50, 1))
    return seen


@contextlib.contextmanager
def connect(
    controllers: Sequence[Target], login: Login, about: str, patience: float = 15, relay: str = "api"
) -> Iterator[Api]:
    """`about` is the node that the step concerns. It is asked last, and spreads the steps over the controllers."""
    start = zlib.crc32(about.encode()) % max(len(controllers), 1)
    in_turn = sorted([*controllers[start:], *controllers[:start]], key=lambda target: target["name"] == about)
    seen: dict[str, str] = {}
    deadline = time.monotonic() + patience
    while in_turn and (not seen or time.monotonic() < deadline):
        for target in in_turn:
            with contextlib.ExitStack() as stack:
                try:
                    with contextlib.ExitStack() as attempt:
                        shell = attempt.enter_context(Shell(target, login)).connect(patience=0)
                        api = Api(shell, attempt.enter_context(shell.conversation(relay, may_idle=True)))
                        status, text = api.request("GET", "/readyz")
                        if status != 200:
                            failing = (line for line in text.splitlines() if not line.startswith("[+]"))
                            raise Failure(f"{target['name']}: {' '.join(failing)}")
                        stack.enter_context(attempt.pop_all())
                except Failure as failure:
                    seen[target["name"]] = failure.summary
                    continue
                yield api
                return
        time.sleep(0.5)
    raise Diagnosis(
        about,
        "no-controller",
        "no controller serves the API",
        fix="run `kubewright doctor`; start the controllers, then run `pulumi up` again",
        evidence="\n".join(seen.values()),
    )
