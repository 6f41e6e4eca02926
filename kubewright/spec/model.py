"""The cluster file as typed, frozen values. The loader applies the constraints; the descriptions are the reference."""

from dataclasses import MISSING, Field, dataclass, field
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, dataclass_transform

from kubewright.base.layout import ETCD_QUOTA_MIB
from kubewright.spec import chart_source, containerd, corefile, etcd_flags, flags, keys, kube_proxy, kubelet, values
from kubewright.spec.constraints import Between, Check, FreeForm, Ordered, Text, TypeByKey
from kubewright.spec.limits import MAX_NODES

Role = Literal["control-plane", "worker", "etcd"]
ImageFormat = Literal["cloud-init", "ignition"]
SecurityLevel = Literal["privileged", "baseline", "restricted"]
NetworkPlugin = Literal["builtin", "flannel", "cilium", "calico", "none"]
BuiltinChart = Literal[
    "metrics-server",
    "network-policy",
    "cloud-controller",
    "cinder-csi",
    "flannel",
    "cilium",
    "calico",
    "local-storage",
    "load-balancer",
    "gateway",
]

Name = Annotated[str, Check(values.name)]
Domain = Annotated[str, Check(values.domain)]
User = Annotated[str, Check(values.user)]
Url = Annotated[str, Check(values.url)]
Variable = Annotated[str, Check(values.variable)]
Port = Annotated[int, Between(1, 65535)]
PublicKey = Annotated[str, Check(keys.public_key)]
ExistingFile = Annotated[Path, Check(keys.existing_file)]
LabelKey = Annotated[str, Check(values.label_key)]
LabelValue = Annotated[str, Text("line"), Check(values.label_value)]
ApiServerFlag = Annotated[str, Check(partial(flags.flag, "api_server_flags"))]
ControllerManagerFlag = Annotated[str, Check(partial(flags.flag, "controller_manager_flags"))]
SchedulerFlag = Annotated[str, Check(partial(flags.flag, "scheduler_flags"))]
FlagValue = Annotated[str, Text("line")]
KubeletSettings = Annotated[dict[Annotated[str, Check(kubelet.setting)], Any], TypeByKey(kubelet.TYPES)]
KubeProxySettings = dict[Annotated[str, Check(kube_proxy.setting)], Any]
ContainerdDropIn = Annotated[str, Text("verbatim"), Check(containerd.drop_in)]
ChartValues = Annotated[dict[str, Any], FreeForm()]
AddressPairs = tuple[Annotated[IPv4Network, Check(values.address_pair)], ...]

ANYWHERE = (IPv4Network("0.0.0.0/0"),)


def _key(description: str, *, default: Any = MISSING, **for_schema: object) -> Any:
    about = {"description": description, **for_schema}
    return field(default_factory=dict, metadata=about) if default == {} else field(default=default, metadata=about)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(_key,))
