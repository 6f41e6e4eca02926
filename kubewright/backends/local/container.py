"""A machine as a systemd-nspawn container: an overlay on a shared image, a config drive and a network namespace."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from kubewright.backends.local import cgroups
from kubewright.backends.local.process import Process, run, spawn
from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.base.files import replacing

GUEST_FILES = Path(__file__).parent / "guest"
BOOT_SCRIPT = Path(__file__).parents[2] / "scripts" / "boot-container.sh"
NAMESPACES = Path("/run/netns")
USUAL_WEIGHT = 100


class Container:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config_drive = directory / "config-drive"
        self.console = directory / "console.log"
        #: The machine's own layer over the image.
        self.disk = directory / "upper"
        self._settings = directory / "container.json"
        self._process = directory / "process.json"
        self._cgroups = directory / "cgroups.json"

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads(self._settings.read_text())
        return settings

    @property
    def netns(self) -> str:
        return f"kw-{self.settings['uuid'][:13]}"

    def exists(self) -> bool:
        return self._settings.exists()

    def contacted(self) -> bool:
        """First contact gives the disk its id before anything else, so a machine with none has never joined."""
        return (self.disk / layout.DISK_ID.lstrip("/")).exists()

    def create(self, name: str, image: Path, uuid: str, weight: int = USUAL_WEIGHT) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._settings) as draft:
            draft.write_text(json.dumps({"name": name, "image": str(image), "uuid": uuid, "weight": weight}))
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

    def running(self) -> bool:
        return Process.recorded(self._process) is not None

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
        """Pulls the plug."""
        if process := Process.recorded(self._process):
            process.kill()
        if self._cgroups.exists():
            cgroups.remove(Path(path) for path in json.loads(self._cgroups.read_text() or "[]"))
            self._cgroups.unlink()

    def destroy(self) -> None:
        if not self.exists():
            return
        self.stop()
        remove_namespace(self.netns)
        remove_tree(self.directory)


def ensure_namespace(name: str) -> None:
    if not (NAMESPACES / name).exists():
        run("ip", "netns", "add", name)


def remove_namespace(name: str) -> None:
    if (NAMESPACES / name).exists():
        run("ip", "netns", "delete", name)


def remove_tree(directory: Path) -> None:
    """Refuses a tree with a mount in it: the removal would reach whatever is mounted there."""
    for line in Path("/proc/self/mountinfo").read_text(errors="surrogateescape").splitlines():
        mount = Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), line.split()[4]))
        if mount.is_relative_to(directory.resolve()):
            raise Failure(f"refusing to remove {directory}: {mount} is mounted there; unmount it first")
    shutil.rmtree(directory)
