"""The `local` back end: containers or virtual machines on this machine."""

import json

import pulumi

from kubewright.base.layout import LOCAL_API
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.step import local_step
from kubewright.lifecycle import local
from kubewright.render import user_data
from kubewright.spec.pool_keys import Node
from kubewright.steps import local_machine, local_site


class LocalMachines(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:LocalMachines", ctx.name("machines"), None, opts)
        spec, network, first = ctx.spec, ctx.spec.network.nodes, ctx.delete_leftovers(self)
        assert spec.local and network
        self._ctx = ctx
        self._site = local_step(
            ctx.name("site"),
            {
                "name": spec.name,
                "cluster_id": ctx.cluster_id,
                "network": str(network),
                "internet": spec.local.internet,
                "joins": spec.cluster_name if spec.cluster else None,
            },
            # Its delete step fails while a node exists, and the keys and CAs can go only after it.
            pulumi.ResourceOptions(parent=self, depends_on=ctx.rollout.once_declared(lambda: [first, *ctx.keys])),
            run=local_site.run,
            on_delete=local_site.delete,
        )
        vip = str(network[LOCAL_API])
        machines = {node.name: self._machine(node) for node in spec.nodes}
        self.infrastructure = (
            Infrastructure(machines) if spec.cluster else Infrastructure(machines, vip, [vip], vip, vip)
        )
        self.register_outputs({})

    def _machine(self, node: Node) -> Machine:
        ctx, name = self._ctx, node.name
        address, seed, state = ctx.decision.machines.addresses[name], ctx.host_key_seed(name), ctx.staying(name)
        image, generation, user = settings = local.settings(ctx.spec, node)
        image_format = ctx.spec.pools[node.pool].image_format or "cloud-init"
        machine = local_step(
            ctx.name(name, "machine"),
            {
                "cluster_id": ctx.cluster_id,
                "site": ctx.spec.name,
                "node": name,
                "address": address,
                "image": image,
                "generation": generation,
                "user": user,
                "worker": node.role == "worker",
                "image_format": image_format,
                "virtual": not ctx.spec.in_containers,
            },
            pulumi.ResourceOptions(
                parent=self, depends_on=ctx.rollout.before((name, "machine"), self._site), delete_before_replace=True
            ),
            run=local_machine.run,
            once=True,
            on_delete=local_machine.delete,
            lean=True,
            secrets={"first_host_key": seed},
            triggers=[str(value) for value in settings],
        )
        machine_id = machine.stdout.apply(lambda said: str(json.loads(said)["id"]))
        # A preview has no result for a machine that is updated, and that would look like one that `--replace` takes.
        updated = state and state.local and (ctx.prior.aliases or state.local.image_format != image_format)
        if state and updated and pulumi.runtime.is_dry_run():
            machine_id = machine.urn.apply(lambda _: state.machine_id or "")
        derived = pulumi.Output.unsecret(seed.apply(user_data.public_host_key))
        host_key = state.first_host_key if state and state.first_host_key and not state.contact else derived
        target = {"name": name, "host": address, "port": 22, "user": user, "host_key": host_key, "bastion": None}
        return Machine(name, machine_id, address, target)
