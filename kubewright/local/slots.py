"""Local machines share this machine's cores. If dozens started a kubelet at once, each would run out of time."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

from kubewright.local.site import Site

STARTS_PER_CORE = 4


@contextlib.contextmanager
def slot_to_start(owner: str) -> Iterator[None]:
    """Waits only if the cluster is a local one. The kernel frees the slot of a step that dies."""
    site = Site.owned_by(owner)
    if site is None:
        yield
        return
    while True:
        for number in range(STARTS_PER_CORE * len(os.sched_getaffinity(0))):
            with (site.directory / f".slot-{number}").open("w") as slot:
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(0.25)
