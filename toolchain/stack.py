"""`make up` and `make down`."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubewright.base import phases
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.live import last_backup_old
from kubewright.scaffold import programs, warm
from kubewright.spec import Spec, load
from toolchain import VENV, install, state

PULUMI = str(VENV / "bin" / "pulumi")
LAB_CLOUDS = ("lab", "lab-admin", "lab-tls")
LAB_RUN = ".lab/run"


def up(stack: str = "local") -> None:
    started = time.monotonic()
    spec = _load(stack)  # First, so that a typo is not reported after minutes of building.
    if spec.local and (sys.platform != "linux" or os.geteuid() != 0):
        raise Failure("A `local` cluster needs Linux and root. Run `sudo make up`, or use `openstack` or `ssh`.")
    through = _way_to(spec)
    install.setup()
    _prepare(spec)
    _ask("stack", "select", "--create", stack)
    backend = _backend()
    state.release_dead_locks(backend, stack)
    prepared = time.monotonic()

    with tempfile.TemporaryDirectory() as scratch:
        events = Path(scratch) / "events.jsonl"
        events.touch()
        worked = _show(through, "up", "--stack", stack, "--suppress-outputs", "--event-log", str(events))
        with events.open("rb") as lines:
            table = phases.table(phases.read(lines))
    if table:
        print(f"\n{table}")
    print(f"\nSet-up took {prepared - started:.0f} s, and `pulumi up` {time.monotonic() - prepared:.0f} s.", flush=True)
    if not worked:
        raise Failure(f"`pulumi up` did not finish. Fix the cause above; `{_make('up', stack)}` goes on from there.")

    with replacing(_kubeconfig(stack)) as draft:
        draft.touch(mode=0o600)
        draft.write_text(_ask("stack", "output", "kubeconfig", "--show-secrets", "--stack", stack))
    print(_farewell(spec, stack, backend, through))


def down(stack: str = "local") -> None:
    _short(stack)
    spec = None
    with suppress(Failure):  # The state is enough: a cluster file that is broken or gone must not keep a cluster alive.
        spec = _load(stack)
    install.setup()
    known = {entry["name"].rpartition("/")[2] for entry in json.loads(_ask("stack", "ls", "--json"))}
    backend = _backend()
    if _short(stack) not in known:
        print(f"There is no stack {stack} in {backend}, so nothing was destroyed.")
        return
    programs.require(programs.SSH)
    state.release_dead_locks(backend, stack)
    through = _way_to(spec) if spec else []
    os.environ["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"  # Its `pulumi` knows the back end.
    last_backup_old.save_where_no_step_does(stack, through)
    if not _show(through, "destroy", "--stack", stack, "--suppress-outputs"):
        raise Failure(f"`pulumi destroy` did not finish. Fix the cause above, and run `{_make('down', stack)}` again.")
    _kubeconfig(stack).unlink(missing_ok=True)


def _short(stack: str) -> str:
    """The stack's name without its organization and project."""
    if not re.fullmatch(r"(\w[\w.-]*/){0,2}\w[\w.-]*", stack, re.ASCII):
        raise Failure(f"{stack!r} is not a stack's name. Use letters, digits, `-`, `_` and `.`, as in STACK=prod.")
    return stack.rpartition("/")[2]


def _load(stack: str) -> Spec:
    name = _short(stack)
    return load(state.cluster_file(stack), name)


def _way_to(spec: Spec) -> list[str]:
    """What to put before a command that must reach the cluster."""
    if not spec.openstack or spec.openstack.cloud not in LAB_CLOUDS:
        return []
    if not Path(LAB_RUN).exists():
        raise Failure(f"The cloud `{spec.openstack.cloud}` is the lab, which is down. Start it with `make lab`.")
    return [LAB_RUN]


def _prepare(spec: Spec) -> None:
    # Machines elsewhere are mostly amd64, whatever this one is. A step fetches for any other itself.
    warm.for_cluster(spec, None if spec.local or _way_to(spec) else "amd64")


def _ask(*arguments: str) -> str:
    done = subprocess.run([PULUMI, "--non-interactive", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"`pulumi {shlex.join(arguments)}` failed:\n{done.stderr.strip()}")
    return done.stdout


def _backend() -> str:
    return str(json.loads(_ask("whoami", "--json"))["url"])


def _show(through: Sequence[str], *arguments: str) -> bool:
    """Ctrl-C is Pulumi's to handle: it lets the running steps end, and saves the state."""
    # Without the first there is no --event-log.
    environment = os.environ | {"PULUMI_DEBUG_COMMANDS": "true", phases.TABLE_FOLLOWS: "1"}
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call([*through, PULUMI, *arguments, "--yes", "--skip-preview"], env=environment) == 0
    finally:
        signal.signal(signal.SIGINT, before)


def _kubeconfig(stack: str) -> Path:
    return Path(".kubewright").absolute() / f"{_short(stack)}.kubeconfig"


def _make(target: str, stack: str) -> str:
    return f"make {target}" if stack == "local" else f"make {target} STACK={stack}"


def _farewell(spec: Spec, stack: str, backend: str, through: Sequence[str]) -> str:
    lines = ["", f"State       {state.folder_of(backend) or backend}"]
    if passphrase := state.passphrase(stack):
        lines += [
            f"Passphrase  {passphrase}",
            "Together they hold the cluster's CAs: back both up, and keep them private.",
        ]
    else:
        lines += ["It holds the cluster's CAs: back it up, and keep it private."]
    kubectl = shlex.join([*through, "kubectl", "get", "nodes"])
    return "\n".join(
        [
            *lines,
            "",
            f"The cluster {spec.name} is up; `{_make('down', stack)}` destroys it. To use it:",
            f"  . .venv/bin/activate && export KUBECONFIG={shlex.quote(str(_kubeconfig(stack)))} && {kubectl}",
        ]
    )
