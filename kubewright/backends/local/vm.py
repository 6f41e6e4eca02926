"""A machine as a QEMU process, with its own kernel, a disk, and a config drive as OpenStack makes them."""

import json
import os
import re
import shutil
from base64 import b64encode
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from kubewright.artifacts.store import this_arch
from kubewright.backends.local.container import NAMESPACES
from kubewright.backends.local.machine import Machine
from kubewright.backends.local.process import SYSTEM_PATH, run, spawn
from kubewright.base.errors import Failure


@dataclass(frozen=True)
class Board:
    qemu: str
    #: Debian's, for that program.
    package: str
    machine: str
    console: str
    #: A newer processor's vector instructions are slower to emulate than the code that they replace.
    emulated_processor: str


BOARDS = {
    "amd64": Board("qemu-system-x86_64", "qemu-system-x86", "q35", "ttyS0", "Westmere"),
    "arm64": Board("qemu-system-aarch64", "qemu-system-arm", "virt,gic-version=max", "ttyAMA0", "cortex-a72"),
}
NATIVE = BOARDS.get(this_arch(), BOARDS["amd64"])
#: With Debian's package for each.
PROGRAMS = {NATIVE.qemu: NATIVE.package, "mke2fs": "e2fsprogs", "xorrisofs": "xorriso"}
#: An emulated processor does not speculate. A busy host makes the TSC look unsound, and every other clock is a
#: device, which is slow to read. Code at the same addresses in every process is translated once. With coarse
#: timers, Go's short sleeps cost no interrupt each.
WHEN_EMULATED = ("mitigations=off", "tsc=reliable", "norandmaps", "highres=off")
#: It has memory to spare and no time, so Go collects less often, and the kernel does less at each call and switch.
SAVING_TIME = ("systemd.setenv=GOGC=400", "psi=0", "init_on_alloc=0", "randomize_kstack_offset=0", "nowatchdog")
#: For systemd-tmpfiles. At each switch between processes, the emulator forgets where their code and pages are.
FEWER_SWITCHES = b"""\
w- /sys/kernel/debug/sched/base_slice_ns - - - - 40000000
w- /sys/kernel/debug/sched/features - - - - NO_WAKEUP_PREEMPTION
"""
CORES, WORKER_MIB, SERVER_MIB, DISK = 2, 2048, 3072, "20G"


class VirtualMachine(Machine):
    SETTINGS = "vm.json"

    def create(self, name: str, image: Path, uuid: str, worker: bool = False) -> None:
        """The machine needs its image no more."""
        kernel, initrd = boot_files(image)
        own = image / "etc/kernel/cmdline"
        options = own.read_text().split() if own.is_file() else []
        memory, arch = WORKER_MIB if worker else SERVER_MIB, architecture(kernel)
        if (board := BOARDS[arch]) != NATIVE and not shutil.which(board.qemu, path=SYSTEM_PATH):
            raise Failure(f"{image} is for {arch}, and this machine lacks {board.qemu}; install {board.package}")
        self._record(name=name, uuid=uuid, memory=memory, kernel_options=options)
        shutil.copyfile(kernel, self.directory / "kernel")
        shutil.copyfile(initrd, self.directory / "initrd")
        run("mke2fs", "-q", "-t", "ext4", "-d", image, self.directory / "disk.raw", DISK)

    def _configure_network(self, config_drive: Path, address: IPv4Interface, gateway: IPv4Address) -> None:
        route = {"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": gateway}
        network = {"type": "ipv4", "ip_address": address.ip, "netmask": address.netmask, "routes": [route]}
        described = {
            "links": [{"id": "link0", "type": "phy", "ethernet_mac_address": self.mac}],
            "networks": [{"id": "network0", "link": "link0", **network}],
            "services": [{"type": "dns", "address": gateway}],
        }
        (config_drive / "network_data.json").write_text(json.dumps(described, default=str))
        run("xorrisofs", "-quiet", "-V", "config-2", "-r", "-J", "-o", self.directory / "drive.iso", self.config_drive)

    def plug(self, hub: str) -> None:
        self._record(**self.settings | {"hub": hub})
        run("ip", "-netns", hub, "tuntap", "add", "dev", self.port, "mode", "tap")

    def start(self) -> None:
        if not self.running():
            board = BOARDS[architecture(self.directory / "kernel")]
            qemu = [board.qemu, *self._options(board, kvm=board == NATIVE and has_kvm())]
            spawn(["nsenter", f"--net={NAMESPACES / self.settings['hub']}", *qemu], self.console, self._process)

    def _options(self, board: Board, kvm: bool) -> list[str]:
        settings, folder = self.settings, self.directory
        # The console shows each unit that starts, by which first contact tells a slow boot from a stuck one.
        kernel = ["root=/dev/vda", "rw", f"console={board.console}", "loglevel=4", "systemd.show_status=1"]
        kernel += [*([] if kvm else WHEN_EMULATED + SAVING_TIME), *settings["kernel_options"]]
        tmpfiles = f"type=11,value=io.systemd.credential.binary:tmpfiles.extra={b64encode(FEWER_SWITCHES).decode()}"
        return [
            *("-nodefaults", "-no-user-config", "-sandbox", "on", "-display", "none", "-serial", "stdio"),
            *("-machine", board.machine, "-accel", "kvm" if kvm else "tcg"),
            *("-cpu", "host" if kvm else board.emulated_processor),
            # Emulated cores spin on each other's locks while the host runs something else.
            *("-smp", str(CORES if kvm else 1)),
            *(() if kvm else ("-smbios", tmpfiles)),
            *("-m", str(settings["memory"]), "-name", settings["name"], "-uuid", settings["uuid"]),
            *("-kernel", f"{folder}/kernel", "-initrd", f"{folder}/initrd", "-append", " ".join(kernel)),
            *("-drive", f"file={folder}/disk.raw,if=virtio,format=raw,discard=unmap"),
            *("-drive", f"file={folder}/drive.iso,if=virtio,format=raw,readonly=on"),
            *("-netdev", f"tap,id=link0,ifname={self.port},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=link0,mac={self.mac},romfile=", "-device", "virtio-rng-pci"),
        ]

    def before_contact(self) -> None:
        """Only the guest can read its disk."""
        (self.directory / "contacted").touch()
        run("sync", self.directory / "contacted", self.directory)

    def contacted(self) -> bool:
        return (self.directory / "contacted").exists()

    def last_update(self) -> None:
        return None


def boot_files(image: Path) -> tuple[Path, Path]:
    """QEMU loads these two itself, so the disk needs no boot loader."""
    pairs = [(it, it.with_name(it.name.replace("vmlinuz", "initrd.img", 1))) for it in image.glob("boot/vmlinuz-*")]
    if len(found := [pair for pair in pairs if pair[1].is_file()]) != 1:
        raise Failure(
            f"{image} has {len(found)} kernels with an initrd, and a virtual machine needs one: "
            "keep one pair of boot/vmlinuz-VERSION and boot/initrd.img-VERSION there"
        )
    return found[0]


def architecture(kernel: Path) -> str:
    """By the mark that the x86 boot protocol puts in a kernel's header."""
    with kernel.open("rb") as file:
        return "amd64" if file.read(0x206).endswith(b"HdrS") else "arm64"


def has_kvm() -> bool:
    """The device may be there though the processor cannot run a guest."""
    able = this_arch() == "arm64" or re.search(
        r"^flags\b.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE
    )
    return bool(able) and os.access("/dev/kvm", os.R_OK | os.W_OK)
