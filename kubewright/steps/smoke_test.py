"""Tests the cluster: every node Ready, full-size packets from a Service on another node, and a policy that holds."""

import math
import secrets as random
import ssl
import time
import urllib.request
from typing import Any

from kubewright.base import layout, snapshot
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.manifests import USERS_MANAGER
from kubewright.render import network_policy, smoke_test
from kubewright.render.rbac import Manifest
from kubewright.state.records import SmokeTest
from kubewright.steps.context import Context

EFFECT = "the cluster is tested at the end"
#: After the API was away several times, CoreDNS and kube-proxy pause for up to a minute before they watch it again,
#: and once more when it answers that their resource version is too old.
CATCH_UP_SECONDS = 150
#: How much of the client's patience the server must have been ready for.
SERVED_SECONDS = 15
UNTESTED = "the nodes are NotReady until you install a pod network, so no pod was run to test the cluster"
REFUSED = f"{network_policy.NOT_ENFORCED}, so the API refuses such objects; {network_policy.FIX}"
NO_ENDPOINT = "the pod is ready, and no controller manager has made it an endpoint of the Service"
DROPPED = f"a firewall drops UDP port {layout.VXLAN_PORT} or forwarded packets"
CAUSES: dict[int | None, str] = {
    **dict.fromkeys((smoke_test.NO_SUCH_NAME, smoke_test.NO_DNS), f"{DROPPED}, or CoreDNS is down"),
    smoke_test.NO_CONNECTION: f"{DROPPED}, or kube-proxy is not working",
    smoke_test.NO_TRANSFER: "large packets are lost: the network carries less than the MTU of the nodes' links",
}


def run(args: SmokeTest, context: Context) -> dict[str, list[str]]:
    with context.api(args.name) as api:
        warnings = check(api, args)
        if warnings == [REFUSED]:
            refuse_own_policies(api, args)
    if args.pool:
        return {"warnings": warnings}
    with context.shell(context.etcd_members[0]) as shell:
        shell.connect().agent("etcd-check", arguments=args.etcd)
    return {"warnings": [*warnings, *_endpoint_warnings(args.endpoint, args.ca)]}


def check(api: Api, args: SmokeTest) -> list[str]:
    """Returns warnings. On a network of the user's own, the API then refuses policies unless one held."""
    if not args.nodes:  # A pool's stack may have none.
        return []
    untested = nodes.awaits_network(api, args.network)
    enforced = not untested and _run_pods(api, args)
    if args.pool:  # Whether the API takes policies is for the cluster's own test to say.
        return [UNTESTED] * untested
    if args.policy == "probed":
        for manifest in network_policy.refusal():
            if enforced:
                api.delete(path_of(manifest))
            else:
                api.apply(manifest)
    return [*([UNTESTED] if untested else []), *([] if enforced else [REFUSED])]


def refuse_own_policies(api: Api, args: SmokeTest) -> None:
    """The add-ons of a new cluster come before the API's refusal, since one of them may be the enforcer."""
    own = [
        f"{metadata['namespace']}/{metadata['name']}"
        for metadata in (each["metadata"] for each in api.get(network_policy.POLICIES)["items"])
        if metadata.get("annotations", {}).get("meta.helm.sh/release-name") in args.charts
        or any(each["manager"] == USERS_MANAGER for each in metadata.get("managedFields", ()))
    ]
    if own:
        raise Diagnosis(
            args.name,
            "policy-not-enforced",
            "its add-ons have NetworkPolicies that protect nothing",
            cause=network_policy.NOT_ENFORCED,
            fix="install a pod network that enforces policies, or take them out of `addons` and delete them; "
            "then run `pulumi up` again",
            evidence="\n".join(own),
        )


def _run_pods(api: Api, args: SmokeTest) -> bool:
    """Returns whether a NetworkPolicy held."""
    deadline, restored = time.monotonic() + CATCH_UP_SECONDS, snapshot.ordered_for(args.cluster_id)
    namespace = layout.pool_namespace(args.pool) if args.pool else layout.NAMESPACE
    while True:
        ready = _ready_nodes(api, args.nodes, args.pool, CATCH_UP_SECONDS if restored else 25)
        newest_first = sorted(ready, key=lambda node: node["metadata"]["creationTimestamp"], reverse=True)
        # The newest node is the least tested; the client runs on a controller, so that no other worker runs anything.
        server = min((node["metadata"]["name"] for node in newest_first), key=lambda name: name in args.controllers)
        client = next((name for name in args.controllers or args.nodes if name != server), server)
        _clear(api, namespace)
        name = f"smoke-test-{random.token_hex(3)}"
        try:
            status = _exit_status(api, smoke_test.objects(name, args.image, args.domain, server, client, namespace))
            if status == 0 or (status == smoke_test.NOT_DENIED and args.policy == "probed"):
                return status == 0
            may_pass = restored or args.unreachable or status == smoke_test.NO_SUCH_NAME
            if not may_pass or time.monotonic() > deadline:
                raise _diagnosis(api, namespace, name, status, server, client)
        finally:
            _clear(api, namespace)


