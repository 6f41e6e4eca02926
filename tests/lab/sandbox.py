"""The lab's share of this machine: one process tree, one network namespace, its cgroups and one directory."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kubewright.backends.local import cgroups
from kubewright.backends.local.container import NAMESPACES, ensure_namespace, remove_namespace
from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.process import Process, run, spawn
from kubewright.base.errors import Failure
from tests.lab.facts import ADDRESS
from tests.lab.waiting import wait_for

END_SECONDS = 120


@dataclass(frozen=True)
class Sandbox:
    directory: Path
    name: str

    @property
    def netns(self) -> Path:
        return NAMESPACES / f"kubewright-{self.name}"

    @property
    def shared(self) -> Path:
        """What the lab sees as /lab."""
        return self.directory / "shared"

    def init(self) -> Process | None:
        """The lab's PID 1, if it runs. Refuses a record that names any other living process."""
        process = Process.recorded(self.directory / "init.json")
        if process is None:
            return None
        namespace = _namespace_led_by(process.pid)
        if namespace == (self.directory / "pid-namespace").read_text():
            return process
        if not process.alive():
            return None
        raise Failure(
            f"process {process.pid} is recorded as the lab's PID 1, but is not; it was left alone. "
            f"If no lab runs, remove {self.directory / 'init.json'}"
        )

    def prepare(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True)
        self.shared.mkdir()
        self.shared.chmod(0o755)

    def start(self, command: Sequence[str | Path], log: Path) -> None:
        """Runs the command as PID 1 of new namespaces, with no link to the host."""
        ensure_namespace(self.netns.name)
        addressing = f"link set lo up\naddress replace {ADDRESS}/32 dev lo\n"
        run("ip", "-netns", self.netns.name, "-batch", "-", stdin=addressing)
        own = cgroups.planned(self.name)
        (self.directory / "cgroups.json").write_text(json.dumps([str(path) for path in own]))
        cgroups.create(own)
        # No cgroup namespace: each server finds its place through /proc/self/cgroup.
        unshare = ["unshare", "--pid", "--kill-child", "--mount", "--propagation=private", "--uts", "--ipc"]
        launch = ["nsenter", f"--net={self.netns}", *unshare, *command]
        launcher = spawn(launch, log, self.directory / "launcher.json", own)
        wait_for("the lab's PID 1", lambda: self._record_init(launcher) or not launcher.alive(), 60, log)

    def stop(self) -> None:
        """Ends every process of the lab. Its mounts are in its own namespace, and go with them."""
        if init := self.init():
            init.kill(END_SECONDS)
        # It ends with PID 1. It is left only by a start that was killed before PID 1 was recorded.
        if launcher := Process.recorded(self.directory / "launcher.json"):
            launcher.kill(END_SECONDS)
        # The servers' records hold pids of the lab's namespace, which mean nothing here. Only their cgroups do.
        for record in (*self.shared.glob("servers/*/cgroups.json"), *self.directory.glob("cgroups.json")):
            cgroups.remove((Path(path) for path in json.loads(record.read_text() or "[]")), END_SECONDS)

    def destroy(self) -> None:
        self.stop()
        remove_namespace(self.netns.name)
        if self.directory.exists():
            remove_tree(self.directory)

    def _record_init(self, launcher: Process) -> bool:
        for pid in (int(entry) for entry in os.listdir("/proc") if entry.isdigit()):
            if _status(pid).get("PPid") == [str(launcher.pid)] and (namespace := _namespace_led_by(pid)):
                (self.directory / "pid-namespace").write_text(namespace)
                Process.of(pid).record(self.directory / "init.json")
                return True
        return False


def _status(pid: int) -> dict[str, list[str]]:
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def _namespace_led_by(pid: int) -> str | None:
    """The PID namespace, below the caller's, of which that process is PID 1."""
    if _status(pid).get("NSpid", [])[-1:] != ["1"]:
        return None
    try:
        namespace = os.readlink(f"/proc/{pid}/ns/pid")
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if namespace == os.readlink("/proc/self/ns/pid") else namespace
