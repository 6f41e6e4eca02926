"""Programs that come from this machine's own package manager."""

import os
import shutil
from collections.abc import Mapping

from kubewright.artifacts import debian
from kubewright.backends.local import site
from kubewright.backends.local.process import SYSTEM_PATH

# Debian's package for each program.
SSH = {"ssh": "openssh-client"}
CONTAINERS = site.programs(virtual=False)
UPLINK = {"slirp4netns": "slirp4netns"}


def require(packages: Mapping[str, str]) -> None:
    path = os.pathsep.join((SYSTEM_PATH, *os.get_exec_path()))
    missing = sorted({package for program, package in packages.items() if not shutil.which(program, path=path)})
    if missing:
        debian.install(*missing)
