"""Every question that the checks put to the cloud. The answers are plain values."""

import socket
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from keystoneauth1.exceptions import ClientException
from openstack.connection import Connection
from openstack.exceptions import ForbiddenException, NotFoundException, SDKException, raise_from_response

from kubewright.base.choice import exactly_one, missing
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.spec.model import Spec
from kubewright.spec.openstack_keys import Octavia
from kubewright.state.cloud import EXTENSIONS, Entry, Flavor, Image, Network, Quota, Router, Site, Subnet
from kubewright.state.servers import CLUSTER, Server

ROUTER_PORTS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
VOLUME_SERVICES = {"block-storage", "volumev3", "volume", "block-store"}
#: By a quota's name in `openstack quota show`: the keys of its limit and its use in Nova's /limits.
COMPUTE = {
    "instances": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "ram": ("maxTotalRAMSize", "totalRAMUsed"),
    "server_groups": ("maxServerGroups", "totalServerGroupsUsed"),
    "server_group_members": ("maxServerGroupMembers", ""),
}
#: How many images an error chooses its suggestions from.
IMAGES_SEARCHED = 500


def servers(cloud: Connection, cluster: str) -> list[Server]:
    """Nova cannot search by metadata, and a search by name would miss a server that was renamed."""
    return [
        Server(each.id, each.name, each.metadata or {}, each.status, each.flavor.vcpus or 0, each.flavor.ram or 0)
        for each in cloud.compute.servers()
        if each.name.startswith(f"{cluster}-") or (each.metadata or {}).get(CLUSTER) == cluster
        if not each.status.endswith("DELETED")  # Nova lists one for a moment after the provider has seen it go.
    ]


def image(cloud: Connection, key: str, wanted: str) -> Image:
    found = [each for each in cloud.image.images(name=wanted) if each.name == wanted]
    if not found and wanted.replace("-", "").isalnum():
        with suppress(NotFoundException):
            found = [cloud.image.get_image(wanted)]
    found = [each for each in found if each.status == "active"] or found
    return exactly_one(key, "image", wanted, map(_image, found or islice(cloud.image.images(), IMAGES_SEARCHED)))


