"""Bringing a stack of the project in this folder up and down."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import yaml

from kubewright.artifacts import origin
from kubewright.base.errors import Failure
from kubewright.base.files import notice, replacing
from kubewright.base.pulumi_cli import NO_TERMINAL, pulumi, pulumi_command
from kubewright.scaffold import environment, programs, warm
from kubewright.spec import Spec, load
from kubewright.state import export
from kubewright.state.prior import PriorState


class Stack:
    def __init__(self, name: str | None) -> None:
        """None stands for the selected stack. Gives this process the defaults for Pulumi."""
        self.project = (_settings("Pulumi.yaml") or _settings("Pulumi.yml")).get("name")
        if not self.project:
            raise Failure("This folder has no Pulumi.yaml with a name. Go to your project, or run `kubewright init`.")
        os.environ.update(environment.defaults())
        self.name = _selected() if name is None else name
        if not re.fullmatch(r"(\w[\w.-]*/){0,2}\w[\w.-]*", self.name, re.ASCII):
            raise Failure(f"{self.name!r} is not a stack's name. Use letters, digits, `-`, `_` and `.`.")
        #: Without its organization and project.
        self.short = self.name.rpartition("/")[2]
        self.kubeconfig = Path(".kubewright").absolute() / f"{self.short}.kubeconfig"

    @property
    def settings(self) -> dict[str, Any]:
        return _settings(f"Pulumi.{self.short}.yaml")

    @property
    def cluster_file(self) -> Path:
        """The one that `init`'s program will read."""
        config = self.settings.get("config") or {}
        return Path(str(config.get(f"{self.project}:file") or config.get("file") or f"config/{self.short}.yaml"))

    def spec(self) -> Spec:
        return load(self.cluster_file, self.short, running=lambda: self._prior.version())

    @cached_property
    def _prior(self) -> PriorState:
        """Empty if the stack is new, or cannot be read: that is for Pulumi to report."""
        with contextlib.suppress(Failure):
            state = export.Export.of_stack(self.name)
            return state.prior(state.choose(None))
        return PriorState()

    def up(
        self, yes: bool, arch: str | None, output: TextIO | None, check: Callable[[], None] | None = None
    ) -> dict[str, str | None]:
        """Returns where the kubeconfig, the state and the passphrase are. `check` is that of a saved plan."""
        # A program may have its cluster in Python. But beside other cluster files, a new stack with none is a typo.
        if not check and (self.cluster_file.exists() or (Path("config").is_dir() and not self.settings)):
            spec = self.spec()
            warm.machine(origin.settled(spec, self._prior) if self._prior.sources else spec, arch)
        pulumi(self.name, "stack", "select", "--create")
        state = _state()
        if check:
            check()
        self._run("up", yes, state, output)
        places = {"kubeconfig": None, "state": str(state), "passphrase": None}
        if kubeconfig := json.loads(pulumi(self.name, "stack", "output", "--json", "--show-secrets")).get("kubeconfig"):
            with replacing(self.kubeconfig) as draft:
                draft.touch(mode=0o600)
                draft.write_text(kubeconfig)
            places["kubeconfig"] = str(self.kubeconfig)
        if "encryptionsalt" in self.settings:  # Otherwise a service or a KMS encrypts the secrets.
            own = "PULUMI_CONFIG_PASSPHRASE" in os.environ
            places["passphrase"] = "$PULUMI_CONFIG_PASSPHRASE" if own else os.environ["PULUMI_CONFIG_PASSPHRASE_FILE"]
        return places

    def down(self, yes: bool, back_up: Callable[[str], None]) -> None:
        """The state is enough: a cluster file that is broken or gone must not keep a cluster alive."""
        state = _state()
        if self.short not in (each["name"].rpartition("/")[2] for each in export.stacks()):
            print(f"There is no stack {self.name} in {state}, so nothing was destroyed.")
            return
        programs.require(programs.SSH)
        back_up(self.name)
        self._run("destroy", yes, state)
        self.kubeconfig.unlink(missing_ok=True)

    def _run(self, verb: str, yes: bool, state: Path | str, output: TextIO | None = None) -> None:
        if isinstance(state, Path):
            release_dead_locks(state / f".pulumi/locks/organization/{self.project}/{self.short}")
        os.environ[NO_TERMINAL] = "" if (output or sys.stdout).isatty() else "1"
        flags = ["--yes", "--skip-preview"] if yes else []
        if see_through(pulumi_command(self.name, verb, "--suppress-outputs", *flags), output):
            raise Failure(f"`pulumi {verb}` did not finish; the cause is above. The same command goes on from there.")


def see_through(command: Sequence[str], output: TextIO | None = None) -> int:
    """Ctrl-C is Pulumi's to handle: it lets the running steps end, and saves the state."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, stdout=output)
    finally:
        signal.signal(signal.SIGINT, before)


def release_dead_locks(folder: Path) -> None:
    """A killed Pulumi leaves its lock. One of another machine, or of a process that lives, stays."""
    for lock in folder.glob("*.json"):
        try:
            holder = json.loads(lock.read_bytes())
            if holder.get("hostname") == socket.gethostname():
                os.kill(holder["pid"], 0)
        except ProcessLookupError:
            notice(f"The last run (process {holder['pid']}) was killed. Removing its lock.")
            lock.unlink(missing_ok=True)
            lock.with_name(f"{lock.name}.attrs").unlink(missing_ok=True)
        except (OSError, ValueError):
            continue


def _settings(file: str) -> dict[str, Any]:
    try:
        found = yaml.safe_load(Path(file).read_bytes()) or {}
    except FileNotFoundError:
        return {}
    except (OSError, yaml.YAMLError) as error:
        raise Failure(f"Cannot read {file}: {error}") from None
    if not isinstance(found, dict) or not isinstance(found.get("config") or {}, dict):
        raise Failure(f"{file} does not hold Pulumi's settings. Write them with `pulumi config set`.")
    return found


def _selected() -> str:
    if name := next((each["name"] for each in export.stacks() if each["current"]), None):
        return str(name)
    raise Failure("No stack is selected. Name one with --stack.")


def _state() -> Path | str:
    """A file back end's folder, or another's address."""
    url: str = json.loads(pulumi(None, "whoami", "--json"))["url"]
    return Path(url.removeprefix("file://").partition("?")[0]).expanduser() if url.startswith("file://") else url
