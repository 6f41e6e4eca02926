"""What a project holds, by id, on any cloud: it may lack Octavia or Cinder, and need not be empty."""

from kubewright.backends.openstack import lookups


def holdings(cloud):
    """Everything but the default security group, which Neutron makes by itself."""
    own, network, services = {"project_id": cloud.current_project_id}, cloud.network, set(lookups.services(cloud))
    listings = [
        *(
            lookups.listed(listing, **own)
            for listing in (network.networks, network.subnets, network.routers, network.ports, network.ips)
        ),
        (group for group in network.security_groups(**own) if group.name != "default"),
        cloud.compute.servers(),
        cloud.compute.server_groups(),
        cloud.compute.keypairs(),
        cloud.identity.application_credentials(cloud.current_user_id),
        cloud.load_balancer.load_balancers() if "load-balancer" in services else (),
        cloud.block_storage.volumes() if services & lookups.VOLUME_SERVICES else (),
    ]
    return {f"{type(thing).__name__} {thing.name} {thing.id}" for listing in listings for thing in listing}
