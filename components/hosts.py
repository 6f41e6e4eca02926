"""From a machine to a host that is checked, claimed, and has its binaries."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pulumi
from pulumi_command import remote

from kubewright.artifacts.store import Sources
from kubewright.base import snapshot
from kubewright.catalog import selection
from kubewright.components import removed_hosts
from kubewright.components.gather import gather
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.step import agent_step, local_step
from kubewright.remote import roster
from kubewright.remote.ssh_config import Target
from kubewright.render.host import listening
from kubewright.spec.model import Node

BOOT_SECONDS = {"openstack": 600, "local": 120, "ssh": 10}


@dataclass(frozen=True)
class Host:
    machine: Machine
    #: With the lasting host key.
    target: pulumi.Output[Target]
    facts: pulumi.Output[dict[str, Any]]
    connection: pulumi.Output[remote.ConnectionArgs]
    installed: pulumi.Resource

    def step(
        self, name: str, command: Sequence[str], stdin: pulumi.Input[str], opts: pulumi.ResourceOptions
    ) -> remote.Command:
        return agent_step(name, self.machine.ssh_user, self.connection, self.machine.id, command, stdin, opts)


class Hosts(pulumi.ComponentResource):
    def __init__(
        self,
        ctx: Context,
        infrastructure: Infrastructure,
        logins: Logins,
        pki: pulumi.Resource,
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("kubewright:index:Hosts", ctx.name("hosts"), None, opts)
        self._ctx, self._logins = ctx, logins
        self._existing = ctx.spec.ssh is not None
        self._enter_recorded()
        self.bastion: Host | None = None
        self._via: pulumi.Output[Target] | None = None
        if (bastion := infrastructure.bastion) and self._existing:
            self._via = self._target(bastion, bastion.host_key)  # The company's own: nothing on it is touched.
        elif bastion:
            self.bastion = self._host(bastion, None)
            self._via = self.bastion.target
        self._removed = [self._record_removed(infrastructure, pki)] if self._existing else []
        self.nodes = {node.name: self._host(infrastructure.machines[node.name], node) for node in ctx.spec.nodes}
        self.register_outputs({})

    def before_destroy(self, last: list[pulumi.Resource]) -> list[pulumi.Resource]:
        """As `Infrastructure.before_destroy`. Nothing lists existing hosts but the cluster itself."""
        if not self._existing:
            return last
        ctx = self._ctx
        arguments = {
            "owner": ctx.cluster_id,
            "stack": f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}",
            "marks": {name: host.facts.apply(lambda facts: facts["mark"]) for name, host in self.nodes.items()},
            "controllers": [self.nodes[node.name].target for node in ctx.spec.controllers],
            "etcd_hosts": [self.nodes[node.name].target for node in ctx.spec.nodes if node.role == "etcd"],
        }
        opts = pulumi.ResourceOptions(parent=self, depends_on=last)
        name = ctx.name("state-check")
        return [local_step(name, arguments, opts, on_delete="state_check", secrets=self._logins.lasting)]

    def _record_removed(self, infrastructure: Infrastructure, pki: pulumi.Resource) -> pulumi.Resource:
        machines = infrastructure.machines
        ids = {name: machine.id for name, machine in machines.items()}
        targets = {name: self._target(machine, machine.host_key) for name, machine in machines.items()}
        # So a destroy keeps the CAs and the encryption keys until every host is cleaned or given up.
        opts = pulumi.ResourceOptions(parent=self, depends_on=[pki])
        return removed_hosts.record(self._ctx, ids, targets, self._logins.lasting, opts)

    def _host(self, machine: Machine, node: Node | None) -> Host:
        ctx = self._ctx
        if self._existing:
            machine = self._handed_over(machine)
        facts = self._contact(machine, node)
        host_key = machine.host_key if self._existing else facts.apply(lambda found: found["host_key"])
        target = self._target(machine, host_key)
        if node and node.role != "worker":
            target = gather([ctx.cluster_id, target, machine.address], lambda parts: _enter(node, *parts))
        delivery = selection.on_machine(ctx.spec, node)
        installed = local_step(
            ctx.name(machine.name, "install"),
            {
                "target": target,
                "arch": facts.apply(lambda found: found["arch"]),
                "artifacts": {artifact.name: artifact.version for artifact in delivery.artifacts},
                "images": list(delivery.images),
                "shared_folder": machine.shared_folder,
                "sources": Sources.of(ctx.spec).as_json(),
            },
            pulumi.ResourceOptions(parent=self),
            run="install",
            secrets=self._logins.lasting,
            triggers=[machine.id],
        )
        connection = gather([target, self._logins.key], lambda both: _connection(*both))
        return Host(machine, target, facts, connection, installed)

    def _handed_over(self, machine: Machine) -> Machine:
        """Made before the first change to the host, so that a destroy cleans a half-built one too."""
        ctx = self._ctx
        after = pulumi.Output.from_input(ctx.turn(machine.name)).apply(lambda turn: [*turn, *self._removed])
        handover = local_step(
            ctx.name(machine.name, "machine"),
            {"target": self._target(machine, machine.host_key), "owner": ctx.cluster_id},
            pulumi.ResourceOptions(parent=self, depends_on=after, delete_before_replace=True),
            run="admit",
            on_delete="uninstall",
            warns=True,
            secrets=self._logins.lasting,
            triggers=[machine.id],
        )
        # Through the id, so that a replacement takes the node out of the cluster before it cleans the host.
        return replace(machine, id=pulumi.Output.all(machine.id, handover.urn).apply(lambda both: str(both[0])))

    def _contact(self, machine: Machine, node: Node | None) -> pulumi.Output[dict[str, Any]]:
        ctx, spec = self._ctx, self._ctx.spec
        target = self._target(machine, machine.host_key)
        pool = spec.pools[node.pool] if node else None
        ports = listening(spec, node) if node else {"tcp": [], "udp": []}
        contact = local_step(
            ctx.name(machine.name, "contact"),
            {
                "target": target,
                "machine": machine.id,
                "owner": ctx.cluster_id,
                "login_key": self._logins.public_key,
                "boot_seconds": (pool and pool.boot_seconds) or BOOT_SECONDS[spec.back_end],
                "reboot": pool.reboot if pool else 0,
                "console": dict(machine.console),
                "needs": {
                    "address": machine.address,
                    "etcd": bool(node and node.runs_etcd),
                    "kubelet": bool(node and node.role != "etcd"),
                    "tcp_ports": ports["tcp"],
                    "udp_ports": ports["udp"],
                    "own_script": bool(pool and pool.before_join),
                    "own_resolvers": bool(spec.network.dns_servers),
                    "nftables": spec.kubernetes.proxy_mode == "nftables",
                },
            },
            pulumi.ResourceOptions(parent=self, depends_on=machine.ready),
            run="contact",
            once=True,
            secrets={"first": self._logins.first, "lasting": self._logins.lasting},
            triggers=[machine.id],
        )
        return self._facts(machine, contact)

    def _facts(self, machine: Machine, contact: Any) -> pulumi.Output[dict[str, Any]]:
        """For a machine that stays, what was recorded: a preview then knows them whatever else changes."""
        name = f"{machine.name}/contact"
        recorded, outputs = self._ctx.memory.arguments(name), self._ctx.memory.outputs(name)

        def found(said: str) -> dict[str, Any]:
            facts: dict[str, Any] = json.loads(said)
            for warning in facts["warnings"]:
                pulumi.log.warn(f"{machine.name}: {warning}", self)
            return facts

        def choose(machine_id: str) -> pulumi.Input[dict[str, Any]]:
            if recorded and outputs and recorded["machine"] == machine_id:
                facts: dict[str, Any] = json.loads(outputs["stdout"])
                return facts
            answer: pulumi.Output[dict[str, Any]] = contact.stdout.apply(found)
            return answer

        # Through `urn`, which is always known, so that what follows depends on the contact either way.
        return pulumi.Output.all(machine.id, contact.urn).apply(lambda both: choose(both[0]))

    def _target(self, machine: Machine, host_key: pulumi.Output[str]) -> pulumi.Output[Target]:
        def target(values: Sequence[Any]) -> Target:
            host, key, via = values
            return Target(
                name=machine.name,
                host=host,
                port=machine.ssh_port,
                user=machine.ssh_user,
                host_key=key.strip(),
                bastion=via,
            )

        return gather([machine.ssh_host, host_key, self._via], target)

    def _enter_recorded(self) -> None:
        """A machine that awaits its turn to be replaced has no target yet, and is still a member."""
        cluster_id = self._ctx.memory.cluster_id
        if cluster_id is None or pulumi.runtime.is_dry_run():
            return
        roster.clear(cluster_id)
        memory = self._ctx.memory
        if memory.outputs("rbac") is not None and not snapshot.ordered_for(cluster_id):
            roster.mark_serving(cluster_id)
        for node in self._ctx.spec.nodes:
            if node.role != "worker" and (recorded := memory.arguments(f"{node.name}/leave")):
                _enter(node, cluster_id, recorded["target"], recorded["address"])


def _enter(node: Node, cluster_id: str, target: Target, address: str) -> Target:
    if not pulumi.runtime.is_dry_run():
        roster.enter(cluster_id, {"target": target, "address": address, "role": node.role, "runs_etcd": node.runs_etcd})
    return target


def _connection(target: Target, key: str | None) -> remote.ConnectionArgs:
    def hop(to: Target) -> Mapping[str, Any]:
        # About 30 s for a machine that is off, and 5 s for an sshd that is reloading.
        limits = {"dial_error_limit": 8, "per_dial_timeout": 3}
        return {
            "host": to["host"],
            "port": to["port"],
            "user": to["user"],
            "host_key": to["host_key"],
            "private_key": key,
            **limits,
        }

    proxy = remote.ProxyConnectionArgs(**hop(target["bastion"])) if target["bastion"] else None
    return remote.ConnectionArgs(**hop(target), proxy=proxy)