class Section:
    """Each subclass is a frozen, keyword-only dataclass. Only the loader checks values."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True)


class Oidc(Section):
    issuer_url: Annotated[str, Check(values.https_url)] = _key("The provider's address.")
    client_id: str = _key("The audience that its tokens must name.")
    username_claim: str = _key("The claim with the user's name.", default="sub")
    groups_claim: str | None = _key("The claim with the user's groups.", default=None)
    prefix: str = _key("Starts those names, so that none can pass for a built-in one.", default="oidc:")
    ca_file: Annotated[Path, Check(keys.certificate_file)] | None = _key(
        "The provider's CA, if it is a private one.", default=None
    )


class PodSecurity(Section):
    enforce: SecurityLevel = _key("The level that a new pod must meet.", default="privileged")
    warn: SecurityLevel | None = _key("The level below which clients are warned. By default, `enforce`.", default=None)
    audit: SecurityLevel | None = _key(
        "The level below which the audit log notes a pod. By default, `enforce`.", default=None
    )
    version: Annotated[str, Check(values.policy_version)] = _key(
        "The minor release whose standards apply, as `v1.34`.", default="latest"
    )
    exempt_namespaces: tuple[Name, ...] = _key(
        "Namespaces that are never checked, beside those of kubewright and its add-ons.", default=()
    )


class Kubernetes(Section):
    version: Annotated[str, Check(values.version)] = _key(
        f"Any patch release of 1.{values.OLDEST_MINOR} to 1.{values.NEWEST_MINOR}."
        " Without it, a stack keeps the one that it runs, and the default is for a new one.",
        default=values.NEWEST,
    )
    cluster_domain: Domain = _key("The DNS suffix of Services.", default="cluster.local")
    proxy_mode: Literal["nftables", "iptables"] = _key("kube-proxy's mode.", default="nftables")
    api_server_flags: dict[ApiServerFlag, FlagValue] = _key(
        "More flags for kube-apiserver, as `name: value`, with or without the dashes.", default={}
    )
    controller_manager_flags: dict[ControllerManagerFlag, FlagValue] = _key(
        "More flags for kube-controller-manager.", default={}
    )
    scheduler_flags: dict[SchedulerFlag, FlagValue] = _key("More flags for kube-scheduler.", default={})
    kubelet: KubeletSettings = _key("KubeletConfiguration fields for every node.", default={})
    kube_proxy: KubeProxySettings = _key("KubeProxyConfiguration fields for every node.", default={})
    feature_gates: dict[Annotated[str, Check(values.feature_gate)], bool] = _key(
        "For the control plane, the kubelets and kube-proxy. A program's own setting counts over these.", default={}
    )
    pod_security: PodSecurity | None = _key(
        "The Pod Security Standards of namespaces whose labels name none.", default=None
    )
    oidc: Oidc | None = _key("Lets users log in through an OpenID Connect provider.", default=None)
    audit_policy: Annotated[Path, Check(keys.audit_policy)] | None = _key(
        "A file with an audit Policy. By default, changes and reads by people, without bodies.", default=None
    )

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])

    def with_gates(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A kubelet's or kube-proxy's settings, over the gates that all programs get."""
        return kubelet.merged({"featureGates": self.feature_gates} if self.feature_gates else {}, settings)


class Network(Section):
    nodes: IPv4Network | None = _key(
        "The machines' range. By default 10.0.0.0/24 on OpenStack, or the existing subnet's, and on `local`"
        " a /24 of 10.213.0.0/16 chosen by the cluster's name. Leave 11 addresses spare.",
        default=None,
    )
    pods: IPv4Network = _key(
        "The pods' range, /8 at most. Each node takes a /24.", default=IPv4Network("10.244.0.0/16")
    )
    services: IPv4Network = _key("The Services' range, /12 to /28.", default=IPv4Network("10.96.0.0/16"))
    plugin: NetworkPlugin = _key(
        "What connects pods: kubewright's own VXLAN, an upstream chart, or `none` to bring your own."
        " It is chosen once.",
        default="builtin",
    )
    dns_servers: tuple[Annotated[IPv4Address, Check(values.resolver)], ...] = _key(
        "Resolvers for names outside the cluster. By default, the machines' own.", default=()
    )
    time_servers: tuple[Annotated[str, Check(values.address_or_domain)], ...] = _key(
        "NTP servers. By default, the image's own.", default=()
    )


class Dns(Section):
    replicas: Annotated[int, Between(1, 100)] | None = _key(
        "CoreDNS's pods. By default 2, or 1 on a single node.", default=None
    )
    stub_domains: dict[Domain, tuple[Annotated[str, Check(corefile.upstream)], ...]] = _key(
        "By domain, the resolvers that answer for it, each as an address or `address:port`.", default={}
    )
    extra_plugins: Annotated[str, Text("verbatim"), Check(corefile.plugins)] | None = _key(
        "Corefile lines for the server that has the cluster's names, such as `log`, `hosts` or `rewrite`.", default=None
    )
    extra_servers: Annotated[str, Text("verbatim"), Check(corefile.servers)] | None = _key(
        "Corefile server blocks for other zones.", default=None
    )


class RuntimeClass(Section):
    runtime_type: Annotated[str, Check(values.runtime_type)] = _key(
        "containerd's shim, such as `io.containerd.runsc.v1`. You install any but the default.",
        default=containerd.RUNC_SHIM,
    )
    binary: Annotated[str, Check(values.program)] | None = _key(
        "For the default shim: a program on the nodes to run in place of runc.", default=None
    )
    pools: tuple[Name, ...] = _key("The pools that have this runtime, and get its pods. By default, all.", default=())
    overhead: dict[Literal["cpu", "memory"], Annotated[str, Check(values.quantity)]] = _key(
        "What each of its pods needs beside its containers.", default={}
    )


