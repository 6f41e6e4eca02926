"""Proves the cluster: every node Ready, full-size packets from a Service on another node, and a policy that holds."""

import secrets as random
import ssl
import time
import urllib.request
from typing import Any

from kubewright.base import layout, snapshot
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.shell import Shell
from kubewright.render import network_policy, proof
from kubewright.render.rbac import Manifest
from kubewright.steps.manifests import pod_story
from kubewright.steps.objects import FIELD_MANAGER

BASE = f"/api/v1/namespaces/{layout.NAMESPACE}"
#: After the API was away several times, CoreDNS and kube-proxy pause for up to a minute before they watch it again,
#: and once more when it answers that their resource version is too old.
CATCH_UP_SECONDS = 150
UNPROVEN = "the nodes are NotReady until you install a pod network, so no pod was run to prove the cluster"
REFUSED = f"{network_policy.NOT_ENFORCED}, so the API refuses such objects; {network_policy.FIX}"
CAUSES = {
    "dns:": f"a firewall drops UDP port {layout.VXLAN_PORT} or forwarded packets, or CoreDNS is down",
    "connect:": f"a firewall drops UDP port {layout.VXLAN_PORT} or forwarded packets, or kube-proxy is not working",
    "transfer:": "large packets are lost: the network carries less than the MTU of the nodes' links",
}


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, list[str]]:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        warnings = smoke_test(api, arguments)
        if warnings == [REFUSED]:
            refuse_own_policies(api, arguments)
    with Shell(roster.etcd_members(arguments["owner"])[0], secrets) as shell:
        shell.connect().agent("etcd-check", arguments=arguments["etcd"])
    return {"warnings": [*warnings, *_endpoint_warnings(arguments["endpoint"], arguments["ca"])]}


def smoke_test(api: Api, arguments: dict[str, Any]) -> list[str]:
    """Returns warnings. On a network of the user's own, the API then refuses policies unless one held."""
    unproven, enforced = nodes.awaits_network(api, arguments), False
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while not unproven:
        try:
            enforced = prove(api, arguments)
            break
        except Diagnosis as found:
            catching_up = "no such host" in found.evidence or snapshot.ordered()
            if not catching_up or time.monotonic() > deadline:
                raise
    if arguments["policy"] == "probed":
        for manifest in network_policy.refusal():
            if enforced:
                api.delete(path_of(manifest))
            else:
                api.apply(manifest)
    return [*([UNPROVEN] if unproven else []), *([] if enforced else [REFUSED])]


def refuse_own_policies(api: Api, arguments: dict[str, Any]) -> None:
    """The add-ons of a new cluster come before the API's refusal, since one of them may be the enforcer."""
    own = [
        f"{metadata['namespace']}/{metadata['name']}"
        for metadata in (each["metadata"] for each in api.get(network_policy.POLICIES)["items"])
        if metadata.get("annotations", {}).get("meta.helm.sh/release-name") in arguments["charts"]
        or any(each["manager"] == FIELD_MANAGER for each in metadata.get("managedFields", ()))
    ]
    if own:
        raise Diagnosis(
            arguments["name"],
            "policy-not-enforced",
            "its add-ons have NetworkPolicies that protect nothing",
            cause=network_policy.NOT_ENFORCED,
            fix="install a pod network that enforces policies, or take them out of `addons` and delete them; "
            "then run `pulumi up` again",
            evidence="\n".join(own),
        )


def prove(api: Api, arguments: dict[str, Any]) -> bool:
    """Returns whether a NetworkPolicy held."""
    newest_first = sorted(
        _ready_nodes(api, arguments["nodes"]), key=lambda node: node["metadata"]["creationTimestamp"], reverse=True
    )
    names = [node["metadata"]["name"] for node in newest_first]
    # The newest node is the least proven; the client runs on a controller, so that no other worker runs anything.
    server = min(names, key=lambda name: name in arguments["controllers"])
    client = next((name for name in arguments["controllers"] if name != server), server)
    _clear(api)
    name = f"proof-{random.token_hex(3)}"
    objects = proof.objects(name, arguments["image"], arguments["domain"], server, client)
    try:
        if (status := _exit_status(api, objects)) not in (0, proof.NOT_DENIED):
            story = "\n".join(pod_story(api, layout.NAMESPACE, f"{name}-{part}") for part in ("server", "client"))
            serving = nodes.is_ready(api.get(f"{BASE}/pods/{name}-server"))
            cause = next((cause for sign, cause in CAUSES.items() if serving and f"\n{sign}" in story), "")
            raise Diagnosis(
                client,
                "pod-network" if cause else "pod-not-running",
                f"a pod here could not fetch from a Service on {server}",
                cause=cause,
                fix="fix that, then run `pulumi up` again",
                evidence=story,
            )
        if status == proof.NOT_DENIED and arguments["policy"] != "probed":
            raise Diagnosis(
                server,
                "policy-not-enforced",
                "a pod here answers a client that a NetworkPolicy denies",
                cause="the enforcer on this node is failing, or bridged packets bypass the firewall",
                fix="fix what `kubewright doctor` or the pod network's own log names, then run `pulumi up` again",
            )
        return status == 0
    finally:
        _clear(api)


def _exit_status(api: Api, objects: list[Manifest]) -> int | None:
    """Of the pod that is the last of them, or None if it never ran to its end."""

    def ended() -> dict[str, int] | None:
        status = api.get(path_of(objects[-1]))["status"]
        # The phase follows seconds later, once the kubelet has taken the sandbox down.
        ends = [each["state"].get("terminated") for each in status.get("containerStatuses", [])]
        return next(filter(None, ends), {"exitCode": 1} if status["phase"] == "Failed" else None)

    for manifest in objects:
        api.apply(manifest)
    return (until(90, ended) or {}).get("exitCode")


def _ready_nodes(api: Api, wanted: list[str]) -> list[Any]:
    ready: dict[str, Any] = {}

    def all_ready() -> bool:
        ready.clear()
        ready.update(
            {node["metadata"]["name"]: node for node in api.get("/api/v1/nodes")["items"] if nodes.is_ready(node)}
        )
        return set(wanted) <= set(ready)

    if not until(25, all_ready):
        missing = [name for name in wanted if name not in ready]
        fix = "run `kubewright doctor`; start it, replace it, or take it out of the cluster file"
        raise Diagnosis(missing[0], "node-not-ready", f"not Ready: {', '.join(missing[:10])}", fix=fix)
    return [ready[name] for name in wanted]


def _clear(api: Api) -> None:
    policies = f"/apis/networking.k8s.io/v1/namespaces/{layout.NAMESPACE}/networkpolicies"
    for collection in (f"{BASE}/pods", f"{BASE}/services", policies):
        api.delete(f"{collection}?labelSelector={proof.LABEL}")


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