def _image(found: Any) -> Image:
    properties = found.properties or {}
    unpacked = found.virtual_size or found.size or 0
    return Image(
        found.id,
        found.name or "",
        found.status,
        found.os_distro or "",
        found.os_admin_user or properties.get("image_original_user") or "",
        found.architecture or properties.get("hw_architecture") or "",
        max(found.min_disk or 0, -(-unpacked // 2**30)),
        found.min_ram or 0,
    )


def flavors(cloud: Connection) -> list[Flavor]:
    return [Flavor(each.id, each.name, each.vcpus, each.ram, each.disk) for each in cloud.compute.flavors()]


def console_log(cloud: Connection, server: str) -> str:
    return str(cloud.compute.get_server_console_output(server, length=200).get("output") or "")


def zones(cloud: Connection) -> list[str]:
    return [each.name for each in cloud.compute.availability_zones() if each.state["available"]]


def volume_zones(cloud: Connection) -> list[str]:
    return [each["zoneName"] for each in _get(cloud.block_storage, "/os-availability-zone")["availabilityZoneInfo"]]


def attached_volumes(cloud: Connection, server: str) -> list[str]:
    """In the order of its disks."""
    listed = _get(cloud.compute, f"/servers/{server}/os-volume_attachments")["volumeAttachments"]
    return [each["volumeId"] for each in sorted(listed, key=lambda each: (len(each["device"]), each["device"]))]


def soft_deleted(cloud: Connection, server_ids: Iterable[str]) -> list[Entry]:
    """No listing has them."""
    found = []
    for server_id in server_ids:
        with suppress(NotFoundException):
            if (server := cloud.compute.get_server(server_id)).status == "SOFT_DELETED":
                found.append(Entry(server.id, server.name))
    return found


def lacking_extensions(cloud: Connection) -> Collection[str]:
    return set(EXTENSIONS) - {each.alias for each in cloud.network.extensions()}


def listed(listing: Callable[..., Iterable[Any]], **where: Any) -> list[Any]:
    """A Neutron without the extension for this kind of thing has none."""
    with suppress(NotFoundException):
        return list(listing(**where))
    return []


def volume_types(cloud: Connection) -> list[Entry]:
    return [Entry(each["id"], each["name"]) for each in _get(cloud.block_storage, "/types")["volume_types"]]


def security_groups(cloud: Connection) -> list[Entry]:
    return [Entry(each.id, each.name) for each in listed(cloud.network.security_groups)]


def external_network(cloud: Connection, wanted: str) -> Network:
    found = (network_of(cloud, each) for each in cloud.network.networks(is_router_external=True))
    return exactly_one("openstack.external_network", "external network", wanted, found)


def router(cloud: Connection, wanted: str) -> Router:
    found = (
        Router(each.id, each.name, (each.external_gateway_info or {}).get("network_id"))
        for each in listed(cloud.network.routers)
    )
    return exactly_one("openstack.router", "router", wanted, found)


def subnet(cloud: Connection, spec: Spec) -> Site:
    assert spec.openstack
    wanted = spec.openstack.network
    if not (wanted or spec.openstack.subnet):
        assert spec.network.nodes
        return Site(spec.network.nodes)
    visible = [network_of(cloud, each) for each in cloud.network.networks()]
    network = exactly_one("openstack.network", "network", wanted, visible) if wanted else None
    found = choose_subnet(spec, network, [subnet_of(each) for each in cloud.network.subnets(ip_version=4)])
    return Site(found.cidr, None, exactly_one("openstack.subnet", "network", found.network_id, visible), found)


def network_of(cloud: Connection, found: Any) -> Network:
    return Network(found.id, found.name, found.is_port_security_enabled, found.project_id != cloud.current_project_id)


def subnet_of(found: Any) -> Subnet:
    resolvers = tuple(IPv4Address(address) for address in found.dns_nameservers or () if ":" not in address)
    cidr = IPv4Network(found.cidr)
    pools = tuple((IPv4Address(each["start"]), IPv4Address(each["end"])) for each in found.allocation_pools or ())
    gateway = bool(found.gateway_ip)
    return Subnet(found.id, found.name, found.network_id, cidr, resolvers, found.project_id, gateway, pools)


def routers_on(cloud: Connection, subnet: Subnet) -> list[str] | None:
    if subnet.project_id != cloud.current_project_id:
        return None
    return [
        port.device_id
        for port in cloud.network.ports(network_id=subnet.network_id)
        if port.device_owner in ROUTER_PORTS and any(each["subnet_id"] == subnet.id for each in port.fixed_ips)
    ]


def services(cloud: Connection, interface: str = "public") -> dict[str, str]:
    """The URL of each service of the region, by its type, but for those that are passed over."""
    region = cloud.config.get_region_name()
    found: dict[str, str] = {}
    regions = set()
    for service in cloud.service_catalog:
        for endpoint in service["endpoints"]:
            place = endpoint.get("region_id") or endpoint.get("region") or ""
            regions.add(place)
            if region in (None, "", place) and (endpoint.get("interface") == interface or service["type"] not in found):
                found[service["type"]] = endpoint["url"]
    if region and not found:
        raise missing("openstack.region", "region", region, sorted(regions))
    return {kind: url for kind, url in found.items() if not cloud.config.get_disabled_reason(kind)}


def pass_over(cloud: Connection, service: str) -> None:
    for kind in VOLUME_SERVICES if service in VOLUME_SERVICES else (service,):
        cloud.config.disable_service(kind, "the cluster does not use it")


def pass_over_if_failing(cloud: Connection, service: str) -> None:
    try:
        if service == "load-balancer":
            balancers(cloud, name="kubewright")
        elif VOLUME_SERVICES & set(services(cloud)):
            _get(cloud.block_storage, "/volumes?limit=1")
    except (SDKException, ClientException):
        notice(f"the cloud's {service} service fails, and is passed over, as this cluster does not use it")
        pass_over(cloud, service)


def version_3(url: str) -> str:
    return url.rstrip("/").removesuffix("/v3") + "/v3"


def require_one_region(cloud: Connection) -> None:
    """With none chosen, the checks and the provider would each take the first that their own catalog lists."""
    novas = (service for service in cloud.service_catalog if service["type"] == "compute")
    regions = {each.get("region_id") or each.get("region") or "" for nova in novas for each in nova["endpoints"]}
    if len(regions) > 1 and not cloud.config.get_region_name():
        raise Failure(
            f"openstack.region: is needed, as the cloud has several; use one of: {', '.join(sorted(regions))}"
        )


def addresses(urls: dict[str, str]) -> dict[IPv4Address, str]:
    found: dict[IPv4Address, str] = {}
    for host, service in {urlsplit(url).hostname or "": service for service, url in sorted(urls.items())}.items():
        with suppress(OSError):  # Behind a proxy, this machine may resolve no names.
            found |= {IPv4Address(address): service for address in socket.gethostbyname_ex(host)[2]}
    return found


def balancers(cloud: Connection, **where: str) -> list[Any]:
    with suppress(ForbiddenException):  # Without the role to list any, this user has created none.
        if "load-balancer" in services(cloud):
            return list(cloud.load_balancer.load_balancers(**where))
    return []


def balancer_flavor(cloud: Connection, wanted: Octavia) -> str | None:
    """Checks the whole section, and gives the flavor's id."""
    octavia, key = cloud.load_balancer, "openstack.octavia"
    providers = [each.name for each in octavia.providers()]
    if wanted.provider and wanted.provider not in providers:
        raise missing(f"{key}.provider", "provider", wanted.provider, providers)
    if (wanted.flavor or wanted.availability_zone) and (wanted.provider == "ovn" or providers == ["ovn"]):
        raise Failure(f"{key}: the ovn provider has no flavors and no zones; remove `flavor` and `availability_zone`")
    if zone := wanted.availability_zone:
        known = [each.name for each in octavia.availability_zones()]
        if zone not in known:
            raise missing(f"{key}.availability_zone", "load balancer zone", zone, known)
    if not wanted.flavor:
        return None
    found = (Entry(each.id, each.name) for each in octavia.flavors())
    return exactly_one(f"{key}.flavor", "load balancer flavor", wanted.flavor, found).id


def compute_quota(cloud: Connection) -> dict[str, Quota]:
    limits = _get(cloud.compute, "/limits")["limits"]["absolute"]
    return {name: Quota(limits[most], limits.get(used, 0)) for name, (most, used) in COMPUTE.items() if most in limits}


def network_quota(cloud: Connection) -> dict[str, Quota]:
    return quotas_of(_get(cloud.network, f"/quotas/{cloud.current_project_id}/details")["quota"])


def volume_quota(cloud: Connection) -> dict[str, Quota]:
    return quotas_of(_get(cloud.block_storage, f"/os-quota-sets/{cloud.current_project_id}?usage=true")["quota_set"])


def quotas_of(details: Mapping[str, Any]) -> dict[str, Quota]:
    """Neutron's or Cinder's."""
    return {
        name: Quota(int(each["limit"]), each.get("used", each.get("in_use", 0)) + each.get("reserved", 0))
        for name, each in details.items()
        if isinstance(each, Mapping)
    }


def _get(service: Any, path: str) -> Any:
    response = service.get(path)
    raise_from_response(response)
    return response.json()


def choose_subnet(spec: Spec, network: Network | None, subnets: Sequence[Subnet]) -> Subnet:
    assert spec.openstack
    subnets = [subnet for subnet in subnets if not network or subnet.network_id == network.id]
    if spec.openstack.subnet:
        found = [exactly_one("openstack.subnet", "IPv4 subnet", spec.openstack.subnet, subnets)]
    else:
        found = [subnet for subnet in subnets if subnet.cidr == spec.network.nodes] or subnets
    if not found:
        raise Failure(f"openstack.network: {spec.openstack.network!r} has no IPv4 subnet; add one, or remove this key")
    if len(found) > 1:
        listed = ", ".join(f"{subnet.name or subnet.id} ({subnet.cidr})" for subnet in found)
        raise Failure(f"openstack.subnet: is needed, as the network has several; use one of: {listed}")
    if spec.network.nodes not in (None, found[0].cidr):
        raise Failure(f"network.nodes: is {spec.network.nodes}, and the existing subnet is {found[0].cidr}; remove it")
    return found[0]