class Api(Section):
    dns_name: Domain | None = _key(
        "The API's name in its certificate and the kubeconfig. You create the DNS record.", default=None
    )
    extra_sans: tuple[Annotated[str, Check(values.subject_name)], ...] = _key(
        "More names and IPv4 addresses for the API's certificate.", default=()
    )


class Certificates(Section):
    lifetime_hours: Annotated[int, Between(1, 87600)] = _key(
        "How long the certificates of servers and clients last.", default=8760
    )


class Turnover(Section):
    generation: Annotated[int, Between(1, 1000)] = _key("One more for each rotation.", default=1)
    step: Literal["trust", "sign", "drop"] = _key(
        "Accept the new one too, then use it, then refuse the old one: an `up` each.", default="drop"
    )


class Rotation(Section):
    root_ca: Turnover = _key("The CA above the other three.", default=Turnover())
    kubernetes_ca: Turnover = _key("The API's and the kubelets'.", default=Turnover())
    etcd_ca: Turnover = _key("etcd's servers' and clients'.", default=Turnover())
    front_proxy_ca: Turnover = _key("The aggregation layer's.", default=Turnover())
    service_account_key: Turnover = _key("Signs pods' tokens.", default=Turnover())
    encryption_key: Turnover = _key("Encrypts Secrets in etcd.", default=Turnover())
    ssh_key: Turnover = _key("Logs in to machines that kubewright made.", default=Turnover())


class S3(Section):
    endpoint: Url = _key("The server, without the bucket's name.")
    bucket: Annotated[str, Check(values.object_path)] = _key("A bucket that exists.")
    folder: Annotated[str, Check(values.object_path)] | None = _key(
        "Where in it each member gets a folder. By default, the cluster's name.", default=None
    )
    region: str = _key("The region that requests are signed for.", default="us-east-1")
    access_key_env: Variable = _key("The variable with the key's id.")
    secret_key_env: Variable = _key("The variable with the secret key.")


class Backups(Section):
    every_minutes: Annotated[int, Between(1, 44640)] = _key("How often each etcd member takes a snapshot.", default=360)
    keep: Annotated[int, Between(1, 500)] = _key("How many each member keeps, in each place.", default=8)
    s3: S3 | None = _key("S3-compatible storage that gets a copy of each.", default=None)


class Etcd(Section):
    quota_mib: Annotated[int, Between(16, 102400)] = _key(
        "How large each member's database may grow before etcd refuses writes.", default=ETCD_QUOTA_MIB
    )
    flags: dict[Annotated[str, Check(etcd_flags.flag)], FlagValue] = _key(
        "More flags for etcd, as `name: value`. Those that kubewright sets, or that lose data, are refused.", default={}
    )


class Octavia(Section):
    provider: str | None = _key("Such as `ovn` or `amphora`. By default, the cloud's.", default=None)
    flavor: str | None = _key("The load balancer's flavor.", default=None)
    availability_zone: str | None = _key("The load balancer's zone.", default=None)


class CloudBastion(Section):
    flavor: str | None = _key("The bastion's flavor, if not the control plane's.", default=None)
    image: str | None = _key("The bastion's image, if not the cluster's.", default=None)


class ApplicationCredential(Section):
    id_env: Variable = _key("The variable with the credential's id.")
    secret_env: Variable = _key("The variable with its secret.")


