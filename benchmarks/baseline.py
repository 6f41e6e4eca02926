"""What the floor and kubeadm share: the same smoke test at the end."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.site import Site
from kubewright.base import layout
from kubewright.catalog import versions
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.direct import DirectApi, Kubeconfig
from kubewright.remote.nodes import is_ready
from kubewright.render import smoke_test
from tests.support.stack import Stack

#: Leaves containerd with its images and no container.
STOP = f"""
systemctl stop kubelet
ctr="{layout.BIN}/ctr --namespace k8s.io"
for id in $($ctr containers list --quiet); do
    $ctr tasks delete --force "$id" || true
    $ctr containers delete "$id"
done
"""


@contextlib.contextmanager
def api_at(address: str, ca: str, certificate: str, key: str) -> Iterator[Api]:
    """It need not serve yet."""
    with tempfile.TemporaryDirectory() as folder:
        yield DirectApi(Kubeconfig(f"https://{address}:{layout.API_PORT}", "", ca, certificate, key), Path(folder))


def on_all(nodes: Sequence[str], work: Callable[[str], object]) -> None:
    with ThreadPoolExecutor(len(nodes)) as threads:
        list(threads.map(work, nodes))


def switch_off(stack: Stack, script: str = "") -> None:
    """Leaves each machine off, with no trace of the cluster that it ran but its files."""

    def clear(node: str) -> None:
        container = stack.machine(node)
        stack.ssh(node, STOP + script)
        container.stop()
        for folder in (container.disk / "var/lib/etcd/member", container.directory / "kubelet/pods"):
            if folder.exists():
                remove_tree(folder)

    on_all(stack.nodes(), clear)


def switch_on(stack: Stack) -> None:
    site = Site.named(stack.name)
    assert site
    on_all(stack.nodes(), lambda node: site.start_machine(site.machine(node)))


def wait(what: str, look: Callable[[], object]) -> None:
    if not until(400, look):
        raise RuntimeError(f"waited in vain for {what}")


def test(api: Api, nodes: Sequence[str]) -> None:
    """`nodes` begin with a controller, and end with a worker if there is one."""
    wait("the nodes", lambda: sum(map(is_ready, api.get("/api/v1/nodes")["items"])) == len(nodes))
    deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
    wait("CoreDNS", lambda: api.get(deployment)["status"].get("availableReplicas") == min(len(nodes), 2))
    image = versions.image_name(versions.artifact("probe-image", ""))
    _, service, server, client = smoke_test.objects("baseline", image, "cluster.local", nodes[-1], nodes[0])
    # Without the NetworkPolicy, which kubeadm's cluster would not enforce.
    [container] = client["spec"]["containers"]
    container["args"] = ["get", *container["args"][2:]]
    for manifest in (service, server, client):
        api.apply(manifest)

    def fetched() -> bool:
        states = (each["state"] for each in api.get(path_of(client))["status"].get("containerStatuses", ()))
        return any(state.get("terminated", {}).get("exitCode") == 0 for state in states)

    wait("the smoke test", fetched)
