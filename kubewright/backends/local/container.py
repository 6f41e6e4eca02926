"""A machine as a systemd-nspawn container: an overlay on a shared image, a config drive and a network namespace."""

import json
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path

from kubewright.backends.local import cgroups
from kubewright.backends.local.machine import Machine
from kubewright.backends.local.process import run, spawn
from kubewright.base import layout
from kubewright.base.errors import Failure

GUEST_FILES = Path(__file__).parent / "guest"
BOOT_SCRIPT = Path(__file__).parents[2] / "scripts" / "boot-container.sh"
NAMESPACES = Path("/run/netns")
#: With Debian's package for each.
PROGRAMS = {"systemd-nspawn": "systemd-container"}
#: With equal shares of the processors, dozens of starting workers starve the control plane that they wait for.
USUAL_WEIGHT, WORKER_WEIGHT = 100, 12


class Container(Machine):
    SETTINGS = "container.json"

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        #: The machine's own layer over the image.
        self.disk = directory / "upper"
        self._cgroups = directory / "cgroups.json"

    @property
    def netns(self) -> str:
        return f"kw-{self.settings['uuid'][:13]}"

    def before_contact(self) -> None:
        """First contact gives the disk its id before anything else, which `contacted` can see."""

    def contacted(self) -> bool:
        return (self.disk / layout.DISK_ID.lstrip("/")).exists()

    def last_update(self) -> bytes | None:
        record = self.disk / layout.LAST_UPDATE.lstrip("/")
        return record.read_bytes() if record.exists() else None

    def create(self, name: str, image: Path, uuid: str, worker: bool = False) -> None:
        self._record(name=name, image=str(image), uuid=uuid, weight=WORKER_WEIGHT if worker else USUAL_WEIGHT)
        for folder in ("upper", "work", "root", "config-drive", "containerd", "kubelet", "signals"):
            (self.directory / folder).mkdir(exist_ok=True)
            (self.directory / folder).chmod(0o755)
        for unit, target in (("container-node.service", "sysinit"), ("container-reboot.service", "reboot")):
            self.write(f"/etc/systemd/system/{unit}", (GUEST_FILES / unit).read_text())
            link = self._folder(f"/etc/systemd/system/{target}.target.wants") / unit
            link.unlink(missing_ok=True)
            link.symlink_to(f"../{unit}")
        self.write("/etc/container-node.sh", (GUEST_FILES / "container-node.sh").read_text())
        ensure_namespace(self.netns)

    def write(self, path: str, text: str) -> None:
        """Puts a file on the disk of a machine that has never run."""
        file = self._folder(str(Path(path).parent)) / Path(path).name
        file.write_text(text)
        file.chmod(0o644)

    def _folder(self, path: str) -> Path:
        folder = self.disk
        for part in Path(path).parts[1:]:
            folder /= part
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
        return folder

    def _configure_network(self, config_drive: Path, address: IPv4Interface, gateway: IPv4Address) -> None:
        self.write(
            "/etc/systemd/network/05-eth0.network",
            f"[Match]\nName=eth0\n[Network]\nAddress={address}\n"
            f"Gateway={gateway}\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n",
        )
        self.write("/etc/resolv.conf", f"nameserver {gateway}\n")

    def plug(self, hub: str) -> None:
        ensure_namespace(self.netns)
        peer = ("peer", "name", "eth0", "address", self.mac, "netns", self.netns)
        run("ip", "-netns", hub, "link", "add", self.port, "type", "veth", *peer)

    def start(self) -> None:
        if self.running():
            return
        self.stop()
        settings = self.settings
        if not Path(settings["image"]).is_dir():
            raise Failure(f"{settings['name']}: its image {settings['image']} is gone; destroy the cluster")
        command: list[str | Path] = ["nsenter", f"--net={NAMESPACES / self.netns}"]
        # Every process and mount of the machine lives in these namespaces, and ends with this one process.
        command += ["unshare", "--pid", "--kill-child", "--mount-proc", "--propagation=private"]
        command += ["sh", BOOT_SCRIPT, self.directory, settings["image"], settings["name"], settings["uuid"]]
        own, weight = cgroups.planned(self.netns), settings["weight"]
        if cgroups.unified() and Path("/run/systemd/system").is_dir():
            properties = ["--property=Delegate=yes", f"--property=CPUWeight={weight}"]
            command = ["systemd-run", "--quiet", "--scope", "--collect", *properties, *command]
            own = []
        self._cgroups.write_text(json.dumps([str(path) for path in own]))
        cgroups.create(own)
        cgroups.weigh(own, weight)
        spawn(command, self.console, self._process, own)

    def stop(self) -> None:
        super().stop()
        if self._cgroups.exists():
            cgroups.remove(Path(path) for path in json.loads(self._cgroups.read_text() or "[]"))
            self._cgroups.unlink()

    def destroy(self) -> None:
        if self.exists():
            self.stop()
            remove_namespace(self.netns)
        super().destroy()


def ensure_namespace(name: str) -> None:
    if not (NAMESPACES / name).exists():
        run("ip", "netns", "add", name)


def remove_namespace(name: str) -> None:
    if (NAMESPACES / name).exists():
        run("ip", "netns", "delete", name)
