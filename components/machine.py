"""What a back end hands to the rest of the graph. Nothing above this line knows which back end it has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from kubewright.spec.model import Spec
from kubewright.state.memory import Memory


@dataclass(frozen=True)
class Context:
    """What every part of one cluster's graph starts from."""

    spec: Spec
    memory: Memory
    #: Random, made once, and on everything that belongs to this stack.
    cluster_id: pulumi.Output[str]
    #: The public login key that goes into user data. It is good for first contact only.
    first_login_key: pulumi.Output[str]
    #: The start of every resource name, so that one program can hold several clusters.
    prefix: str
    #: What a node's machine depends on, so that replacements take turns. Empty unless it is being replaced.
    turn: Callable[[str], pulumi.Input[Sequence[pulumi.Resource]]]
    #: The keys and CAs, which must outlast the machines. It is complete once a `turn` is known.
    keys: Sequence[pulumi.Resource] = ()

    def name(self, *parts: str) -> str:
        """A resource's name. `Memory` knows it by the parts alone, joined with slashes."""
        return self.prefix + "/".join(parts)


@dataclass(frozen=True)
class Machine:
    name: str
    #: Changes when, and only when, the disk is a new one.
    id: pulumi.Output[str]
    #: What the other nodes reach it by. It comes from a port or a recorded allocation, never from the instance.
    address: pulumi.Output[str]
    #: What SSH dials: from the bastion if there is one, else from the operator's machine.
    ssh_host: pulumi.Output[str]
    ssh_user: str
    #: The pinned public host key for the first connection.
    host_key: pulumi.Output[str]
    #: What must exist before the machine can be reached.
    ready: Sequence[pulumi.Resource] = ()
    ssh_port: int = 22
    #: A floating IP.
    public_address: pulumi.Output[str] | None = None
    #: What the cloud controller knows it by, if there is one.
    provider_id: pulumi.Output[str] | None = None
    #: Where its console log is: `{"file": path}` or `{"cloud": ..., "region": ..., "server": id}`.
    console: Mapping[str, pulumi.Input[Any]] = field(default_factory=dict)
    #: A folder on the operator's machine that it can read binaries from.
    shared_folder: str | None = None


@dataclass(frozen=True)
class Infrastructure:
    #: By node name.
    machines: Mapping[str, Machine]
    #: The address that users reach the API by, on port 6443.
    api_address: pulumi.Output[str]
    #: Every address, besides the controllers' own, that the API's certificates must name.
    api_addresses: Sequence[pulumi.Output[str]] = ()
    #: An address that the controllers pass among themselves by VRRP.
    vip: pulumi.Output[str] | None = None
    bastion: Machine | None = None
    #: What must exist before `api_address` answers.
    api_ready: Sequence[pulumi.Resource] = ()
    #: The nodes whose existing machine this run replaces.
    replaced: frozenset[str] = frozenset()
    #: The cloud controller's and the volume driver's settings and login, by file name.
    cloud_files: pulumi.Output[dict[str, str]] | None = None
    #: Whether Services get load balancers that admit everyone, whatever their source ranges say.
    ignores_source_ranges: bool = False
    #: Given the graph's last resources, it adds the checks that a destroy begins with, and returns the new last.
    before_destroy: Callable[[list[pulumi.Resource]], list[pulumi.Resource]] = list
