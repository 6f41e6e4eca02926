"""A stack's state as `pulumi stack export` gives it, with its secrets encrypted."""

import hashlib
import json
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kubewright.base import private_keys
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.paths import home_dir
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.state.memory import Memory

SUFFIX = ".state.json"
CLUSTER, PKI = "kubewright:index:Cluster", "kubewright:index:Pki"
RETRIES = 20
#: How a resource is tied to others, apart from its parent and its provider.
TIES = ("dependencies", "propertyDependencies", "deletedWith", "replaceWith", "protect")


def beside(snapshot: Path) -> Path:
    return snapshot.with_name(snapshot.name + SUFFIX)


def last_backups() -> Path:
    """Where a destroy saves them."""
    return home_dir().absolute() / "backups"


def pulumi(stack: str | None, *arguments: str, stdin: str = "") -> str:
    command = pulumi_command(stack, "--non-interactive", *arguments)
    for _ in range(RETRIES):
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        # A file back end cannot be read in the instant in which a running update writes to it.
        if "failed to load checkpoint" not in done.stderr:
            break
        time.sleep(0.1)
    if done.returncode:
        raise Failure(f"`pulumi {' '.join(arguments)}` failed:\n{done.stderr.strip()}")
    return done.stdout


def stacks() -> list[dict[str, Any]]:
    listed: list[dict[str, Any]] = json.loads(pulumi(None, "stack", "ls", "--json"))
    return listed


@dataclass(frozen=True)
class State:
    exported: dict[str, Any]

    @classmethod
    def of_stack(cls, stack: str | None) -> Self:
        return cls(json.loads(pulumi(stack, "stack", "export")))

    @classmethod
    def holding(cls, cluster_id: str, stack: str) -> Self:
        """`stack` is the name that a step has stored, which `pulumi stack rename` leaves as it was."""

        def names() -> Iterable[str]:
            yield stack
            yield from (each["name"] for each in stacks())

        seen = []
        for name in names():
            try:
                if cluster_id in (state := cls.of_stack(name)).clusters:
                    return state
            except Failure as failure:
                seen.append(str(failure))
        raise Failure("\n".join([f"no stack of this project holds the cluster {cluster_id}", *seen[:1]]))

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            state = cls(json.loads(file.read_bytes()))
            if state.clusters:
                return state
        except OSError as error:
            raise Failure(f"cannot read {file}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise Failure(f"{file} is damaged, or is not the saved state of a cluster; name another with --state")

    def write(self, file: Path, cluster_id: str) -> None:
        """A state from an earlier release may hold a user's private key in clear. Then only the cluster's keys go."""
        steps = (each for each in self.resources.values() if each["type"].startswith("command:"))
        exposed = any(private_keys.in_step(each.get("outputs") or {}) for each in steps)
        with replacing(file) as draft:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps((self.keys_of(cluster_id) if exposed else self).exported))

    @property
    def resources(self) -> dict[str, dict[str, Any]]:
        listed = (self.exported["deployment"] or {}).get("resources") or []
        return {each["urn"]: each for each in listed if not each.get("delete")}

    @property
    def clusters(self) -> dict[str, str]:
        """The names of the `Cluster` resources, by cluster id."""
        resources = self.resources
        names = (_name(urn) for urn, each in resources.items() if each["type"] == CLUSTER)
        return {found: name for name in names if (found := Memory.of(resources, f"{name}/").cluster_id)}

    @property
    def secrets_provider(self) -> str:
        """A digest, which changes with the passphrase since the salt does."""
        provider = json.dumps(self.exported["deployment"].get("secrets_providers"), sort_keys=True)
        return hashlib.sha256(provider.encode()).hexdigest()[:16]

    @property
    def stack_and_project(self) -> tuple[str, str]:
        stack, project, *_ = next(iter(self.resources)).removeprefix("urn:pulumi:").split("::")
        return stack, project

    def memory(self, cluster_id: str) -> Memory:
        return Memory.of(self.resources, f"{self.clusters[cluster_id]}/")

    def keys_of(self, cluster_id: str) -> "State":
        """What outlives the machines: the cluster's id, its CAs and keys, and the settings that cannot change."""
        resources, prefix = self.resources, f"{self.clusters[cluster_id]}/"

        def lasts(urn: str, each: dict[str, Any]) -> bool:
            # A machine's first host key has another parent.
            is_key = each["type"].startswith("tls:") and resources[each["parent"]]["type"] in (CLUSTER, PKI)
            return _name(urn) == f"{prefix}founding" or (is_key and _name(urn).startswith(prefix))

        kept: set[str] = set()
        waiting = [urn for urn, each in resources.items() if lasts(urn, each)]
        while waiting:
            kept.add(urn := waiting.pop())
            needs = (resources[urn].get("parent"), resources[urn].get("provider", "").rpartition("::")[0])
            waiting += [each for each in needs if each and each not in kept]

        def alone(each: dict[str, Any]) -> dict[str, Any]:
            record = {key: value for key, value in each.items() if key not in TIES}
            record["dependencies"] = [urn for urn in each.get("dependencies") or () if urn in kept]
            for part in {"inputs", "outputs"} & set(record):
                # The stack's outputs describe machines that are gone, and a Command's stdin holds the user's login.
                record[part] = {key: value for key, value in record[part].items() if each["custom"] and key != "stdin"}
            return record

        deployment = {key: value for key, value in self.exported["deployment"].items() if key != "pending_operations"}
        deployment["resources"] = [alone(each) for urn, each in resources.items() if urn in kept]
        return State({**self.exported, "deployment": deployment})


def _name(urn: str) -> str:
    return urn.rsplit("::", 1)[1]
