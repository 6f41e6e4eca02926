"""NetworkPolicy on a default cluster, with real packets."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubewright.base.diagnosis import Diagnosis
from kubewright.live import policies
from kubewright.remote.api import path_of
from kubewright.render import network_policy
from kubewright.steps import smoke_test
from tests.support import checks
from tests.support.stack import eventually

NFT = "/opt/kubewright/bin/nft"
SHOP, OTHER = "policy-shop", "policy-other"
DB = {"matchLabels": {"app": "db"}}


def pod(namespace, name, app, node):
    manifest = checks.pod(name, "serve", ":8080", ":8081", node=node)
    manifest["metadata"] |= {"namespace": namespace, "labels": {"app": app}}
    manifest["spec"]["containers"][0]["ports"] = [{"name": "web", "containerPort": 8080}]
    manifest["spec"]["automountServiceAccountToken"] = False
    return manifest


def policy(name, selector, **spec):
    metadata = {"name": name, "namespace": SHOP}
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    return {**kind, "metadata": metadata, "spec": {"podSelector": selector, **spec}}


@pytest.fixture(scope="module")
def pods(stack):
    """`db`, `near` and `stranger` share the worker's bridge. `far` and `guest` are on the controller."""
    [controller], [worker] = stack.nodes("control-plane"), stack.nodes("worker")
    manifests = [
        pod(SHOP, "db", "db", worker),
        pod(SHOP, "near", "web", worker),
        pod(SHOP, "stranger", "other", worker),
        pod(SHOP, "far", "web", controller),
        pod(OTHER, "guest", "web", controller),
    ]
    homes = {each["metadata"]["name"]: each["metadata"]["namespace"] for each in manifests}
    service = checks.web("db", {})[1]
    service["metadata"]["namespace"] = SHOP
    stack.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in (SHOP, OTHER)))
    try:
        eventually(lambda: stack.apply(service, *manifests) or True, 30)  # Once the ServiceAccounts are there.
        urls = {"service": f"http://{stack.get('service/db', '-n', SHOP)['spec']['clusterIP']}", "name": "http://db"}
        for namespace in (SHOP, OTHER):
            stack.kubectl("wait", "--for=condition=Ready", "pods", "--all", "-n", namespace, "--timeout=90s")
            for each in stack.get("pods", "-n", namespace)["items"]:
                name, address = each["metadata"]["name"], each["status"]["podIP"]
                urls |= {name: f"http://{address}:8080", f"{name}:8081": f"http://{address}:8081"}
        urls |= {
            role: f"http://{stack.address(stack.nodes(role)[0])}:10256/healthz" for role in ("worker", "control-plane")
        }

        def answers(way):
            client, target = way.split(" > ")
            command = [
                "kubectl",
                "exec",
                "-n",
                homes.get(client, SHOP),
                client,
                "--",
                "/probe",
                "get",
                urls[target],
                "0.01",
            ]
            done = stack.run(*command, check=False)
            assert not done.returncode or "timeout" in done.stdout, done.stdout
            return not done.returncode

        def expect(allowed, denied=()):
            def as_expected():
                with ThreadPoolExecutor(8) as pool:
                    ways = [*allowed, *denied]
                    assert [way for way, found in zip(ways, pool.map(answers, ways), strict=True) if found] == [
                        *allowed
                    ]
                return True

            eventually(as_expected, 40)

        yield SimpleNamespace(expect=expect, urls=urls, controller=controller, worker=worker)
    finally:
        stack.kubectl("delete", "namespace", SHOP, OTHER, "--wait=false")


@pytest.fixture(autouse=True)
def no_policy_stays(stack, pods):
    yield
    stack.kubectl("delete", "networkpolicies", "--all", "-n", SHOP)


