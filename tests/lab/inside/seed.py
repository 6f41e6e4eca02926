"""What an operator would have set up: the catalog, one project, and what it may use."""

import sys
from ipaddress import IPv4Network

from openstack.connection import Connection
from openstack.exceptions import raise_from_response

from tests.lab import facts

ENDPOINTS = (
    ("image", "glance", "9292"),
    ("placement", "placement", "8778"),
    ("compute", "nova", "8774/v2.1"),
    ("network", "neutron", "9696"),
    ("load-balancer", "octavia", "9876"),
    ("volumev3", "cinderv3", "8776/v3"),
)
# Name, vCPUs, MiB, GiB. They count against quotas and limit nothing.
FLAVORS = (("m1.small", 1, 2048, 20), ("m1.medium", 2, 4096, 40), ("m1.large", 4, 8192, 80))
COMPUTE_QUOTA = {"instances": 30, "cores": 120, "ram": 245760, "server_groups": 30, "server_group_members": 30}
NETWORK_QUOTA = {"router": 20, "port": 500, "floatingip": 50, "security_group": 50, "security_group_rule": 1000}
VOLUME_QUOTA = {"volumes": 50, "gigabytes": 5000}


def catalog(cloud: Connection) -> None:
    identity = cloud.identity
    for kind, name, place in ENDPOINTS:
        service = identity.create_service(type=kind, name=name)
        for interface in ("public", "internal"):
            url = f"http://{facts.ADDRESS}:{place}"
            identity.create_endpoint(service_id=service.id, interface=interface, url=url, region_id=facts.REGION)
    # Every service acts as the admin user.
    identity.assign_project_role_to_user(cloud.current_project_id, cloud.current_user_id, identity.find_role("service"))
    project = identity.create_project(name=facts.MEMBER, domain_id="default")
    user = identity.create_user(name=facts.MEMBER, password=facts.PASSWORD, domain_id="default")
    for role in (identity.find_role("member"), identity.create_role(name="load-balancer_member")):
        identity.assign_project_role_to_user(project, user, role)


def resources(cloud: Connection) -> None:
    for name, vcpus, ram, disk in FLAVORS:
        cloud.compute.create_flavor(name=name, vcpus=vcpus, ram=ram, disk=disk)
    _public_network(cloud)
    for name, distro in facts.IMAGES.items():
        _image(cloud, name, distro)
    raise_from_response(cloud.block_storage.post("/types", json={"volume_type": {"name": "standard"}}))
    project = cloud.identity.find_project(facts.MEMBER).id
    raise_from_response(cloud.compute.put(f"/os-quota-sets/{project}", json={"quota_set": COMPUTE_QUOTA}))
    raise_from_response(cloud.network.put(f"/quotas/{project}", json={"quota": NETWORK_QUOTA}))
    raise_from_response(cloud.block_storage.put(f"/os-quota-sets/{project}", json={"quota_set": VOLUME_QUOTA}))


def _public_network(cloud: Connection) -> None:
    network = cloud.network.create_network(
        name="public", is_router_external=True, provider_network_type="flat", provider_physical_network="public"
    )
    addresses = IPv4Network(facts.PUBLIC_NETWORK)
    cloud.network.create_subnet(
        name="public",
        network_id=network.id,
        ip_version=4,
        cidr=str(addresses),
        gateway_ip=facts.PUBLIC_GATEWAY,
        is_dhcp_enabled=False,
        allocation_pools=[{"start": str(addresses[10]), "end": str(addresses[250])}],
    )


def _image(cloud: Connection, name: str, distro: str) -> None:
    """Its bytes are never read: a property names the root directory."""
    properties = {"name": name, "visibility": "public", "disk_format": "raw", "container_format": "bare"}
    created = cloud.image.post("/images", json={**properties, "os_distro": distro, facts.ROOT_PROPERTY: name})
    raise_from_response(created)
    headers = {"Content-Type": "application/octet-stream"}
    raise_from_response(cloud.image.put(f"/images/{created.json()['id']}/file", data=bytes(2**20), headers=headers))


if __name__ == "__main__":
    stage = {"catalog": catalog, "resources": resources}[sys.argv[1]]
    stage(Connection(auth=facts.credentials(facts.ADMIN), region_name=facts.REGION))
