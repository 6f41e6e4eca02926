"""What `doctor` finds in the API."""

import contextlib
import datetime
import socket
import subprocess
from types import SimpleNamespace

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import doctor
from kubewright.remote import nodes, shell
from kubewright.steps import inventory
from tests.support.fake_api import FakeApi, node

NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/kube-system/pods"
DNS, COREDNS = (
    "/api/v1/namespaces/kube-system/services/kube-dns",
    "/apis/apps/v1/namespaces/kube-system/deployments/coredns",
)
DNS_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
HOOK, HOOK_SLICES = "/api/v1/namespaces/a/services/hook", "/apis/discovery.k8s.io/v1/namespaces/a/endpointslices"
API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
METRICS_DOWN = {
    "metadata": {"name": "v1beta1.metrics.k8s.io"},
    "spec": {"service": {"namespace": "kube-system", "name": "metrics-server"}},
    "status": {"conditions": [{"type": "Available", "status": "False", "message": "no endpoints"}]},
}


def service(namespace, name, port, **spec):
    return {"metadata": {"namespace": namespace, "name": name}, "spec": {"ports": [{"port": port}], **spec}}


def slices(*ready):
    return [{"ports": [{"name": ""}], "endpoints": [{"conditions": {"ready": each}} for each in ready] or None}]


def entry(name):
    return {"metadata": {"name": name}, "data": {nodes.DISK_ID: "d"}}


HEALTHY = {
    NODES: [node("w"), node("x")],
    inventory.ENTRIES: [entry("w"), entry("x")],
    DNS: service("kube-system", "kube-dns", 53),
    DNS_SLICES: slices(False, True),
    COREDNS: {"spec": {"replicas": 2}},
}


def reach(name, *servers):
    """The real script, on this machine."""
    said = subprocess.run(["sh", shell.SCRIPTS / name, *servers], capture_output=True, text=True, check=True).stdout
    return [tuple(line.removeprefix(shell.LINE_PREFIX).split("=", 1)) for line in said.splitlines()]


@pytest.fixture
def found(monkeypatch):
    def find(changes, network=None, meanwhile=None, machines=None):
        api = FakeApi(HEALTHY | changes)
        api.shell.script = reach
        monkeypatch.setattr(doctor, "time", SimpleNamespace(sleep=lambda _: api.held.update(meanwhile or {})))
        joined = {"w": SimpleNamespace(join=SimpleNamespace(network=network))}
        cluster = SimpleNamespace(
            name="c",
            targets=dict.fromkeys("wx"),
            role=lambda _: "worker",
            prior=SimpleNamespace(hosts_not_cleaned=[], nodes=joined, update=None, published=None, pool_stacks={}),
            on_every_machine=lambda _: machines or {},
            servers=[],
            login=None,
            id="i",
            api=lambda: contextlib.nullcontext(api),
        )
        findings = doctor.findings(cluster)
        assert api.methods == {"GET"}
        return findings

    return find


def codes(findings):
    return [(each["node"], each["code"]) for each in findings]


def test_a_healthy_cluster_has_no_finding(found):
    assert found({}) == []


def test_a_machine_that_cannot_be_examined_is_named(found):
    machines = {"w": Failure("it broke"), "x": Diagnosis("x", "ssh-unreachable", "it is off", fix="start it")}
    assert codes(found({}, machines=machines)) == [("w", "step-failed"), ("x", "ssh-unreachable")]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({DNS_SLICES: slices(), COREDNS: {"spec": {"replicas": 0}}}, "scale deployment coredns"),
        ({DNS_SLICES: slices(), COREDNS: (404, "")}, "the Deployment coredns was deleted"),
        ({DNS: (404, "")}, "kube-dns does not exist"),
        ({DNS_SLICES: slices(False, False)}, "pods are not ready"),
    ],
)
def test_dns_without_a_ready_endpoint(found, changes, said):
    [finding] = found(changes)
    assert finding["code"] == "dns-down" and said in finding["report"]


