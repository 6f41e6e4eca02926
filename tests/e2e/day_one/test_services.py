"""No restart of kube-proxy leaves a Service dead, and a node from which one is dead is not called healthy."""

import json

import pytest

from tests.support.stack import eventually

API, DNS = "default/kubernetes/", "kube-system/kube-dns/tcp/dns-tcp"


@pytest.fixture
def worker(stack):
    (name,) = stack.nodes("worker")
    yield name
    if not connects(stack, name, "default", "kubernetes", 443):
        stack.ssh(name, "/opt/kubewright/bin/nft delete table ip kube-proxy; systemctl restart kube-proxy")


def emptying(service):
    """What kube-proxy does to an endpoint that has gone. Here the endpoint is back before kube-proxy has seen it."""
    return f"""
    PATH=$PATH:/opt/kubewright/bin
    chains=$(nft list chains ip | grep -o 'endpoint-[A-Z0-9]*-{service}[^ ]*')
    for chain in $chains; do nft flush chain ip kube-proxy "$chain"; done
    """


def connecting(stack, namespace, service, port):
    address = stack.get(f"service/{service}", "-n", namespace)["spec"]["clusterIP"]
    return f"timeout 2 bash -c ': </dev/tcp/{address}/{port}'"


def connects(stack, node, *service):
    return "yes" in stack.ssh(node, f"{connecting(stack, *service)} && echo yes", check=False)


def findings(stack):
    found = json.loads(stack.kubewright("doctor", "--json", check=False).stdout)
    return [(each["node"], each["code"]) for each in found]


@pytest.mark.parametrize("ending", ["systemctl restart kube-proxy", "systemctl kill --signal=KILL kube-proxy"])
def test_a_restart_of_kube_proxy_fills_emptied_chains_while_other_services_answer(stack, worker, ending):
    api, dns = connecting(stack, "default", "kubernetes", 443), connecting(stack, "kube-system", "kube-dns", 53)
    script = f"""
    {emptying(API)}
    if {api}; then echo "it was never dead"; fi
    (until [ -e /run/restarted ]; do {dns} && echo answered || echo lost; sleep 0.02; done) &
    {ending}
    for try in $(seq 20); do if {api}; then echo back; break; fi; sleep 0.5; done
    touch /run/restarted; wait; rm /run/restarted
    """
    assert set(stack.ssh(worker, script).splitlines()) == {"answered", "back"}


def test_doctor_names_a_dead_service_and_repair_brings_it_back(stack, worker):
    stack.ssh(worker, emptying(DNS))
    try:
        assert not connects(stack, worker, "kube-system", "kube-dns", 53)
        assert findings(stack) == [(worker, "services-unreachable")]
    finally:
        stack.kubewright("repair", worker)
    assert connects(stack, worker, "kube-system", "kube-dns", 53)
    eventually(lambda: not findings(stack))
