"""The faults. Each edits the cluster file, meets the `up` with its fault, and leaves the rest to the next `up`."""

import contextlib
import itertools
import random
import shutil
import signal
import subprocess
import threading
import time
from dataclasses import dataclass

from kubewright.backends.local.site import Site
from tests.chaos import changes, judge
from tests.support import plans
from tests.support.stack import DEADLINE, eventually

#: For how many seconds a node stays off or cut off, unless the run ends before.
OUTAGE = 15


@dataclass
class Attempt:
    stack: object
    chance: random.Random
    fresh: object
    #: What the stack's state was after each earlier attempt, the newest last.
    states: list
    #: How often this fault has counted before, and how often this round has been played in vain.
    earlier: int
    misses: int


@dataclass
class Outcome:
    #: Whether the fault was seen to take hold.
    struck: bool
    #: What Pulumi printed before and after it, unless it was there from the start of the run.
    around: tuple | None = None


class Run:
    """An `up`, from the moment at which it is well into its work on the nodes."""

    def __init__(self, attempt, change, seconds):
        print(f"  {change}", flush=True)
        self.process, self._lines, self._struck_at = attempt.stack.start_up(), [], 0
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        eventually(lambda: self.process.poll() is not None or judge.NODE_STEP.search(self.said), DEADLINE, 0.05)
        time.sleep(attempt.chance.uniform(0, seconds) / 3**attempt.misses)

    @classmethod
    def of_any_change(cls, attempt):
        kind = changes.ordinary(attempt.stack.cluster, attempt.chance, attempt.fresh)
        return cls(attempt, kind, changes.ORDINARY[kind])

    def _read(self):
        with contextlib.suppress(ValueError):  # A kill closes the pipe.
            for line in self.process.stdout:
                self._lines.append(line)

    @property
    def said(self):
        return "".join(self._lines)

    def strike(self):
        """Call it once the fault has taken hold."""
        self._struck_at = len(self._lines)

    def wait(self, seconds):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def end(self, struck=True):
        status = self.process.wait(DEADLINE)
        self._reader.join()
        print(f"  the run ended with status {status}", flush=True)
        assert "Traceback" not in self.said, self.said
        return Outcome(struck, ("".join(self._lines[: self._struck_at]), "".join(self._lines[self._struck_at :])))


class Victim:
    """A machine, which the change itself may take away."""

    def __init__(self, attempt, role=None):
        self._stack, self.name = attempt.stack, attempt.chance.choice(attempt.stack.nodes(role))
        self._site, self._container = Site.named(attempt.stack.name), attempt.stack.machine(self.name)
        self._uuid = self._container.settings["uuid"]

    def _is_there(self):
        with contextlib.suppress(FileNotFoundError):
            return self._container.settings["uuid"] == self._uuid
        return False

    def stop(self):
        if not (self._is_there() and self._container.running()):
            return False
        print(f"  {self.name} is stopped", flush=True)
        self._container.stop()
        return not self._container.running()

    def cut_off(self):
        if not (self._is_there() and self._container.running()):
            return False
        print(f"  {self.name} is cut off", flush=True)
        command = ["ip", "-netns", self._site.hub, "link", "set", self._container.port, "nomaster"]
        return not subprocess.run(command, capture_output=True).returncode

    def bring_back(self):
        if self._is_there():
            self._site.start_machine(self._container)

    def await_login(self):
        eventually(
            lambda: not self._is_there() or not self._container.running() or self._stack.ssh(self.name, "echo .")
        )


def _outage(run, victim, fault):
    struck = fault(victim)
    run.strike()
    if struck:
        run.wait(OUTAGE)
        victim.bring_back()
    outcome = run.end(struck)
    victim.await_login()
    return outcome


def kill_pulumi(attempt):
    run = Run.of_any_change(attempt)
    attempt.stack.kill(run.process)
    run.strike()
    return run.end(run.process.returncode == -signal.SIGKILL)


