"""The `ssh` back end: hosts that exist."""

import hashlib

import pulumi

from kubewright.base.errors import Failure
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.remote import known_hosts
from kubewright.spec.model import Host


class ExistingHosts(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:ExistingHosts", ctx.name("machines"), None, opts)
        spec, ssh = ctx.spec, ctx.spec.ssh
        assert ssh
        self._ctx, self._ssh = ctx, ssh
        self._recorded = ctx.memory.steps("contact")
        self._problems: list[str] = []
        self._replaced: set[str] = set()
        bastion = self._machine(f"{spec.name}-bastion", ssh.bastion, None) if ssh.bastion else None
        hosts = {node.name: (spec.pools[node.pool].hosts or {})[node.key] for node in spec.nodes}
        machines = {node.name: self._machine(node.name, hosts[node.name], node.generation) for node in spec.nodes}
        if self._problems:
            raise Failure("\n".join(self._problems))
        vip = pulumi.Output.from_input(str(ssh.vip)) if ssh.vip else None
        dialled = [machines[node.name].ssh_host for node in spec.controllers]
        self.infrastructure = Infrastructure(
            machines,
            api_address=dialled[0] if vip is None else vip,
            api_addresses=dialled[:1] if vip is None else [vip],
            vip=vip,
            bastion=bastion,
            replaced=frozenset(self._replaced),
        )
        self.register_outputs({})

    def _machine(self, name: str, host: Host, generation: int | None) -> Machine:
        """`generation` is None for the bastion, which is only passed through."""
        port, recorded = host.port or self._ssh.port, self._recorded.get(name)
        key = address = ""
        try:
            key = known_hosts.key_of(name, host, port, self._ssh)
            if recorded and not host.internal_address and recorded["target"]["host"] == host.address:
                address = recorded["needs"]["address"]  # Another operator's DNS may answer otherwise.
            elif generation is not None:
                address = known_hosts.address_of(name, host)
        except Failure as failure:
            self._problems.append(str(failure))
        # A host is the same one while it has its address. After a reinstall, the user says so with `replace`.
        identity = _identity(address, generation)
        if recorded and recorded["machine"] != identity:
            self._replaced.add(name)
            before = recorded["needs"]["address"]
            if recorded["target"]["host_key"] == key and recorded["machine"] == _identity(before, generation):
                self._problems.append(
                    f"{name}: the same host would go from {before} to {address}, which installs it anew; "
                    "set the address back, or confirm with a new number under the pool's `replace`"
                )
        return Machine(
            name,
            id=pulumi.Output.from_input(identity),
            address=pulumi.Output.from_input(address),
            ssh_host=pulumi.Output.from_input(host.address),
            ssh_user=host.user or self._ssh.user,
            ssh_port=port,
            host_key=pulumi.Output.from_input(key),
        )


def _identity(address: str, generation: int | None) -> str:
    return hashlib.sha256(f"{address}/{generation}".encode()).hexdigest()[:16]
