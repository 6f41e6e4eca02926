"""What the floor and kubeadm share: the machines that kubewright built, and the same smoke test at the end."""

import http.client
import json
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.site import Site
from kubewright.base import layout
from kubewright.catalog import versions
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.nodes import is_ready
from kubewright.remote.shell import Shell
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


class DirectApi(Api):
    """Over HTTPS from this machine."""

    def __init__(self, address: str, ca: Path, certificate: Path, key: Path) -> None:
        self.shell = cast(Shell, SimpleNamespace(name=address))
        self._address, self._tls = address, ssl.create_default_context(cafile=ca)
        self._tls.load_cert_chain(certificate, key)

    def request(self, method: str, path: str, body: Any = None, kind: str = "application/json") -> tuple[int, str]:
        connection = http.client.HTTPSConnection(self._address, layout.API_PORT, timeout=30, context=self._tls)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), {"Content-Type": kind})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        except (OSError, http.client.HTTPException) as error:
            return 0, str(error)
        finally:
            connection.close()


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


def await_nodes(api: Api, stack: Stack) -> None:
    wait("the nodes", lambda: sum(map(is_ready, api.get("/api/v1/nodes")["items"])) == len(stack.nodes()))


def test(api: Api, stack: Stack) -> None:
    deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
    wait("CoreDNS", lambda: api.get(deployment)["status"].get("availableReplicas") == 2)
    image = versions.image_name(versions.artifact("probe-image", ""))
    ends = stack.nodes("worker")[-1], stack.nodes("control-plane")[0]
    _, service, server, client = smoke_test.objects("baseline", image, "cluster.local", *ends)
    # Without the NetworkPolicy, which kubeadm's cluster would not enforce.
    [container] = client["spec"]["containers"]
    container["args"] = ["get", *container["args"][2:]]
    for manifest in (service, server, client):
        api.apply(manifest)

    def fetched() -> bool:
        states = (each["state"] for each in api.get(path_of(client))["status"].get("containerStatuses", ()))
        return any(state.get("terminated", {}).get("exitCode") == 0 for state in states)

    wait("the smoke test", fetched)
