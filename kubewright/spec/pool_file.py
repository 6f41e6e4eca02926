"""A pool's file: a cluster file with `cluster`, one pool of workers, and none of the keys that the cluster decides."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubewright.base.errors import Failure
from kubewright.spec import tree
from kubewright.spec.binding import Binder
from kubewright.spec.hints import keys_of
from kubewright.spec.model import Kubernetes, Rotation, Spec
from kubewright.spec.problems import Key, Report
from kubewright.spec.resolve import node_keys

_TOP = "name ttl network dns containerd runtime_classes api certificates etcd backups addons pool_stacks"
_OPENSTACK = (
    "network subnet router port_security api_endpoint api_floating_ip api_cidrs service_cidrs octavia"
    " application_credential volume_zone cloud_conf"
)
CLUSTERS_KEYS: tuple[Key, ...] = (
    *((name,) for name in _TOP.split()),
    *(("kubernetes", name) for name in keys_of(Kubernetes) if name != "version"),
    *(("rotation", name) for name in keys_of(Rotation) if name != "ssh_key"),
    *(("openstack", name) for name in _OPENSTACK.split()),
    ("ssh", "vip"),
    ("local", "internet"),
)
#: What a cluster publishes of these sections. Their other keys may name files, which no other machine may choose.
PUBLISHED = {
    "kubernetes": ("version", "cluster_domain", "proxy_mode", "kubelet", "kube_proxy", "feature_gates"),
    # Those that need an image, a port or a flag on every node.
    "addons": (
        *("metrics_server", "control_plane_metrics", "cloud_controller"),
        *("local_storage", "gateway", "load_balancer"),
    ),
    "artifacts": ("images",),
    "ssh": ("trusted_cidrs",),
    "openstack": ("subnet", "port_security"),
}
_PUBLISHED_WHOLE = ("name", "network", "containerd", "runtime_classes", "local")


def check(spec: Spec, report: Report) -> None:
    assert spec.cluster
    for key in filter(report.given, CLUSTERS_KEYS):
        instead = f", or set the pool's own `{key[-1]}`" if key[-1] in ("kubelet", "containerd") else ""
        report.refuse(key, f"is for the cluster's own file, remove it{instead}")
    if spec.cluster.kubeconfig_file and spec.cluster.kubeconfig_env:
        report.add(("cluster", "kubeconfig_env"), "is given beside `kubeconfig_file`, keep one")
    if len(spec.pools) != 1 and report.read(("pools",)):
        report.add(("pools",), f"has {len(spec.pools)} pools, give a pool's stack the one that the cluster lists")
    for name, pool in spec.pools.items():
        if pool.role != "worker" and report.read(("pools", name, "role")):
            report.refuse(("pools", name, "role"), "must be worker in a pool's stack, change it")
        if pool.heal and pool.heal.discard_local_volumes:
            key = ("pools", name, "heal", "discard_local_volumes")
            report.refuse(key, "needs rights over other teams' claims that a pool's stack lacks, remove it")
        if (pool.nodes or pool.hosts) and "bastion" in node_keys(pool):
            report.add(("pools", name), "has a node with the key bastion, which is reserved, rename it")


def alone(spec: Spec) -> Spec:
    """For a check that cannot ask the cluster."""
    return replace(
        spec,
        name=f"cluster-{next(iter(spec.pools), '')}",
        openstack=spec.openstack and replace(spec.openstack, api_endpoint="direct"),
    )


def within(spec: Spec, published: Mapping[str, Any], report: Report) -> Spec:
    """With the settings that the cluster has published for it, which have a cluster file's shape."""
    [(name, pool)] = spec.pools.items()
    cluster = _bound(published, name)
    if cluster.back_end != spec.back_end:
        report.stop((spec.back_end,), f"is not the cluster's back end, use `{cluster.back_end}`")
    own_version = {"version": spec.kubernetes.version} if report.given(("kubernetes", "version")) else {}
    images = tuple(dict.fromkeys([*cluster.artifacts.images, *spec.artifacts.images]))
    groups = (*cluster.pools[name].security_groups, *pool.security_groups)
    if (cloud := alone(spec).openstack) and cluster.openstack:
        cloud = replace(cloud, subnet=cluster.openstack.subnet, port_security=cluster.openstack.port_security)
    if (ssh := spec.ssh) and cluster.ssh:
        ssh = replace(ssh, trusted_cidrs=tuple(dict.fromkeys([*cluster.ssh.trusted_cidrs, *ssh.trusted_cidrs])))
    return replace(
        spec,
        name=f"{cluster.name}-{name}",
        kubernetes=replace(cluster.kubernetes, **own_version),  # type: ignore[arg-type]
        network=cluster.network,
        containerd=cluster.containerd,
        runtime_classes=cluster.runtime_classes,
        addons=cluster.addons,
        artifacts=replace(spec.artifacts, images=images),
        pools={name: replace(pool, security_groups=groups)},
        openstack=cloud,
        ssh=ssh,
    )


def _bound(published: Mapping[str, Any], pool: str) -> Spec:
    report, own = Report("the cluster's settings", has_lines=False), published["pools"][pool]
    unknown = [(section,) for section in published.keys() - {*PUBLISHED, *_PUBLISHED_WHOLE, "pools"}]
    keys = [
        (section, key) for section, known in PUBLISHED.items() for key in published.get(section, {}).keys() - {*known}
    ]
    for key in (*unknown, *keys):
        report.add(key, "is not a key that a cluster publishes")
    if not report.error().problems:
        pools = {pool: {"role": "worker", "security_groups": own.get("security_groups", [])}}
        cluster = Binder(report, Path.cwd()).section(Spec, tree.from_python({**published, "pools": pools}, report), ())
    if (error := report.error()).problems:
        raise Failure(f"{error}\nA newer release of kubewright has published these settings; upgrade kubewright.")
    return cluster
