"""The host side of one server. Nova runs each action as a process, so that none blocks or meets its green threads."""

import shutil
import sys
import time
from pathlib import Path

from kubewright.backends.local.container import NAMESPACES, Container
from kubewright.backends.local.process import run
from kubewright.base.errors import Failure
from tests.lab.inside.paths import SERVERS
from tests.lab.waiting import failure


def container(uuid: str) -> Container:
    return Container(SERVERS / uuid)


def create(uuid: str, name: str, image: str) -> None:
    container(uuid).create(name, Path(image), uuid)


def plug(uuid: str, link: str, tap: str, mac: str, mtu: str, port: str) -> None:
    netns = container(uuid).netns
    peer = ("peer", "name", link, "address", mac, "mtu", mtu, "netns", netns)
    tags = (f"external_ids:iface-id={port}", f"external_ids:vm-id={uuid}")
    run("ip", "link", "add", tap, "mtu", mtu, "up", "type", "veth", *peer)
    # The userspace datapath does not finish offloaded checksums.
    run("nsenter", f"--net={NAMESPACES / netns}", "ethtool", "-K", link, "tx", "off")
    run("ovs-vsctl", "--timeout=300", "add-port", "br-int", tap, "--", "set", "Interface", tap, *tags)


def attach(uuid: str, volume: str) -> None:
    """A sparse file under the name that virtio gives a volume. The guest mounts it through a loop device."""
    machine = container(uuid)
    with (machine.directory / "kubelet" / volume).open("wb") as file:
        file.truncate(20 << 30)
    lines = [f"L /dev/disk/by-id/virtio-{volume[:20]} - - - - /var/lib/kubelet/{volume}"]
    lines += ["c /dev/loop-control 0600 - - - 10:237", *(f"b /dev/loop{n} 0600 - - - 7:{n}" for n in range(32))]
    machine.write(f"/etc/tmpfiles.d/{volume}.conf", "\n".join(lines) + "\n")
    # Cloud images have e2fsprogs, and ours do not.
    libraries = [*Path("/usr/lib").glob("*/libext2fs.so.2"), *Path("/usr/lib").glob("*/libe2p.so.2")]
    for file in (Path("/usr/sbin/mkfs.ext4"), *libraries):
        machine.write(str(file), "")
        shutil.copy(file, machine.disk / file.relative_to("/"))


def start(uuid: str) -> None:
    machine = container(uuid)
    machine.start()
    time.sleep(1)  # Long enough for nspawn to refuse.
    if not machine.running():
        raise failure("the server ended as it booted", machine.console)


def stop(uuid: str) -> None:
    container(uuid).stop()


def destroy(uuid: str) -> None:
    stop(uuid)
    # By tag: Nova's list of ports can be empty for a server that is deleted while it builds.
    for tap in run("ovs-vsctl", "--bare", "--columns=name", "find", "Interface", f"external_ids:vm-id={uuid}").split():
        run("ovs-vsctl", "--timeout=300", "--if-exists", "del-port", tap)
        if Path("/sys/class/net", tap).exists():
            run("ip", "link", "delete", tap)
    container(uuid).destroy()


if __name__ == "__main__":
    actions = {action.__name__: action for action in (create, plug, attach, start, stop, destroy)}
    try:
        actions[sys.argv[1]](*sys.argv[2:])
    except Failure as error:
        sys.exit(str(error))
