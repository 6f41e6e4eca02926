"""A cluster as its stack's state has it."""

import contextlib
import json
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.remote import api as kubernetes
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target
from kubewright.state.memory import Memory

T = TypeVar("T")
#: How Pulumi marks a secret in an exported state.
SECRET = ("4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270")
AT_ONCE = 16


def chosen_cluster(resources: dict[str, dict[str, Any]], component: str | None) -> str:
    found = [urn.rsplit("::", 1)[1] for urn, each in resources.items() if each["type"] == "kubewright:index:Cluster"]
    chosen = [name for name in found if component in (None, name)]
    if len(chosen) != 1:
        listed = f"has the clusters {', '.join(found)}; pick one with --cluster"
        raise Failure(f"the stack {listed if found else 'has no cluster; run `pulumi up`, or pick one with --stack'}")
    return chosen[0]


class StoredCluster:
    """Also of a stack that a destroy has left with no machine."""

    def __init__(self, stack: str | None, component: str | None = None) -> None:
        """`component` picks one `Cluster` of a program that has several."""
        self.stack = stack
        #: Every secret text in the state.
        self.secrets: set[str] = set()
        resources = {each["urn"]: each for each in self._export() if not each.get("delete")}
        chosen = chosen_cluster(resources, component)
        self.memory = Memory.of(resources, f"{chosen}/")
        self.name: str = (self.memory.arguments("founding") or {}).get("settings", {}).get("name", chosen)

    def _export(self) -> list[dict[str, Any]]:
        command = pulumi_command(self.stack, "--non-interactive", "stack", "export", "--show-secrets")
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"cannot read the stack's state; run this in the project's folder:\n{done.stderr.strip()}")
        return json.loads(done.stdout, object_hook=self._revealed)["deployment"].get("resources") or []

    def _revealed(self, value: dict[str, Any]) -> Any:
        if value.get(SECRET[0]) != SECRET[1]:
            return value
        plain = json.loads(value["plaintext"], object_hook=self._revealed)
        if isinstance(plain, str):
            self.secrets.add(plain)
        return plain


class LiveCluster(StoredCluster):
    def __init__(self, stack: str | None, component: str | None = None) -> None:
        super().__init__(stack, component)
        self.targets = {name: self._target(name, contact) for name, contact in self.memory.steps("contact").items()}
        if not self.targets:
            raise Failure("no machine of this stack has been reached yet; run `pulumi up`, whose error says why")
        self.id: str = next(iter(self.memory.steps("contact").values()))["owner"]
        self._leaves = self.memory.steps("leave")

    def _target(self, name: str, contact: dict[str, Any]) -> Target:
        target: Target = contact["target"]
        return {**target, "host_key": self.facts(name).get("host_key", target["host_key"])}

    def outputs(self, name: str) -> dict[str, Any]:
        if (outputs := self.memory.outputs(name)) is None:
            raise Failure(f"the stack is not built as far as `{name}`; finish it with `pulumi up`")
        return dict(outputs)

    def arguments(self, name: str) -> dict[str, Any]:
        self.outputs(name)
        return self.memory.arguments(name) or {}

    def facts(self, node: str) -> dict[str, Any]:
        facts: dict[str, Any] = json.loads(self.outputs(f"{node}/contact")["stdout"])
        return facts

    def login(self, node: str) -> dict[str, Any]:
        login: dict[str, Any] = json.loads(self.outputs(f"{node}/contact")["stdin"])["lasting"]
        return login

    def role(self, node: str) -> str | None:
        """None for a bastion, or a machine that has not got so far."""
        role: str | None = self._leaves.get(node, {}).get("role")
        return role

    @property
    def etcd_members(self) -> list[str]:
        return [node for node, leave in self._leaves.items() if leave["runs_etcd"]]

    def find(self, name: str) -> str:
        """A machine by its name, with or without the cluster's in front."""
        for candidate in (name.lower(), f"{self.name}-{name.lower()}"):
            if candidate in self.targets:
                return candidate
        raise Failure(f"there is no machine {name!r}; the stack has {', '.join(sorted(self.targets))}")

    @contextlib.contextmanager
    def shell(self, node: str) -> Iterator[Shell]:
        with Shell(self.targets[node], self.login(node)) as shell:
            yield shell.connect(patience=0)

    def api(self, about: str | None = None) -> contextlib.AbstractContextManager[kubernetes.Api]:
        controllers = [target for node, target in self.targets.items() if self.role(node) == "control-plane"]
        return kubernetes.connect(controllers, self.login(next(iter(self.targets))), about or self.name, patience=0)

    def on_every_machine(self, work: Callable[[Shell], T]) -> dict[str, T | Failure]:
        def attempt(node: str) -> T | Failure:
            try:
                with self.shell(node) as shell:
                    return work(shell)
            except Failure as failure:
                return failure

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return dict(zip(sorted(self.targets), pool.map(attempt, sorted(self.targets)), strict=True))
