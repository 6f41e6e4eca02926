"""Fills the defaults that depend on other keys, and decides every node's name."""

import re
import zlib
from dataclasses import replace
from ipaddress import IPv4Network

from kubewright.base import private_keys
from kubewright.base.layout import POOL_LABEL
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node, Pool, PoolFile, Taint

ROLE_LABEL = "node-role.kubernetes.io/"
RUNTIME_LABEL = "runtime.kubewright.io/"
CONTROL_PLANE_TAINT = Taint(key=f"{ROLE_LABEL}control-plane")
LOCAL_IMAGES = ("debian-13", "debian-12")
ROLE_ORDER = {"control-plane": 0, "etcd": 1, "worker": 2}


def resolve(spec: Spec) -> Spec:
    pools = {name: _pool(spec, spec.pools[name]) for name in sorted(spec.pools, key=natural)}
    return replace(spec, pools=pools, network=replace(spec.network, nodes=_node_range(spec)), nodes=_nodes(spec))


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def node_keys(pool: Pool) -> list[str]:
    return list(pool.hosts or pool.nodes or map(str, range(1, (pool.count or 0) + 1)))


def size(pool: Pool) -> int:
    return len(pool.hosts or pool.nodes or ()) or pool.count or 0


def holds_key(file: PoolFile) -> bool:
    return bool(private_keys.line_of(file.source.read_bytes() if file.source else file.content or ""))


def _pool(spec: Spec, pool: Pool) -> Pool:
    files = tuple(replace(file, secret=file.secret or holds_key(file)) for file in pool.files)
    return replace(_with_image(spec, pool), files=files, nodes=pool.nodes and tuple(sorted(pool.nodes, key=natural)))


def _nodes(spec: Spec) -> tuple[Node, ...]:
    roles = {pool.role for pool in spec.pools.values() if size(pool)}
    etcd_role = "etcd" if "etcd" in roles else "control-plane"
    has_workers, nodes = "worker" in roles or bool(spec.pool_stacks), []
    for name, pool in spec.pools.items():
        labels = {POOL_LABEL: name}
        if pool.role != "etcd":
            labels[f"{ROLE_LABEL}{pool.role}"] = ""
            labels |= {f"{RUNTIME_LABEL}{runtime}": "true" for runtime in spec.runtime_classes_of(name)}
        taints = pool.taints
        keeps_pods_off = pool.role == "control-plane" and has_workers and not pool.schedulable
        if keeps_pods_off and not any((t.key, t.effect) == (CONTROL_PLANE_TAINT.key, "NoSchedule") for t in taints):
            taints = (*taints, CONTROL_PLANE_TAINT)
        nodes += [
            Node(
                name=(pool.hosts and pool.hosts[key].node_name) or spec.node_prefix(name) + key,
                pool=name,
                key=key,
                role=pool.role,
                runs_etcd=pool.role == etcd_role,
                labels={**pool.labels, **pool.node_labels.get(key, {}), **labels},
                taints=_over(taints, pool.node_taints.get(key, ())),
                generation=pool.replace.get(key, 0),
            )
            for key in node_keys(pool)
        ]
    return tuple(sorted(nodes, key=lambda node: (ROLE_ORDER.get(node.role, 0), natural(node.name))))


def _over(shared: tuple[Taint, ...], own: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """A Node has one taint of a key and an effect."""
    replaced = {(taint.key, taint.effect) for taint in own}
    return (*(taint for taint in shared if (taint.key, taint.effect) not in replaced), *own)


def _node_range(spec: Spec) -> IPv4Network | None:
    if spec.network.nodes or spec.ssh:
        return spec.network.nodes
    if spec.local:
        return IPv4Network(f"10.213.{zlib.crc32(spec.name.encode()) % 256}.0/24")
    if spec.openstack and not (spec.openstack.network or spec.openstack.subnet):
        return IPv4Network("10.0.0.0/24")
    return None


def _with_image(spec: Spec, pool: Pool) -> Pool:
    if spec.local and pool.image and pool.image.lower() in LOCAL_IMAGES:
        return replace(pool, image=pool.image.lower())
    if pool.image:
        return pool
    if cloud := spec.openstack:
        inherited = {key: getattr(pool, key) or getattr(cloud, key) for key in ("image", "image_format", "login_user")}
        return replace(pool, **inherited)
    return replace(pool, image=LOCAL_IMAGES[0]) if spec.local else pool
