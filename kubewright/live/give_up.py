"""Takes hosts that will never be cleaned out of the state, and says what each may still hold."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from kubewright.base.errors import Failure
from kubewright.state import export
from kubewright.live.stack import chosen_cluster
from kubewright.remote import removed
from kubewright.remote.removed import Host
from kubewright.state.memory import Memory

#: The keys under `rotation` that end what a controller holds. Clients believe any server under the root.
OF_A_CONTROLLER = ["root_ca", "kubernetes_ca", "etcd_ca", "front_proxy_ca", "service_account_key", "encryption_key"]


def give_up(stack: str | None, component: str | None, names: Sequence[str]) -> list[Host]:
    """It reads the state as it is stored, since a destroy that failed has left too little for a `LiveCluster`."""
    state = export.State.of_stack(stack)
    memory = Memory.of(state.resources, f"{chosen_cluster(state.resources, component)}/")
    waiting = removed.not_cleaned(memory)
    known = sorted({host["target"]["name"] for host in waiting})
    if unknown := sorted(set(names) - set(known)):
        others = f"those that wait are {', '.join(known)}" if known else "none does"
        raise Failure(
            f"no host named {', '.join(unknown)} waits to be cleaned, and {others}; "
            "a host waits once `pulumi up` or `pulumi destroy` has tried to remove it"
        )
    chosen = [host for host in waiting if host["target"]["name"] in names]
    if record := memory.resources.get(removed.RECORD):
        output: dict[str, Any] = json.loads(record["outputs"]["stdout"])
        output["not_cleaned"] = [host for host in output["not_cleaned"] if host not in chosen]
        record["outputs"]["stdout"] = json.dumps(output, sort_keys=True)
    for name, host in removed.admitted(memory).items():
        if name in names and host["mark"] is None:
            _delete(state, memory.resources[f"{name}/machine"]["urn"])
    export.pulumi(stack, "stack", "import", stdin=json.dumps(state.exported))
    return chosen


def _delete(state: export.State, urn: str) -> None:
    """As `pulumi state delete`, but what depends on the resource stays."""
    deployment = state.exported["deployment"]
    deployment["resources"] = [each for each in deployment["resources"] if each["urn"] != urn]
    for each in deployment["resources"]:
        for urns in (each.get("dependencies"), *(each.get("propertyDependencies") or {}).values()):
            if urns and urn in urns:
                urns.remove(urn)


def to_rotate(host: Host) -> list[str]:
    """A host whose role the state has lost counts as a controller."""
    if host["controller"] is not False:
        return OF_A_CONTROLLER
    return ["root_ca", "etcd_ca"] if host["etcd"] else ["kubernetes_ca"]


def advice(host: Host) -> Iterator[str]:
    target = host["target"]
    yield f"{target['name']}: the host {target['host']} is given up, and no run will clean it."
    yield "  Unless its disk is wiped or destroyed:"
    keys = ", ".join(f"`{key}`" for key in to_rotate(host))
    yield f"  - If the cluster lives on, take {keys} under `rotation` through trust, sign and drop."
    if host["controller"] is not False:
        yield "  - Change what the cluster's Secrets hold, since it has the key that encrypts them."
    elif not host["etcd"]:
        yield "  - Change what the Secrets of its pods and the registries' logins hold."
    if host["etcd"] is not False:
        yield "  - Change the key of `backups.s3`, if there is one. It also has a copy of etcd's data."
    yield "  - Change what its pool's secret files hold."
