"""Stages every node's files, all at once. Nothing that runs is touched until a node's turn comes."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import pulumi

from kubewright.components.hosts import Host, Hosts
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.pki import Pki
from kubewright.errors import Failure
from kubewright.render import payloads
from kubewright.render.files import Payload
from kubewright.render.view import View
from kubewright.spec.model import Node, Spec


class Staging(pulumi.ComponentResource):
    def __init__(
        self,
        ctx: Context,
        infrastructure: Infrastructure,
        hosts: Hosts,
        pki: Pki,
        logins: Logins,
        salt: pulumi.Output[str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("kubewright:index:Staging", ctx.name("staging"), None, opts)
        self._ctx, self._pki, self._logins = ctx, pki, logins
        self._salt = salt.apply(lambda text: hashlib.sha256(text.encode()).hexdigest())
        self._passwords = pulumi.Output.secret(registry_passwords(ctx.spec))
        machines = infrastructure.machines
        self._shared = pulumi.Output.from_input(
            {
                "controllers": {node.name: machines[node.name].address for node in ctx.spec.controllers},
                "api_address": infrastructure.api_address,
                "vip": infrastructure.vip,
            }
        )
        self._etcd_members = {node.name: machines[node.name].address for node in ctx.spec.etcd_members}
        #: By node: the steps that stage its files.
        self.steps: dict[str, list[pulumi.Resource]] = {}
        self._digests: dict[str, dict[str, pulumi.Output[dict[str, str]]]] = {}
        for node in ctx.spec.nodes:
            host = hosts.nodes[node.name]
            self._stage(host, "files", self._public(node, host))
            if payloads.has_keys(ctx.spec, node):
                self._stage(host, "keys", self._keys(node))
        if hosts.bastion:
            self._stage(hosts.bastion, "files", self._access(hosts.bastion).apply(payloads.for_bastion))
        self.register_outputs({})

    def digests(self, node: Node, group: str) -> dict[str, pulumi.Output[str]]:
        return {
            kind: each.apply(lambda by_group: by_group.get(group, ""))
            for kind, each in self._digests[node.name].items()
        }

    def _stage(self, host: Host, kind: str, payload: pulumi.Output[Payload]) -> None:
        name = host.machine.name
        opts = pulumi.ResourceOptions(parent=self, depends_on=[host.installed])
        step = host.step(self._ctx.name(name, kind), ["stage", kind], payload.apply(lambda each: each.text), opts)
        self.steps.setdefault(name, []).append(step)
        self._digests.setdefault(name, {})[kind] = pulumi.Output.unsecret(payload.apply(lambda each: each.digests))

    def _access(self, host: Host) -> pulumi.Output[dict[str, object]]:
        own = self._logins.public_key
        return pulumi.Output.all(own, self._ctx.first_login_key).apply(
            lambda keys: payloads.access(
                host.machine.ssh_user,
                [*filter(None, keys[:1]), *self._ctx.spec.authorized_keys],
                keys[0] and keys[1].strip(),
            )
        )

    def _public(self, node: Node, host: Host) -> pulumi.Output[Payload]:
        own: Mapping[str, Any] = {
            "address": host.machine.address,
            "facts": host.facts,
            "certificates": self._pki.certificates(node),
            "etcd_members": self._etcd_members if node.role == "control-plane" else {},
        }
        return pulumi.Output.all(own, self._shared, self._access(host)).apply(
            lambda parts: payloads.public(View(self._ctx.spec, node, **parts[0], **parts[1]), parts[2])
        )

    def _keys(self, node: Node) -> pulumi.Output[Payload]:
        encryption = self._pki.encryption_keys if node.role == "control-plane" else {}
        return pulumi.Output.all({**self._pki.keys(node), "salt": self._salt}, encryption, self._passwords).apply(
            lambda parts: payloads.keys(self._ctx.spec, node, *parts)
        )


def registry_passwords(spec: Spec) -> dict[str, str]:
    variables = {host: registry.password_env for host, registry in spec.registries.items() if registry.password_env}
    if unset := [
        f"registries.{host}.password_env: {name} is not set; export it"
        for host, name in variables.items()
        if not os.environ.get(name)
    ]:
        raise Failure("\n".join(unset))
    return {host: os.environ[name] for host, name in variables.items()}
