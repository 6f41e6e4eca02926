"""Checks the cloud, then makes the network, the servers and the API's address."""

import pulumi

from kubewright.backends.openstack import preflight
from kubewright.components.machine import Context, Infrastructure, Machine
from kubewright.components.openstack.balancer import Balancer
from kubewright.components.openstack.integration import cloud_files
from kubewright.components.openstack.network import Network, address_of
from kubewright.components.openstack.project import Project
from kubewright.components.openstack.servers import Servers
from kubewright.lifecycle.openstack.plan import Past, has_floating_ip
from kubewright.lifecycle.openstack.servers import Wish, bastion_name
from kubewright.render import security_groups
from kubewright.state.memory import Memory


class OpenStackMachines(pulumi.ComponentResource):
    def __init__(self, ctx: Context, opts: pulumi.ResourceOptions) -> None:
        plan = preflight.prepare(ctx.spec, _past(ctx.memory))
        super().__init__("kubewright:index:OpenStackMachines", ctx.name("machines"), None, opts)
        for warning in plan.warnings:
            pulumi.log.warn(warning, self)
        for thing in plan.leftovers if pulumi.runtime.is_dry_run() else ():
            pulumi.log.info(f"`up` will delete the {thing}, left by an interrupted run", self)
        self._project = project = Project(ctx, plan, self)
        first = project.sweep("all", project.delete_leftovers(), lasting=dict(plan.lasting))
        self._network = network = Network(project, first)
        self._servers = Servers(project, first)
        endpoint = project.settings.api_endpoint
        # No server has this port. It reserves the address, and gives the floating IP something to point at.
        shared = None
        if endpoint == "vip":
            shared = network.port("api", project.named("api"), [network.groups["control-plane"].id])
        self._vip = address_of(shared) if shared else None

        machines = {wish.name: self._machine(wish) for wish in plan.wishes}
        bastion = machines.pop(bastion_name(ctx.spec), None)
        controllers = [machines[node.name] for node in ctx.spec.controllers]
        addresses = [each.public_address for each in controllers if each.public_address is not None]
        ready: list[pulumi.Resource] = []
        if endpoint == "direct":
            api_address = addresses[0] if addresses else controllers[0].address
        else:
            if shared:
                api_address, port_id = address_of(shared), shared.id
            else:
                balancer = Balancer(project, network, {each.name: each.address for each in controllers})
                api_address, port_id, ready = balancer.address, balancer.port_id, [balancer.ready]
            addresses.append(api_address)
            if project.settings.access != "routed":
                floating_ip, api_address = network.floating_ip("api", port_id)
                addresses.append(api_address)
                ready.append(floating_ip)
        self.infrastructure = Infrastructure(
            machines,
            api_address,
            addresses,
            self._vip,
            bastion,
            ready,
            plan.replaced & set(machines),
            cloud_files=cloud_files(project, network, first),
            ignores_source_ranges=bool(ctx.spec.addons.cloud_controller and plan.access and plan.access.keeps_clients),
            before_destroy=lambda after: [project.on_destroy("blockers", "blockers", after, {})],
        )
        self.register_outputs({})

    def _machine(self, wish: Wish) -> Machine:
        project, network, ctx = self._project, self._network, self._project.ctx
        groups = security_groups.groups_of(ctx.spec, wish.role, wish.pool)
        port = network.port(
            wish.name,
            wish.name,
            [*(network.groups[group].id for group in groups), *project.plan.security_groups.get(wish.pool or "", ())],
            self._vip if wish.role == "control-plane" else None,
        )
        server, host_key = self._servers.add(wish.name, port.id, ctx.turn(wish.name) if wish.pool else [])
        ready = [server, *(made for rule, made in network.rules.items() if rule.group in groups)]
        address, public = address_of(port), None
        if has_floating_ip(ctx.spec, wish.role):
            floating_ip, public = network.floating_ip(wish.name, port.id)
            ready.append(floating_ip)
        behind_bastion = project.settings.access == "bastion" and wish.role != "bastion"
        build = project.plan.builds[wish.name]
        return Machine(
            wish.name,
            # First contact needs the id.
            id=project.once_marked(project.marks.server, server, server.id) if build.marks_contact else server.id,
            address=address,
            ssh_host=address if public is None or behind_bastion else public,
            ssh_user=build.login_user,
            host_key=host_key,
            ready=ready,
            public_address=public,
            provider_id=pulumi.Output.concat("openstack:///", server.id) if ctx.spec.addons.cloud_controller else None,
            console={"cloud": project.settings.cloud, "region": project.settings.region, "server": server.id},
        )


def _past(memory: Memory) -> Past:
    cloud = {name: held["outputs"] for name, held in memory.resources.items() if held["type"].startswith("openstack:")}
    # Any step that a machine has had: a killed replacement deletes only some of them.
    reached = {node for kind in ("contact", "etcd", "control-plane", "join") for node in memory.steps(kind)}
    return Past(memory.cluster_id, cloud, reached, (memory.arguments("sweep/all") or {}).get("lasting", {}))
