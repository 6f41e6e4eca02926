"""The `local` back end: machines as containers on this one."""

import json
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network

import pulumi
import pulumi_tls as tls

from kubewright.backends.local import site
from kubewright.base.errors import Failure
from kubewright.components import leftovers
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.step import local_step
from kubewright.render import user_data
from kubewright.spec.model import Node


class LocalMachines(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:LocalMachines", ctx.name("machines"), None, opts)
        spec, network = ctx.spec, ctx.spec.network.nodes
        assert spec.local and network
        here = site.Site(spec.name, ctx.memory.cluster_id or "", network, spec.local.internet)
        here.check()
        unrecorded = here.unrecorded(ctx.memory.local_machine_ids)
        site.refuse_contacted(unrecorded)
        listed = {each.settings["uuid"]: f"machine {each.directory.name}" for each in unrecorded}
        tidied = leftovers.delete(ctx, "local_leftovers", {"site": spec.name}, listed, self)
        self._ctx = ctx
        self._site = local_step(
            ctx.name("site"),
            {"name": spec.name, "owner": ctx.cluster_id, "network": str(network), "internet": spec.local.internet},
            # Its delete step fails while a node exists, and the keys and CAs can go only after it.
            pulumi.ResourceOptions(parent=self, depends_on=tidied.apply(lambda first: [*first, *ctx.keys])),
            run="local_site",
            on_delete="local_site_delete",
        )
        self._recorded = ctx.memory.steps("machine")
        held = {name: arguments["target"]["host"] for name, arguments in ctx.memory.steps("contact").items()}
        held |= {name: arguments["address"] for name, arguments in self._recorded.items()}
        addresses = allocate(network, held, [node.name for node in spec.nodes])
        self._replaced: set[str] = set()
        machines = {node.name: self._machine(node, addresses[node.name]) for node in spec.nodes}
        vip = pulumi.Output.from_input(str(network[site.API]))
        self.infrastructure = Infrastructure(machines, vip, [vip], vip=vip, replaced=frozenset(self._replaced))
        self.register_outputs({})

    def _machine(self, node: Node, address: str) -> Machine:
        ctx, pool = self._ctx, self._ctx.spec.pools[node.pool]
        user = pool.login_user or ("core" if pool.image_format == "ignition" else "debian")
        host_key = tls.PrivateKey(
            ctx.name(node.name, "first-host-key"),
            algorithm="ECDSA",
            ecdsa_curve="P256",
            opts=pulumi.ResourceOptions(parent=self),
        )
        settings = {"image": pool.image or "debian-13", "generation": node.generation, "user": user}
        recorded = self._recorded.get(node.name)
        # With no record, a run was killed between the old machine's end and the new one's start.
        if not recorded or any(recorded[key] != value for key, value in settings.items()):
            self._replaced.add(node.name)
        text = pulumi.Output.all(ctx.first_login_key, host_key.private_key_openssh, host_key.public_key_openssh).apply(
            lambda keys: user_data.render(
                pool.image_format or "cloud-init",
                hostname=node.name,
                login_user=user,
                login_key=keys[0].strip(),
                host_private_key=keys[1],
                host_public_key=keys[2].strip(),
            )
        )
        machine = local_step(
            ctx.name(node.name, "machine"),
            {"site": ctx.spec.name, "owner": ctx.cluster_id, "node": node.name, "address": address, **settings},
            pulumi.ResourceOptions(
                parent=self,
                depends_on=pulumi.Output.from_input(ctx.turn(node.name)).apply(lambda turn: [self._site, *turn]),
                delete_before_replace=True,
                ignore_changes=[] if node.name in self._replaced else ["stdin"],
            ),
            run="local_machine",
            once=True,
            on_delete="local_machine_delete",
            # Here, where a change is ignored: a new argument would make a preview lose every machine's id.
            secrets={"user_data": text, "worker": node.role == "worker"},
            triggers=[str(value) for value in settings.values()],
        )
        return Machine(
            node.name,
            id=machine.stdout.apply(lambda said: json.loads(said)["id"]),
            address=pulumi.Output.from_input(address),
            ssh_host=pulumi.Output.from_input(address),
            ssh_user=user,
            host_key=host_key.public_key_openssh,
            ready=[machine],
            console={"file": str(site.SITES / ctx.spec.name / node.name / "console.log")},
            shared_folder=str(site.shared_folder(ctx.spec.name)),
        )


def allocate(network: IPv4Network, held: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    """A node keeps its address. A leaving node's is not given away in the same run: it leaves last."""
    taken = set(held.values())
    free = (
        str(network[index])
        for index in range(site.FIRST_NODE, network.num_addresses - 1)
        if str(network[index]) not in taken
    )
    try:
        return {name: held.get(name) or next(free) for name in names}
    except StopIteration:
        raise Failure(
            f"network.nodes {network} has no free address left; remove nodes first, then add the new ones"
        ) from None