class CloudConf(Section):
    os_endpoint_type: Literal["public", "internal"] = _key("The endpoints that the add-ons use.", default="public")
    tls_insecure: bool = _key("Sends their login without verifying the cloud's certificate.", default=False)
    public_network_name: tuple[str, ...] = _key("Networks whose addresses are Nodes' external ones.", default=())
    internal_network_name: tuple[str, ...] = _key("Networks whose addresses are Nodes' internal ones.", default=())
    internal_lb: bool | None = _key("Gives Services no floating IP, unless one asks.", default=None)
    floating_subnet: str | None = _key("A pattern for the names of subnets for their floating IPs.", default=None)
    lb_method: Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"] | None = _key(
        "By default `SOURCE_IP_PORT` with ovn, and otherwise `ROUND_ROBIN`.", default=None
    )
    create_monitor: bool = _key("Without one, a dead node keeps its share of the traffic.", default=True)
    monitor_delay: Annotated[int, Between(1, 3600)] | None = _key("Seconds between its checks.", default=None)
    monitor_timeout: Annotated[int, Between(1, 3600)] | None = _key("Seconds that one may take.", default=None)
    monitor_max_retries: Annotated[int, Between(1, 10)] | None = _key("Good checks that let a node in.", default=None)
    monitor_max_retries_down: Annotated[int, Between(1, 10)] | None = _key("Bad ones that take it out.", default=None)
    node_selector: str | None = _key("Labels of the nodes behind a load balancer, as `a=b,c`.", default=None)
    enable_ingress_hostname: bool | None = _key("Names load balancers, for the PROXY protocol.", default=None)
    max_shared_lb: Annotated[int, Between(1, 1000)] | None = _key("How many Services may share one.", default=None)
    provider_requires_serial_api_calls: bool | None = _key("For a provider without bulk calls.", default=None)
    node_volume_attach_limit: Annotated[int, Between(1, 256)] | None = _key("Volumes on one node.", default=None)
    rescan_on_resize: bool | None = _key("For disks that do not show their new size by themselves.", default=None)
    ignore_volume_microversion: bool | None = _key("For a Cinder older than its API 3.34.", default=None)


class OpenStack(Section):
    cloud: str | None = _key(
        "An entry of `clouds.yaml`. Without it, `OS_CLOUD` or the `OS_*` variables apply.", default=None
    )
    region: str | None = _key("The region, if not that of the credentials.", default=None)
    external_network: str | None = _key(
        "The network of floating IPs, by name or id. Needed unless `access` is `routed`.", default=None
    )
    network: str | None = _key("An existing network to use, by name or id.", default=None)
    subnet: str | None = _key("An existing subnet to use, by name or id.", default=None)
    router: str | None = _key("An existing router to use, by name or id.", default=None)
    image: str | None = _key("The image of pools that name none, by name or id.", default=None)
    image_format: ImageFormat | None = _key(
        "How that image reads user data, if its properties and name do not tell.", default=None
    )
    login_user: User | None = _key("That image's SSH user, if its properties and name do not tell.", default=None)
    api_endpoint: Literal["octavia", "vip", "direct"] = _key(
        "A load balancer, an address that moves between controllers, or a controller's own address."
        " `direct` needs a single controller or `api.dns_name`.",
        default="octavia",
    )
    api_floating_ip: IPv4Address | None = _key(
        "A floating IP that the project has, for the API. It is chosen once, and outlasts the cluster.", default=None
    )
    access: Literal["bastion", "floating-ips", "routed"] = _key(
        "How SSH reaches the nodes: through a bastion, by a floating IP each, or at their own addresses.",
        default="bastion",
    )
    bastion: CloudBastion = _key("For `access: bastion`.", default=CloudBastion())
    octavia: Octavia = _key("For `api_endpoint: octavia`.", default=Octavia())
    ssh_cidrs: tuple[IPv4Network, ...] = _key("Who may reach SSH.", default=ANYWHERE)
    api_cidrs: tuple[IPv4Network, ...] = _key("Who may reach the API.", default=ANYWHERE)
    service_cidrs: tuple[IPv4Network, ...] = _key(
        "Who may reach NodePorts once `addons.cloud_controller` is on. Octavia's ovn provider keeps each"
        " client's address.",
        default=ANYWHERE,
    )
    application_credential: ApplicationCredential | None = _key(
        "What the cloud controller and Cinder's driver log in with. By default, one is made.", default=None
    )
    anti_affinity: Literal["soft", "hard", "none"] = _key(
        "Whether servers should, must or need not run on different hypervisors.", default="soft"
    )
    port_security: bool = _key(
        "Without it there are no security groups, and each node's firewall guards the cluster's ports."
        " It is chosen once.",
        default=True,
    )
    volume_zone: str | None = _key(
        "Cinder's zone for all claims. By default each node's zone, or Cinder's only one if it has another name.",
        default=None,
    )
    cloud_conf: CloudConf | None = _key(
        "Options of the cloud controller and Cinder's driver, with `_` for each `-` of their names.", default=None
    )

    def unused_services(self, addons: "Addons") -> tuple[str, ...]:
        """By their types: those in which the cluster leaves nothing for a destroy to find."""
        used = {"load-balancer": self.api_endpoint == "octavia" or addons.cloud_controller}
        return tuple(kind for kind, it in (used | {"block-storage": addons.cinder_csi}).items() if not it)