def stop_node(attempt):
    victim = Victim(attempt)
    return _outage(Run.of_any_change(attempt), victim, Victim.stop)


def cut_off_node(attempt):
    victim = Victim(attempt)
    return _outage(Run.of_any_change(attempt), victim, Victim.cut_off)


def delete_workspace(attempt):
    run, folder = Run.of_any_change(attempt), attempt.stack.folder
    gone = (folder / ".kubewright").rename(folder / "deleted")  # At one stroke, while steps write to it.
    run.strike()
    outcome = run.end()
    shutil.rmtree(gone)
    return outcome


def import_older_state(attempt):
    """One of the last two before today's, which still knows a controller to recover from."""
    stack = attempt.stack
    print(f"  {changes.ordinary(stack.cluster, attempt.chance, attempt.fresh)}", flush=True)
    if not (older := attempt.states[-3:-1]):
        return Outcome(struck=False)
    # The edit alone may lead back to that very state's file, and then nothing would be asked of the cluster.
    stack.cluster["pools"]["workers"]["labels"] = {"edit": str(next(attempt.fresh))}
    before = _sights(stack)
    stack.run("pulumi", "stack", "import", stdin=attempt.chance.choice(older))
    stack.write(stack.cluster)
    done = stack.pulumi("up", "--yes", "--skip-preview", check=False)
    assert done.returncode and "Traceback" not in done.stdout, done.stdout
    judge.refused_as_outdated(done.stdout, plans.differing(before, _sights(stack)))
    stack.kubewright("recover", "--yes")
    return Outcome(struck=True)


def apply_bad_setting(attempt):
    stack = attempt.stack
    before = _sights(stack)
    with stack.for_a_moment() as cluster:
        print(f"  {changes.bad_setting(cluster, attempt.chance, attempt.fresh)}", flush=True)
        said = stack.refused("up")
    after = _sights(stack)
    assert before.keys() == after.keys(), f"these do not run: {before.keys() - after.keys()}"
    judge.stopped_at_the_first_node(said, {node for node, _ in plans.differing(before, after)})
    return Outcome(struck=True)


def kill_node_in_upgrade(attempt):
    """By turns a worker, which stays dead until the others are upgraded, and a controller."""
    stack, of_worker = attempt.stack, attempt.earlier % 2 == 0
    victim = Victim(attempt, "worker" if of_worker else "control-plane")
    run = Run(attempt, changes.upgrade(stack.cluster), changes.UPGRADE_SECONDS)
    if not of_worker:
        return _outage(run, victim, Victim.stop)
    struck = victim.stop()
    run.strike()
    outcome = run.end(struck)
    if run.process.returncode:  # A worker that dies after its turn may go unnoticed.
        said = stack.refused("up")
        listed = stack.get("nodes")["items"]
        versions = {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in listed}
        judge.went_on_without(victim.name, said, versions, stack.cluster["kubernetes"]["version"])
    victim.bring_back()
    victim.await_login()
    return outcome


def _sights(stack):
    """Which run of each unit a node has, but for those that end by themselves when they lose a lease."""
    units = {node: plans.look(stack, node).units for node in stack.nodes()}
    return {(node, unit): run for node in units for unit, run in units[node].items() if unit not in plans.LEADERS}


#: Each with how many of ten rounds it gets. The slow ones get few.
_SHARES = {
    kill_pulumi: 2,
    stop_node: 2,
    cut_off_node: 2,
    delete_workspace: 1,
    import_older_state: 1,
    apply_bad_setting: 1,
    kill_node_in_upgrade: 1,
}
FAULTS = {fault.__name__.replace("_", "-"): fault for fault in _SHARES}


def schedule(seed, rounds):
    """Every ten rounds have every fault."""
    chance, deck = random.Random(seed), [name for name, fault in FAULTS.items() for _ in range(_SHARES[fault])]
    decks = (chance.sample(deck, len(deck)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(decks), rounds))
