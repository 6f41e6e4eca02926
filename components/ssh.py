"""The `ssh` back end: hosts that exist."""

import pulumi

from kubewright.components.machine import Context, Infrastructure, Machine


class ExistingHosts(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:ExistingHosts", ctx.name("machines"), None, opts)
        assert ctx.spec.ssh
        hosts, vip = ctx.decision.machines, str(ctx.spec.ssh.vip) if ctx.spec.ssh.vip else None
        machines = {
            name: Machine(name, hosts.ids[name], hosts.addresses[name], it) for name, it in hosts.targets.items()
        }
        self.infrastructure = Infrastructure(machines)
        if not ctx.spec.cluster:
            first = hosts.targets[ctx.spec.controllers[0].name]
            api = vip or str(ctx.spec.api.address or "") or first.get("hostname", first["host"]).lower()
            self.infrastructure = Infrastructure(machines, api, [api], vip, vip)
        self.register_outputs({})
