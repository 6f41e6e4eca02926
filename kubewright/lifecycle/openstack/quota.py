"""Compares what a change adds with what the project has left."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

#: By a quota's name in `openstack quota show`: the keys of its limit and its use in Nova's /limits.
COMPUTE = {
    "instances": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "ram": ("maxTotalRAMSize", "totalRAMUsed"),
    "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
    "server_group_members": ("maxServerGroupMembers", ""),
}


@dataclass(frozen=True)
class Quota:
    #: Negative for none.
    limit: int
    used: int = 0


def of_compute(limits: Mapping[str, int]) -> dict[str, Quota]:
    return {name: Quota(limits[most], limits.get(used, 0)) for name, (most, used) in COMPUTE.items() if most in limits}


def of_details(details: Mapping[str, Any]) -> dict[str, Quota]:
    """Neutron's or Cinder's."""
    return {
        name: Quota(int(each["limit"]), each.get("used", each.get("in_use", 0)) + each.get("reserved", 0))
        for name, each in details.items()
        if isinstance(each, Mapping)
    }


def of_server(cores: int, ram: int, volume_size: int, volume_type: str) -> Counter[str]:
    taken = Counter(instances=1, cores=cores, ram=ram)
    if volume_size:
        for suffix in {"", volume_type and f"_{volume_type}"}:
            taken.update({f"volumes{suffix}": 1, f"gigabytes{suffix}": volume_size})
    return taken


def shortfalls(added: Mapping[str, int], quotas: Mapping[str, Quota]) -> Iterator[str]:
    for name, amount in sorted(added.items()):
        quota = quotas.get(name)
        if quota and quota.limit >= 0 and amount > max(quota.limit - quota.used, 0):
            unit = " MiB" if name == "ram" else ""
            yield (
                f"quota {name}: this change adds {amount}{unit}, and {quota.used} of {quota.limit} are in use;"
                f" free some, ask for less, or have the quota raised to {quota.used + amount}"
            )
