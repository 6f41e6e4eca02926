"""This machine, as far as a cluster could leave anything on it."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

from kubewright import spec
from kubewright.artifacts import store
from kubewright.backends.local import cgroups, image
from kubewright.backends.local.process import birth
from kubewright.scaffold import programs
from tests.support.stack import pinned

CLONE_NEWNET = 0x40000000


def footprint():
    """Every process, mount, namespace, link, cgroup and folder of a local cluster's kind."""
    found = {f"mount {line.split()[4]}" for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    found -= {"mount /run/netns"}  # iproute2's own, made on its first use.
    found |= {
        f"link {line.split()[0]}" for line in subprocess.check_output(["ip", "-br", "link"], text=True).splitlines()
    }
    found |= {f"folder {path}" for path in Path("/var/lib/kubewright-local").glob("*")}
    found |= {f"cgroup {folder}" for folder, _, _ in os.walk("/sys/fs/cgroup") if "/kubewright-kw-" in folder}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            # One that has ended stays listed until this machine's init collects it.
            if "/kubewright-kw-" in (process / "cgroup").read_text() and birth(int(process.name)):
                found.add(f"process {process.name}")
    return found


@contextlib.contextmanager
def inside(netns):
    """Moves this thread, and so what it starts, into a network namespace."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter(file):
        if libc.setns(file.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {file.name}")

    with open("/proc/thread-self/ns/net") as home, open(netns) as there:
        enter(there)
        try:
            yield
        finally:
            enter(home)


@contextlib.contextmanager
def own_share_of_the_processors():
    """Local workers give way to everything beside them. With cgroup v1, this keeps that to what the caller starts."""
    planned = [] if cgroups.unified() else cgroups.planned(f"tests-{os.getpid()}")
    own = [path for path in planned if (path.parent / "cpu.shares").exists()]
    cgroups.create(own)
    for path in own:
        (path / "cgroup.procs").write_text(str(os.getpid()))
    try:
        yield
    finally:
        for path in own:
            for process in (path / "cgroup.procs").read_text().split():
                with contextlib.suppress(OSError):
                    (path.parent / "cgroup.procs").write_text(process)
            with contextlib.suppress(OSError):  # A cluster that a failed test has left is still in it.
                path.rmdir()


def prepare():
    """Installs and builds what a local cluster needs, so that no step waits for it."""
    programs.require(programs.SSH | programs.CONTAINERS | {"curl": "curl"})
    image.ensure("debian-13")
    cluster = pinned({"local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}})
    store.prefetch(spec.from_mapping(cluster, "warm"))
