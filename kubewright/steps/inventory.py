"""The rights that go with a node's entry in the inventory, and the certificates that may act under its name."""

import base64
import hashlib
import re
from typing import Any

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis, state_outdated
from kubewright.base.errors import Failure
from kubewright.remote import nodes
from kubewright.remote.api import Api, path_of
from kubewright.remote.shell import Shell
from kubewright.render import membership

ENTRIES = f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps?labelSelector=kubewright.io/inventory%3Dnode"


def disk_ids(api: Api) -> dict[str, str]:
    """By node."""
    return {each["metadata"]["name"]: each["data"][nodes.DISK_ID] for each in api.get(ENTRIES)["items"]}


def grant(api: Api, name: str) -> None:
    for binding in membership.bindings(name):
        api.apply(binding)


def remove(api: Api, name: str) -> None:
    """The rights first, or a kubelet that still runs would make its Node again. The entry last, for a retry to find."""
    for binding in membership.bindings(name):
        api.delete(path_of(binding))
    api.delete(nodes.node_path(name))
    api.delete(nodes.inventory_path(name))


def by_hand(name: str) -> str:
    """The command that takes a node out of the inventory."""
    bindings = " ".join(f"{each['kind'].lower()}/{each['metadata']['name']}" for each in membership.bindings(name))
    return f"`kubectl delete --ignore-not-found -n {layout.NAMESPACE} {bindings} node/{name} configmap/{name}`"


def not_in_the_state(name: str) -> Diagnosis:
    seen = "it is in the cluster's inventory, and not in the state"
    cause = "the state is older than the cluster, or a restore that was broken off has brought back a removed node"
    return state_outdated(name, seen, f"; for a removed node, run {by_hand(name)}", cause)


def record_credential(api: Api, shell: Shell) -> None:
    """The approver adds renewals itself. Earlier ones stay, since the node's daemons may be connected with them."""
    # The file holds the key too, which stays on the node.
    only_certificates = "/^-----BEGIN CERTIFICATE/,/^-----END CERTIFICATE/p"
    said = shell.run("sed", "-n", only_certificates, layout.KUBELET_CERTIFICATE).stdout
    if not (found := re.search(rb"BEGIN CERTIFICATE-----([^-]+)", said)):
        raise Failure(f"{shell.name}: {layout.KUBELET_CERTIFICATE} holds no certificate; run `pulumi up` again")
    credential = f"X509SHA256={hashlib.sha256(base64.b64decode(found[1])).hexdigest()}"

    def with_it(entry: Any) -> Any:
        listed = entry["data"].get("credentials", nodes.NO_CREDENTIAL).split(",")
        return {"data": {"credentials": ",".join(dict.fromkeys([*listed, credential]))}}

    api.update(nodes.inventory_path(shell.name), with_it)