class Host(Section):
    address: Annotated[str, Check(values.host_address)] = _key(
        "What you would give to `ssh`: an IPv4 address, a name or an alias."
    )
    internal_address: IPv4Address | None = _key("The address that other nodes use, if not `address`.", default=None)
    port: Port | None = _key("The SSH port, if not `ssh.port`.", default=None)
    user: User | None = _key("The SSH user, if not `ssh.user`.", default=None)
    host_key: PublicKey | None = _key(
        "The host's public key, as `ssh-ed25519 AAAA...`. Without it, `known_hosts` has it.", default=None
    )


class Ssh(Section):
    config: ExistingFile | None = _key("OpenSSH's configuration, if not `~/.ssh/config`.", default=None)
    user: User | None = _key("Root, or a user with sudo and no password. By default, OpenSSH's.", default=None)
    port: Port | None = _key("The SSH port. By default, OpenSSH's.", default=None)
    key_file: Annotated[Path, Check(keys.key_file)] | None = _key(
        "A private key, or the public one of a key in your agent. By default, those that OpenSSH tries.", default=None
    )
    known_hosts: ExistingFile | None = _key("The hosts' keys, if not in your own files.", default=None)
    bastion: Host | None = _key("A jump host, in place of any that OpenSSH would use.", default=None)
    vip: IPv4Address | None = _key(
        "A free address on the controllers' link, which one of them holds for the API."
        " Several controllers need this or `api.dns_name`.",
        default=None,
    )
    trusted_cidrs: tuple[IPv4Network, ...] = _key(
        "Who besides the cluster's machines may reach its internal ports and its pods.", default=()
    )


class Local(Section):
    machines: Literal["container", "vm"] = _key(
        "Containers share this machine's kernel. Virtual machines have their own, and are slow without KVM."
        " It is chosen once.",
        default="container",
    )
    internet: bool = _key("Whether the nodes get a route out of this machine.", default=True)

    @property
    def virtual(self) -> bool:
        return self.machines == "vm"


class Taint(Section):
    key: LabelKey = _key("The taint's key.")
    value: LabelValue = _key("The taint's value.", default="")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = _key(
        "What happens to pods that do not tolerate it.", default="NoSchedule"
    )


class Volume(Section):
    size: Annotated[int, Between(1, 65536)] = _key("In GiB.")
    type: str | None = _key("The volume type. By default, the cloud's.", default=None)


class PoolNetwork(Section):
    network: str = _key("An existing network, by name or id.")
    subnet: str | None = _key("Its subnet, if it has several.", default=None)
    port_security: bool = _key("Without it, these ports may send and receive anything.", default=True)
    address_pairs: AddressPairs = _key("More addresses that these ports may use.", default=())


class SecurityRule(Section):
    protocol: Literal["tcp", "udp", "icmp"] = _key("The protocol to let in.", default="tcp")
    ports: Annotated[str, Check(values.ports)] | None = _key(
        "A port or a range, as `30000-32767`. By default, all.", default=None
    )
    cidr: IPv4Network = _key("Who is let in.")


class PoolFile(Section):
    path: Annotated[str, Check(values.node_path)] = _key(
        f"An absolute path on the node, outside {', '.join(values.OWN_FOLDERS)}."
    )
    content: Annotated[str, Text("verbatim")] | None = _key("The file's text.", default=None)
    source: ExistingFile | None = _key("A text or binary file to copy, instead.", default=None)
    mode: Annotated[str, Text("octal"), Check(values.mode)] | None = _key(
        "In octal. By default 0644, or 0600 if secret.", default=None
    )
    secret: bool = _key("Keeps the content out of diffs, logs and clear state.", default=False)
    restart: tuple[Annotated[str, Check(values.unit)], ...] = _key(
        "systemd units to restart when the file changes, in the node's turn.", default=()
    )