def test_what_passes_in_a_moment_is_no_finding(found):
    assert found({DNS_SLICES: slices(False)}, meanwhile=HEALTHY) == []


def test_an_api_service_that_is_not_available(found):
    up = METRICS_DOWN | {"status": {"conditions": [{"type": "Available", "status": "True"}]}}
    [finding] = found({API_SERVICES: [up, METRICS_DOWN]})
    assert finding["code"] == "apiservice-unavailable" and "kube-system/metrics-server" in finding["report"]


def webhook(kind, client, policy="Fail"):
    if kind == "conversion":
        spec = {"versions": [{}, {}], "conversion": {"webhook": {"clientConfig": client}}}
        return {DEFINITIONS: [{"metadata": {"name": "mine"}, "spec": spec}]}
    hook = {"name": "h", "clientConfig": client, "failurePolicy": policy, "rules": [{"resources": ["pods"]}]}
    path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
    return {path: [{"metadata": {"name": "mine"}, "webhooks": [hook]}, {"metadata": {"name": "empty"}}]}


def at_service(port=443):
    return {"service": {"namespace": "a", "name": "hook", "port": port}}


@pytest.mark.parametrize("kind", ["validating", "mutating", "conversion"])
@pytest.mark.parametrize(
    ("behind", "cause"),
    [
        ({}, "does not exist"),
        ({HOOK: service("a", "hook", 443), HOOK_SLICES: slices(False)}, "has no ready endpoint"),
        ({HOOK: service("a", "hook", 80), HOOK_SLICES: slices(True)}, "has no port 443"),
        ({HOOK: service("a", "hook", 443, clusterIP="None"), HOOK_SLICES: slices(True)}, "is headless"),
    ],
)
def test_a_webhook_whose_service_cannot_answer(found, kind, behind, cause):
    [finding] = found(webhook(kind, at_service()) | behind)
    assert finding["code"] == "webhook-dead"
    assert f"the Service a/hook {cause}" in finding["report"] and "it blocks nothing" not in finding["report"]


def test_a_dead_webhook_that_is_ignored_blocks_nothing(found):
    [finding] = found(webhook("mutating", at_service(), "Ignore"))
    assert "it blocks nothing" in finding["report"]


def bound_to(address):
    try:
        server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        server.bind((address, 0))
    except OSError:
        pytest.skip(f"this machine has no {address}")
    return server


@pytest.mark.parametrize("way", ["url", "clusterIP", "externalName"])
@pytest.mark.parametrize(("address", "host"), [("127.0.0.1", "127.0.0.1"), ("::1", "[::1]")])
def test_a_controller_must_be_able_to_connect_to_a_webhook(found, way, address, host):
    with bound_to(address) as server:
        port = server.getsockname()[1]
        held = webhook("validating", {"url": f"https://{host}:{port}/x"} if way == "url" else at_service(port))
        held |= {HOOK: service("a", "hook", port, **{way: address}), HOOK_SLICES: slices(way == "clusterIP")}
        [finding] = found(held)
        assert f"{host}:{port}: Connection refused" in finding["report"]
        server.listen()
        assert found(held) == []


def test_each_node_that_the_state_lacks_is_named_once(found):
    changes = {NODES: [*map(node, ("w", "x", "joined", "stray"))], inventory.ENTRIES: [entry("joined"), entry("gone")]}
    expected = [("gone", "state-outdated"), ("joined", "state-outdated"), ("stray", "node-not-in-state")]
    assert codes(found(changes)) == expected


@pytest.mark.parametrize("condition", ["MemoryPressure", "DiskPressure", "PIDPressure"])
def test_a_node_under_pressure(found, condition):
    [finding] = found({NODES: [node("w", **{condition: "True"}), node("x", **{condition: "False"})]})
    assert codes([finding]) == [("w", "node-pressure")] and condition in finding["report"]


