"""Local machines share this machine's cores. If dozens started a kubelet at once, each would run out of time."""

import contextlib
import os

from kubewright.backends.local.site import Site
from kubewright.base import locks

STARTS_PER_CORE = 4


def slot_to_start(cluster_id: str) -> contextlib.AbstractContextManager[None]:
    """Waits only if the cluster is a local one."""
    site = Site.of_cluster(cluster_id)
    if site is None:
        return contextlib.nullcontext()
    return locks.one_of(STARTS_PER_CORE * len(os.sched_getaffinity(0)), site.directory / "slot")