def _diagnosis(api: Api, namespace: str, name: str, status: int | None, server: str, client: str) -> Diagnosis:
    if status == smoke_test.NOT_DENIED:
        return Diagnosis(
            server,
            "policy-not-enforced",
            "a pod here answers a client that a NetworkPolicy denies",
            cause="the enforcer on this node is failing, or bridged packets bypass the firewall",
            fix="fix what `kubewright doctor` or the pod network's own log names, then run `pulumi up` again",
        )
    of_network = CAUSES.get(status, "") if (served := _has_endpoint(api, namespace, f"{name}-service")) else ""
    unpublished = not served and nodes.is_ready(api.get(f"{_base(namespace)}/pods/{name}-server"))
    cause = NO_ENDPOINT if unpublished else of_network
    return Diagnosis(
        client,
        "pod-network" if of_network else "pod-not-running",
        f"a pod here could not fetch from a Service on {server}",
        cause=cause,
        fix="fix that, then run `pulumi up` again",
        evidence="\n".join(_story(api, namespace, f"{name}-{part}") for part in ("server", "client")),
    )


def _base(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}"


def _has_endpoint(api: Api, namespace: str, service: str) -> bool:
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
    found = api.get(f"{slices}?labelSelector=kubernetes.io%2Fservice-name%3D{service}")["items"]
    return any(endpoint["conditions"].get("ready") for each in found for endpoint in each.get("endpoints") or ())


def _story(api: Api, namespace: str, pod: str) -> str:
    """Its warnings and last lines."""
    events = api.get(f"{_base(namespace)}/events?fieldSelector=involvedObject.name%3D{pod},type%3DWarning")["items"]
    status, log = api.request("GET", f"{_base(namespace)}/pods/{pod}/log?tailLines=5")
    return "\n".join([*(f"{pod}: {event['message']}" for event in events), log if status == 200 else ""])


def _exit_status(api: Api, objects: list[Manifest]) -> int | None:
    """Of the client, or None if it never ran to its end. The last objects are the Service, server and client."""
    server, client = map(path_of, objects[-2:])
    service, served_since = objects[-3]["metadata"], math.inf

    def serves() -> bool:
        nonlocal served_since
        if served_since == math.inf and _has_endpoint(api, service["namespace"], service["name"]):
            served_since = time.monotonic()
        return served_since < math.inf

    def progress() -> list[object]:
        return [api.get(pod)["status"] for pod in (server, client)]

    def ended() -> dict[str, int] | None:
        serves()
        status = api.get(client)["status"]
        # The phase follows seconds later, once the kubelet has taken the sandbox down.
        ends = [each["state"].get("terminated") for each in status.get("containerStatuses", [])]
        return next(filter(None, ends), {"exitCode": 1} if status["phase"] == "Failed" else None)

    def outcome(manifests: list[Manifest]) -> int | None:
        for manifest in manifests:
            api.apply(manifest)
        return (until(90, ended, progress) or {}).get("exitCode")

    status = outcome(objects)
    # A client that gave up before the Service had its server has seen nothing of the network. After a restart of the
    # controller manager, that waits for the old lease to run out.
    if status in CAUSES and time.monotonic() - served_since < SERVED_SECONDS and until(90, serves, progress):
        api.delete(client, {"gracePeriodSeconds": 0})
        return outcome(objects[-1:])
    return status


def _ready_nodes(api: Api, wanted: list[str], pool: str, seconds: float) -> list[Any]:
    def ready() -> dict[str, Any]:
        return {name: node for name, node in nodes.listed(api, pool).items() if nodes.is_ready(node)}

    found = until(seconds, lambda: seen if (seen := ready()).keys() >= set(wanted) else None) or ready()
    if missing := [name for name in wanted if name not in found]:
        fix = "run `kubewright doctor`; start it, replace it, or take it out of the cluster file"
        raise Diagnosis(missing[0], "node-not-ready", f"not Ready: {', '.join(missing[:10])}", fix=fix)
    return [found[name] for name in wanted]


def _clear(api: Api, namespace: str) -> None:
    policies = f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"
    for collection in (f"{_base(namespace)}/pods", f"{_base(namespace)}/services", policies):
        api.delete(f"{collection}?labelSelector={smoke_test.LABEL}")


def _endpoint_warnings(endpoint: str, ca: str) -> list[str]:
    """Only a warning: `api_cidrs` may leave this machine out on purpose, and a DNS name may not be set up yet."""
    handlers = (
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=ca)),
    )
    seen = ""

    def answers() -> bool:
        nonlocal seen
        try:
            urllib.request.build_opener(*handlers).open(f"{endpoint}/readyz", timeout=3).close()
        except OSError as error:
            seen = str(error)
            return False
        return True

    return (
        [] if until(20, answers) else [f"the cluster works, but {endpoint} does not answer from this machine: {seen}"]
    )
