"""From a machine to a host that is checked, claimed, and has its binaries."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import pulumi
from pulumi_command import local

from kubewright.artifacts.sources import Sources
from kubewright.base.endpoints import Target
from kubewright.catalog import selection
from kubewright.components import update
from kubewright.components.gather import detached, gather
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.step import agent_step, connection_to, local_step
from kubewright.render.host import listening
from kubewright.spec.pool_keys import Node
from kubewright.state.engine import stack_name
from kubewright.state.records import Binaries, HostFacts, HostSetup, InProject
from kubewright.steps import agent, contact, existing_host, removed_hosts, state_check

BOOT_SECONDS = {"openstack": 600, "vm": 600, "local": 120, "ssh": 10}


@dataclass(frozen=True)
class Host:
    machine: Machine
    #: With the permanent host key.
    target: pulumi.Output[Target]
    facts: pulumi.Output[HostFacts]
    contact: pulumi.Resource
    ctx: Context

    @property
    def disk_id(self) -> pulumi.Output[str]:
        return self.facts.apply(lambda facts: facts.disk_id)

    def step(
        self, name: str, command: Sequence[str], stdin: pulumi.Input[str], opts: pulumi.ResourceOptions
    ) -> pulumi.Resource:
        """One of the agent's."""
        ctx, machine = self.ctx, self.machine
        # A host that does not answer keeps the resources that the state has.
        stays = machine.name in ctx.decision.unreachable and name.removeprefix(ctx.prefix) in ctx.prior.remote_steps
        if stays or not ctx.spec.ssh:
            connection = connection_to(self.target, ctx.logins.key)
            return agent_step(name, machine.target["user"], connection, machine.id, command, stdin, opts)
        arguments = {"cluster_id": ctx.cluster_id, "target": self.target, "command": command}
        if name.endswith("/control-plane"):
            arguments["version"] = ctx.spec.kubernetes.version
        run = agent.stage if command[0] == "stage" else agent.activate
        return local_step(name, detached(gather(arguments, dict)), opts, run=run, stdin=stdin, triggers=[machine.id])


