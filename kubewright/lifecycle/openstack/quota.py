"""Compares what a change adds with what the project has left."""

from collections import Counter
from collections.abc import Iterator, Mapping

from kubewright.state.cloud import Quota
from kubewright.state.servers import ResolvedServer


def of_server(cores: int, ram: int, server: ResolvedServer) -> Counter[str]:
    taken = Counter(instances=1, cores=cores, ram=ram)
    for _, size, kind in [("boot", int(server.volume_size), server.volume_type), *server.data_volumes]:
        for suffix in {"", kind and f"_{kind}"} if size else ():
            taken.update({f"volumes{suffix}": 1, f"gigabytes{suffix}": size})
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
