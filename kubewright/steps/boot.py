"""Waits for a new machine's first login, and reads its console to tell a slow boot from one that has stopped."""

import contextlib
import re
import time
from collections.abc import Callable

from kubewright.backends.local.site import SITES
from kubewright.base.diagnosis import TERMINAL_CODES, Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell
from kubewright.state.records import Contact, HostSetup

#: Between two looks for a boot that has stopped. In a cloud, each is a request.
CONSOLE_SECONDS = 30
#: The last words of the kernel, initramfs-tools, dracut and systemd, after which they wait for a person.
STOPPED = re.compile(r"end Kernel panic|^\(initramfs\)|(?:Entering|You are in) emergency mode", re.MULTILINE)
LAST_LINES = 12


def await_login(shell: Shell, args: Contact, setup: HostSetup, booting: bool) -> None:
    def progress() -> str | None:
        with contextlib.suppress(OSError, Failure):
            return _console(args, setup)
        return None

    watch = StoppedBoot(progress)
    try:
        shell.connect(setup.boot_seconds, booting, progress, in_vain=watch.look)
    except Diagnosis as found:
        if watch.stopped:
            found.cause = "its boot has stopped, and waits for someone at the console"
            found.fix = "correct the image, raise the node's number under the pool's `replace`, and run `pulumi up`"
        try:
            if (text := _console(args, setup)) is not None:
                lines = "".join(f"\nconsole: {line}" for line in _lines(text))
                found.evidence += lines or "\nIts console log is empty."
        except (OSError, Failure) as error:
            found.evidence += f"\nIts console log cannot be read: {error}"
        raise


class StoppedBoot:
    """A machine may reboot by itself after such words, so the console must also have stayed the same."""

    def __init__(self, console: Callable[[], str | None]) -> None:
        self._console, self._next = console, time.monotonic() + CONSOLE_SECONDS
        self._before: str | None = None
        self.stopped = False

    def look(self) -> bool:
        if time.monotonic() >= self._next:
            text, self._next = self._console(), time.monotonic() + CONSOLE_SECONDS
            ending = "\n".join(_lines(text or "")[-LAST_LINES:])
            self.stopped, self._before = text == self._before and bool(STOPPED.search(ending)), text
        return self.stopped


def _lines(console: str) -> list[str]:
    return [line for line in TERMINAL_CODES.sub("", console).splitlines() if line.strip()]


def _console(args: Contact, setup: HostSetup) -> str | None:
    """None for an existing host."""
    if setup.site:
        return (SITES / setup.site / args.target["name"] / "console.log").read_text(errors="replace")
    if not (setup.project and args.server_id):
        return None
    from kubewright.backends.openstack import connection, lookups  # The SDK takes a second to load.

    with connection.connect_to_project(setup.project) as cloud, connection.asking("read the console"):
        return lookups.console_log(cloud, args.server_id)
