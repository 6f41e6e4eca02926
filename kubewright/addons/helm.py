"""One Helm release, worked on with the Helm that a controller has."""

import base64
import contextlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from concurrent import futures
from typing import Any

import yaml

from kubewright import layout
from kubewright.addons import masking
from kubewright.addons.ledger import Ledger
from kubewright.addons.rollout import KINDS, Object, Rollout, is_rolled_out
from kubewright.artifacts import catalog
from kubewright.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import roster
from kubewright.remote.api import Api
from kubewright.spec.free_form import TEXT_LOADER

HELM = f"{layout.STORE}/{catalog.artifact('helm', '').directory}/helm"
HISTORY = 5
#: On the records of a release that kubewright installed.
OURS = "kubewright.io/managed"


@contextlib.contextmanager
def connect(arguments: Mapping[str, Any], secrets: Mapping[str, Any]) -> Iterator["Helm"]:
    controllers, hidden = roster.controllers(arguments["owner"]), yaml.load(secrets["content"] or "", TEXT_LOADER)
    # By the release's name, so that a run after a killed one meets the same controller, and ends the Helm left there.
    with masking.hiding(hidden), kubernetes.connect(controllers, secrets["login"], arguments["release"]) as api:
        yield Helm(api, arguments["release"], arguments["namespace"], arguments["wait_seconds"])


class Helm:
    """All that is done with it shares one deadline."""

    def __init__(self, api: Api, name: str, namespace: str, seconds: int) -> None:
        self.api, self._name, self._namespace = api, name, namespace
        self._deadline = time.monotonic() + seconds
        self._rollout = Rollout(api, name, self._workloads)
        self._secrets = f"/api/v1/namespaces/{namespace}/secrets"

    def install(self, chart: bytes, values: Mapping[str, Any], secret_values: str | None) -> None:
        if self._is_foreign():
            raise Diagnosis(
                self._name,
                "addon-refused",
                f"a Helm release of this name in {self._namespace} is someone else's, and was left untouched",
                fix="switch this add-on off or rename it, or run `helm uninstall` first",
            )
        if [status for _, status in self._history()][-1:] == ["uninstalling"]:
            self.uninstall()
        self._script("put", stdin=one_line(values) + b"\n" + chart)
        self._mend()
        options = ["--install", "--create-namespace", "--reset-values", f"--history-max={HISTORY}"]
        options += [
            f"--labels={OURS}=true",
            "--server-side=true",
            "--force-conflicts",
            "--values=values.json",
            "--values=-",
        ]
        self._run("upgrade", "./chart.tgz", *options, stdin=(secret_values or "{}").encode())
        if (last := [status for _, status in self._history()][-1:]) != ["deployed"]:
            raise self._refused("Helm ended without a deployed release", f"its last revision: {last}")

    def wait(self) -> None:
        self._rollout.wait(self._left())

    def uninstall(self) -> None:
        if self._is_foreign():
            return
        if self._history():
            if shared := Ledger(self.api).shared_with(self._name, self._namespace):
                raise Diagnosis(
                    self._name,
                    "addon-refused",
                    "uninstalling it would delete objects that `addons.manifests` now has",
                    fix="put the chart back, with `helm.sh/resource-policy: keep` on them; then take it out again",
                    evidence="\n".join(shared),
                )
            self._run("uninstall", "--ignore-not-found", "--wait=watcher")
        if left := self._history():
            raise self._refused("Helm did not uninstall it", f"its revisions: {left}")

    def _is_foreign(self) -> bool:
        return bool(records := self._records()) and not any(OURS in record["labels"] for record in records)

    def _history(self) -> list[tuple[str, str]]:
        """Each revision's Secret and status, oldest first."""
        return [(record["name"], record["labels"]["status"]) for record in self._records()]

    def _records(self) -> list[Object]:
        listed = self.api.get(f"{self._secrets}?labelSelector=owner%3Dhelm,name%3D{self._name}")["items"]
        return sorted((each["metadata"] for each in listed), key=lambda record: int(record["labels"]["version"]))

    def _mend(self) -> None:
        """Helm refuses to follow a pending revision, and would skip the install hooks after a failed first one.

        Only its records go. It takes over what those revisions made.
        """
        history = self._history()
        ever_deployed = any(status in ("deployed", "superseded") for _, status in history)
        for secret, status in history:
            if status.startswith("pending") or not ever_deployed:
                self.api.delete(f"{self._secrets}/{secret}")

    def _run(self, verb: str, *options: str, stdin: bytes = b"") -> None:
        """Helm waits for hooks, and they may wait for workloads, so both are watched meanwhile."""
        seconds = self._left()
        command = [HELM, verb, self._name, *options, f"--namespace={self._namespace}", f"--timeout={seconds}s"]
        command.append(f"--kubeconfig={layout.KUBERNETES}/operator.conf")
        before = {_revision(each) for each in (*self._workloads(), *self._hooks())}
        with futures.ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._script, "run", str(seconds + 20), *command, stdin=stdin)
            try:
                while not futures.wait([running], timeout=1).done:
                    pending = [each for each in self._workloads() if not is_rolled_out(each)]
                    self._rollout.check(each for each in (*pending, *self._hooks()) if _revision(each) not in before)
            except BaseException:
                self._script("clear")
                raise
        answer = running.result()
        if answer["status"] != "0":
            said = base64.b64decode(answer["said"]).decode(errors="replace")
            # A hook that fails says why in its pod's log alone.
            self._rollout.check(each for each in self._hooks() if _revision(each) not in before)
            raise self._refused(f"`helm {verb}` failed on {self.api.shell.name}", said or "it ran out of time")

    def _workloads(self) -> list[Object]:
        ours = {"meta.helm.sh/release-name": self._name, "meta.helm.sh/release-namespace": self._namespace}
        query = "?labelSelector=app.kubernetes.io/managed-by%3DHelm"
        return [
            {**each, "kind": kind}
            for kind, version in KINDS.items()
            for each in self.api.get(f"/apis/{version}/{kind.lower()}s{query}")["items"]
            if ours.items() <= each["metadata"].get("annotations", {}).items()
            and "deletionTimestamp" not in each["metadata"]
        ]

    def _hooks(self) -> list[Object]:
        """Those that have not succeeded. Helm does not mark whose they are."""
        found = [
            {**each, "kind": kind}
            for kind, api in (("Job", "apis/batch/v1"), ("Pod", "api/v1"))
            for each in self.api.get(f"/{api}/namespaces/{self._namespace}/{kind.lower()}s")["items"]
            if "helm.sh/hook" in each["metadata"].get("annotations", {})
        ]
        return [
            each for each in found if not each["status"].get("succeeded") and each["status"].get("phase") != "Succeeded"
        ]

    def _script(self, *arguments: str, stdin: bytes = b"") -> dict[str, str]:
        return dict(self.api.shell.script("helm.sh", self._name, *arguments, stdin=stdin))

    def _left(self) -> int:
        return max(round(self._deadline - time.monotonic()), 1)

    def _refused(self, seen: str, said: str) -> Diagnosis:
        fix = "mend the chart or its values, then run `pulumi up` again"
        return Diagnosis(self._name, "addon-refused", seen, fix=fix, evidence=said)


def one_line(values: Mapping[str, Any]) -> bytes:
    """JSON that is YAML too, which knows no surrogate pairs and takes fewer characters unescaped."""
    text = json.dumps(values, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", text).encode()


def _revision(thing: Object) -> tuple[str, int | None]:
    return thing["metadata"]["uid"], thing["metadata"].get("generation")
