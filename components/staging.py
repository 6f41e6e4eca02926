"""Stages every node's files, all at once. Nothing that runs is touched until a node's turn comes."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import pulumi

from kubewright.base.errors import Failure
from kubewright.components.gather import gather
from kubewright.components.hosts import Host, Hosts
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.pki import Pki
from kubewright.render import payloads
from kubewright.render.files import Payload, digests_of
from kubewright.render.view import View
from kubewright.spec.model import Node, Spec
from kubewright.state.memory import PLANNING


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
        self._variables = pulumi.Output.secret(secret_variables(ctx.spec))
        machines = infrastructure.machines
        self._shared = gather(
            {
                "controllers": {node.name: _foreseen(machines[node.name].address) for node in ctx.spec.controllers},
                "api_address": infrastructure.api_address,
                "vip": infrastructure.vip,
            },
            dict,
        )
        self._etcd_members = {node.name: _foreseen(machines[node.name].address) for node in ctx.spec.etcd_members}
        #: By node: the steps that stage its files.
        self.steps: dict[str, list[pulumi.Resource]] = {}
        self._digests: dict[str, dict[str, pulumi.Output[dict[str, str]]]] = {}
        self._accesses: dict[str, pulumi.Output[dict[str, object]]] = {}
        for node in ctx.spec.nodes:
            host = hosts.nodes[node.name]
            self._stage(host, "files", self._public(node, host))
            if payloads.has_keys(ctx.spec, node):
                self._stage(host, "keys", self._keys(node))
        if hosts.bastion:
            self._stage(hosts.bastion, "files", self._access(hosts.bastion).apply(payloads.for_bastion))
        self.register_outputs({})

    def digests(self, node: Node, group: str) -> dict[str, pulumi.Input[str]]:
        kinds = self._digests[node.name].items()
        digests = {kind: each.apply(lambda by_group: by_group.get(group, "")) for kind, each in kinds}
        return {**digests, "round": self._round(node, group)}

    def _round(self, node: Node, group: str) -> str:
        """Counts the runs that staged files and did not record their activation.

        The node may run them all the same. When the edit is undone, this is all that makes the step run again.
        """
        memory = self._ctx.memory
        recorded = (memory.arguments(f"{node.name}/{'join' if group == 'node' else group}") or {}).get("digests")
        if recorded is None:
            return "0"
        staged = {kind: memory.arguments(f"{node.name}/{kind}") for kind in ("files", "keys")}
        ahead = any(
            each and digests_of(each["groups"]).get(group, "") != recorded.get(kind, "")
            for kind, each in staged.items()
        )
        return str(int(recorded["round"]) + ahead)

    def _stage(self, host: Host, kind: str, payload: pulumi.Output[Payload]) -> None:
        name = host.machine.name
        opts = pulumi.ResourceOptions(parent=self, depends_on=[host.installed])
        text = payload.apply(lambda each: each.by_line() if kind == "files" else each.text)
        step = host.step(self._ctx.name(name, kind), ["stage", kind], text, opts)
        self.steps.setdefault(name, []).append(step)
        self._digests.setdefault(name, {})[kind] = pulumi.Output.unsecret(payload.apply(lambda each: each.digests))

    def _access(self, host: Host) -> pulumi.Output[dict[str, object]]:
        user, own = host.machine.ssh_user, self._logins.authorized
        if user not in self._accesses:
            own = [_foreseen(key) for key in own]
            keys = [*own, *self._ctx.spec.authorized_keys], self._ctx.first_login_key.apply(str.strip) if own else None
            self._accesses[user] = gather(keys, lambda known: payloads.access(user, *known))
        return self._accesses[user]

    def _public(self, node: Node, host: Host) -> pulumi.Output[Payload]:
        own: Mapping[str, Any] = {
            "address": host.machine.address,
            "facts": host.facts,
            "certificates": {name: _foreseen(each) for name, each in self._pki.certificates(node).items()},
            "etcd_members": self._etcd_members if node.role != "worker" else {},
        }
        return gather(
            [own, self._shared, self._access(host)],
            lambda parts: payloads.public(View(self._ctx.spec, node, **parts[0], **parts[1]), parts[2]),
        )

    def _keys(self, node: Node) -> pulumi.Output[Payload]:
        encryption = self._pki.encryption_keys if node.role == "control-plane" else []
        return gather(
            [{**self._pki.keys(node), "salt": self._salt}, encryption, self._variables],
            lambda parts: payloads.keys(self._ctx.spec, node, *parts),
        )


def _foreseen(value: pulumi.Output[str]) -> pulumi.Output[str]:
    """In a preview, one value that only `up` will know hides all of a node's files. For `plan`, this stands in for it.

    Not in other previews: Pulumi can hold an update to what its preview showed.
    """
    if not (pulumi.runtime.is_dry_run() and os.environ.get(PLANNING)):
        return value
    return value.apply(lambda text: text if isinstance(text, str) else "(known-after-up)", run_with_unknowns=True)


def secret_variables(spec: Spec) -> dict[str, str]:
    """The values of the environment variables that the cluster file names."""
    named = {f"registries.{host}.password_env": each.password_env for host, each in spec.registries.items()}
    if s3 := spec.backups.s3:
        named |= {"backups.s3.access_key_env": s3.access_key_env, "backups.s3.secret_key_env": s3.secret_key_env}
    if unset := [f"{key}: {name} is not set; export it" for key, name in named.items() if name and not os.getenv(name)]:
        raise Failure("\n".join(unset))
    return {name: os.environ[name] for name in named.values() if name}
