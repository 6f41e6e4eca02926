"""An OpenStack server: as the cluster file asks for it, as it is built, and as the state and the cloud have it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Steps import this, and need no cluster file.
    from kubewright.spec.openstack_keys import ImageFormat

PREFIX = "kubewright_"
#: Metadata keys: the cluster's id, and its name.
CLUSTER_ID, CLUSTER = f"{PREFIX}owner", f"{PREFIX}cluster"
#: Set once the state has the server, and before first contact can begin. It is no input of the resource.
CONTACTED = f"{PREFIX}contacted"


@dataclass(frozen=True)
class DesiredServer:
    """A server as the cluster file describes it."""

    name: str
    #: The section of the file that describes it.
    key: str
    role: str
    pool: str | None
    image: str
    flavor: str
    image_format: ImageFormat | None = None
    login_user: str | None = None
    zones: tuple[str, ...] = ()
    volume_size: int = 0
    volume_type: str = ""
    generation: int = 0
    #: As `ResolvedServer` has them.
    volumes: str = ""
    networks: str = ""


@dataclass(frozen=True)
class ResolvedServer:
    """A server with every name looked up. This is its metadata, and so its record in the state."""

    image: str = ""
    image_id: str = ""
    flavor: str = ""
    flavor_id: str = ""
    image_format: str = ""
    login_user: str = ""
    zone: str = ""
    volume_size: str = "0"
    volume_type: str = ""
    generation: str = "0"
    #: `<policy>/<scope>/<number>`.
    group: str = ""
    #: The id of the server that this one took the place of.
    succeeds: str = ""
    #: Whether it gets `CONTACTED`. The servers of earlier releases do not.
    tags_contact: str = ""
    #: As JSON: the name, size and type of each volume of its own, in the order of its disks.
    volumes: str = ""
    #: The `PoolSubnet.label` of each further port, with commas between.
    networks: str = ""

    @property
    def data_volumes(self) -> list[tuple[str, int, str]]:
        return [(name, size, kind) for name, size, kind in json.loads(self.volumes or "[]")]

    def metadata(self) -> dict[str, str]:
        return {PREFIX + key: value for key, value in asdict(self).items() if value}


@dataclass(frozen=True)
class ServerRecord:
    id: str
    resolved: ResolvedServer
    #: Where it runs, also if no zone was asked for.
    zone: str = ""

    @classmethod
    def of(cls, outputs: Mapping[str, Any]) -> ServerRecord:
        held = outputs.get("metadata") or {}
        resolved = ResolvedServer(
            **{each.name: held[PREFIX + each.name] for each in fields(ResolvedServer) if PREFIX + each.name in held}
        )
        return cls(outputs["id"], resolved, resolved.zone or outputs.get("availabilityZone") or "")


@dataclass(frozen=True)
class Server:
    """A server that the cloud has."""

    id: str
    name: str
    metadata: Mapping[str, str]
    status: str = "ACTIVE"
    cores: int = 0
    ram: int = 0

    @property
    def tags_contact(self) -> bool:
        return f"{PREFIX}tags_contact" in self.metadata

    @property
    def may_have_joined(self) -> bool:
        return CONTACTED in self.metadata or not self.tags_contact
