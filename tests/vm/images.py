"""Root directories for virtual machines that are unlike the stock ones."""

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
NO_PUBLIC_TIME = f"sed -i 's/^pool .*/server {SILENT_TIME_SERVER} iburst nts/' /etc/chrony/chrony.conf"
#: The start of an ELF program for arm64, and which of its bits count.
ARM64_PROGRAM = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
FIRST_BOOT = """\
[Unit]
ConditionPathExists=!/home/ops
Before=ssh.service NetworkManager.service systemd-networkd.service
DefaultDependencies=no
After=local-fs.target dev-vdb.device
Wants=dev-vdb.device
[Service]
Type=oneshot
ExecStart=/usr/local/bin/first-boot
StandardError=journal+console
[Install]
WantedBy=multi-user.target
"""
#: Debian's policy keeps firewalld from answering `firewall-cmd`, crashes it on 12, and keeps chronyc from its socket.
LOCAL_POLICY = """\
(allow firewalld_t unconfined_t (dbus (send_msg)))
(allow firewalld_t initrc_t (dbus (send_msg)))
(allow firewalld_t firewalld_tmpfs_t (file (execute)))
(allow chronyc_t self (capability (dac_read_search)))
"""


def _host(system, kind, arch=None, packages=(), files=None, commands=()):
    """It runs its user data as a script, since Debian 13's cloud-init cannot be installed beside firewalld."""
    bare = image.Recipe(f"{system}-{kind}", image.RECIPES[system].suite, image.NODE_PACKAGES, {}, image.NODE_COMMANDS)
    stock = image.with_kernel(bare, arch)
    first_boot = {
        "/etc/systemd/system/first-boot.service": FIRST_BOOT,
        "/usr/local/bin/first-boot": "#!/bin/sh -e\nmount -r /dev/vdb /mnt\nsh -e /mnt/openstack/latest/user_data\n",
    }
    enabled = ("chmod +x /usr/local/bin/first-boot", "systemctl --root=/ enable first-boot.service")
    return replace(
        stock,
        packages=(*stock.packages, *packages),
        files={**stock.files, **first_boot, **(files or {})},
        commands=(*stock.commands, *enabled, *commands),
    )


def with_chrony():
    stock = image.with_kernel(image.RECIPES["debian-13"])
    more = {"packages": (*stock.packages, "chrony"), "commands": (*stock.commands, NO_PUBLIC_TIME)}
    return image.build(replace(stock, name="debian-13-chrony-vm", **more))


def hardened(system):
    """With the services of a RHEL host, from Debian's packages."""
    packages = ("firewalld", "network-manager", "chrony", "selinux-policy-default", "policycoreutils", "selinux-utils")
    if system == "debian-12":  # Without it, kubewright refuses this host. On Debian 13 its own nft serves.
        packages += ("nftables",)
    commands = (
        "systemctl --root=/ disable systemd-networkd.service systemd-networkd.socket",
        NO_PUBLIC_TIME,
        "sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config",
        "semodule --noreload --install /etc/selinux/local.cil",
        "setfiles -F -e /proc /etc/selinux/default/contexts/files/file_contexts /",
    )
    files = {
        "/etc/kernel/cmdline": "security=selinux\n",
        "/etc/selinux/local.cil": LOCAL_POLICY,
        "/etc/systemd/system/firewalld.service.d/emulated.conf": "[Service]\nTimeoutStartSec=600\n",
    }
    return image.build(_host(system, "hardened", None, packages, files, commands))


def arm64():
    """Its packages' scripts run under QEMU, which is registered in a user namespace and not on this machine."""
    recipe = _host("debian-13", "arm64", "arm64")
    if this_arch() == "arm64" or os.environ.get("ARM64_REGISTERED"):
        return image.build(recipe, ["--architectures=arm64", "--skip=check/qemu"])
    emulator = debian.extracted("qemu-user", this_arch()) / "usr/bin/qemu-aarch64"
    script = """echo; read mapped
        exec unshare --mount sh -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        printf %s "$ARM64_REGISTERED" >/proc/sys/fs/binfmt_misc/register; exec "$0" -m tests.vm.images' "$0"
    """
    environment = os.environ | {"ARM64_REGISTERED": f":arm64:M::{ARM64_PROGRAM}:{MASK}:{emulator}:F"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["unshare", "--user", "sh", "-ec", script, sys.executable], env=environment, **pipes
    ) as child:
        child.stdout.readline()
        for ids in ("uid_map", "gid_map"):
            Path(f"/proc/{child.pid}/{ids}").write_text("0 0 65536")
        said = child.communicate("\n")[0]
    assert child.returncode == 0
    return Path(said.strip())


if __name__ == "__main__":
    print(arm64())