class Pool(Section):
    role: Role = _key("Without an `etcd` pool, etcd runs on the control plane. It has 1, 3 or 5 members.")
    count: Annotated[int, Between(0, MAX_NODES)] | None = _key(
        "So many nodes, with the keys 1, 2, 3 and so on. Workers may have 0.", default=None
    )
    nodes: tuple[Name, ...] | None = _key(
        "The nodes' keys, instead of `count`, so that any one can be removed.", default=None
    )
    hosts: dict[Name, Host] | None = _key("Each node's key, with its host or its address.", default=None)
    labels: dict[LabelKey, LabelValue] = _key(
        "Node labels, beside `kubewright.io/pool` and `node-role.kubernetes.io/<role>`.", default={}
    )
    taints: tuple[Taint, ...] = _key("Node taints, as mappings or as `key=value:Effect`.", default=())
    node_labels: dict[Name, dict[LabelKey, LabelValue]] = _key(
        "By node key: labels of that node alone, over `labels`.", default={}
    )
    node_taints: dict[Name, tuple[Taint, ...]] = _key(
        "By node key: taints of that node alone, over `taints`.", default={}
    )
    schedulable: bool = _key(
        "Lets ordinary pods run on controllers. They always may when there is no worker.", default=False
    )
    max_unavailable: Annotated[int | str, Check(values.count_or_percentage)] = _key(
        "How many of these workers a change may disrupt at once: a number, or a share such as `25%`, which is rounded"
        " down to no less than 1.",
        default=1,
        minimum=1,
        maximum=MAX_NODES,
        pattern="^[0-9]+( ?%)?$",
    )
    drain_seconds: Annotated[int, Between(1, 86400)] = _key(
        "How long a node's pods get to leave before the change stops, or longer while they keep leaving.", default=300
    )
    boot_seconds: Annotated[int, Between(1, 7200)] | None = _key(
        "How long a new machine gets to answer SSH: 600 on OpenStack and as a local virtual machine, 120 as a"
        " container. It gets longer while its console shows that it is still booting.",
        default=None,
    )
    reboot: Annotated[int, Between(0, 1000000)] = _key(
        "A counter. Raising it drains and reboots these nodes, in turn.", default=0
    )
    replace: dict[Name, Annotated[int, Between(0, 1000000)]] = _key(
        "A counter by node key. Changing one gives that node a new machine, or on `ssh` installs it anew.", default={}
    )
    kubelet: KubeletSettings = _key("KubeletConfiguration fields, over `kubernetes.kubelet`.", default={})
    containerd: dict[Name, ContainerdDropIn] = _key(
        "Drop-ins for containerd, read after the cluster's. One replaces the cluster's of the same name.", default={}
    )
    files: tuple[PoolFile, ...] = _key("Files to put on each node.", default=())
    before_join: Annotated[str, Text("verbatim"), Check(values.script)] | None = _key(
        "The text of a script that runs as root before a node joins.", default=None
    )
    flavor: str | None = _key("The servers' flavor, by name or id. Needed.", default=None)
    image: str | None = _key(
        "On OpenStack a name or id, if not `openstack.image`. On `local`, `debian-13` (the default),"
        " `debian-12` or the absolute path of a root directory.",
        default=None,
    )
    image_format: ImageFormat | None = _key("How the pool's image reads user data.", default=None)
    login_user: User | None = _key("The SSH user of the pool's image.", default=None)
    zones: tuple[str, ...] = _key("Availability zones to spread the nodes over.", default=())
    boot_volume: Volume | None = _key("Boots from a volume, not the flavor's disk.", default=None)
    security_groups: tuple[str, ...] = _key("Existing groups to add, by name or id.", default=())
    security_rules: tuple[SecurityRule, ...] = _key("More traffic to let in.", default=())
    volumes: dict[Literal["etcd", "containerd"], Volume] = _key(
        "Volumes of their own for these programs' data. They go with the server.", default={}
    )
    address_pairs: AddressPairs = _key("More addresses that the nodes' ports may use, as for MetalLB.", default=())
    networks: tuple[PoolNetwork, ...] = _key("More networks, for a port on each.", default=())
    metadata: dict[Annotated[str, Check(values.metadata_key)], Annotated[str, Check(values.metadata_value)]] = _key(
        "The servers' metadata, beside kubewright's own.", default={}
    )
    tags: tuple[Annotated[str, Check(values.server_tag)], ...] = _key("The servers' tags.", default=())
    addresses: dict[Name, IPv4Address] = _key("Fixed addresses, by node key. Each is chosen once.", default={})
    extra_addresses: dict[Name, tuple[IPv4Address, ...]] = _key(
        "By node key: more addresses that its kubelet's certificate may name, such as a floating IP of your own.",
        default={},
    )


