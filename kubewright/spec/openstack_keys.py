"""The cluster file's keys under `openstack`, and the sections that only its pools have."""

from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Literal

from kubewright.spec import values
from kubewright.spec.addon_keys import Addons
from kubewright.spec.constraints import Between, Check
from kubewright.spec.section import Section, User, Variable, entry

ImageFormat = Literal["cloud-init", "ignition"]
AddressPairs = tuple[Annotated[IPv4Network, Check(values.address_pair)], ...]

ANYWHERE = (IPv4Network("0.0.0.0/0"),)


class Octavia(Section):
    provider: str | None = entry("Such as `ovn` or `amphora`. By default, the cloud's.", default=None)
    flavor: str | None = entry("The load balancer's flavor.", default=None)
    availability_zone: str | None = entry("The load balancer's zone.", default=None)


class CloudBastion(Section):
    flavor: str | None = entry("The bastion's flavor, if not the control plane's.", default=None)
    image: str | None = entry("The bastion's image, if not the cluster's.", default=None)


class ApplicationCredential(Section):
    id_env: Variable = entry("The variable with the credential's id.")
    secret_env: Variable = entry("The variable with its secret.")


class CloudConf(Section):
    os_endpoint_type: Literal["public", "internal"] = entry("The endpoints that the add-ons use.", default="public")
    tls_insecure: bool = entry("Sends their login without verifying the cloud's certificate.", default=False)
    public_network_name: tuple[str, ...] = entry("Networks whose addresses are Nodes' external ones.", default=())
    internal_network_name: tuple[str, ...] = entry("Networks whose addresses are Nodes' internal ones.", default=())
    internal_lb: bool | None = entry("Gives Services no floating IP, unless one asks.", default=None)
    floating_subnet: str | None = entry("A pattern for the names of subnets for their floating IPs.", default=None)
    lb_method: Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"] | None = entry(
        "By default `SOURCE_IP_PORT` with ovn, and otherwise `ROUND_ROBIN`.", default=None
    )
    create_monitor: bool = entry("Without one, a dead node keeps its share of the traffic.", default=True)
    monitor_delay: Annotated[int, Between(1, 3600)] | None = entry("Seconds between its checks.", default=None)
    monitor_timeout: Annotated[int, Between(1, 3600)] | None = entry("Seconds that one may take.", default=None)
    monitor_max_retries: Annotated[int, Between(1, 10)] | None = entry("Good checks that let a node in.", default=None)
    monitor_max_retries_down: Annotated[int, Between(1, 10)] | None = entry("Bad ones that take it out.", default=None)
    node_selector: str | None = entry("Labels of the nodes behind a load balancer, as `a=b,c`.", default=None)
    enable_ingress_hostname: bool | None = entry("Names load balancers, for the PROXY protocol.", default=None)
    max_shared_lb: Annotated[int, Between(1, 1000)] | None = entry("How many Services may share one.", default=None)
    provider_requires_serial_api_calls: bool | None = entry("For a provider without bulk calls.", default=None)
    node_volume_attach_limit: Annotated[int, Between(1, 256)] | None = entry("Volumes on one node.", default=None)
    rescan_on_resize: bool | None = entry("For disks that do not show their new size by themselves.", default=None)
    ignore_volume_microversion: bool | None = entry("For a Cinder older than its API 3.34.", default=None)


class OpenStack(Section):
    cloud: str | None = entry(
        "An entry of `clouds.yaml`. Without it, `OS_CLOUD` or the `OS_*` variables apply.", default=None
    )
    region: str | None = entry("The region, if not that of the credentials.", default=None)
    external_network: str | None = entry(
        "The network of floating IPs, by name or id. Needed unless `access` is `routed`.", default=None
    )
    network: str | None = entry("An existing network to use, by name or id.", default=None)
    subnet: str | None = entry("An existing subnet to use, by name or id.", default=None)
    router: str | None = entry("An existing router to use, by name or id.", default=None)
    image: str | None = entry("The image of pools that name none, by name or id.", default=None)
    image_format: ImageFormat | None = entry(
        "How that image reads user data, if its properties and name do not tell.", default=None
    )
    login_user: User | None = entry("That image's SSH user, if its properties and name do not tell.", default=None)
    api_endpoint: Literal["octavia", "vip", "direct"] = entry(
        "A load balancer, an address that moves between controllers, or a controller's own address."
        " `direct` needs a single controller or `api.dns_name`.",
        default="octavia",
    )
    api_floating_ip: IPv4Address | None = entry(
        "A floating IP that the project has, for the API. It is chosen once, and outlasts the cluster.", default=None
    )
    access: Literal["bastion", "floating-ips", "routed"] = entry(
        "How SSH reaches the nodes: through a bastion, by a floating IP each, or at their own addresses.",
        default="bastion",
    )
    bastion: CloudBastion = entry("For `access: bastion`.", default=CloudBastion())
    octavia: Octavia = entry("For `api_endpoint: octavia`.", default=Octavia())
    ssh_cidrs: tuple[IPv4Network, ...] = entry("Who may reach SSH.", default=ANYWHERE)
    api_cidrs: tuple[IPv4Network, ...] = entry("Who may reach the API.", default=ANYWHERE)
    service_cidrs: tuple[IPv4Network, ...] = entry(
        "Who may reach NodePorts once `addons.cloud_controller` is on. Octavia's ovn provider keeps each"
        " client's address.",
        default=ANYWHERE,
    )
    application_credential: ApplicationCredential | None = entry(
        "What the cloud controller and Cinder's driver log in with. By default, one is made.", default=None
    )
    anti_affinity: Literal["soft", "hard", "none"] = entry(
        "Whether servers should, must or need not run on different hypervisors.", default="soft"
    )
    port_security: bool = entry(
        "Without it there are no security groups, and each node's firewall guards the cluster's ports."
        " It is chosen once.",
        default=True,
    )
    volume_zone: str | None = entry(
        "Cinder's zone for all claims. By default each node's zone, or Cinder's only one if it has another name.",
        default=None,
    )
    cloud_conf: CloudConf | None = entry(
        "Options of the cloud controller and Cinder's driver, with `_` for each `-` of their names.", default=None
    )

    def unused_services(self, addons: Addons) -> tuple[str, ...]:
        """By their types: those in which the cluster leaves nothing for a destroy to find."""
        used = {"load-balancer": self.api_endpoint == "octavia" or addons.cloud_controller}
        return tuple(kind for kind, it in (used | {"block-storage": addons.cinder_csi}).items() if not it)


class Volume(Section):
    size: Annotated[int, Between(1, 65536)] = entry("In GiB.")
    type: str | None = entry("The volume type. By default, the cloud's.", default=None)


class PoolNetwork(Section):
    network: str = entry("An existing network, by name or id.")
    subnet: str | None = entry("Its subnet, if it has several.", default=None)
    port_security: bool = entry("Without it, these ports may send and receive anything.", default=True)
    address_pairs: AddressPairs = entry("More addresses that these ports may use.", default=())


class SecurityRule(Section):
    protocol: Literal["tcp", "udp", "icmp"] = entry("The protocol to let in.", default="tcp")
    ports: Annotated[str, Check(values.ports)] | None = entry(
        "A port or a range, as `30000-32767`. By default, all.", default=None
    )
    cidr: IPv4Network = entry("Who is let in.")
