"""Bringing a stack of the project in this folder up and down."""

import contextlib
import json
import os
import re
import socket
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import yaml

from kubewright.artifacts import origin
from kubewright.base.errors import Failure
from kubewright.base.files import notice, replacing
from kubewright.base.pulumi_cli import pulumi, pulumi_command
from kubewright.scaffold import display, engine, environment, programs, warm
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

    def prepare(self, arch: str | None) -> None:
        """Checks the cluster file, and gets what its steps need onto this machine."""
        # A program may have its cluster in Python. But beside other cluster files, a new stack with none is a typo.
        if self.cluster_file.exists() or (Path("config").is_dir() and not self.settings):
            spec = self.spec()
            # Reading the state takes seconds, and only says which build to fetch.
            if warm.has_to_choose_a_source(spec) and self._prior.sources:
                spec = origin.settled(spec, self._prior)
            warm.machine(spec, arch)

    def up(self, approve: Callable[[], None], output: TextIO) -> dict[str, str | None]:
        """Returns where the kubeconfig, the state and the passphrase are. `approve` raises if nothing may change."""
        pulumi(self.name, "stack", "select", "--create")
        state = _state()
        self._release_dead_locks(state)
        approve()
        self._run("up", f"Updating the stack {self.name}", output)
        places = {"kubeconfig": None, "state": str(state), "passphrase": None}
        outputs = json.loads(pulumi(self.name, "stack", "output", "--json", "--show-secrets"))
        if kubeconfig := outputs.get("kubeconfig"):
            with replacing(self.kubeconfig) as draft:
                draft.touch(mode=0o600)
                draft.write_text(kubeconfig)
            places["kubeconfig"] = str(self.kubeconfig)
        elif clusters := [name.removesuffix("_kubeconfig") for name in outputs if name.endswith("_kubeconfig")]:
            notice(f"`kubewright kubeconfig --cluster NAME` prints the kubeconfig of {' or '.join(clusters)}.")
        if "encryptionsalt" in self.settings:  # Otherwise a service or a KMS encrypts the secrets.
            own = "PULUMI_CONFIG_PASSPHRASE" in os.environ
            places["passphrase"] = "$PULUMI_CONFIG_PASSPHRASE" if own else os.environ["PULUMI_CONFIG_PASSPHRASE_FILE"]
        return places

    def down(self, approve: Callable[[], None], back_up: Callable[[str], None], output: TextIO) -> None:
        """The state is enough: a cluster file that is broken or gone must not keep a cluster alive."""
        state = _state()
        if self.short not in (each["name"].rpartition("/")[2] for each in export.stacks()):
            print(f"There is no stack {self.name} in {state}, so nothing was destroyed.")
            return
        programs.require(programs.SSH)
        self._release_dead_locks(state)
        approve()
        back_up(self.name)
        self._run("destroy", f"Destroying the stack {self.name}", output)
        self.kubeconfig.unlink(missing_ok=True)

    def _release_dead_locks(self, state: Path | str) -> None:
        if isinstance(state, Path):
            release_dead_locks(state / f".pulumi/locks/organization/{self.project}/{self.short}")

    def _run(self, verb: str, title: str, output: TextIO) -> None:
        if engine.follow(pulumi_command(self.name, verb), display.on(output, title)):
            raise Failure(f"`pulumi {verb}` did not finish; the cause is above. The same command goes on from there.")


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
