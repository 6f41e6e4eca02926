"""The network, its security groups, and the ports and floating IPs on it."""

from collections.abc import Sequence

import pulumi
from pulumi_openstack import networking

from kubewright.components.openstack import frozen
from kubewright.components.openstack.project import Project
from kubewright.render import security_groups
from kubewright.steps import cloud


class Network:
    network_id: pulumi.Input[str]
    subnet_id: pulumi.Input[str]

    def __init__(self, project: Project, first: pulumi.Resource) -> None:
        self._project = project
        ctx, site = project.ctx, project.plan.site
        rules = project.plan.rules
        # With the project named, Neutron refuses a provider that has logged in to another.
        self.groups = {
            group: networking.SecGroup(
                ctx.name(group, "security-group"),
                name=project.named(group),
                description=project.tag,
                tenant_id=project.id,
                opts=project.options(frozen.SECURITY_GROUP, first),
            )
            for group in dict.fromkeys(rule.group for rule in rules)
        }
        opened = [self._rule(rule) for rule in rules]
        if site.subnet:
            self.network_id, self.subnet_id = site.subnet.network_id, site.subnet.id
            attached = [project.sweep("attached", [first, *self.groups.values()])]
        else:
            attached = self._own_network(first)
        policy = {"delete_volumes": bool(ctx.spec.ttl), "has_controller": ctx.spec.addons.cloud_controller}
        # The step fails while a node exists, and the keys and CAs can go only after it.
        after = ctx.rollout.once_declared(lambda: [*attached, *opened, *ctx.keys])
        #: What anything with an address depends on.
        self.ready = project.on_destroy("cluster-resources", cloud.delete_cluster_resources, after, policy)

    def _own_network(self, first: pulumi.Resource) -> list[pulumi.Resource]:
        """The steps depend on each other directly, since a refresh may drop the cloud's resources between them."""
        project = self._project
        ctx, site, name = project.ctx, project.plan.site, project.ctx.spec.name
        network = networking.Network(
            ctx.name("network"),
            name=name,
            description=project.tag,
            admin_state_up=True,
            tenant_id=project.id,
            opts=project.options(frozen.NETWORK, first),
        )
        subnet = networking.Subnet(
            ctx.name("subnet"),
            name=name,
            description=project.tag,
            network_id=network.id,
            cidr=str(site.cidr),
            ip_version=4,
            dns_nameservers=[str(server) for server in ctx.spec.network.dns_servers],
            opts=project.options(frozen.SUBNET),
        )
        self.network_id, self.subnet_id = network.id, subnet.id
        blocked: list[pulumi.Resource] = [first, subnet, *self.groups.values()]
        router_id: pulumi.Input[str]
        if site.router:
            router_id = site.router.id
        else:
            assert site.external
            router = networking.Router(
                ctx.name("router"),
                name=name,
                description=project.tag,
                admin_state_up=True,
                external_network_id=site.external.id,
                tenant_id=project.id,
                opts=project.options(frozen.ROUTER, first),
            )
            router_id = router.id
            blocked.append(router)
        sweep = project.sweep("attached", blocked)
        interface = networking.RouterInterface(
            ctx.name("router-interface"),
            router_id=router_id,
            subnet_id=subnet.id,
            opts=project.options(frozen.ROUTER_INTERFACE, sweep),
        )
        return [sweep, interface]

    def _rule(self, rule: security_groups.Rule) -> pulumi.Resource:
        first, last = rule.bounds
        return networking.SecGroupRule(
            self._project.ctx.name(rule.name),
            description=self._project.tag,
            security_group_id=self.groups[rule.group].id,
            direction="ingress",
            ethertype="IPv4",
            protocol=rule.protocol,
            port_range_min=first,
            port_range_max=last,
            remote_group_id=self.groups[rule.source].id if isinstance(rule.source, str) else None,
            remote_ip_prefix=None if isinstance(rule.source, str) else str(rule.source),
            opts=self._project.options(frozen.RULE),
        )

    def port(
        self, of: str, name: str, groups: Sequence[pulumi.Input[str]], shared: pulumi.Output[str] | None = None
    ) -> networking.Port:
        """`shared` is one more address that the port may use."""
        project, existing = self._project, self._project.plan.site.network
        return networking.Port(
            project.ctx.name(of, "port"),
            name=name,
            description=project.tag,
            network_id=self.network_id,
            fixed_ips=[networking.PortFixedIpArgs(subnet_id=self.subnet_id)],
            admin_state_up=True,
            # Only a network's owner may set it, so it is set only where security groups would not work without.
            port_security_enabled=True if existing and not existing.port_security else None,
            security_group_ids=groups,
            allowed_address_pairs=[] if shared is None else [networking.PortAllowedAddressPairArgs(ip_address=shared)],
            opts=project.options(frozen.PORT, self.ready),
        )

    def floating_ip(self, name: str, port_id: pulumi.Input[str]) -> networking.FloatingIp:
        project = self._project
        assert project.plan.site.external
        return networking.FloatingIp(
            project.ctx.name(name, "floating-ip"),
            description=project.tag,
            pool=project.plan.site.external.name,
            port_id=port_id,
            opts=project.options(frozen.FLOATING_IP, self.ready),
        )


def address_of(port: networking.Port) -> pulumi.Output[str]:
    return port.all_fixed_ips.apply(lambda addresses: next(each for each in addresses if ":" not in each))
