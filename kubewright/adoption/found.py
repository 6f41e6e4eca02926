"""What a survey has found of a running cluster. It holds no private key."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.base.endpoints import Target
from kubewright.spec.pool_keys import Role

API_SERVER, MANAGER, SCHEDULER = CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
MANIFESTS = "/etc/kubernetes/manifests"
#: Flags whose values add up when they are given twice. Of any other, the last counts.
LISTS = ("feature-gates", "enable-admission-plugins", "disable-admission-plugins", "runtime-config", "api-audiences")
#: Those that cannot be said in one value.
REPEATABLE = ("service-account-issuer", "service-account-key-file", "tls-sni-cert-key")


@dataclass
class Program:
    flags: dict[str, str] = field(default_factory=dict)
    repeated: list[str] = field(default_factory=list)
    #: Of a static pod: the host's paths, by the container's.
    mounts: dict[str, str] = field(default_factory=dict)
    #: What that pod has beside what kubeadm gives it.
    extras: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, words: Sequence[str], mounts: Mapping[str, str] | None = None) -> "Program":
        """`words` follow the program's name."""
        found = cls(mounts=dict(mounts or {}))
        for name, value in _pairs(words):
            if name in found.flags and name in REPEATABLE:
                found.repeated.append(name)
            found.flags[name] = f"{found.flags[name]},{value}" if name in found.flags and name in LISTS else value
        return found

    def on_host(self, path: str) -> str:
        inside = max((each for each in self.mounts if f"{path}/".startswith(f"{each}/")), key=len, default="")
        return self.mounts.get(inside, "") + path.removeprefix(inside)

    def file(self, flag: str) -> str:
        """Where on the host the file is that a flag names. Empty without that flag."""
        return self.on_host(self.flags[flag]) if self.flags.get(flag) else ""

    def beside(self, flag: str, name: str) -> str:
        return posixpath.join(posixpath.dirname(self.file(flag)), name)


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-"):
            yield name.replace("_", "-"), value if equals else "true" if following.startswith("-") else following


@dataclass
class Host:
    #: Its Node's, or else its own.
    name: str
    address: str
    target: Target
    node: Mapping[str, Any] | None = None
    programs: dict[str, Program] = field(default_factory=dict)
    static_pods: list[str] = field(default_factory=list)
    kubelet: dict[str, Any] = field(default_factory=dict)
    #: containerd's settings that differ from its defaults, by their paths.
    containerd: dict[tuple[str, ...], Any] = field(default_factory=dict)
    #: By registry, its hosts.toml.
    registries: dict[str, dict[str, Any]] = field(default_factory=dict)
    proxy: dict[str, str] = field(default_factory=dict)
    resolvers: list[str] = field(default_factory=list)
    #: The texts of the settings files that the control plane's flags name, by flag.
    files: dict[str, str] = field(default_factory=dict)
    #: Its path, if the host has it.
    kubectl: str = ""

    @property
    def role(self) -> Role:
        return "control-plane" if API_SERVER in self.programs else "worker" if self.node else "etcd"


@dataclass
class Member:
    name: str
    peer_urls: list[str]
    is_learner: bool
    #: Empty if it is not healthy.
    version: str


@dataclass
class Found:
    #: A controller is the first.
    hosts: list[Host]
    members: list[Member]
    #: By kind, of `survey.LISTED`.
    objects: dict[str, list[Any]]
    #: Of the API's certificates.
    names: list[str]
    ca_hash: str
    #: The IPv4 addresses that the name of the API has on a controller, if it has a name.
    resolved: list[str] = field(default_factory=list)
    #: What keeps the CAs and keys from being imported.
    key_problems: list[tuple[str, str]] = field(default_factory=list)
    #: The kinds of provider that Secrets are stored with, and the day on which the first CA ends.
    providers: list[str] = field(default_factory=list)
    ca_end: str = ""

    @property
    def controllers(self) -> list[Host]:
        return [host for host in self.hosts if host.role == "control-plane"]

    @property
    def nodes(self) -> list[Host]:
        return [host for host in self.hosts if host.node]

    def flag(self, program: str, name: str, default: str = "") -> str:
        return self.hosts[0].programs[program].flags.get(name, default)

    def in_system(self, kind: str, name: str) -> Any:
        return in_system(self.objects, kind, name)


def in_system(objects: Mapping[str, list[Any]], kind: str, name: str) -> Any:
    """That object of kube-system, or None."""
    place = {"name": name, "namespace": "kube-system"}.items()
    return next((each for each in objects[kind] if place <= each["metadata"].items()), None)
