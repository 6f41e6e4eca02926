"""A stack's state as `pulumi stack export` gives it."""

import datetime
import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.paths import home_dir
from kubewright.base.pulumi_cli import pulumi
from kubewright.state import adoption, migrations, prior
from kubewright.state.prior import PriorState

SUFFIX = ".state.json"
SAVED_WITH_KEYS = ("etcd-bootstrap", "lifecycle", adoption.IMPORT, adoption.END)
CLUSTER, PKI = prior.CLUSTER, "kubewright:index:Pki"
#: How Pulumi tags a secret.
SECRET = ("4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270")
#: How a resource is tied to others, apart from its parent and its provider.
TIES = ("dependencies", "propertyDependencies", "deletedWith", "replaceWith", "protect")


def beside(snapshot: Path) -> Path:
    return snapshot.with_name(snapshot.name + SUFFIX)


def last_backups() -> Path:
    """Where a destroy saves them."""
    return home_dir().absolute() / "backups"


def stacks() -> list[dict[str, Any]]:
    listed: list[dict[str, Any]] = json.loads(pulumi(None, "stack", "ls", "--json"))
    return listed


@dataclass(frozen=True)
class Export:
    exported: dict[str, Any]
    #: Every secret text in it, if they are in clear.
    secrets: set[str] = field(default_factory=set)

    @classmethod
    def of_stack(cls, stack: str | None) -> Self:
        """With its secrets encrypted."""
        return cls(json.loads(pulumi(stack, "stack", "export")))

    @classmethod
    def in_clear(cls, stack: str | None) -> Self:
        secrets = set()

        def revealed(value: dict[str, Any]) -> Any:
            if value.get(SECRET[0]) != SECRET[1]:
                return value
            if isinstance(plain := json.loads(value["plaintext"], object_hook=revealed), str):
                secrets.add(plain)
            return plain

        try:
            return cls(json.loads(pulumi(stack, "stack", "export", "--show-secrets"), object_hook=revealed), secrets)
        except Failure as failure:
            raise Failure(f"cannot read the stack's state; run this in the project's folder. {failure}") from None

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
        exposed = any(prior.read(self.resources, name).keys_in_clear for name in self.components)
        with replacing(file) as draft:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps((self.keys_of(cluster_id) if exposed else self).exported))

    @property
    def resources(self) -> dict[str, dict[str, Any]]:
        listed = (self.exported["deployment"] or {}).get("resources") or []
        return {each["urn"]: each for each in listed if not each.get("delete")}

    @property
    def components(self) -> list[str]:
        """The names of the `Cluster` and `NodePool` resources."""
        return [_name(urn) for urn, each in self.resources.items() if each["type"] in prior.COMPONENTS]

    @property
    def clusters(self) -> dict[str, str]:
        """Those names, by cluster id."""
        names = {f"{name}/identity": name for name in self.components}
        keys = {names[_name(urn)]: each for urn, each in self.resources.items() if _name(urn) in names}
        return {prior.cluster_id_of(key["outputs"]["publicKeyFingerprintMd5"]): name for name, key in keys.items()}

    def choose(self, component: str | None) -> str:
        """`component` picks one `Cluster` of a program that has several, by its resource's name or else its own."""
        found = self.components
        chosen = [name for name in found if component in (None, name)]
        if len(chosen := chosen or [name for name in found if self.prior(name).name == component]) != 1:
            listed = f"has the clusters {', '.join(found)}; pick one with --cluster"
            raise Failure(
                f"the stack {listed if found else 'has no cluster; run `pulumi up`, or pick one with --stack'}"
            )
        return chosen[0]

    def urn_of(self, component: str) -> str:
        return next(
            urn for urn, it in self.resources.items() if it["type"] in prior.COMPONENTS and _name(urn) == component
        )

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """Of the clusters' own resources, by name."""
        return {
            _name(urn): [_name(it) for it in each.get("dependencies") or ()]
            for urn, each in self.resources.items()
            if _is_of_a_cluster(urn)
        }

    def dependents(self, component: str, node: str) -> list[str]:
        """The names of a program's own resources that take an input from that node's machine."""
        machine = {f"{component}/{node}/{kind}" for kind in ("machine", "server")}
        return [
            _name(urn)
            for urn, each in self.resources.items()
            if each["custom"] and not _is_of_a_cluster(urn)
            if any(
                _name(it) in machine for urns in (each.get("propertyDependencies") or {}).values() for it in urns or ()
            )
        ]

    def prior(self, component: str) -> PriorState:
        return prior.read(self.resources, component)

    def of_cluster(self, cluster_id: str) -> PriorState:
        return self.prior(self.clusters[cluster_id])

    @property
    def expires(self) -> datetime.datetime | None:
        """When the last of its clusters does. None if it has none, one without a `ttl`, or anything protected."""
        ends = [self.prior(name).expires for name in self.components]
        if None in ends or any(each.get("protect") for each in self.resources.values()):
            return None
        return max(filter(None, ends), default=None)

    @property
    def is_empty(self) -> bool:
        return not any(each["custom"] and not each["type"].startswith("pulumi:") for each in self.resources.values())

    @property
    def has_passphrase(self) -> bool:
        return bool(self.exported["deployment"]["secrets_providers"]["type"] == "passphrase")

    @property
    def secrets_provider(self) -> str:
        """A digest, which changes with the passphrase since the salt does."""
        provider = json.dumps(self.exported["deployment"].get("secrets_providers"), sort_keys=True)
        return hashlib.sha256(provider.encode()).hexdigest()[:16]

    @property
    def stack_and_project(self) -> tuple[str, str]:
        stack, project, *_ = next(iter(self.resources)).removeprefix("urn:pulumi:").split("::")
        return stack, project

    def resources_of(self, cluster_id: str) -> dict[str, dict[str, Any]]:
        """Those below its `Cluster`."""
        prefix = f"{self.clusters[cluster_id]}/"
        return {urn: it for urn, it in self.resources.items() if _name(urn).startswith(prefix) and f"{CLUSTER}$" in urn}

    def part_of(self, cluster_id: str) -> "Export":
        """Those, their `Cluster` and their providers. Only `merge` makes a whole state of it."""
        own = self.resources_of(cluster_id)
        needed = {urn for each in own.values() for urn in (each["parent"], provider_of(each))}
        listed = [each for urn, each in self.resources.items() if urn in own or urn in needed]
        provider = self.exported["deployment"].get("secrets_providers")
        return Export({"deployment": {"secrets_providers": provider, "resources": listed}})

    def keys_of(self, cluster_id: str) -> "Export":
        """What outlives the machines: the cluster's id, its CAs and keys, its version, and its immutable settings."""
        resources, prefix = self.resources, f"{self.clusters[cluster_id]}/"

        def lasts(urn: str, each: dict[str, Any]) -> bool:
            name = _name(urn).removeprefix(prefix)
            is_key = each["type"].startswith("tls:") and resources[each["parent"]]["type"] in (CLUSTER, PKI)
            return name != _name(urn) and (is_key or migrations.RESOURCES.get(name, name) in SAVED_WITH_KEYS)

        kept: set[str] = set()
        waiting = [urn for urn, each in resources.items() if lasts(urn, each)]
        while waiting:
            kept.add(urn := waiting.pop())
            needs = (resources[urn].get("parent"), provider_of(resources[urn]))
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
        return Export({**self.exported, "deployment": deployment})

    def forget_cluster(self, stack: str | None, component: str) -> None:
        """Takes it out of the stack itself, with what depends on it, and deletes nothing."""
        pulumi(stack, "state", "delete", self.urn_of(component), "--target-dependents", "--force", "--yes")
        if (left := self.of_stack(stack).exported)["deployment"].pop("pending_operations", None):  # A killed run's.
            pulumi(stack, "stack", "import", stdin=json.dumps(left))

    def forget_hosts(self, stack: str | None, component: str, names: Collection[str]) -> None:
        """Takes these out of the hosts that wait to be cleaned, in the stack itself."""
        before, named = self.prior(component), {_name(urn): each for urn, each in self.resources.items()}
        if record := named.get(f"{component}/removed-hosts"):
            left = [host for host in before.waiting_hosts if host.target["name"] not in names]
            result = json.loads(record["outputs"]["stdout"]) | {"not_cleaned": msgspec.to_builtins(left)}
            record["outputs"]["stdout"] = json.dumps(result, sort_keys=True)
        # As `pulumi state delete`, but what depends on the machine stays.
        bare = (name for name, host in before.admitted_hosts.items() if name in names and host.disk_id is None)
        gone = {named[f"{component}/{name}/machine"]["urn"] for name in bare}
        deployment = self.exported["deployment"]
        deployment["resources"] = [each for each in deployment["resources"] if each["urn"] not in gone]
        for each in deployment["resources"]:
            for urns in filter(None, (each.get("dependencies"), *(each.get("propertyDependencies") or {}).values())):
                urns[:] = [urn for urn in urns if urn not in gone]
        pulumi(stack, "stack", "import", stdin=json.dumps(self.exported))


def provider_of(resource: dict[str, Any]) -> str:
    """Its URN, or nothing."""
    return str(resource.get("provider", "")).rpartition("::")[0]


def _is_of_a_cluster(urn: str) -> bool:
    return any(f"{kind}$" in urn for kind in prior.COMPONENTS)


def _name(urn: str) -> str:
    return urn.rsplit("::", 1)[1]