class Hosts(pulumi.ComponentResource):
    def __init__(
        self, ctx: Context, infrastructure: Infrastructure, pki: pulumi.Resource, opts: pulumi.ResourceOptions
    ) -> None:
        super().__init__("kubewright:index:Hosts", ctx.name("hosts"), None, opts)
        self._ctx, machines = ctx, infrastructure.machines
        self._setups: dict[str, tuple[pulumi.Resource, str]] = {}
        self.bastion: Host | None = None
        self._first = ctx.first
        if infrastructure.bastion:
            self.bastion = self._host(infrastructure.bastion, None)
        self._first = self.claimed = self._claim(infrastructure)
        if (removed := ctx.decision.machines.removed_hosts) is not None:
            record = local_step(
                ctx.name("removed-hosts"),
                ctx.cluster_id.apply(lambda cluster_id: msgspec.structs.replace(removed, cluster_id=cluster_id)),
                # So a destroy keeps the CAs and the encryption keys until every host is cleaned or given up.
                pulumi.ResourceOptions(parent=self, depends_on=[self._first, pki]),
                run=removed_hosts.run,
                on_delete=removed_hosts.delete,
                remembers=True,
                warns=True,
                secrets=ctx.logins.stored,
            )
            machines = {name: self._handed_over(machine, record) for name, machine in machines.items()}
        self.nodes = {node.name: self._host(machines[node.name], node) for node in ctx.spec.nodes}
        self.register_outputs({})

    @property
    def all(self) -> list[Host]:
        return [*filter(None, [self.bastion]), *self.nodes.values()]

    @property
    def servers(self) -> list[pulumi.Output[Target]]:
        """The controllers and etcd members."""
        return [self.nodes[node.name].target for node in self._ctx.spec.nodes if node.role != "worker"]

    def _claim(self, infrastructure: Infrastructure) -> pulumi.Resource:
        """It asks the servers that exist by the way that this run gives them."""
        ctx, targets, after = self._ctx, [], [*infrastructure.ssh_ready]
        for name, machine in infrastructure.machines.items():
            state = ctx.staying(name)
            if state and state.endpoint and state.facts and name not in ctx.decision.unreachable:
                key = state.facts.host_key or machine.target["host_key"]
                targets.append({**self._first_target(machine), "host_key": key})
                after += machine.ready
        return update.claim(ctx, targets, [*after, *([self.bastion.contact] if self.bastion else [])], self)

    def _first_target(self, machine: Machine) -> dict[str, Any]:
        return {**machine.target, **({"bastion": self.bastion.target} if self.bastion else {})}

    def before_destroy(self, last: list[pulumi.Resource]) -> list[pulumi.Resource]:
        """As `Infrastructure.before_destroy`. Nothing lists existing hosts but the cluster itself."""
        ctx, targets = self._ctx, self._ctx.decision.machines.targets
        if not ctx.spec.ssh:
            return last
        arguments = {
            "cluster_id": ctx.cluster_id,
            "stack": stack_name(),
            "disk_ids": {name: host.disk_id for name, host in self.nodes.items()},
            "controllers": [targets[node.name] for node in ctx.spec.controllers],
            "etcd_hosts": [targets[node.name] for node in ctx.spec.nodes if node.role == "etcd"],
        }
        opts, name = pulumi.ResourceOptions(parent=self, depends_on=last), ctx.name("state-check")
        return [local_step(name, arguments, opts, on_delete=state_check.run, lean=True, secrets=ctx.logins.stored)]

    def _handed_over(self, machine: Machine, after: pulumi.Resource) -> Machine:
        """Made before the first change to the host, so that a destroy cleans a half-built one too."""
        ctx = self._ctx
        handover = local_step(
            ctx.name(machine.name, "machine"),
            {"target": machine.target, "cluster_id": ctx.cluster_id},
            pulumi.ResourceOptions(
                parent=self, depends_on=ctx.rollout.before((machine.name, "machine"), after), delete_before_replace=True
            ),
            run=existing_host.run,
            on_delete=existing_host.delete,
            warns=True,
            lean=True,
            secrets=ctx.logins.stored,
            triggers=[machine.id],
        )
        # Through the id, so that a replacement takes the node out of the cluster before it cleans the host.
        return replace(machine, id=handover.urn.apply(lambda _: str(machine.id)))

    def _setup(self, node: Node | None) -> tuple[str, pulumi.Resource, str]:
        """The record that a pool's machines share: its name, itself, and the digest of its binaries."""
        ctx, spec = self._ctx, self._ctx.spec
        name = f"pool/{node.pool}/setup" if node else "bastion/setup"
        if name not in self._setups:
            pool, cloud = spec.pools[node.pool] if node else None, ctx.decision.machines.cloud
            delivery, ports = selection.on_machine(spec, node), listening(spec, node) if node else {}
            binaries = Binaries(delivery.versions, list(delivery.images), Sources.of(spec).as_json())
            virtual = bool(spec.local and spec.local.virtual)
            ctx.workspace.files[name] = setup = HostSetup(
                binaries,
                etcd=bool(node and node.runs_etcd),
                kubelet=bool(node and node.role != "etcd"),
                tcp_ports=ports.get("tcp", []),
                udp_ports=ports.get("udp", []),
                own_script=bool(pool and pool.before_join),
                own_resolvers=bool(spec.network.dns_servers),
                nftables=spec.kubernetes.proxy_mode == "nftables",
                boot_seconds=(pool and pool.boot_seconds) or BOOT_SECONDS["vm" if virtual else spec.back_end],
                reboot=pool.reboot if pool else 0,
                site=spec.name if spec.local else None,
                project=InProject("", spec.name, *cloud.place) if cloud else None,
                virtual=virtual,
            )
            record = local_step(ctx.name(name), setup, pulumi.ResourceOptions(parent=self, depends_on=[self._first]))
            self._setups[name] = record, binaries.digest
        return name, *self._setups[name]

    def _host(self, machine: Machine, node: Node | None) -> Host:
        ctx, (setup_name, setup, binaries) = self._ctx, self._setup(node)
        first_target = self._first_target(machine)
        after = [setup, *machine.ready, *([self.bastion.contact] if self.bastion else [])]
        step = local_step(
            ctx.name(machine.name, "contact"),
            {
                "cluster_id": ctx.cluster_id,
                "target": first_target,
                "address": machine.address,
                "setup": setup_name,
                "binaries": binaries,
                "server_id": machine.server_id,
                "tag": machine.tag,
                "volumes": machine.volumes,
                "further_addresses": machine.further_addresses,
            },
            pulumi.ResourceOptions(parent=self, depends_on=after),
            run=contact.run,
            on_update=contact.update,
            remembers=True,
            lean=True,
            secrets={"variables": ctx.passwords} if ctx.passwords else None,
            triggers=[machine.id],
        )
        facts = self._facts(machine, step)

        def permanent(both: list[Any]) -> Target:
            target: Target = both[0] | {"host_key": both[1].host_key or both[0]["host_key"]}
            return target

        target = gather([first_target, facts], permanent)
        return Host(machine, target, facts, step, ctx)

    def _facts(self, machine: Machine, step: local.Command) -> pulumi.Output[HostFacts]:
        """For a machine that stays, what was recorded, so that `up` changes no file that its preview did not show."""
        state = self._ctx.staying(machine.name)

        def found(said: str) -> HostFacts:
            facts = msgspec.json.decode(said, type=HostFacts)
            for warning in facts.warnings:
                pulumi.log.warn(f"{machine.name}: {warning}", self)
            return facts

        def choose(both: list[str]) -> pulumi.Input[HostFacts]:
            if not (state and (before := state.facts) and state.contacted_id == both[0]):
                return step.stdout.apply(found)
            step.stdout.apply(lambda said: compare(before, json.loads(said)))
            return before

        def compare(before: HostFacts, now: dict[str, Any]) -> None:
            if (before.cgroup, before.resolv_conf) != (now["cgroup"], now["resolv_conf"]):
                pulumi.log.warn(f"{machine.name}: its cgroups or resolvers have changed; run `pulumi up` again", self)

        # Through `urn`, which is always known, so that what follows waits for the contact either way.
        return gather([machine.id, step.urn], lambda both: both).apply(choose)