def test_only_a_cordon_of_kubewrights_is_a_finding(found):
    cordoned = {"unschedulable": True}
    listed = [node("w", cordoned, {nodes.CORDONED: "true"}), node("x", cordoned)]
    assert codes(found({NODES: listed})) == [("w", "node-cordoned")]


def ago(seconds):
    return (datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds)).isoformat()


def pod(state=None, restarts=0, last=None, on="w", age=5, **status):
    container = {"name": "main", "restartCount": restarts, "state": state, "lastState": {"terminated": last}}
    metadata = {"name": f"p-{on}", "namespace": "kube-system", "creationTimestamp": ago(age)}
    return {
        "metadata": metadata | {"ownerReferences": [{"uid": "one"}]},
        "spec": {"nodeName": on} if on else {},
        "status": {"phase": "Running", "containerStatuses": [container] if state else [], **status},
    }


def waiting(reason):
    return {"waiting": {"reason": reason}}


def rerun(restarts, lasted, since, reason="OOMKilled"):
    last = {"reason": reason, "exitCode": 137, "startedAt": ago(since + lasted), "finishedAt": ago(since)}
    return pod({"running": {"startedAt": ago(since)}}, restarts, last)


UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}


@pytest.mark.parametrize("path", [PODS, "/api/v1/namespaces/kubewright-system/pods"])
@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: pod(waiting("CrashLoopBackOff"), 2), "pod-restarting"),
        (lambda: pod({"terminated": {"exitCode": 1}}, 1), "pod-restarting"),
        (lambda: rerun(5, lasted=200, since=100), "pod-restarting"),
        (lambda: rerun(5, lasted=2, since=100), None),
        (lambda: rerun(5, lasted=9000, since=100), None),
        (lambda: rerun(1, lasted=200, since=100), None),
        (lambda: rerun(5, lasted=200, since=100, reason="Unknown"), None),
        (lambda: pod(waiting("ImagePullBackOff"), phase="Pending"), "pod-cannot-start"),
        (lambda: pod(waiting("CreateContainerConfigError"), phase="Pending"), "pod-cannot-start"),
        (lambda: pod(on=None, phase="Pending", conditions=[UNSCHEDULABLE]), "pod-cannot-start"),
        (lambda: pod(waiting("ContainerCreating"), phase="Pending", age=300), "pod-cannot-start"),
        (lambda: pod(waiting("ContainerCreating"), phase="Pending"), None),
        (lambda: pod({"terminated": {"exitCode": 1}}, 1, phase="Failed"), None),
    ],
)
def test_a_system_pod(found, path, make, code):
    assert [each["code"] for each in found({path: [make()]})] == ([code] if code else [])


def test_a_workloads_pods_are_one_finding_and_a_dead_nodes_are_none(found):
    crashing = {PODS: [pod(waiting("CrashLoopBackOff"), 2, on=name) for name in "wx"]}
    [finding] = found(crashing)
    assert "like 1 more" in finding["report"]
    dead = {NODES: [node(name, Ready="Unknown") for name in "wx"]}
    assert codes(found(crashing | dead)) == [("w", "node-not-ready"), ("x", "node-not-ready")]


def test_until_the_user_brings_a_network_only_the_nodes_are_named(found):
    held = {NODES: [node(name, Ready="False") for name in "wx"], DNS_SLICES: slices(), API_SERVICES: [METRICS_DOWN]}
    held[PODS] = [pod(on=None, phase="Pending", conditions=[UNSCHEDULABLE])]
    assert {each["code"] for each in found(held, "optional")} == {"node-not-ready"}
    assert {"dns-down", "apiservice-unavailable", "pod-cannot-start"} < {each["code"] for each in found(held)}


def test_a_request_that_fails_is_named_once_and_hides_no_other_finding(found):
    held = {NODES: (403, "forbidden"), **webhook("validating", at_service())}
    assert [each["code"] for each in found(held)] == ["api-refused", "webhook-dead"]
