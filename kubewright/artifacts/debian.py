"""Debian packages: on this machine, or unpacked into the cache."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.base.files import notice, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir

SUITE = "trixie"
#: For mmdebstrap. A caching mirror may serve an index past its date; signatures are still checked.
APT_OPTIONS = tuple(
    f"--aptopt=Acquire::{option}" for option in ('Check-Valid-Until "false"', 'Check-Date "false"', 'Retries "3"')
)


def install(*packages: str) -> None:
    """Puts packages on this machine. Debian starts a server as it installs it, so take one from `extracted`."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise Failure(f"Install {', '.join(packages)} (as Debian names them) with this machine's package manager.")
    notice(f"Installing {', '.join(packages)}")
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
    with locked(cache_dir() / "apt"):
        with contextlib.suppress(Failure):  # One unreachable source of the user's need not stop the installation.
            _run([*apt, "update"])
        _run([*apt, "install", "-y", "--no-install-recommends", *packages])


def extracted(package: str, arch: str) -> Path:
    """A directory with the files of `package` and of all that it depends on. None of their scripts run."""
    root = cache_dir() / "debian" / f"{package}-{SUITE}-{arch}"
    with locked(root):
        if not root.exists():
            if not shutil.which("mmdebstrap"):
                install("mmdebstrap", "debian-archive-keyring")
            mode = "root" if os.geteuid() == 0 else "chrootless"
            options = ["--variant=extract", f"--mode={mode}", f"--architectures={arch}", f"--include={package}"]
            with replacing(root) as partial:
                _run(["mmdebstrap", *options, *APT_OPTIONS, "--skip=check/qemu", SUITE, str(partial)])
    return root


def _run(command: list[str]) -> None:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    env["PATH"] = os.pathsep.join((*os.get_exec_path(), "/usr/sbin", "/sbin"))  # dpkg needs them.
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"`{' '.join(command)}` failed:\n" + "\n".join(done.stderr.splitlines()[-10:]))
