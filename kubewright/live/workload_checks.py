"""Whether the pods that everything else needs do their work: DNS, aggregated APIs and the system's pods."""

import datetime
from collections.abc import Iterator
from typing import Any

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.live import services
from kubewright.live.stack import LiveCluster
from kubewright.remote import nodes, rollout
from kubewright.remote.api import Api, conditions, holds

SYSTEM = "kube-system"
#: A pod may take this long to pull its images and start.
START = datetime.timedelta(minutes=2)
#: After a run of this length the kubelet forgets that a container has crashed before.
STABLE = datetime.timedelta(minutes=10)
RESTARTS = 3


def cluster_dns(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    service = api.get(services.path(SYSTEM, "kube-dns"))
    if not (dead := services.why_dead(api, service, 53)) or _awaits_network(cluster, api):
        return
    deployment = api.get(f"/apis/apps/v1/namespaces/{SYSTEM}/deployments/coredns")
    again = "`pulumi up --replace '**/dns'` applies cluster DNS again"
    if not (service and deployment):
        cause, fix = f"{'the Deployment coredns' if service else 'it'} was deleted, or not made yet", again
    elif not deployment["spec"]["replicas"]:
        cause = "the Deployment coredns is scaled to zero"
        fix = f"run `kubectl -n {SYSTEM} scale deployment coredns --replicas=2`"
    else:
        cause = "CoreDNS's pods are not ready, or the Service no longer selects them"
        fix = f"fix what `kubectl -n {SYSTEM} describe pods -l k8s-app=kube-dns` says; after an edit by hand, {again}"
    seen = f"pods cannot look up names: the Service {SYSTEM}/kube-dns {dead}"
    yield Diagnosis(cluster.name, "dns-down", seen, cause=cause, fix=fix)


def api_services(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    listed = api.get("/apis/apiregistration.k8s.io/v1/apiservices")["items"]
    down = [each for each in listed if not holds(each, "Available")]
    for each in down if down and not _awaits_network(cluster, api) else ():
        name, behind = each["metadata"]["name"], each["spec"].get("service")
        pods = f"the pods of the Service {behind['namespace']}/{behind['name']}" if behind else "its server"
        yield Diagnosis(
            cluster.name,
            "apiservice-unavailable",
            f"the APIService {name} is not Available, so its API fails and no namespace can be deleted",
            cause="; ".join(condition.get("message", "") for condition in conditions(each)),
            fix=f"bring {pods} back; if its add-on is gone, run `kubectl delete apiservice {name}`",
        )


def system_pods(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    """One finding for all pods of a workload that fail alike."""
    listed = (api.get(f"/api/v1/namespaces/{namespace}/pods")["items"] for namespace in (SYSTEM, layout.NAMESPACE))
    failing = [(pod, trouble) for pods in listed for pod in pods if (trouble := _trouble(pod))]
    if not failing:
        return
    everyone = nodes.listed(api)
    unconnected = _awaits_network(cluster, api)
    alike: dict[tuple[str, bool], list[tuple[Any, str]]] = {}
    for pod, (restarts, cause) in failing:
        node = everyone.get(pod["spec"].get("nodeName"))
        is_down = node is not None and not nodes.is_ready(node)
        # The node's own finding explains these. A pod on the host's network may be why the node is not Ready.
        if nodes.is_dead(node) or (not pod["spec"].get("hostNetwork") and (unconnected or is_down)):
            continue
        owner = (pod["metadata"].get("ownerReferences") or [pod["metadata"]])[0]["uid"]
        alike.setdefault((owner, restarts), []).append((pod, cause))
    for (_, restarts), [(pod, cause), *others] in alike.items():
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        seen = f"the pod {namespace}/{name} {'keeps restarting' if restarts else 'cannot start'}"
        read = f"logs --previous --all-containers {name}" if restarts else f"describe pod {name}"
        yield Diagnosis(
            pod["spec"].get("nodeName", cluster.name),
            "pod-restarting" if restarts else "pod-cannot-start",
            seen + (f", like {len(others)} more of its workload" if others else ""),
            cause=cause,
            fix=f"fix what `kubectl -n {namespace} {read}` says",
        )


def _trouble(pod: Any) -> tuple[bool, str] | None:
    """Whether it restarts rather than never starts, and why."""
    if pod["status"].get("phase") in ("Succeeded", "Failed") or "deletionTimestamp" in pod["metadata"]:
        return None
    for container in rollout.containers(pod):
        name, state, count = container["name"], container.get("state", {}), container["restartCount"]
        waiting, reason = state.get("waiting", {}), rollout.failure_of(container)
        if reason and waiting and reason != "CrashLoopBackOff":
            return False, f"its container {name} has {reason}: {waiting.get('message', '')}"
        last = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
        if reason or (count >= RESTARTS and _is_between_crashes(state.get("running"), last)):
            ending = f"{last.get('reason')}, exit status {last.get('exitCode')}"
            return True, f"its container {name} has ended again ({ending}); restarts so far: {count}"
    if pod["status"].get("phase") == "Pending":
        unmet = [each for each in conditions(pod) if each["status"] == "False"]
        unschedulable = any(each.get("reason") == "Unschedulable" for each in unmet)
        if unschedulable or _since(pod["metadata"]["creationTimestamp"]) > START:
            return False, next((each["message"] for each in unmet if "message" in each), "it is still Pending")
    return None


def _is_between_crashes(running: Any, last: Any) -> bool:
    """Its last run was short, and this one is not yet twice as long. A reboot ends a run as `Unknown`."""
    if not (running and last.get("startedAt") and last.get("finishedAt")) or last.get("reason") == "Unknown":
        return False
    lasted = _since(last["startedAt"]) - _since(last["finishedAt"])
    return lasted < STABLE and _since(running["startedAt"]) < 2 * lasted


def _since(moment: str) -> datetime.timedelta:
    return datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(moment)


def _awaits_network(cluster: LiveCluster, api: Api) -> bool:
    """No pod can run until the user has brought a pod network, and the nodes' findings say so."""
    joins = (node.join for node in cluster.prior.nodes.values() if node.join)
    return nodes.awaits_network(api, next((join.network for join in joins), None))
