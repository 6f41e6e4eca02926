"""The network, the servers and the API's address."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network

import pulumi
from pulumi_openstack import networking

from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.openstack.balancer import Balancer
from kubewright.components.openstack.integration import cloud_files
from kubewright.components.openstack.network import Network, address_of
from kubewright.components.openstack.project import Project
from kubewright.components.openstack.servers import Servers
from kubewright.components.step import local_step
from kubewright.lifecycle.openstack.plan import has_floating_ip
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.render import security_groups
from kubewright.state.servers import DesiredServer
from kubewright.steps import cloud


class OpenStackMachines(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        super().__init__("kubewright:index:OpenStackMachines", ctx.name("machines"), None, opts)
        self._project = project = Project(ctx, self)
        plan = project.plan
        for warning in plan.warnings:
            pulumi.log.warn(warning, self)
        for thing in plan.leftovers if pulumi.runtime.is_dry_run() else ():
            pulumi.log.info(f"`up` will delete the {thing}, left by an interrupted run", self)
        first = project.sweep("all", [ctx.delete_leftovers(self)], immutable=dict(plan.immutable))
        self._network = network = Network(project, first)
        self._servers = Servers(project, first)
        # Among servers that are never tagged, a floating IP counts as used without a tag too.
        self._tags = any(each.tags_contact for each in plan.resolved_servers.values())
        endpoint = project.settings.api_endpoint
        # No server has this port. It reserves the address, and gives the floating IP something to point at.
        shared, self._vip = None, None
        fixed = {node.name: it for node in ctx.spec.nodes if (it := ctx.spec.pools[node.pool].addresses.get(node.key))}
        if endpoint == "vip":
            groups = [network.groups["control-plane"].id]
            shared = network.port("api", project.named("api"), groups, address=plan.vip_address)
            self._vip = address_of(shared)
        in_order = sorted(plan.desired_servers, key=lambda each: each.name not in fixed)
        self._ports = {each.name: self._ports_of(each, fixed.get(each.name)) for each in in_order}

        machines = {each.name: self._machine(each) for each in plan.desired_servers}
        bastion = machines.pop(bastion_name(ctx.spec), None)
        controllers = [machines[node.name] for node in ctx.spec.controllers]
        addresses: list[pulumi.Input[str]] = [
            each.public_address for each in controllers if each.public_address is not None
        ]
        ready: list[pulumi.Resource] = []
        api_address: pulumi.Input[str]
        shared_address = None
        if not controllers:
            api_address = ""
        elif endpoint == "direct":
            api_address = addresses[0] if addresses else controllers[0].address
        else:
            if shared:
                api_address, port_id = address_of(shared), shared.id
            else:
                balancer = Balancer(project, network, {each.name: each.address for each in controllers})
                api_address, port_id, ready = balancer.address, balancer.port_id, [balancer.ready]
            addresses.append(shared_address := api_address)
            if existing := project.settings.api_floating_ip:
                addresses.append(api_address := str(existing))
                ready.append(network.associate(existing, port_id))
            elif project.settings.access != "routed":
                floating_ip = network.floating_ip("api", port_id)
                addresses.append(api_address := floating_ip.address)
                ready.append(floating_ip)
                if self._tags:
                    arguments, own = {**project.arguments, "id": floating_ip.id}, pulumi.ResourceOptions(parent=self)
                    ready.append(
                        local_step(ctx.name("api", "floating-ip", "tag"), arguments, own, run=cloud.tag_as_used)
                    )
        self.infrastructure = Infrastructure(
            machines,
            api_address,
            addresses,
            self._vip,
            shared_address,
            bastion,
            [network.ready],
            ready,
            cloud_files=cloud_files(project, network, first),
            before_destroy=lambda after: [project.on_destroy("blockers", cloud.refuse_blockers, after, {})],
            ids=network.ids,
            security_groups={name: group.id for name, group in network.groups.items()},
        )
        self.register_outputs({})

    def _ports_of(self, desired: DesiredServer, address: IPv4Address | None) -> list[networking.Port]:
        project, network, name = self._project, self._network, desired.name
        spec = project.ctx.spec
        own = (network.groups[group].id for group in security_groups.groups_of(spec, desired.role, desired.pool))
        groups: list[pulumi.Input[str]] = [*own, *project.plan.existing_groups.get(desired.pool or "", ())]
        if not desired.pool:
            return [network.port(name, name, groups)]
        pool = spec.pools[desired.pool]
        vip = [self._vip] if self._vip is not None and desired.role == "control-plane" else []
        ports = [network.port(name, name, groups, [*vip, *_pairs(pool.address_pairs)], address)]
        for entry, found in zip(pool.networks, project.plan.pool_subnets.get(desired.pool, ()), strict=True):
            ports.append(network.port(name, name, groups, _pairs(entry.address_pairs), further=found))
        return ports

    def _machine(self, desired: DesiredServer) -> Machine:
        project, network, name = self._project, self._network, desired.name
        spec, resolved, port = project.ctx.spec, project.plan.resolved_servers[name], self._ports[name][0]
        server, host_key = self._servers.add(desired, [each.id for each in self._ports[name]])
        floating = [network.floating_ip(name, port.id)] if has_floating_ip(spec, desired.role) else []
        address, public = address_of(port), floating[0].address if floating else None
        behind_bastion = project.settings.access == "bastion" and desired.role != "bastion"
        host = address if public is None or behind_bastion else public
        target = {
            "name": name,
            "host": host,
            "port": 22,
            "user": resolved.login_user,
            "host_key": host_key,
            "bastion": None,
        }
        tag = [*([server.id] if resolved.tags_contact else []), *(each.id for each in floating if self._tags)]
        volumes = [name for name, _, _ in resolved.data_volumes]
        further = [address_of(each) for each in self._ports[name][1:]]
        return Machine(name, server.id, address, target, floating, public, server.id, tag, volumes, further)


def _pairs(ranges: Sequence[IPv4Network]) -> list[str]:
    return [str(each).removesuffix("/32") for each in dict.fromkeys(ranges)]
