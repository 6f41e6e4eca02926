"""Root directories for machines that are unlike the stock ones."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from kubewright.artifacts import debian
from kubewright.artifacts.store import this_arch
from kubewright.backends.local import image

#: Nothing answers there. It stands for the authenticated pools that some images bring.
SILENT_TIME_SERVER = "192.0.2.123"
#: The start of an ELF program for arm64, and which of its bits count.
ARM64_PROGRAM = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"


def hardened(name):
    """With the services of a RHEL host, from Debian's packages. SELinux is permissive until the test says otherwise."""
    stock = image.with_kernel(image.RECIPES[name])
    packages = ("firewalld", "network-manager", "chrony", "selinux-policy-default", "policycoreutils", "selinux-utils")
    files = {
        "/etc/kernel/cmdline": "security=selinux\n",
        "/etc/cloud/cloud.cfg.d/99_container.cfg": image.CLOUD_INIT.replace("networkd", "network-manager"),
    }
    commands = (
        "systemctl --root=/ disable systemd-networkd.service systemd-networkd.socket",
        f"sed -i 's/^pool .*/server {SILENT_TIME_SERVER} iburst nts/' /etc/chrony/chrony.conf",
        "setfiles -F -e /proc /etc/selinux/default/contexts/files/file_contexts /",
    )
    recipe = replace(
        stock,
        name=f"{name}-hardened",
        packages=(*(each for each in stock.packages if each != "apparmor"), *packages),
        files={**stock.files, **files},
        commands=(*(each for each in stock.commands if "apparmor" not in each), *commands),
    )
    return image.build(recipe)


def arm64():
    """Its packages' scripts run under QEMU, which is registered in a user namespace and not on this machine."""
    recipe = replace(image.with_kernel(image.RECIPES["debian-13"], "arm64"), name="debian-13-arm64")
    if this_arch() == "arm64" or os.environ.get("ARM64_REGISTERED"):
        return image.build(recipe, ["--architectures=arm64", "--skip=check/qemu"])
    emulator = debian.extracted("qemu-user", this_arch()) / "usr/bin/qemu-aarch64"
    script = """echo; read mapped
        exec unshare --mount sh -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        printf %s "$ARM64_REGISTERED" >/proc/sys/fs/binfmt_misc/register; exec "$0" -m tests.vm.images' "$0"
    """
    environment = os.environ | {"ARM64_REGISTERED": f":arm64:M::{ARM64_PROGRAM}:{MASK}:{emulator}:F"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["unshare", "--user", "sh", "-ec", script, sys.executable], env=environment, **pipes) as child:
        child.stdout.readline()
        for ids in ("uid_map", "gid_map"):
            Path(f"/proc/{child.pid}/{ids}").write_text("0 0 65536")
        said = child.communicate("\n")[0]
    assert child.returncode == 0
    return Path(said.strip())


if __name__ == "__main__":
    print(arm64())