def test_ingress_by_pod_namespace_and_port(stack, pods):
    web = {"podSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}}
    other = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": OTHER}}}
    rules = [{"from": [web], "ports": [{"port": "web"}]}, {"from": [other], "ports": [{"port": 8081, "endPort": 8090}]}]
    stack.apply(policy("db", DB, ingress=rules))
    pods.expect(
        ["near > db", "far > db", "near > service", "far > name", "guest > db:8081", "db > service", "db > stranger"],
        ["stranger > db", "stranger > service", "guest > db", "near > db:8081", "far > db:8081"],
    )
    # The kubelet's probes come from there.
    assert stack.ssh(pods.worker, f"curl -sm 5 {pods.urls['db:8081']}") == "db\n"


def test_egress_to_pods_blocks_and_the_pods_own_node(stack, pods):
    block = {"ipBlock": {"cidr": "0.0.0.0/0", "except": [f"{stack.address(pods.worker)}/32"]}}
    rules = [
        {"to": [{"podSelector": DB}], "ports": [{"port": "web"}]},
        {"to": [block], "ports": [{"port": 10256}]},
        {"to": [{"namespaceSelector": {}}], "ports": [{"protocol": "UDP", "port": 53}]},
    ]
    stack.apply(policy("web", {"matchLabels": {"app": "web"}}, policyTypes=["Egress"], egress=rules))
    pods.expect(
        [
            "near > name",
            "far > service",
            "near > control-plane",
            "far > control-plane",
            "stranger > near",
            "db > worker",
        ],
        ["near > db:8081", "near > stranger", "far > guest", "near > worker", "far > worker"],
    )


def test_rules_hold_and_a_new_pod_is_cut_off_while_nothing_compiles(stack, pods):
    stack.apply(policy("db", DB, ingress=[{"from": [{"podSelector": {"matchLabels": {"app": "web"}}}]}]))
    pods.expect(["near > db"], ["stranger > db"])
    stack.ssh(pods.controller, f"systemctl stop {network_policy.COMPILER}")
    try:
        stack.kubectl("delete", "configmap", "-n", "kubewright-system", policies.COMPILED.rpartition("/")[2])
        stack.ssh(pods.worker, f"{NFT} delete table ip kubewright-policy; systemctl restart {network_policy.ENFORCER}")
        stack.apply(pod(SHOP, "late", "web", pods.worker))
        stack.kubectl("wait", "--for=condition=Ready", "pod/late", "-n", SHOP, "--timeout=60s")
        pods.expect(["near > db"], ["stranger > db", "late > stranger"])
        stack.apply(pod("default", "free", "web", pods.worker))
        stack.kubectl("wait", "--for=condition=Ready", "pod/free", "--timeout=60s")
        address = stack.get("pod/free")["status"]["podIP"]
        eventually(lambda: address in stack.ssh(pods.worker, f"{NFT} list chain ip kubewright-policy egress-rules"), 20)
        stack.kubectl("delete", "pod/free", "--wait=false")
    finally:
        stack.ssh(pods.controller, f"systemctl start {network_policy.COMPILER}")
    pods.expect(["late > stranger", "late > db"])
    with stack.live() as cluster, cluster.api() as api:
        assert not list(policies.problems(cluster, api))
    stack.kubectl("delete", "networkpolicy/db", "pod/late", "-n", SHOP, "--wait=false")
    eventually(lambda: "kubewright-policy" not in stack.ssh(pods.worker, f"{NFT} list tables"), 20)


def test_a_node_may_read_the_compiled_policies_and_no_more(stack, pods):
    def may(*what):
        node = [f"--as=system:node:{pods.worker}", "--as-group=system:nodes"]
        return stack.run("kubectl", "auth", "can-i", *what, *node, check=False).returncode == 0

    compiled = f"configmaps/{policies.COMPILED.rpartition('/')[2]}"
    assert may("watch", compiled, "-n", "kubewright-system")
    assert not may("update", compiled, "-n", "kubewright-system")
    assert not may("list", "configmaps", "-n", "kubewright-system") and not may("list", "pods", "-A")


@pytest.mark.soak
def test_where_the_smoke_test_finds_no_enforcer_policies_are_refused_until_it_does(stack, pods):
    def refusal(manifest):
        return stack.run("kubectl", "apply", "--dry-run=server", "-f", "-", stdin=json.dumps(manifest), check=False)

    with stack.live() as cluster, cluster.api() as api:
        recorded = cluster.prior.smoke_test
        probed = replace(recorded, policy="probed")
        stack.apply(policy("early", DB))
        stack.ssh(pods.worker, f"systemctl disable --now {network_policy.ENFORCER}")
        try:
            with pytest.raises(Diagnosis, match="policy-not-enforced"):
                smoke_test.check(api, recorded)
            assert smoke_test.check(api, probed) == [smoke_test.REFUSED]
            smoke_test.refuse_own_policies(api, replace(probed, charts=("shop",)))
            stack.kubectl("annotate", "-n", SHOP, "networkpolicy/early", "meta.helm.sh/release-name=shop")
            with pytest.raises(Diagnosis, match=f"(?s)protect nothing.*{SHOP}/early"):
                smoke_test.refuse_own_policies(api, replace(probed, charts=("shop",)))
            eventually(lambda: "would protect nothing" in refusal(policy("late", DB)).stdout, 20)
            assert not refusal(policy("early", DB)).returncode and refusal(policy("early", {})).returncode
            [found] = policies.problems(cluster, api)
            assert "[policy-not-enforced]" in str(found) and f"{SHOP}/early" in str(found)
            stack.ssh(pods.worker, f"systemctl enable --now {network_policy.ENFORCER}")
            assert smoke_test.check(api, probed) == []
            eventually(lambda: not refusal(policy("late", DB)).returncode, 20)
        finally:
            stack.ssh(pods.worker, f"systemctl enable --now {network_policy.ENFORCER}")
            for manifest in network_policy.refusal():
                api.delete(path_of(manifest))
    assert "enforces policies" in stack.kubewright("smoke-test").stdout
