"""One Helm release, worked on with the Helm that a controller has."""

import base64
import json
import re
import time
from collections.abc import Mapping
from concurrent import futures
from typing import Any

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.catalog import versions
from kubewright.remote import revision
from kubewright.remote.api import Api, Object, raise_if_full
from kubewright.remote.applied import AppliedObjects
from kubewright.remote.objects import ClusterObjects, Entry
from kubewright.remote.rollout import KINDS, Rollout, is_rolled_out

HELM = f"{layout.STORE}/{versions.artifact('helm', '').directory}/helm"
HISTORY = 5
#: On the records of a release that kubewright installed.
OURS = "kubewright.io/managed"
#: On a namespace or a definition that outlived its release, with that release's name.
LEFT_BY = "kubewright.io/left-by"


class Helm:
    """All that is done with it shares one deadline."""

    def __init__(self, api: Api, name: str, namespace: str, seconds: int) -> None:
        self.api, self._name, self._namespace = api, name, namespace
        self._deadline = time.monotonic() + seconds
        self._rollout = Rollout(api, name, self._workloads)
        self._secrets = f"/api/v1/namespaces/{namespace}/secrets"
        self._ours = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}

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
        self._drop_stuck_revisions()
        options = ["--install", "--create-namespace", "--reset-values", f"--history-max={HISTORY}"]
        options += [
            f"--labels={OURS}=true",
            "--server-side=true",
            "--force-conflicts",
            "--values=values.json",
            "--values=-",
        ]
        stdin = (secret_values or "{}").encode()
        self._refuse_loss(options, stdin)
        self._take_back()
        self._run("upgrade", "./chart.tgz", *options, stdin=stdin)
        if (last := [status for _, status in self._history()][-1:]) != ["deployed"]:
            raise self._refused("Helm ended without a deployed release", f"its last revision: {last}")

    def labels(self) -> list[str]:
        """Of the objects that an uninstall would delete."""
        if not (history := self._history()):
            return []
        cluster, bodies = ClusterObjects(self.api), revision.objects(self._release(history[-1][0]))
        placed = (_placed(cluster, entry) for entry, body in bodies.items() if not revision.is_kept(body))
        return sorted(entry.label for entry in placed)

    def wait(self) -> None:
        self._rollout.wait(self._left())

    def uninstall(self) -> None:
        if self._is_foreign():
            return
        if self._history():
            if shared := AppliedObjects(self.api).shared_with(self._ours):
                raise Diagnosis(
                    self._name,
                    "addon-refused",
                    "uninstalling it would delete objects that `addons.manifests` now has",
                    fix="put the chart back, with `helm.sh/resource-policy: keep` on them; then take it out again",
                    evidence="\n".join(shared),
                )
            self._leave_what_is_in_use()
            # Helm's watcher may end before it has seen an object, and take that for gone. This one asks for each.
            self._run("uninstall", "--ignore-not-found", "--wait=legacy")
        if left := self._history():
            raise self._refused("Helm did not uninstall it", f"its revisions: {left}")

    def _refuse_loss(self, options: list[str], stdin: bytes) -> None:
        """Only the cluster can render a chart, so no plan shows what an upgrade drops."""
        if not (history := self._history()):
            return
        deployed = [each for each in history if each[1] == "deployed"]
        cluster = ClusterObjects(self.api)
        at_stake = cluster.with_data(list(revision.objects(self._release((deployed or history)[-1][0]))))
        # In an upgrade, Helm goes by the live object's annotation.
        at_stake = [entry for entry in at_stake if (live := cluster.get(entry)) and not revision.is_kept(live)]
        if not at_stake:
            return
        trial = self._command("upgrade", "./chart.tgz", *options, "--dry-run=server", "--output=json")
        answer = self._script("ask", *trial, stdin=stdin)
        if answer["status"] != "0":
            raise self._failed("upgrade", answer)
        wanted = revision.objects(json.loads(base64.b64decode(answer["output"])))
        staying = {_placed(cluster, entry).label for entry in wanted}
        if lost := sorted({_placed(cluster, entry).label for entry in at_stake} - staying):
            self._script("clear")
            raise Diagnosis(
                self._name,
                "addon-loses-data",
                "its new version or values drop objects that hold data, so it was left as it is",
                fix="undo the change; or keep each with `kubectl annotate ... helm.sh/resource-policy=keep`,"
                " or delete it yourself; then run `pulumi up` again",
                evidence="\n".join(lost),
            )

    def _leave_what_is_in_use(self) -> None:
        """In an uninstall Helm goes by its record alone, so a namespace or definition that stays leaves that."""
        secret, cluster = self._history()[-1][0], ClusterObjects(self.api)
        release = self._release(secret)
        bodies = {entry: body for entry, body in revision.objects(release).items() if not revision.is_kept(body)}
        going = {found["metadata"]["uid"] for entry in bodies if (found := cluster.get(entry))}
        going |= {record["uid"] for record in self._records()}

        def goes(body: Object) -> bool:
            return body["metadata"]["uid"] in going

        if staying := [entry for entry in bodies if entry.is_container and cluster.is_in_use(entry, goes)]:
            for path in filter(None, map(cluster.path, staying)):
                self.api.patch(path, {"metadata": {"labels": {LEFT_BY: self._name}}})
            self.api.patch(f"{self._secrets}/{secret}", {"data": revision.encode(revision.without(release, staying))})

    def _take_back(self) -> None:
        """After a move to another namespace, Helm would take what stayed for another release's."""
        for kind in ("/api/v1/namespaces", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
            for each in self.api.get(f"{kind}?labelSelector={LEFT_BY}%3D{self._name}")["items"]:
                changes = {"labels": {LEFT_BY: None}, "annotations": self._ours}
                self.api.patch(f"{kind}/{each['metadata']['name']}", {"metadata": changes})

    def _release(self, secret: str) -> Object:
        return revision.decode(self.api.call("GET", f"{self._secrets}/{secret}"))

    def _is_foreign(self) -> bool:
        return bool(records := self._records()) and not any(OURS in record["labels"] for record in records)

    def _history(self) -> list[tuple[str, str]]:
        """Each revision's Secret and status, oldest first."""
        return [(record["name"], record["labels"]["status"]) for record in self._records()]

    def _records(self) -> list[Object]:
        listed = self.api.get(f"{self._secrets}?labelSelector=owner%3Dhelm,name%3D{self._name}")["items"]
        return sorted((each["metadata"] for each in listed), key=lambda record: int(record["labels"]["version"]))

    def _drop_stuck_revisions(self) -> None:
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
        before = {_revision(each) for each in (*self._workloads(), *self._hooks())}
        with futures.ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._script, "run", *self._command(verb, *options), stdin=stdin)
            try:
                while not futures.wait([running], timeout=1).done:
                    pending = [each for each in self._workloads() if not is_rolled_out(each)]
                    self._rollout.check(each for each in (*pending, *self._hooks()) if _revision(each) not in before)
            except BaseException:
                self._script("clear")
                raise
        answer = running.result()
        if answer["status"] != "0":
            # A hook that fails says why in its pod's log alone.
            self._rollout.check(each for each in self._hooks() if _revision(each) not in before)
            raise self._failed(verb, answer)

    def _command(self, verb: str, *options: str) -> list[str]:
        """As the script takes it, with its own deadline first."""
        seconds = self._left()
        command = [HELM, verb, self._name, *options, f"--namespace={self._namespace}", f"--timeout={seconds}s"]
        return [str(seconds + 20), *command, f"--kubeconfig={layout.KUBERNETES}/operator.conf"]

    def _failed(self, verb: str, answer: Mapping[str, str]) -> Diagnosis:
        said = base64.b64decode(answer["said"]).decode(errors="replace")
        raise_if_full(said)
        return self._refused(f"`helm {verb}` failed on {self.api.shell.name}", said or "it ran out of time")

    def _workloads(self) -> list[Object]:
        query = "?labelSelector=app.kubernetes.io/managed-by%3DHelm"
        return [
            {**each, "kind": kind}
            for kind, version in KINDS.items()
            for each in self.api.get(f"/apis/{version}/{kind.lower()}s{query}")["items"]
            if self._ours.items() <= each["metadata"].get("annotations", {}).items()
            and "deletionTimestamp" not in each["metadata"]
        ]

    def _hooks(self) -> list[Object]:
        """Those that have not succeeded. Helm does not say whose they are."""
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
        fix = "fix the chart or its values, then run `pulumi up` again"
        return Diagnosis(self._name, "addon-refused", seen, fix=fix, evidence=said)


def one_line(values: Mapping[str, Any]) -> bytes:
    """JSON that is YAML too, which knows no surrogate pairs and takes fewer characters unescaped."""
    text = json.dumps(values, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda odd: f"\\u{ord(odd[0]):04x}", text).encode()


def _placed(cluster: ClusterObjects, entry: Entry) -> Entry:
    """Without a namespace, if its kind has none."""
    path = cluster.path(entry)
    return entry._replace(namespace="") if path and path.split("/")[-4] != "namespaces" else entry


def _revision(thing: Object) -> tuple[str, int | None]:
    return thing["metadata"]["uid"], thing["metadata"].get("generation")
