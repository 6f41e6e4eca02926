"""What an update takes of an OpenStack project's quotas."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack.quota import of_server
from kubewright.plan.cluster import ClusterChanges

#: By a flavor's id: its cores, and its RAM in MiB.
Flavors = Mapping[str, tuple[int, int]]
#: Takes the provider's `cloud` and `region`.
FlavorSource = Callable[[str | None, str | None], Flavors]

#: With what Neutron and Octavia add: two rules for egress, and ports for DHCP, the router and the balancer.
TAKES = {
    "Port": {"port": 1},
    "FloatingIp": {"floatingip": 1},
    "Network": {"network": 1},
    "Subnet": {"subnet": 1, "port": 1},
    "Router": {"router": 1},
    "RouterInterface": {"port": 1},
    "SecGroup": {"security_group": 1, "security_group_rule": 2},
    "SecGroupRule": {"security_group_rule": 1},
    "ServerGroup": {"server_groups": 1},
    "LoadBalancer": {"load_balancer": 1, "port": 1},
}


def needed(cluster: ClusterChanges, source: FlavorSource, warn: Callable[[str], None]) -> dict[str, int]:
    """What is removed frees nothing in time, since it goes last. What is replaced goes before its successor comes."""
    made = [each for each in cluster.changes.values() if each.action in ("create", "replace")]
    made = [each for each in made if each.type.startswith("openstack:")]
    servers = [each for each in made if each.type.endswith(":Instance")]
    flavors: Flavors = {}
    if servers:
        cloud = cluster["settings"].new.get("openstack") or {}
        try:
            flavors = source(cloud.get("cloud"), cloud.get("region"))
        except Failure as failure:
            warn(f"{cluster.name}: cores and RAM are missing from the quota: {failure}")
    added: Counter[str] = Counter()
    for each in made:
        if each.action == "create":
            added.update(TAKES.get(each.type.rsplit(":", 1)[1], {}))
    for each in servers:
        added += _server(each.after, flavors) - _server(each.before, flavors)
    return dict(sorted(added.items()))


def _server(state: Mapping[str, Any], flavors: Flavors) -> Counter[str]:
    if not (inputs := state.get("inputs")):
        return Counter()
    volume = (inputs.get("blockDevices") or [{}])[0]
    cores, ram = flavors.get(inputs.get("flavorId"), (0, 0))
    return of_server(cores, ram, int(volume.get("volumeSize", 0)), volume.get("volumeType") or "")


def from_the_cloud(cloud: str | None, region: str | None) -> Flavors:
    """A preview has a flavor's id alone."""
    # Imported on use: the OpenStack SDK takes seconds to load.
    from kubewright.backends.openstack import lookups
    from kubewright.backends.openstack.connection import asking, connect

    with connect(cloud, region) as connection, asking("list flavors"):
        return {each.id: (each.cores, each.ram) for each in lookups.flavors(connection)}