class Artifacts(Section):
    source: Literal["upstream", "offline"] | None = _key(
        "The makers' releases, or builds from conda-forge, Debian and Go modules. Without it, a stack keeps the one"
        " that it has, and a new one takes upstream's if they can be reached.",
        default=None,
    )
    mirror: Url | None = _key("A URL to download binaries from, instead of their makers'.", default=None)
    bundle: Path | None = _key("A file of `kubewright bundle` to take everything from.", default=None)
    images: tuple[Annotated[str, Check(values.image_reference)], ...] = _key(
        "More container images to load on every node.", default=()
    )
    #: Ends the names of the binaries' folders on nodes, once a stack has changed their source. Never a key of the file.
    suffix: str = ""


class Registry(Section):
    mirrors: tuple[Url, ...] = _key("URLs to pull from instead, tried in this order.", default=())
    username: str | None = _key("The user to log in as, at the mirrors if there are any.", default=None)
    password_env: Variable | None = _key("The environment variable that holds the password.", default=None)


class Proxy(Section):
    http: Url | None = _key("The proxy for HTTP, as a URL with no credentials.", default=None)
    https: Url | None = _key("The proxy for HTTPS, likewise.", default=None)
    no_proxy: tuple[Annotated[str, Check(values.no_proxy)], ...] = _key(
        "What to reach directly, beside the cluster's own addresses and names.", default=()
    )


class Chart(Section):
    path: Annotated[Path, Check(chart_source.path)] | None = _key("A chart's folder or `.tgz` file.", default=None)
    repository: Annotated[str, Check(chart_source.repository)] | None = _key(
        "Instead of `path`: an `https://` or `oci://` repository.", default=None
    )
    chart: Annotated[str, Check(chart_source.name)] | None = _key(
        "The chart's name there, if not the release's.", default=None
    )
    version: Annotated[str, Check(chart_source.version)] | None = _key("The chart's exact version there.", default=None)
    sha256: Annotated[str, Check(chart_source.sha256)] | None = _key(
        "The digest of its archive there, in place of the one in the repository's index.", default=None
    )
    namespace: Name | None = _key("By default, one named like the release.", default=None)
    values: ChartValues = _key("The chart's values. Previews show them.", default={})
    values_files: tuple[ExistingFile, ...] = _key(
        "YAML files of values, as for `helm --values`. A later one counts over an earlier one, and `values` over all.",
        default=(),
    )
    secret_values_env: Variable | None = _key(
        "A variable with more values as YAML, kept out of diffs, logs and clear state.", default=None
    )
    before_nodes: bool = _key(
        "Installs it before the nodes join, which a pod network of your own needs.", default=False
    )
    wait_seconds: Annotated[int, Between(1, 1800)] = _key(
        "How long it gets to be ready, or longer while its pods get on.", default=300
    )


class LoadBalancer(Section):
    addresses: tuple[Annotated[str, Text("line")], ...] = _key(
        "Free addresses on the nodes' link, each as an address, a CIDR or `first-last`."
        " On `local`, by default, spare ones of `network.nodes`.",
        default=(),
    )


class Addons(Section):
    metrics_server: bool = _key("Serves `kubectl top` and autoscalers.", default=True)
    network_policy: bool = _key(
        "Also runs kube-network-policies on the `builtin` and `flannel` networks."
        " They enforce NetworkPolicy either way.",
        default=False,
    )
    control_plane_metrics: bool = _key(
        "Lets Prometheus scrape etcd, the controller manager, the scheduler and kube-proxy.", default=False
    )
    cloud_controller: bool = _key("On OpenStack: Services get Octavia load balancers.", default=False)
    cinder_csi: bool = _key("On OpenStack: volumes from Cinder, as the default class.", default=False)
    local_storage: bool = _key("Off OpenStack: folders on the nodes' disks, as the default class.", default=False)
    load_balancer: LoadBalancer | None = _key("Off OpenStack: addresses for Services, from MetalLB.", default=None)
    gateway: bool = _key("Serves the Gateway API and Ingress, with Traefik.", default=False)
    values: dict[BuiltinChart, ChartValues] = _key(
        "Values for these add-ons' charts and `network.plugin`'s, over kubewright's own.", default={}
    )
    charts: Annotated[dict[Name, Chart], Ordered()] = _key(
        "Helm releases of your own, by name, installed in this order.", default={}
    )
    manifests: tuple[Annotated[Path, Check(keys.manifest_path)], ...] = _key(
        "YAML files of objects to apply, or folders of them, in order.", default=()
    )


