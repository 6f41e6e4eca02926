"""What a cluster publishes for a pool's stack, and the objects that it is kept in."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from kubewright.base import layout
from kubewright.catalog import selection, versions
from kubewright.render.rbac import Manifest
from kubewright.spec import load_balancer, pool_file
from kubewright.spec.model import Spec

#: Starts the name of each pool's user. The agent has the same value.
USERS = "kubewright:pool:"
#: Starts the name of the ConfigMap that tells the approver of a pool. No node's entry has a dot.
GRANT = "pool-stack."
#: In the pool's namespace: the Secret that the cluster writes, and the ConfigMap that the pool writes.
PUBLISHED, STATUS = "cluster", "status"


def user(pool: str, generation: int) -> str:
    return f"{USERS}{pool}:{generation}"


def token_group(cluster: str, pool: str) -> str:
    """The approver takes a token of this group for that pool's nodes alone."""
    return f"system:bootstrappers:pool:{cluster}-{pool}"


def shared_images(spec: Spec) -> list[str]:
    """kubewright's own that any node may be asked to run. No registry has them."""
    loaded = selection.loaded_images(spec).items()
    return sorted(name for name, image in loaded if image.name not in versions.OWN and not image.is_extra_image)


def settings(spec: Spec, pool: str, cloud: Mapping[str, str]) -> dict[str, Any]:
    """For `spec.pool_file.within`. `cloud` has the ids of the `subnet` and of the `nodes`' security group."""
    network = asdict(spec.network)
    if spec.local:  # These need an image of the user's own, which the pool may not have.
        network["time_servers"] = []
    addons: dict[str, Any] = {name: getattr(spec.addons, name) for name in pool_file.PUBLISHED["addons"]}
    if spec.addons.load_balancer:
        addons["load_balancer"] = {"addresses": [*map(str, load_balancer.ranges(spec))]}
    back_end: dict[str, Any] = {}
    if spec.openstack:
        back_end = {"subnet": cloud["subnet"], "port_security": spec.openstack.port_security}
    elif spec.ssh:
        back_end = {"trusted_cidrs": spec.ssh.trusted_cidrs}
    classes = {name: each for name, each in spec.runtime_classes.items() if pool in (each.pools or [pool])}
    found = {
        "name": spec.name,
        "kubernetes": {name: getattr(spec.kubernetes, name) for name in pool_file.PUBLISHED["kubernetes"]},
        "network": network,
        "containerd": spec.containerd,
        "runtime_classes": {name: asdict(replace(each, pools=())) for name, each in classes.items()},
        "addons": addons,
        "artifacts": {"images": selection.images(spec)},
        "pools": {pool: {"role": "worker", "security_groups": [cloud["nodes"]] if "nodes" in cloud else []}},
        spec.back_end: back_end,
    }
    return dict(json.loads(json.dumps(found, default=str)))


def objects(cluster: str, pool: str, user_name: str) -> list[Manifest]:
    """The last tells the approver whose evictions and kubelets that user may reach."""
    own = layout.pool_namespace(pool)
    grant = {"name": GRANT + pool, "namespace": layout.NAMESPACE}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": STATUS, "namespace": own}},
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": grant,
            "data": {"user": user_name, "nodePrefix": layout.node_prefix(cluster, pool)},
        },
    ]


def secret(pool: str, published: bytes, kubeconfig: str) -> Manifest:
    texts = {"published": published, "kubeconfig": kubeconfig.encode()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": PUBLISHED, "namespace": layout.pool_namespace(pool)},
        "data": {key: base64.b64encode(text).decode() for key, text in texts.items()},
    }
