"""A cluster of one node, and then a pool for each way in which a join goes wrong."""

import json
import re
import subprocess
import threading

import pytest

from kubewright.backends.local.site import Site
from kubewright.base.layout import LOCAL_HOST
from tests.lab import images
from tests.support import checks, servers
from tests.support.stack import SECRET, eventually

pytestmark = pytest.mark.soak
ALL = "solo-all-1"
NFT = "/opt/kubewright/bin/nft"


def firewall(hook, rule, kind="filter"):
    return (
        f"{NFT} 'add table ip t; add chain ip t c {{ type {kind} hook {hook} priority -90; }}; add rule ip t c {rule}'"
    )


@pytest.fixture(scope="module")
def stack(new_stack):
    stack = new_stack("solo", {"local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}})
    stack.up()
    return stack


def test_a_cluster_of_one_node_runs_pods(stack):
    assert "taints" not in stack.get("node", ALL)["spec"]
    checks.service_answers(stack, ALL, ALL)


@pytest.fixture(scope="module")
def messages(stack, tmp_path_factory):
    """What one run says of each broken pool."""
    here = str(Site.named("solo").network[LOCAL_HOST])
    drop_in = "/etc/systemd/system/kubelet.service.d"
    with servers.openid_provider(tmp_path_factory.mktemp("inspector"), here) as (inspector, _):
        broken = {
            "kubelet": {"kubelet": {"kubeReserved": {"memory": "900Ti"}}},
            "blocked": {"before_join": firewall("input", "tcp sport 6443 drop")},
            "inspected": {"before_join": firewall("output", f"tcp dport 6443 dnat to {inspector[8:]}", "nat")},
            "token": {"before_join": "touch /root/waiting; until [ -e /root/revoked ]; do sleep 0.2; done"},
            "renamed": {
                "before_join": f"mkdir -p {drop_in}\n"
                "(printf '[Service]\\nExecStart=\\n'; "
                "sed -n '/^ExecStart/,/[^\\\\]$/p' /etc/systemd/system/kubelet.service"
                f" | sed s/solo-renamed-1/other/) >{drop_in}/name.conf\nsystemctl daemon-reload"
            },
            "script": {"before_join": "echo the licence server says no; exit 3"},
            "unwritable": {"files": [{"path": "/config-drive/motd", "content": "on a read-only file system"}]},
            "silent": {"image": str(images.flatcar_like()), "image_format": "cloud-init", "boot_seconds": 20},
        }
        stack.cluster["pools"]["all"]["schedulable"] = True
        stack.cluster["pools"] |= {name: {"role": "worker", "count": 1, **pool} for name, pool in broken.items()}
        stack.write(stack.cluster)
        threading.Thread(target=revoke_token, args=[stack, "solo-token-1"], daemon=True).start()
        said = stack.pulumi("up", "--yes", "--skip-preview", "--continue-on-error", check=False).stdout
    assert not SECRET.search(said) and "Traceback" not in said, said
    diagnostics = said.partition("Diagnostics:")[2]
    found = re.findall(r"\(cluster/solo-(\w+)-1/\w+\):\n(.*?)\n\n(?=  \w+:|\w)", diagnostics, re.DOTALL)
    return dict(found)


def revoke_token(stack, node):
    container = stack.machine(node)
    eventually((container.disk / "root/waiting").exists, 600)
    token = stack.get("-n", "kubewright-system", "configmap", node)["data"]["tokenID"]
    stack.kubectl("delete", "-n", "kube-system", f"secret/bootstrap-token-{token}")
    process = json.loads((container.directory / "process.json").read_text())["pid"]
    subprocess.run(["touch", f"/proc/{process}/root/run/machine/root/root/revoked"], check=True)


@pytest.mark.parametrize(
    ("pool", "code", "telling"),
    [
        ("kubelet", "unit-not-running", "reservation"),
        ("blocked", "api-unreachable", ":6443 get no answer: a firewall or security group drops them"),
        ("inspected", "tls-refused", "a proxy is in the way"),
        ("token", "token-refused", "refuses this node's credential"),
        ("renamed", "csr-wrong-name", "as system:node:other, not as system:node:solo-renamed-1"),
        ("script", "before-join-failed", "the licence server says no"),
        ("unwritable", "write-failed", "cannot write /config-drive/motd"),
        ("silent", "ssh-unreachable", "console: "),
    ],
)
def test_a_failed_join_names_its_cause_in_twenty_lines(messages, pool, code, telling):
    message = messages[pool]
    print(message)
    assert re.search(rf"solo-{pool}-1: .*\[{code}\]", message)
    assert telling in message
    assert "What to do: " in message and "Full log: " in message
    assert len(message.splitlines()) <= 20


def test_a_network_that_loses_full_size_packets_fails_the_smoke_test_and_broken_pools_leave_no_trace(stack, messages):
    lossy = {"role": "worker", "count": 1, "before_join": firewall("output", "udp dport 8472 meta length > 1400 drop")}
    stack.cluster["pools"] = {"all": stack.cluster["pools"]["all"], "lossy": lossy}
    said = stack.refused("up")
    assert "[pod-network]" in said and "large packets are lost" in said

    del stack.cluster["pools"]["lossy"]
    stack.up()
    assert [node["metadata"]["name"] for node in stack.get("nodes")["items"]] == [ALL]
    assert len(Site.named("solo").machines()) == 1
