"""Stages every node's files, all at once. Nothing that runs is touched until a node's turn comes."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, Protocol

import msgspec
import pulumi

from kubewright.components.gather import detached, gather
from kubewright.components.hosts import Host, Hosts
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.step import local_step
from kubewright.render import payloads
from kubewright.render.files import Payload
from kubewright.render.view import View
from kubewright.spec.pool_keys import Node
from kubewright.state.records import HostFacts
from kubewright.steps import pool_files


class Trust(Protocol):
    """A cluster's PKI, or the public part of it that a pool's stack has."""

    @property
    def encryption_keys(self) -> Sequence[Sequence[pulumi.Input[str]]]: ...

    def certificates(self, node: Node) -> Mapping[str, pulumi.Input[str]]: ...

    def keys(self, node: Node) -> Mapping[str, pulumi.Input[str]]: ...


class Payloads:
    """Renders them from the graph's outputs. With `foreseen`, a text stands in for what only `up` will know."""

    def __init__(
        self, ctx: Context, infrastructure: Infrastructure, pki: Trust, variables: Mapping[str, str], foreseen: bool
    ) -> None:
        self._ctx, self._pki, self._machines = ctx, pki, infrastructure.machines
        self._gather = partial(gather, foreseen=foreseen)
        self._salt = ctx.secret.apply(lambda text: hashlib.sha256(text.encode()).hexdigest())
        self._variables = pulumi.Output.secret(dict(variables))
        addresses = {name: machine.address for name, machine in self._machines.items()}
        self._members = {node.name: addresses[node.name] for node in ctx.spec.etcd_members}
        controllers = {node.name: addresses[node.name] for node in ctx.spec.controllers}
        self._cluster = {
            "controllers": ctx.cluster.published.api_servers if ctx.cluster else controllers,
            "api_address": infrastructure.api_address,
            "vip": infrastructure.vip,
        }
        self._of_workers: pulumi.Output[dict[str, Any]] | None = None
        self._access = cache(self._make_access)

    def _make_access(self, user: str) -> pulumi.Output[dict[str, object]]:
        logins = self._ctx.logins
        first = logins.first_public_key.apply(str.strip) if logins.authorized else None
        keys = [*logins.authorized, *self._ctx.spec.authorized_keys], first
        return self._gather(keys, lambda known: payloads.access(user, *known))

    def _view(self, node: Node) -> pulumi.Output[dict[str, Any]]:
        """All of a `View` that is not of the machine. Workers have the same."""
        parts = {**self._cluster, "certificates": self._pki.certificates(node)}
        if node.role != "worker":
            return self._gather({**parts, "etcd_members": self._members}, dict)
        if self._of_workers is None:
            self._of_workers = self._gather({**parts, "etcd_members": {}}, dict)
        return self._of_workers

    def of_pool(self, node: Node) -> pulumi.Output[Payload]:
        return self._view(node).apply(lambda view: payloads.of_pool(self._ctx.spec, node, **view))

    def of_host(
        self, host: Host, node: Node | None, facts: pulumi.Input[HostFacts]
    ) -> dict[str, pulumi.Output[Payload]]:
        """By `files` and `keys`."""
        spec, access = self._ctx.spec, self._access(host.machine.target["user"])
        if node is None:
            return {"files": access.apply(payloads.for_bastion)}

        def public(parts: list[Any]) -> Payload:
            address, seen, view, logins = parts
            return payloads.public(View(spec, node, address, msgspec.structs.asdict(seen), **view), logins)

        found = {"files": self._gather([host.machine.address, facts, self._view(node), access], public)}
        if payloads.has_keys(spec, node):
            encryption = self._pki.encryption_keys if node.role == "control-plane" else []
            secrets = [{**self._pki.keys(node), "salt": self._salt}, encryption, self._variables]
            found["keys"] = self._gather(secrets, lambda parts: payloads.keys(spec, node, *parts))
        return found

    def of_staying(self, hosts: Hosts) -> dict[str, dict[str, pulumi.Output[Payload]]]:
        """Of the hosts that stay, by their recorded facts."""
        nodes = {node.name: node for node in self._ctx.spec.nodes}
        return {
            name: self.of_host(host, nodes.get(name), state.facts)
            for host in hosts.all
            if (state := self._ctx.staying(name := host.machine.name)) and state.facts
        }


class Staging(pulumi.ComponentResource):
    def __init__(self, ctx: Context, hosts: Hosts, rendered: Payloads, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:Staging", ctx.name("staging"), None, opts)
        self._ctx, self._rendered = ctx, rendered
        #: By node: the steps that stage its files.
        self.steps: dict[str, list[pulumi.Resource]] = {}
        #: By pool of workers: the digest of the files that they share.
        self.pool_digests: dict[str, pulumi.Output[str]] = {}
        self._pools: dict[str, tuple[pulumi.Output[Payload], pulumi.Resource]] = {}
        self._digests: dict[str, dict[str, pulumi.Output[dict[str, str]]]] = {}
        for node in ctx.spec.nodes:
            self._stage(hosts.nodes[node.name], node)
        if hosts.bastion:
            self._stage(hosts.bastion, None)
        self.register_outputs({})

    def digests(self, node: Node, group: str) -> dict[str, pulumi.Input[str]]:
        kinds = self._digests[node.name].items()
        digests = {kind: each.apply(lambda by_group: by_group.get(group, "")) for kind, each in kinds}
        return {**digests, "round": str(self._ctx.decision.rounds.get(node.name, {}).get(group, 0))}

    def _stage(self, host: Host, node: Node | None) -> None:
        name = host.machine.name
        for kind, payload in self._rendered.of_host(host, node, host.facts).items():
            after = [host.contact]
            if node and node.role == "worker" and kind == "files":
                shared, record = self._pool(node)
                payload = detached(gather([payload, shared], lambda both: Payload.without(*both)))
                after.append(record)
            text = payload.apply(_by_line if kind == "files" else lambda each: each.text)
            opts = pulumi.ResourceOptions(parent=self, depends_on=after)
            steps = self.steps.setdefault(name, [])
            if not self._ctx.is_left_out(name, kind):
                steps.append(host.step(self._ctx.name(name, kind), ["stage", kind], text, opts))
                self._ctx.rollout.register((name, "stage"), steps[0])
            self._digests.setdefault(name, {})[kind] = pulumi.Output.unsecret(payload.apply(lambda each: each.digests))

    def _pool(self, node: Node) -> tuple[pulumi.Output[Payload], pulumi.Resource]:
        """The state has them once, a preview shows them once, and each worker's join delivers them."""
        if node.pool not in self._pools:
            ctx, shared = self._ctx, self._rendered.of_pool(node)
            self.pool_digests[node.pool] = shared.apply(lambda each: each.digest)
            record = local_step(
                ctx.name("pool", node.pool, "files"),
                {"cluster_id": ctx.cluster_id, "digest": self.pool_digests[node.pool]},
                pulumi.ResourceOptions(parent=self, depends_on=[ctx.first]),
                run=pool_files.run,
                stdin=shared.apply(Payload.by_line),
            )
            self._pools[node.pool] = shared, record
        return self._pools[node.pool]


def _by_line(payload: Payload) -> str:
    """For a short diff. What is a worker's own is short already."""
    return payload.text if payload.pool else payload.by_line()
