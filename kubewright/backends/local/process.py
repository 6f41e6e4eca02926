"""Background processes, known by pid and start time, so that a reused pid is never mistaken for them."""

import contextlib
import json
import os
import select
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.base.files import replacing

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command: str | Path, stdin: str = "") -> str:
    """Runs a system tool and returns its output."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env={"PATH": SYSTEM_PATH})
    except FileNotFoundError:
        raise Failure(
            f"{command[0]} is not installed on this machine; `kubewright setup FILE` or `make up` installs it"
        ) from None
    if done.returncode:
        raise Failure(f"`{' '.join(map(str, command))}` failed: {done.stderr.strip()}")
    return done.stdout


def birth(pid: int) -> str | None:
    """The boot and the clock tick at which a living process started."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    if fields[0] == "Z":
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{fields[19]}"


@dataclass(frozen=True)
class Process:
    pid: int
    born: str | None

    @classmethod
    def of(cls, pid: int) -> "Process":
        return cls(pid, birth(pid))

    @classmethod
    def recorded(cls, record: Path) -> "Process | None":
        """The process in that file, if it still runs."""
        try:
            process = cls(**json.loads(record.read_text()))
        except FileNotFoundError:
            return None
        return process if process.alive() else None

    def record(self, record: Path) -> None:
        with replacing(record) as draft:
            draft.write_text(json.dumps(asdict(self)))

    def alive(self) -> bool:
        return self.pid > 1 and self.born is not None and birth(self.pid) == self.born

    def kill(self, seconds: float = 30) -> None:
        """Ends this one process and waits for it. Does nothing if the pid is another's by now."""
        if not self.alive():
            return
        with contextlib.suppress(ProcessLookupError):
            handle = os.pidfd_open(self.pid)
            try:
                if self.alive():  # The handle pins the process, so this check cannot go stale.
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                    if not select.select([handle], [], [], seconds)[0]:
                        raise Failure(f"process {self.pid} did not end within {seconds:.0f} s")
            finally:
                os.close(handle)


def spawn(command: Sequence[str | Path], log: Path, record: Path, cgroups: Sequence[Path] = ()) -> Process:
    """Starts a process that outlives the caller. It runs only once it is recorded, so that none is ever lost."""
    with log.open("ab") as output:
        child = subprocess.Popen(
            ["sh", "-c", 'read -r _ && exec "$@" </dev/null', "-", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd="/",
            env={"PATH": SYSTEM_PATH},
            start_new_session=True,
        )
    assert child.stdin
    with child.stdin:
        process = Process.of(child.pid)
        process.record(record)
        for cgroup in cgroups:
            (cgroup / "cgroup.procs").write_text(str(child.pid))
        child.stdin.write(b"\n")
    return process
