"""What containers and virtual machines have in common: a folder, a config drive and one process."""

import abc
import json
import re
import shutil
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any, ClassVar

from kubewright.backends.local.process import Process
from kubewright.base.errors import Failure
from kubewright.base.files import replacing


class Machine(abc.ABC):
    #: Its name tells which kind of machine a folder holds.
    SETTINGS: ClassVar[str]

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config_drive = directory / "config-drive"
        self.console = directory / "console.log"
        self._settings = directory / self.SETTINGS
        self._process = directory / "process.json"

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads(self._settings.read_text())
        return settings

    @property
    def port(self) -> str:
        """Its link on the bridge."""
        return f"kw-{self.settings['uuid'][:8]}"

    @property
    def mac(self) -> str:
        """The same at the same address, so that no neighbour remembers a dead one."""
        return "02:6b:" + IPv4Address((self.directory / "address").read_text()).packed.hex(":")

    def exists(self) -> bool:
        return self._settings.exists()

    def running(self) -> bool:
        return Process.recorded(self._process) is not None

    def stop(self) -> None:
        """Pulls the plug."""
        if process := Process.recorded(self._process):
            process.kill()

    def destroy(self) -> None:
        if self.exists():
            self.stop()
            remove_tree(self.directory)

    def _record(self, **settings: object) -> None:
        """It comes first, so that whatever a killed run leaves is found and removed."""
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._settings) as draft:
            draft.write_text(json.dumps(settings))

    def give_config_drive(self, user_data: str, address: IPv4Interface, gateway: IPv4Address) -> None:
        (self.directory / "address").write_text(str(address.ip))
        folder = self.config_drive / "openstack" / "latest"
        folder.mkdir(parents=True)
        metadata = {"uuid": self.settings["uuid"], "hostname": self.settings["name"]}
        (folder / "meta_data.json").write_text(json.dumps(metadata))
        (folder / "user_data").write_text(user_data)
        self._configure_network(folder, address, gateway)

    @abc.abstractmethod
    def create(self, name: str, image: Path, uuid: str, worker: bool = False) -> None: ...

    @abc.abstractmethod
    def _configure_network(self, config_drive: Path, address: IPv4Interface, gateway: IPv4Address) -> None: ...

    @abc.abstractmethod
    def plug(self, hub: str) -> None:
        """Makes its port in that network namespace."""

    @abc.abstractmethod
    def start(self) -> None: ...

    @abc.abstractmethod
    def before_contact(self) -> None:
        """Called before first contact changes anything."""

    @abc.abstractmethod
    def contacted(self) -> bool:
        """One that was not has never joined."""

    @abc.abstractmethod
    def last_update(self) -> bytes | None:
        """Its record of the last update, if it has one that can be read from outside."""


def remove_tree(directory: Path) -> None:
    """Refuses a tree with a mount in it: the removal would reach whatever is mounted there."""
    for line in Path("/proc/self/mountinfo").read_text(errors="surrogateescape").splitlines():
        mount = Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), line.split()[4]))
        if mount.is_relative_to(directory.resolve()):
            raise Failure(f"refusing to remove {directory}: {mount} is mounted there; unmount it first")
    shutil.rmtree(directory)
