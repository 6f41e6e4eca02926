"""The network, its security groups, and the ports and floating IPs on it."""

from collections.abc import Sequence
from ipaddress import IPv4Address

import pulumi
from pulumi_openstack import networking

from kubewright.base.placeholders import UNKNOWN
from kubewright.components.gather import unless_unknown
from kubewright.components.openstack import frozen
from kubewright.components.openstack.project import Project
from kubewright.render import security_groups
from kubewright.state.cloud import PoolSubnet
from kubewright.steps import cloud


class Network:
    network_id: pulumi.Input[str]
    subnet_id: pulumi.Input[str]

    def __init__(self, project: Project, first: pulumi.Resource) -> None:
        self._project = project
        ctx, site = project.ctx, project.plan.site
        rules = project.plan.rules
        #: The ports with fixed addresses, which Neutron might otherwise give to others first.
        self.fixed: list[pulumi.Resource] = []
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
        self.ids: dict[str, pulumi.Input[str]] = {"router": site.router.id} if site.router else {}
        opened = [self._rule(rule) for rule in rules]
        if site.subnet:
            self.network_id, self.subnet_id = site.subnet.network_id, site.subnet.id
            attached = [project.sweep("attached", [first, *self.groups.values()])]
        else:
            attached = self._own_network(first)
        self.ids |= {"network": self.network_id, "subnet": self.subnet_id}
        policy = {
            "delete_volumes": bool(ctx.spec.ttl),
            "has_controller": ctx.spec.addons.cloud_controller,
            "unused": project.plan.unused,
        }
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
            # Some clouds have it off by default.
            port_security_enabled=project.settings.port_security if project.plan.has_port_security else None,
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
            router_id = self.ids["router"] = router.id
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
        prefix = None if isinstance(rule.source, str) else str(rule.source)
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
            remote_ip_prefix=unless_unknown(str(prefix)) if prefix == UNKNOWN else prefix,
            opts=self._project.options(frozen.RULE),
        )

    def port(
        self,
        of: str,
        name: str,
        groups: Sequence[pulumi.Input[str]],
        pairs: Sequence[pulumi.Input[str]] = (),
        address: IPv4Address | None = None,
        further: PoolSubnet | None = None,
    ) -> networking.Port:
        """`pairs` are more addresses that the port may use. Those with an `address` must be declared first."""
        project = self._project
        existing = further.network if further else project.plan.site.network
        secure = further.port_security if further else project.settings.port_security
        differs = existing and existing.port_security != secure and project.plan.has_port_security
        subnet_id = further.subnet.id if further else self.subnet_id
        port = networking.Port(
            project.ctx.name(of, "port", *([further.label] if further else [])),
            name=name,
            description=project.tag,
            network_id=further.network.id if further else self.network_id,
            fixed_ips=[networking.PortFixedIpArgs(subnet_id=subnet_id, ip_address=str(address) if address else None)],
            admin_state_up=True,
            # Only a network's owner may set it, so it is set only where the network's own will not do.
            port_security_enabled=secure if differs else None,
            security_group_ids=groups if secure else None,
            allowed_address_pairs=[networking.PortAllowedAddressPairArgs(ip_address=each) for each in pairs],
            opts=project.options(frozen.PORT, self.ready, *(() if address or further else self.fixed)),
        )
        if address:
            self.fixed.append(port)
        return port

    def floating_ip(self, name: str, port_id: pulumi.Input[str]) -> networking.FloatingIp:
        project = self._project
        assert project.plan.site.external
        return networking.FloatingIp(
            project.ctx.name(name, "floating-ip"),
            description=project.tag,
            pool=project.plan.site.external.name,
            # The provider takes the first network of that name.
            value_specs={"floating_network_id": project.plan.site.external.id},
            port_id=port_id,
            opts=project.options(frozen.FLOATING_IP, self.ready),
        )

    def associate(self, address: IPv4Address, port_id: pulumi.Input[str]) -> pulumi.Resource:
        """A floating IP that the project has. It stays when this is deleted."""
        return networking.FloatingIpAssociate(
            self._project.ctx.name("api", "floating-ip-association"),
            floating_ip=str(address),
            port_id=port_id,
            opts=self._project.options(["region"], self.ready),
        )


def address_of(port: networking.Port) -> pulumi.Output[str]:
    return port.all_fixed_ips.apply(lambda addresses: next(each for each in addresses if ":" not in each))
