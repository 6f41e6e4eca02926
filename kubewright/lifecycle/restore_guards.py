"""Restores that would lose a key or the data, refused in the preview."""

import re
from collections.abc import Iterator

from kubewright.base import snapshot
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.memory import Memory

#: By key under `rotation`: the name of its resource, before the generation.
RESOURCES = {
    "root_ca": "root-ca",
    "kubernetes_ca": "kubernetes-ca",
    "etcd_ca": "etcd-ca",
    "front_proxy_ca": "front-proxy-ca",
    "service_account_key": "service-account",
}


def refusals(spec: Spec, memory: Memory) -> Iterator[str]:
    order = snapshot.ordered_for(memory.cluster_id)
    if order is None:
        if memory.outputs("founding") is not None and not memory.steps("contact"):
            yield (
                f"the stack holds {spec.name}'s keys from a backup, and no data yet; "
                "run `kubewright restore` again, or `pulumi destroy` to start anew"
            )
        return
    if (needed := order["key"]) and needed not in rotation.trusted(spec.rotation.encryption_key):
        yield (
            f"rotation.encryption_key: the snapshot's Secrets need generation {needed}; "
            f"set it to {{generation: {needed}}}, and restore again"
        )
    for key, resource in RESOURCES.items():
        held = {int(found[1]) for name in memory.resources if (found := re.fullmatch(rf"{resource}-(\d+)", name))}
        if held and min(rotation.trusted(getattr(spec.rotation, key))) < min(held):
            yield (
                f"rotation.{key}: the cluster is at generation {max(held)}, and an earlier one would be made anew; "
                f"set it to {{generation: {max(held)}}}, and restore again"
            )