class Node(Section):
    """One machine of the cluster, with its name decided."""

    name: str
    pool: str
    key: str
    role: Role
    runs_etcd: bool
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    generation: int


class Spec(Section):
    extends: tuple[Path, ...] = _key(
        "A cluster file that this one builds on, or a list of them. A later one counts over an earlier one.", default=()
    )
    name: Name = _key("Starts each node's name, `<name>-<pool>-<key>`. By default, the stack's name.")
    ttl: Annotated[str, Check(values.lifetime)] | None = _key(
        "Makes it a throwaway cluster: `kubewright reap` destroys it so long, such as `8h` or `2d`, after"
        " the `up` that set this, and a destroy deletes its volumes.",
        default=None,
    )
    protect: bool = _key("Refuses a destroy, and any change that loses etcd's data.", default=False)
    kubernetes: Kubernetes = _key("The release and its settings.", default=Kubernetes())
    network: Network = _key("Address ranges and network services.", default=Network())
    dns: Dns = _key("CoreDNS, which answers the pods.", default=Dns())
    containerd: dict[Name, ContainerdDropIn] = _key(
        "Drop-ins for every node's containerd as TOML, by name. A change restarts containerd, and no pod.", default={}
    )
    runtime_classes: dict[Name, RuntimeClass] = _key(
        "More container runtimes, each with a RuntimeClass of this name.", default={}
    )
    api: Api = _key("The API's names.", default=Api())
    certificates: Certificates = _key("The cluster's own PKI.", default=Certificates())
    rotation: Rotation = _key("Replaces CAs and keys, step by step.", default=Rotation())
    etcd: Etcd = _key("The cluster's database.", default=Etcd())
    backups: Backups = _key("Snapshots of etcd.", default=Backups())
    addons: Addons = _key("What runs in the cluster from day one.", default=Addons())
    authorized_keys: tuple[PublicKey, ...] = _key("OpenSSH public keys that may log in to the nodes.", default=())
    openstack: OpenStack | None = _key("Creates the machines in an OpenStack project.", default=None)
    ssh: Ssh | None = _key("Uses machines that exist.", default=None)
    local: Local | None = _key("Runs the machines on this one. `{}` is enough.", default=None)
    pools: dict[Name, Pool] = _key("Groups of like nodes, by name.")
    artifacts: Artifacts = _key("Where binaries come from.", default=Artifacts())
    registries: dict[Annotated[str, Check(values.registry)], Registry] = _key(
        "Mirrors and logins, by a registry's host.", default={}
    )
    trusted_cas: tuple[Annotated[Path, Check(keys.certificate_file)], ...] = _key(
        "PEM files of private CAs to trust.", default=()
    )
    proxy: Proxy | None = _key("An HTTP proxy for the nodes.", default=None)
    nodes: tuple[Node, ...] = ()  # Filled by the loader, and never a key of the file.
    #: By dotted key, the `file:line` that gives it or takes it out. Filled by the loader, and never a key of the file.
    origins: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def back_end(self) -> str:
        return "ssh" if self.ssh else "local" if self.local else "openstack"

    @property
    def in_containers(self) -> bool:
        """Whether kubewright makes the machines, and as containers."""
        return bool(self.local and not self.local.virtual)

    @property
    def controllers(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.role == "control-plane")

    @property
    def etcd_members(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.runs_etcd)

    def lacks_security_groups(self, pool: str) -> bool:
        """Whether a link of those nodes is open to other machines, on a back end whose network is not private."""
        if not self.openstack:
            return bool(self.ssh)
        return not (self.openstack.port_security and all(each.port_security for each in self.pools[pool].networks))

    def kubelet_of(self, pool: Pool) -> dict[str, Any]:
        return kubelet.merged(self.kubernetes.with_gates(self.kubernetes.kubelet), pool.kubelet)

    def runtime_classes_of(self, pool: str) -> dict[str, RuntimeClass]:
        return {name: each for name, each in self.runtime_classes.items() if pool in (each.pools or self.pools)}

    def max_unavailable(self, pool: str) -> int:
        return values.nodes_of(self.pools[pool].max_unavailable, sum(node.pool == pool for node in self.nodes))
