"""`kubewright reconcile` as a service, and the faults that it is to heal."""

import contextlib
import os
import re
import signal
import subprocess

from kubewright.backends.local.site import Site
from tests.support import checks
from tests.support.stack import eventually, session_of

#: Kubernetes would take 50 s to find a node dead.
QUICK = {"controller_manager_flags": {"node-monitor-grace-period": "20s"}}
#: Nodes that fail together are found dead up to 10 s apart.
HEAL = {"heal": {"after_seconds": 12}}


class Service:
    def __init__(self, stack, *options):
        self._stack, self._options, self._log = stack, options, stack.folder / "reconcile.log"
        self._log.write_text("")
        self._read = 0

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                ["kubewright", "reconcile", "--interval=3", *self._options],
                cwd=self._stack.folder,
                env=self._stack.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self, alone=False):
        """With its engine and steps, unless `alone`. Nobody clears the lock."""
        for pid in [self.process.pid] if alone else session_of(self.process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.process.terminate()
                assert self.process.wait(600) == 0
        finally:
            self.kill()
            print(self.said)

    @property
    def said(self):
        return self._log.read_text()

    def says(self, pattern, seconds=400):
        """Waits for the next line that matches."""

        def found():
            said = self.said
            if self.process.poll() is not None:
                raise RuntimeError(f"the reconciler has ended:\n{said}")
            return re.compile(pattern).search(said, self._read)

        match = eventually(found, seconds)
        self._read = match.end()
        return match


def actions(said):
    """Those that have ended, with their result."""
    return re.findall(r"UTC ((?:repair|restart|replace|reboot|finish) \S+|finish|renew): (succeeded|failed)", said)


def all_serve(stack):
    return checks.all_ready(stack) and not any(it["spec"].get("unschedulable") for it in stack.get("nodes")["items"])


def destroy_machine(stack, node):
    Site.named(stack.name).destroy_machine(node)


@contextlib.contextmanager
def partitioned(stack, nodes):
    site = Site.named(stack.name)
    for node in nodes:
        subprocess.run(["ip", "-netns", site.hub, "link", "set", site.machine(node).port, "nomaster"], check=True)
    yield
    for node in nodes:
        site.start_machine(site.machine(node))
