"""Waits for an add-on's workloads, and says early why they will never be ready."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes
from kubewright.remote.api import Api, Object, conditions, holds, until

#: The kinds that are waited for, and their API.
KINDS = {
    **dict.fromkeys(("Deployment", "DaemonSet", "StatefulSet"), "apps/v1"),
    "Job": "batch/v1",
    "APIService": "apiregistration.k8s.io/v1",
}
#: The kubelet tries again after 10 s, so trouble that lasts longer has happened twice.
GRACE_SECONDS = 12
_NEVER_PULLED = ("InvalidImageName", "ErrImageNeverPull")
_NOT_PULLED = ("ErrImagePull", "ImagePullBackOff", *_NEVER_PULLED)
_NOT_STARTED = ("CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError")
#: A kubelet that waited long for its certificate pauses for up to a minute before it lists these again.
_KUBELET_CATCHES_UP = re.compile(r"services have not yet been read|failed to sync \w+ cache")


@dataclass(frozen=True)
class Trouble:
    pod: Object
    container: Object
    reason: str


class Rollout:
    """`look` returns the workloads as they are now."""

    def __init__(self, api: Api, addon: str, look: Callable[[], list[Object]]) -> None:
        self._api, self._addon, self._look = api, addon, look
        self._since: dict[str, float] = {}
        self._cleared: set[str] = set()

    def wait(self, seconds: float) -> None:
        pending: list[Object] = []
        reached: set[tuple[str, str]] = set()

        def done() -> bool:
            pending[:] = [workload for workload in self._look() if not self._is_done(workload)]
            for workload in pending:
                self._clear_back_off(workload)
            self.check(pending)
            return not pending

        def progress() -> int:
            """It only grows, so a pod that is ready on and off is not taken for one that gets on."""
            for workload in pending:
                pods = self._current_pods(workload) if workload["kind"] != "APIService" else []
                reached.update((pod["metadata"]["uid"], stage) for pod in pods for stage in _stages(pod))
            reached.add(("pending", str(len(pending))))
            return len(reached)

        if not until(seconds, done, progress):
            down = [name for name, node in nodes.listed(self._api).items() if not nodes.is_ready(node)]
            raise Diagnosis(
                self._addon,
                "addon-not-ready",
                f"{', '.join(map(_named, pending[:5]))} did not get ready in time",
                cause=f"{', '.join(down[:5])} is not Ready; if it is lost, `kubectl delete node` it" if down else "",
                fix="fix what is said below, or raise a chart's `wait_seconds`; then run `pulumi up` again",
                evidence="\n".join(line for workload in reversed(pending[:5]) for line in self._story(workload)),
            )

    def _is_done(self, workload: Object) -> bool:
        return is_rolled_out(workload) or (workload["kind"] == "DaemonSet" and self._lacks_only_dead_nodes(workload))

    def _lacks_only_dead_nodes(self, daemon_set: Object) -> bool:
        """Whether every other node has its new pod. Dead nodes that use up `maxUnavailable` prevent that."""
        if not _is_observed(daemon_set):
            return False
        status, pods = daemon_set["status"], self._selected(daemon_set, "/api/v1", "pods", ending=True)
        on_delete = daemon_set["spec"]["updateStrategy"]["type"] == "OnDelete"
        wanted = pods if on_delete else self._current_pods(daemon_set)
        served = {pod["spec"].get("nodeName") for pod in wanted if nodes.is_ready(pod)}
        lacking = {pod["spec"].get("nodeName") for pod in pods} - served
        if not (lacking and all(map(self._is_dead, lacking))):
            return False
        # Kubernetes has already left out the nodes whose taints the pods do not tolerate.
        needed = status["desiredNumberScheduled"] - max(len(lacking) - status.get("numberMisscheduled", 0), 0)
        return bool(min(len(served), status.get("numberAvailable", 0)) >= needed)

    def _is_dead(self, node: str | None) -> bool:
        return node is not None and nodes.is_dead(self._api.get(nodes.node_path(node)))

    def check(self, pending: Iterable[Object]) -> None:
        """Raises if waiting for these is of no use."""
        found = []
        for workload in pending:
            if workload["kind"] == "Job" and holds(workload, "Failed"):
                raise self._crashed(f"{_named(workload)} failed", self._story(workload))
            if workload["kind"] != "APIService":
                found.append(list(filter(self._lasts, self._troubles(workload, self._current_pods(workload)))))
        if any(found):  # A dead node's pods keep the status that they last had.
            dead = {name for name, node in nodes.listed(self._api).items() if nodes.is_dead(node)}
            found = [[trouble for trouble in each if trouble.pod["spec"].get("nodeName") not in dead] for each in found]
        troubles = [trouble for each in found for trouble in each]
        for trouble in troubles:
            if trouble.reason in _NOT_PULLED:
                raise Diagnosis(
                    self._addon,
                    "addon-image",
                    f"{trouble.pod['spec']['nodeName']} cannot pull the image {trouble.container['image']}",
                    fix="check its name and `registries`, or list it in `artifacts.images`; then run `pulumi up` again",
                    evidence="\n".join(self._pod_story(trouble.pod)),
                )
        # A pod may crash for want of another workload that is still starting.
        if troubles and all(found):
            pod, container, reason = troubles[0].pod, troubles[0].container, troubles[0].reason
            seen = f"the container {container['name']} of the pod {_place(pod)} does not stay up ({reason})"
            raise self._crashed(seen, self._pod_story(pod))

    def _crashed(self, seen: str, story: Iterable[str]) -> Diagnosis:
        fix = "fix what is said below, then run `pulumi up` again"
        return Diagnosis(self._addon, "addon-crashes", seen, fix=fix, evidence="\n".join(story))

    def _lasts(self, trouble: Trouble) -> bool:
        since = self._since.setdefault(trouble.pod["metadata"]["uid"], time.monotonic())
        return trouble.reason in _NEVER_PULLED or time.monotonic() - since >= GRACE_SECONDS

    def _clear_back_off(self, workload: Object) -> None:
        """An earlier run's stuck pods would outlast whatever was fixed since, and hold up a StatefulSet for good."""
        uid = workload["metadata"]["uid"]
        if uid not in self._cleared and workload["kind"] not in ("Job", "APIService") and _is_observed(workload):
            self._cleared.add(uid)
            for trouble in self._troubles(workload, self._selected(workload, "/api/v1", "pods")):
                metadata = trouble.pod["metadata"]
                self._api.delete(f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")

    @staticmethod
    def _troubles(workload: Object, pods: Iterable[Object]) -> Iterator[Trouble]:
        """A Job may try again in new pods. Any other pod that has ended, as by eviction, has been replaced."""
        status = workload["status"]
        retried = workload["kind"] == "Job" and status.get("failed", 0) > 1 and not status.get("ready")
        for pod in pods:
            if pod["status"].get("phase") == "Failed" and not retried:
                continue
            for container in containers(pod):
                if reason := failure_of(container, retried):
                    yield Trouble(pod, container, reason)

    def _current_pods(self, workload: Object) -> list[Object]:
        """Not those of an earlier revision, which may be what this run fixes."""
        if workload["kind"] == "Pod":
            return [workload]
        if not _is_observed(workload):
            return []
        pods, notes = self._selected(workload, "/api/v1", "pods"), workload["metadata"].get("annotations", {})
        if workload["kind"] == "Deployment":
            key, revision = "pod-template-hash", "deployment.kubernetes.io/revision"
            sets = [each["metadata"] for each in self._selected(workload, "/apis/apps/v1", "replicasets")]
            current = [each["labels"].get(key) for each in sets if _note(each, revision) == notes.get(revision)]
        elif workload["kind"] == "DaemonSet":
            key, current = "pod-template-generation", [notes.get("deprecated.daemonset.template.generation")]
        elif workload["kind"] == "StatefulSet":
            key, current = "controller-revision-hash", [workload["status"].get("updateRevision")]
        else:
            return pods
        return [pod for pod in pods if pod["metadata"]["labels"].get(key) in current]

    def _selected(self, workload: Object, api: str, plural: str, ending: bool = False) -> list[Object]:
        """What it owns: a selector may match others' pods too, and a Deployment's are its ReplicaSets'."""
        metadata = workload["metadata"]
        labels = workload["spec"]["selector"].get("matchLabels", {})
        selector = quote(",".join(f"{key}={value}" for key, value in labels.items()))
        listed = self._api.get(f"{api}/namespaces/{metadata['namespace']}/{plural}?labelSelector={selector}")["items"]

        def is_own(thing: Object) -> bool:
            through = f"{metadata['name']}-{thing.get('labels', {}).get('pod-template-hash')}"
            owners = thing.get("ownerReferences", [])
            return any(owner["uid"] == metadata["uid"] or owner["name"] == through for owner in owners)

        own = [each for each in listed if is_own(each["metadata"])]
        return [each for each in own if ending or "deletionTimestamp" not in each["metadata"]]

    def _story(self, workload: Object) -> Iterator[str]:
        for condition in conditions(workload):
            yield f"{_named(workload)}: {condition.get('message', condition['type'])}"
        if workload["kind"] != "APIService":
            yield from self._warnings(workload)
            for pod in [pod for pod in self._current_pods(workload) if not nodes.is_ready(pod)][:1]:
                yield from self._pod_story(pod)

    def _pod_story(self, pod: Object) -> Iterator[str]:
        yield from self._warnings(pod)
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
        for container in containers(pod):
            waiting = container.get("state", {}).get("waiting", {})
            if "message" in waiting:
                yield waiting["message"]
            if not container["ready"]:
                status, log = self._api.request("GET", f"{path}/log?tailLines=5&container={container['name']}")
                yield log if status == 200 else ""

    def _warnings(self, thing: Object) -> list[str]:
        metadata = thing["metadata"]
        query = f"fieldSelector=involvedObject.uid%3D{metadata['uid']},type%3DWarning"
        events = self._api.get(f"/api/v1/namespaces/{metadata['namespace']}/events?{query}")["items"]
        return [f"{metadata['name']}: {event.get('message')}" for event in events]


def is_rolled_out(workload: Object) -> bool:
    kind, spec, status = workload["kind"], workload["spec"], workload.get("status", {})
    if kind in ("APIService", "Job"):
        return bool(spec.get("suspend")) or holds(workload, "Complete" if kind == "Job" else "Available")
    if not _is_observed(workload):
        return False
    if kind == "Deployment":
        counts = [status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")]
        return bool(spec.get("paused")) or counts == [spec["replicas"]] * 3
    strategy = spec["updateStrategy"]
    if kind == "DaemonSet":
        wanted, updated, available = (
            status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
        )
    else:
        wanted, available = spec["replicas"], status.get("availableReplicas", 0)
        updated = status.get("updatedReplicas", 0) + strategy.get("rollingUpdate", {}).get("partition", 0)
    return bool(available >= wanted and (updated >= wanted or strategy["type"] == "OnDelete"))


def _is_observed(workload: Object) -> bool:
    seen = workload.get("status", {}).get("observedGeneration", 0)
    return bool(workload["kind"] == "Job" or seen >= workload["metadata"]["generation"])


def failure_of(container: Object, retried: bool = False) -> str | None:
    """Why it cannot start, or has ended badly and not for the first time."""
    state = container.get("state", {})
    waiting = state.get("waiting", {})
    if (reason := waiting.get("reason")) in (*_NOT_PULLED, *_NOT_STARTED):
        return None if _KUBELET_CATCHES_UP.search(waiting.get("message", "")) else str(reason)
    code = state.get("terminated", {}).get("exitCode")
    return f"exit status {code}" if code and (container["restartCount"] or retried) else None


def containers(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _stages(pod: Object) -> list[str]:
    """The conditions that it has met, and the containers that have an image."""
    met = [each["type"] for each in conditions(pod) if each["status"] == "True"]
    return [*met, *(each["name"] for each in containers(pod) if each.get("imageID"))]


def _note(metadata: Object, key: str) -> str:
    return str(metadata.get("annotations", {}).get(key, ""))


def _place(thing: Object) -> str:
    return "/".join(filter(None, (thing["metadata"].get("namespace"), thing["metadata"]["name"])))


def _named(workload: Object) -> str:
    return f"the {workload['kind']} {_place(workload)}"
