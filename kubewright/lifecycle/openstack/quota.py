"""Compares what a change adds with what the project has left."""

from collections import Counter
from collections.abc import Iterator, Mapping

from kubewright.state.cloud import Quota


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
