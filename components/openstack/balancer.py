"""The API behind Octavia."""

from collections.abc import Mapping

import pulumi
from pulumi_openstack import loadbalancer

from kubewright.base import layout
from kubewright.components.openstack import frozen
from kubewright.components.openstack.network import Network
from kubewright.components.openstack.project import Project
from kubewright.spec import go_values
from kubewright.spec.openstack_keys import ANYWHERE

#: An amphora closes a connection after 50 s of silence, which would end watches and `kubectl exec`.
IDLE_MILLISECONDS = 3600_000
AMPHORA = ("amphora", "amphorav2", "octavia")


class Balancer:
    def __init__(self, project: Project, network: Network, controllers: Mapping[str, pulumi.Input[str]]) -> None:
        ctx, settings, name = project.ctx, project.settings, project.named("api")
        wanted = {key: getattr(settings.octavia, key) for key in frozen.BALANCER_SETTINGS}
        ready = [network.ready, *network.fixed]
        # The port is Octavia's own: the ovn provider recognises it by its name.
        balancer = loadbalancer.LoadBalancer(
            ctx.name("api", "load-balancer"),
            name=name,
            description=project.tag,
            vip_subnet_id=network.subnet_id,
            loadbalancer_provider=settings.octavia.provider,
            flavor_id=project.plan.balancer_flavor,
            availability_zone=settings.octavia.availability_zone,
            opts=project.options([*frozen.BALANCER, *_unchanged(ctx.prior.octavia or wanted, wanted)], *ready),
        )
        self.address, self.port_id = balancer.vip_address, balancer.vip_port_id
        # Which provider is a cloud's default shows only on a load balancer.
        provider = pulumi.Output.from_input(settings.octavia.provider or balancer.loadbalancer_provider)
        ovn = provider.apply(lambda found: found == "ovn")
        # A file that closes /readyz to anonymous clients leaves only the port to check.
        open_to_all = go_values.boolean(ctx.spec.kubernetes.api_server_flags.get("anonymous-auth", "true"))
        amphora = provider.apply(lambda found: found in AMPHORA and open_to_all)
        idle = ovn.apply(lambda is_ovn: None if is_ovn else IDLE_MILLISECONDS)
        # With ovn, the controllers' security group sees each client's address and does this.
        clients = sorted({str(cidr) for cidr in (*settings.api_cidrs, project.plan.site.cidr)})
        allowed = ovn.apply(lambda is_ovn: None if is_ovn or ANYWHERE[0] in settings.api_cidrs else clients)
        listener = loadbalancer.Listener(
            ctx.name("api", "listener"),
            name=name,
            description=project.tag,
            loadbalancer_id=balancer.id,
            protocol="TCP",
            protocol_port=layout.API_PORT,
            allowed_cidrs=allowed,
            timeout_client_data=idle,
            timeout_member_data=idle,
            opts=project.options(
                frozen.BALANCER_PART, project.sweep("balancer", [balancer], load_balancer=balancer.id, octavia=wanted)
            ),
        )
        pool = loadbalancer.Pool(
            ctx.name("api", "pool"),
            name=name,
            description=project.tag,
            listener_id=listener.id,
            protocol="TCP",
            lb_method=ovn.apply(lambda is_ovn: "SOURCE_IP_PORT" if is_ovn else "LEAST_CONNECTIONS"),
            opts=project.options(frozen.BALANCER_PART),
        )
        members = [
            loadbalancer.Member(
                ctx.name(node, "member"),
                name=project.tagged(node),
                pool_id=pool.id,
                address=address,
                protocol_port=layout.API_PORT,
                subnet_id=network.subnet_id,
                opts=project.options(frozen.BALANCER_PART),
            )
            for node, address in controllers.items()
        ]
        # Deleted before the members: ovn finds the port of its health checks through their subnet.
        monitor = loadbalancer.Monitor(
            ctx.name("api", "monitor"),
            name=project.tagged(name),
            pool_id=pool.id,
            # ovn cannot ask for a page, and other providers are not known to.
            type=amphora.apply(lambda it: "HTTPS" if it else "TCP"),
            url_path=amphora.apply(lambda it: "/readyz" if it else None),
            delay=1,
            timeout=amphora.apply(lambda it: 5 if it else 1),
            max_retries=1,
            max_retries_down=2,
            opts=project.options(frozen.BALANCER_PART, *members),
        )
        self.ready: pulumi.Resource = monitor


def _unchanged(before: Mapping[str, str | None], wanted: Mapping[str, str | None]) -> list[str]:
    """The properties for which the cluster file says what it said when the load balancer was made."""
    return [name for key, name in frozen.BALANCER_SETTINGS.items() if before.get(key) == wanted[key]]
