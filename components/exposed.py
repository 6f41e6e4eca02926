"""What a program can read of a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pulumi

from kubewright.components.gather import gather, unless_unknown
from kubewright.components.hosts import Hosts
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.pki import Pki
from kubewright.remote import ssh_config
from kubewright.render import kubeconfig


@dataclass(frozen=True)
class ClusterMachine:
    """A node's machine, or the bastion that kubewright made. Its Outputs resolve before the cluster serves."""

    name: str
    """The name of its Node, and of its server."""
    pool: str | None
    """Its pool, or `None` for the bastion."""
    role: Literal["control-plane", "worker", "etcd", "bastion"]
    """Its pool's role."""
    id: pulumi.Output[str]
    """It changes when the machine is replaced. On OpenStack, it is the server's id."""
    address: pulumi.Output[str]
    """The address that the other nodes reach it by."""
    public_address: pulumi.Output[str] | None
    """Its floating IP, if it has one."""


def machines(ctx: Context, hosts: Hosts) -> dict[str, ClusterMachine]:
    nodes = {node.name: node for node in ctx.spec.nodes}
    return {
        it.name: ClusterMachine(
            it.name,
            nodes[it.name].pool if it.name in nodes else None,
            nodes[it.name].role if it.name in nodes else "bastion",
            pulumi.Output.from_input(it.id),
            unless_unknown(it.address),
            it.public_address,
        )
        for it in (host.machine for host in hosts.all)
    }


def stack_outputs(
    ctx: Context, infrastructure: Infrastructure, pki: Pki, hosts: Hosts
) -> Mapping[str, pulumi.Output[Any]]:
    """None waits for the API. Pulumi records a stack's outputs only once it has all of them."""
    spec = ctx.spec
    api = spec.api.dns_name or infrastructure.api_address
    endpoint = unless_unknown(pulumi.Output.concat("https://", api, f":{spec.api.port}"))
    parts = [endpoint, pki.server_trust, pki.admin.certificate, pki.admin.key]
    return {
        "kubeconfig": gather(parts, lambda known: kubeconfig.inline(spec.name, "admin", *known)),
        "api_endpoint": endpoint,
        **node_outputs(ctx, infrastructure, hosts),
    }


def node_outputs(ctx: Context, infrastructure: Infrastructure, hosts: Hosts) -> dict[str, pulumi.Output[Any]]:
    by_name = infrastructure.machines
    listed = [
        {"name": node.name, "pool": node.pool, "role": node.role}
        | {"address": by_name[node.name].address, "public_address": by_name[node.name].public_address}
        for node in ctx.spec.nodes
    ]
    targets = unless_unknown(gather([host.target for host in hosts.nodes.values()], list))
    return {
        "nodes": unless_unknown(gather(listed, list)),
        "ssh_config": gather([targets, ctx.logins.identity_file], lambda both: ssh_config.render(*both)),
    }


def after(first: pulumi.Output[Any], value: pulumi.Input[str]) -> pulumi.Output[str]:
    """The value, with the resources of `first` as its own. What takes it is made after them, and deleted before."""
    return gather([first, unless_unknown(value)], lambda both: str(both[1]))
