"""All that one node's files are made from, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.base import layout
from kubewright.catalog import versions
from kubewright.render.files import File
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node, Pool


@dataclass(frozen=True)
class View:
    spec: Spec
    node: Node
    address: str
    #: What first contact found: `cgroup`, `container`, `resolv_conf`.
    facts: Mapping[str, Any]
    #: Addresses by node name. Other workers are not here, so that their coming and going changes nothing.
    controllers: Mapping[str, str]
    etcd_members: Mapping[str, str]
    api_address: str
    vip: str | None
    #: Public PEM texts, by the names that the PKI gives them.
    certificates: Mapping[str, str]

    @property
    def pool(self) -> Pool:
        return self.spec.pools[self.node.pool]

    def folder(self, artifact: str) -> str:
        found = versions.artifact(artifact, self.spec.kubernetes.version)
        return f"{layout.STORE}/{found.folder_on_nodes(self.spec.artifacts.suffix)}"

    def program(self, artifact: str, name: str | None = None) -> str:
        """A path with the version in it, so that a new version is a changed unit, and the old one a way back."""
        return f"{self.folder(artifact)}/{name or artifact}"

    def agent(self, daemon: str) -> list[str]:
        return [self.program("agent", "kubewright-agent"), daemon]

    def tool(self, artifact: str, name: str | None = None) -> File:
        return File(f"{layout.BIN}/{name or artifact}", link=self.program(artifact, name))

    def certificate(self, name: str, *units: str) -> File:
        return File(f"{layout.PKI}/{name}.crt", self.certificates[name], units)
