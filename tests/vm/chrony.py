"""A time server for a site, and what a machine's chrony makes of its sources."""

import contextlib
import re
import subprocess

from kubewright.base import layout


@contextlib.contextmanager
def server(site, root):
    """On the site's bridge, from a root directory that has chrony. With `-x` it leaves this machine's clock alone."""
    script = 'mount -t tmpfs none "$0/run"; exec chroot "$0" chronyd -d -x -u root "local stratum 3" allow "cmdport 0"'
    inside = ["nsenter", f"--net=/run/netns/{site.hub}", "unshare", "--mount"]
    with subprocess.Popen([*inside, "sh", "-ec", script, root]) as running:
        try:
            yield str(site.network[layout.LOCAL_GATEWAY])
        finally:
            running.terminate()


def sources(run):
    """Once the clock is set: by address, `*` for the one that it follows and `?` for one that does not answer."""
    said = run("chronyc burst 4/8; chronyc waitsync 60 0 0 2; chronyc -c sources")
    return {address: state for state, address in re.findall(r"^\^,(.),([\d.]+),", said, re.MULTILINE)}
