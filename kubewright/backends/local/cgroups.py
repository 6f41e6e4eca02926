"""One child cgroup per machine in every hierarchy. They are created and `rmdir`ed: nothing is killed by cgroup."""

import errno
import os
import time
from collections.abc import Iterable
from pathlib import Path

from kubewright.base.errors import Failure

ROOT = Path("/sys/fs/cgroup")
PREFIX = "kubewright-"


def unified() -> bool:
    """Whether the controllers are bound to cgroup v2."""
    return (ROOT / "cgroup.controllers").exists()


def planned(name: str) -> list[Path]:
    """Where the cgroups of that name go."""
    if unified():
        # In v2 a cgroup that holds processes, as the caller's does, cannot hand controllers to its children.
        return [ROOT / f"{PREFIX}{name}"]
    paths = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        hierarchy = ROOT / (controllers.removeprefix("name=") or "unified")
        if hierarchy.is_dir():
            paths.append(hierarchy / own.lstrip("/") / f"{PREFIX}{name}")
    return paths


def create(paths: Iterable[Path]) -> None:
    for path in paths:
        path.mkdir(exist_ok=True)
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if not unified() and (path / setting).exists():
                (path / setting).write_text((path.parent / setting).read_text())


def weigh(paths: Iterable[Path], percent: int) -> None:
    """Sets their share of busy processors, in percent of the usual one."""
    for path in paths:
        for setting, usual in (("cpu.shares", 1024), ("cpu.weight", 100)):
            if (path / setting).exists():
                (path / setting).write_text(str(usual * percent // 100))


def remove(paths: Iterable[Path], seconds: float = 60) -> None:
    """Waits for the last process to go. The kernel refuses to remove a cgroup that is in use."""
    deadline = time.monotonic() + seconds
    for path in paths:
        if not path.name.startswith(PREFIX) or ROOT not in path.resolve().parents:
            raise Failure(f"refusing to remove {path}: it is not a cgroup that kubewright made")
        while path.exists():
            try:
                for folder, _, _ in os.walk(path, topdown=False):
                    os.rmdir(folder)
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > deadline:
                    raise Failure(f"cannot remove the cgroup {error.filename}: {error.strerror}") from None
                time.sleep(0.02)
