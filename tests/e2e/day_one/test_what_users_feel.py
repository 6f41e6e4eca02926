"""What `doctor` and a drain say of trouble that is in the API and on no machine."""

import json

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes
from tests.support import checks
from tests.support.stack import eventually

WORKER, SYSTEM = "day-workers-1", "--namespace=kube-system"


def findings(stack):
    return json.loads(stack.kubewright("doctor", "--json", check=False).stdout)


def webhook(kind, client, policy):
    """For a kind that nothing else writes."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]}
    hook = {"name": "dead.example.org", "clientConfig": client, "failurePolicy": policy, "rules": [rule]}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": f"{kind}WebhookConfiguration",
        "metadata": {"name": "dead"},
        "webhooks": [hook | {"sideEffects": "None", "admissionReviewVersions": ["v1"]}],
    }


def test_doctor_names_each_trouble_and_its_fixes_work(stack):
    planted = [
        webhook("Validating", {"service": {"namespace": "default", "name": "nobody"}}, "Fail"),
        webhook("Mutating", {"url": "https://127.0.0.1:9/"}, "Ignore"),
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stray"}},
        checks.pod("crashing", "no-such-verb", node=WORKER),
        checks.pod("imageless", "sleep", node=WORKER, image="kubewright.invalid/absent:1"),
    ]
    planted[-1]["spec"]["containers"][0]["imagePullPolicy"] = "Never"
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": planted})
    try:
        stack.kubectl("apply", SYSTEM, "-f", "-", stdin=listed)
        stack.kubectl("scale", SYSTEM, "deployment/metrics-server", "--replicas=0")
        stack.kubectl("delete", SYSTEM, "deployment/coredns")
        cordon = {"metadata": {"annotations": {nodes.CORDONED: "true"}}, "spec": {"unschedulable": True}}
        stack.kubectl("patch", "node", WORKER, "--patch", json.dumps(cordon))
        expected = ["apiservice-unavailable", "dns-down", "node-cordoned", "node-not-in-state"]
        expected += ["pod-cannot-start", "pod-restarting", "webhook-dead", "webhook-dead"]

        def all_named():
            found = findings(stack)
            assert sorted(each["code"] for each in found) == expected, found
            return "\n".join(each["report"] for each in found)

        said = eventually(all_named, 60)
        assert "it blocks the requests that it matches (podtemplates)" in said and "it blocks nothing" in said
        assert "`pulumi up --replace '**/dns'`" in said
    finally:
        stack.kubectl("delete", SYSTEM, "--ignore-not-found", "--wait=false", "-f", "-", stdin=listed)
        stack.kubewright("repair", WORKER)
        stack.kubectl("scale", SYSTEM, "deployment/metrics-server", "--replicas=1")
        stack.up("--replace", "**/dns")
        stack.kubectl("wait", "--for=condition=Available", "apiservice/v1beta1.metrics.k8s.io", "--timeout=90s")
    assert findings(stack) == []


def test_a_drain_stops_at_a_pod_with_two_budgets_which_the_api_would_not_evict(stack):
    pod = checks.pod("twice", "sleep", node=WORKER)
    pod["metadata"]["labels"] = {"app": "twice"}
    head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    selectors = {"all": {}, "by-label": {"matchLabels": {"app": "twice"}}, "none": None}
    stack.apply(pod, *(head | {"metadata": {"name": name}, "spec": {"selector": it}} for name, it in selectors.items()))
    try:
        stack.kubectl("wait", "--for=condition=Ready", "pod/twice", "--timeout=90s")
        with stack.live() as cluster, cluster.api() as api:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "twice"}}
            answer = api.request("POST", "/api/v1/namespaces/default/pods/twice/eviction", eviction)[1]
            assert "more than one PodDisruptionBudget" in answer
            with pytest.raises(Diagnosis, match=r"the pod default/twice has the budgets all, by-label[ ;]"):
                nodes.drain(api, WORKER, 60)
            assert not api.get(nodes.node_path(WORKER))["spec"].get("unschedulable")
    finally:
        stack.kubectl("delete", "pod/twice", *(f"pdb/{name}" for name in selectors))
