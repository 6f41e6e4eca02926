"""What a back end hands to the rest of the graph. Nothing above this line knows which back end it has."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from kubewright.components.logins import Logins
from kubewright.components.rollout import RolloutDependencies
from kubewright.components.settings import PASSWORD
from kubewright.components.step import local_step
from kubewright.components.workspace import WorkspaceFiles
from kubewright.lifecycle.decision import Decision
from kubewright.spec.model import Spec
from kubewright.state.pool_stacks import SeenCluster
from kubewright.state.prior import NodeState, PriorState
from kubewright.steps import leftovers


@dataclass(frozen=True)
class Context:
    """What every part of one cluster's graph starts from."""

    spec: Spec
    prior: PriorState
    decision: Decision
    #: The start of every resource name, so that one program can hold several clusters.
    prefix: str
    #: Random, made once, and on everything that belongs to this stack.
    cluster_id: pulumi.Output[str]
    #: A private key that lives as long as the cluster, is never replaced, and never leaves the state.
    secret: pulumi.Output[str]
    logins: Logins
    workspace: WorkspaceFiles
    rollout: RolloutDependencies
    #: Whatever changes the world depends on it.
    first: pulumi.Resource
    #: The keys and CAs, which must outlast the machines. It is complete once the graph is declared.
    keys: Sequence[pulumi.Resource]
    #: In a pool's stack.
    cluster: SeenCluster | None = None

    @property
    def passwords(self) -> dict[str, str]:
        """Those of registries that the program gave, for the secrets of a step that downloads."""
        names = (each.password_env or "" for each in self.spec.registries.values())
        return {name: os.environ[name] for name in names if name.startswith(PASSWORD)}

    def name(self, *parts: str) -> str:
        return self.prefix + "/".join(parts)

    def staying(self, machine: str) -> NodeState | None:
        """What the state has of a machine that this run keeps."""
        return None if machine in self.decision.machines.fresh else self.prior.nodes.get(machine)

    def is_left_out(self, node: str, step: str) -> bool:
        """Whether that step is not declared, as the node does not answer and the state has no inputs to keep for it."""
        if node not in self.decision.unreachable:
            return False
        state = self.prior.nodes[node]
        return not {**state.staged, "join": state.join, "reboot": state.reboot}.get(step)

    def host_key_seed(self, machine: str) -> pulumi.Output[str]:
        """Of the host key that goes into its user data. The secret comes last, as nodes know the hash of it alone."""
        return self.secret.apply(lambda secret: hashlib.sha256(f"host key of {machine}\n{secret}".encode()).hexdigest())

    def delete_leftovers(self, parent: pulumi.Resource) -> pulumi.Resource:
        """Returns what a back end's resources wait for."""
        if self.decision.leftovers is None:
            return self.first
        opts = pulumi.ResourceOptions(parent=parent, depends_on=[self.first])
        return local_step(self.name("leftovers"), self.decision.leftovers, opts, run=leftovers.run, warns=True)


@dataclass(frozen=True)
class Machine:
    name: str
    #: Changes when, and only when, the disk is a new one.
    id: pulumi.Input[str]
    #: What the other nodes reach it by. It comes from a port or a recorded allocation, never from the instance.
    address: pulumi.Input[str]
    #: A `Target` for the first connection.
    target: Mapping[str, Any]
    #: What else must exist before the machine can be reached.
    ready: Sequence[pulumi.Resource] = ()
    #: A floating IP.
    public_address: pulumi.Output[str] | None = None
    server_id: pulumi.Output[str] | None = None
    #: The ids of what first contact tags as used.
    tag: Sequence[pulumi.Output[str]] = ()
    #: What its volumes are for, which first contact mounts.
    volumes: Sequence[str] = ()
    further_addresses: Sequence[pulumi.Output[str]] = ()


@dataclass(frozen=True)
class Infrastructure:
    #: By node name.
    machines: Mapping[str, Machine]
    #: The address that users reach the API by, on port 6443. A pool's stack has none.
    api_address: pulumi.Input[str] = ""
    #: Every address, besides the controllers' own, that the API's certificates must name.
    api_addresses: Sequence[pulumi.Input[str]] = ()
    #: An address that the controllers pass among themselves by VRRP.
    vip: pulumi.Input[str] | None = None
    #: That, or a load balancer's: one on the nodes' link that leads to any controller.
    shared_address: pulumi.Input[str] | None = None
    #: One that kubewright makes.
    bastion: Machine | None = None
    #: What must be as the cluster file says before the machines that exist can be reached.
    ssh_ready: Sequence[pulumi.Resource] = ()
    #: What must exist before `api_address` answers.
    api_ready: Sequence[pulumi.Resource] = ()
    #: The cloud controller's and the volume driver's settings and login, by file name.
    cloud_files: pulumi.Output[dict[str, str]] | None = None
    #: Given the graph's last resources, it adds the checks that a destroy begins with, and returns the new last.
    before_destroy: Callable[[list[pulumi.Resource]], list[pulumi.Resource]] = list
    #: In a cloud: those of the `network`, the `subnet` and, if it is known, the `router`.
    ids: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    #: The ids of the security groups that the cluster made, by name.
    security_groups: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
