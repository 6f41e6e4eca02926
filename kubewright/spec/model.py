"""The cluster file as typed, frozen values. The loader applies the constraints; the descriptions are the reference."""

from __future__ import annotations

from functools import partial
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from kubewright.spec import chart_source, flags, keys, kubelet, values
from kubewright.spec.constraints import Between, Check, FreeForm, Ordered, Text, TypeByKey
from kubewright.spec.limits import MAX_NODES

Role = Literal["control-plane", "worker", "etcd"]
ImageFormat = Literal["cloud-init", "ignition"]
NetworkPlugin = Literal["builtin", "flannel", "cilium", "calico", "none"]
BuiltinChart = Literal[
    "metrics-server", "network-policy", "cloud-controller", "cinder-csi", "flannel", "cilium", "calico"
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
KubeletSettings = Annotated[dict[Annotated[str, Check(kubelet.setting)], JsonValue], TypeByKey(kubelet.TYPES)]
ChartValues = Annotated[dict[str, JsonValue], FreeForm()]

ANYWHERE = (IPv4Network("0.0.0.0/0"),)


class Section(BaseModel):
    # The loader needs no validator, so none is built on import.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Oidc(Section):
    issuer_url: Annotated[str, Check(values.https_url)] = Field(description="The provider's address.")
    client_id: str = Field(description="The audience that its tokens must name.")
    username_claim: str = Field(default="sub", description="The claim with the user's name.")
    groups_claim: str | None = Field(default=None, description="The claim with the user's groups.")
    prefix: str = Field(default="oidc:", description="Starts those names, so that none can pass for a built-in one.")
    ca_file: Annotated[Path, Check(keys.certificate_file)] | None = Field(
        default=None, description="The provider's CA, if it is a private one."
    )


class Kubernetes(Section):
    version: Annotated[str, Check(values.version)] = Field(
        default="1.34.3", description=f"Any patch release of 1.{values.OLDEST_MINOR} to 1.{values.NEWEST_MINOR}."
    )
    cluster_domain: Domain = Field(default="cluster.local", description="The DNS suffix of Services.")
    proxy_mode: Literal["nftables", "iptables"] = Field(default="nftables", description="kube-proxy's mode.")
    api_server_flags: dict[ApiServerFlag, FlagValue] = Field(
        default={}, description="More flags for kube-apiserver, as `name: value`, with or without the dashes."
    )
    controller_manager_flags: dict[ControllerManagerFlag, FlagValue] = Field(
        default={}, description="More flags for kube-controller-manager."
    )
    scheduler_flags: dict[SchedulerFlag, FlagValue] = Field(default={}, description="More flags for kube-scheduler.")
    kubelet: KubeletSettings = Field(default={}, description="KubeletConfiguration fields for every node.")
    oidc: Oidc | None = Field(default=None, description="Lets users log in through an OpenID Connect provider.")
    audit_policy: Annotated[Path, Check(keys.audit_policy)] | None = Field(
        default=None,
        description="A file with an audit Policy. By default, changes and reads by people, without bodies.",
    )


class Network(Section):
    nodes: IPv4Network | None = Field(
        default=None,
        description="The machines' range. By default 10.0.0.0/24 on OpenStack, or the existing subnet's, and on `local`"
        " a /24 of 10.213.0.0/16 chosen by the cluster's name. Leave 11 addresses spare.",
    )
    pods: IPv4Network = Field(
        default=IPv4Network("10.244.0.0/16"), description="The pods' range, /8 at most. Each node takes a /24."
    )
    services: IPv4Network = Field(default=IPv4Network("10.96.0.0/16"), description="The Services' range, /12 to /28.")
    plugin: NetworkPlugin = Field(
        default="builtin",
        description="What connects pods: kubewright's own VXLAN, an upstream chart, or `none` to bring your own."
        " It is chosen once.",
    )
    dns_servers: tuple[Annotated[IPv4Address, Check(values.resolver)], ...] = Field(
        default=(), description="Resolvers for names outside the cluster. By default, the machines' own."
    )
    time_servers: tuple[Annotated[str, Check(values.address_or_domain)], ...] = Field(
        default=(), description="NTP servers. By default, the image's own."
    )


class Api(Section):
    dns_name: Domain | None = Field(
        default=None, description="The API's name in its certificate and the kubeconfig. You create the DNS record."
    )
    extra_sans: tuple[Annotated[str, Check(values.subject_name)], ...] = Field(
        default=(), description="More names and IPv4 addresses for the API's certificate."
    )


class Certificates(Section):
    lifetime_hours: Annotated[int, Between(1, 87600)] = Field(
        default=8760, description="How long the certificates of servers and clients last."
    )


class Turnover(Section):
    generation: Annotated[int, Between(1, 1000)] = Field(default=1, description="One more for each rotation.")
    step: Literal["trust", "sign", "drop"] = Field(
        default="drop", description="Accept the new one too, then use it, then refuse the old one: an `up` each."
    )


class Rotation(Section):
    root_ca: Turnover = Field(default=Turnover.model_construct(), description="The CA above the other three.")
    kubernetes_ca: Turnover = Field(default=Turnover.model_construct(), description="The API's and the kubelets'.")
    etcd_ca: Turnover = Field(default=Turnover.model_construct(), description="etcd's servers' and clients'.")
    front_proxy_ca: Turnover = Field(default=Turnover.model_construct(), description="The aggregation layer's.")
    service_account_key: Turnover = Field(default=Turnover.model_construct(), description="Signs pods' tokens.")
    encryption_key: Turnover = Field(default=Turnover.model_construct(), description="Encrypts Secrets in etcd.")
    ssh_key: Turnover = Field(
        default=Turnover.model_construct(), description="Logs in to machines that kubewright made."
    )


class S3(Section):
    endpoint: Url = Field(description="The server, without the bucket's name.")
    bucket: Annotated[str, Check(values.object_path)] = Field(description="A bucket that exists.")
    folder: Annotated[str, Check(values.object_path)] | None = Field(
        default=None, description="Where in it each member gets a folder. By default, the cluster's name."
    )
    region: str = Field(default="us-east-1", description="The region that requests are signed for.")
    access_key_env: Variable = Field(description="The variable with the key's id.")
    secret_key_env: Variable = Field(description="The variable with the secret key.")


class Backups(Section):
    every_minutes: Annotated[int, Between(1, 44640)] = Field(
        default=360, description="How often each etcd member takes a snapshot."
    )
    keep: Annotated[int, Between(1, 500)] = Field(default=8, description="How many each member keeps, in each place.")
    s3: S3 | None = Field(default=None, description="S3-compatible storage that gets a copy of each.")


class Octavia(Section):
    provider: str | None = Field(default=None, description="Such as `ovn` or `amphora`. By default, the cloud's.")
    flavor: str | None = Field(default=None, description="The load balancer's flavor.")
    availability_zone: str | None = Field(default=None, description="The load balancer's zone.")


class CloudBastion(Section):
    flavor: str | None = Field(default=None, description="The bastion's flavor, if not the control plane's.")
    image: str | None = Field(default=None, description="The bastion's image, if not the cluster's.")


class ApplicationCredential(Section):
    id_env: Variable = Field(description="The variable with the credential's id.")
    secret_env: Variable = Field(description="The variable with its secret.")


class OpenStack(Section):
    cloud: str | None = Field(
        default=None, description="An entry of `clouds.yaml`. Without it, `OS_CLOUD` or the `OS_*` variables apply."
    )
    region: str | None = Field(default=None, description="The region, if not that of the credentials.")
    external_network: str | None = Field(
        default=None, description="The network of floating IPs, by name or id. Needed unless `access` is `routed`."
    )
    network: str | None = Field(default=None, description="An existing network to use, by name or id.")
    subnet: str | None = Field(default=None, description="An existing subnet to use, by name or id.")
    router: str | None = Field(default=None, description="An existing router to use, by name or id.")
    image: str | None = Field(default=None, description="The image of pools that name none, by name or id.")
    image_format: ImageFormat | None = Field(
        default=None, description="How that image reads user data, if its properties and name do not tell."
    )
    login_user: User | None = Field(
        default=None, description="That image's SSH user, if its properties and name do not tell."
    )
    api_endpoint: Literal["octavia", "vip", "direct"] = Field(
        default="octavia",
        description="A load balancer, an address that moves between controllers, or a controller's own address."
        " `direct` needs a single controller or `api.dns_name`.",
    )
    access: Literal["bastion", "floating-ips", "routed"] = Field(
        default="bastion",
        description="How SSH reaches the nodes: through a bastion, by a floating IP each, or at their own addresses.",
    )
    bastion: CloudBastion = Field(default=CloudBastion.model_construct(), description="For `access: bastion`.")
    octavia: Octavia = Field(default=Octavia.model_construct(), description="For `api_endpoint: octavia`.")
    ssh_cidrs: tuple[IPv4Network, ...] = Field(default=ANYWHERE, description="Who may reach SSH.")
    api_cidrs: tuple[IPv4Network, ...] = Field(default=ANYWHERE, description="Who may reach the API.")
    service_cidrs: tuple[IPv4Network, ...] = Field(
        default=ANYWHERE,
        description="Who may reach NodePorts once `addons.cloud_controller` is on. Octavia's ovn provider keeps each"
        " client's address.",
    )
    application_credential: ApplicationCredential | None = Field(
        default=None, description="What the cloud controller and Cinder's driver log in with. By default, one is made."
    )
    anti_affinity: Literal["soft", "hard", "none"] = Field(
        default="soft", description="Whether servers should, must or need not run on different hypervisors."
    )


class Host(Section):
    address: Annotated[str, Check(values.host_address)] = Field(description="The IPv4 address or name for SSH.")
    internal_address: IPv4Address | None = Field(
        default=None, description="The address that other nodes use, if not `address`."
    )
    port: Port | None = Field(default=None, description="The SSH port, if not `ssh.port`.")
    user: User | None = Field(default=None, description="The SSH user, if not `ssh.user`.")
    host_key: PublicKey | None = Field(
        default=None, description="The host's public key, as `ssh-ed25519 AAAA...`. Without it, `known_hosts` has it."
    )


class Ssh(Section):
    user: User = Field(default="root", description="Root, or a user with sudo and no password.")
    port: Port = Field(default=22, description="The SSH port.")
    key_file: ExistingFile | None = Field(default=None, description="The private key. Without it, the SSH agent's.")
    known_hosts: ExistingFile | None = Field(default=None, description="The hosts' keys, if not in your own file.")
    bastion: Host | None = Field(default=None, description="A jump host.")
    vip: IPv4Address | None = Field(
        default=None,
        description="A free address on the controllers' link, which one of them holds for the API."
        " Several controllers need this or `api.dns_name`.",
    )
    trusted_cidrs: tuple[IPv4Network, ...] = Field(
        default=(), description="Who besides the cluster's machines may reach its internal ports and its pods."
    )


class Local(Section):
    internet: bool = Field(default=True, description="Whether the nodes get a route out of this machine.")


class Taint(Section):
    key: LabelKey = Field(description="The taint's key.")
    value: LabelValue = Field(default="", description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = Field(
        default="NoSchedule", description="What happens to pods that do not tolerate it."
    )


class BootVolume(Section):
    size: Annotated[int, Between(1, 65536)] = Field(description="In GiB.")
    type: str | None = Field(default=None, description="The volume type. By default, the cloud's.")


class SecurityRule(Section):
    protocol: Literal["tcp", "udp", "icmp"] = Field(default="tcp", description="The protocol to let in.")
    ports: Annotated[str, Check(values.ports)] | None = Field(
        default=None, description="A port or a range, as `30000-32767`. By default, all."
    )
    cidr: IPv4Network = Field(description="Who is let in.")


class PoolFile(Section):
    path: Annotated[str, Check(values.node_path)] = Field(
        description=f"An absolute path on the node, outside {', '.join(values.OWN_FOLDERS)}."
    )
    content: Annotated[str, Text("verbatim")] | None = Field(default=None, description="The file's text.")
    source: ExistingFile | None = Field(default=None, description="A text or binary file to copy, instead.")
    mode: Annotated[str, Text("octal"), Check(values.mode)] | None = Field(
        default=None, description="In octal. By default 0644, or 0600 if secret."
    )
    secret: bool = Field(default=False, description="Keeps the content out of diffs, logs and clear state.")


class Pool(Section):
    role: Role = Field(description="Without an `etcd` pool, etcd runs on the control plane. It has 1, 3 or 5 members.")
    count: Annotated[int, Between(0, MAX_NODES)] | None = Field(
        default=None, description="So many nodes, with the keys 1, 2, 3 and so on. Workers may have 0."
    )
    nodes: tuple[Name, ...] | None = Field(
        default=None, description="The nodes' keys, instead of `count`, so that any one can be removed."
    )
    hosts: dict[Name, Host] | None = Field(default=None, description="Each node's key, with its host or its address.")
    labels: dict[LabelKey, LabelValue] = Field(
        default={}, description="Node labels, beside `kubewright.io/pool` and `node-role.kubernetes.io/<role>`."
    )
    taints: tuple[Taint, ...] = Field(default=(), description="Node taints, as mappings or as `key=value:Effect`.")
    schedulable: bool = Field(
        default=False, description="Lets ordinary pods run on controllers. They always may when there is no worker."
    )
    max_unavailable: Annotated[int, Between(1, MAX_NODES)] = Field(
        default=1, description="How many of these workers a change may disrupt at once."
    )
    drain_seconds: Annotated[int, Between(1, 86400)] = Field(
        default=300, description="How long a node's pods get to leave before the change stops."
    )
    boot_seconds: Annotated[int, Between(1, 7200)] | None = Field(
        default=None, description="How long a new machine gets to answer SSH: 600 on OpenStack, 120 on `local`."
    )
    reboot: Annotated[int, Between(0, 1000000)] = Field(
        default=0, description="A counter. Raising it drains and reboots these nodes, in turn."
    )
    replace: dict[Name, Annotated[int, Between(0, 1000000)]] = Field(
        default={},
        description="A counter by node key. Changing one gives that node a new machine, or on `ssh` installs it anew.",
    )
    kubelet: KubeletSettings = Field(default={}, description="KubeletConfiguration fields, over `kubernetes.kubelet`.")
    files: tuple[PoolFile, ...] = Field(default=(), description="Files to put on each node.")
    before_join: Annotated[str, Text("verbatim"), Check(values.script)] | None = Field(
        default=None, description="The text of a script that runs as root before a node joins."
    )
    flavor: str | None = Field(default=None, description="The servers' flavor, by name or id. Needed.")
    image: str | None = Field(
        default=None,
        description="On OpenStack a name or id, if not `openstack.image`. On `local`, `debian-13` (the default),"
        " `debian-12` or the absolute path of a root directory.",
    )
    image_format: ImageFormat | None = Field(default=None, description="How the pool's image reads user data.")
    login_user: User | None = Field(default=None, description="The SSH user of the pool's image.")
    zones: tuple[str, ...] = Field(default=(), description="Availability zones to spread the nodes over.")
    boot_volume: BootVolume | None = Field(default=None, description="Boots from a volume, not the flavor's disk.")
    security_groups: tuple[str, ...] = Field(default=(), description="Existing groups to add, by name or id.")
    security_rules: tuple[SecurityRule, ...] = Field(default=(), description="More traffic to let in.")


class Artifacts(Section):
    mirror: Url | None = Field(default=None, description="A URL to download binaries from, instead of their makers'.")
    bundle: Path | None = Field(default=None, description="A file of `kubewright bundle` to take everything from.")
    images: tuple[Annotated[str, Check(values.image_reference)], ...] = Field(
        default=(), description="More container images to load on every node."
    )


class Registry(Section):
    mirrors: tuple[Url, ...] = Field(default=(), description="URLs to pull from instead, tried in this order.")
    username: str | None = Field(default=None, description="The user to log in as, at the mirrors if there are any.")
    password_env: Variable | None = Field(default=None, description="The environment variable that holds the password.")


class Proxy(Section):
    http: Url | None = Field(default=None, description="The proxy for HTTP, as a URL with no credentials.")
    https: Url | None = Field(default=None, description="The proxy for HTTPS, likewise.")
    no_proxy: tuple[Annotated[str, Check(values.no_proxy)], ...] = Field(
        default=(), description="What to reach directly, beside the cluster's own addresses and names."
    )


class Chart(Section):
    path: Annotated[Path, Check(chart_source.path)] | None = Field(
        default=None, description="A chart's folder or `.tgz` file."
    )
    repository: Annotated[str, Check(chart_source.repository)] | None = Field(
        default=None, description="Instead of `path`: an `https://` or `oci://` repository."
    )
    chart: Annotated[str, Check(chart_source.name)] | None = Field(
        default=None, description="The chart's name there, if not the release's."
    )
    version: Annotated[str, Check(chart_source.version)] | None = Field(
        default=None, description="The chart's exact version there."
    )
    namespace: Name | None = Field(default=None, description="By default, one named like the release.")
    values: ChartValues = Field(default={}, description="The chart's values. Previews show them.")
    secret_values_env: Variable | None = Field(
        default=None, description="A variable with more values as YAML, kept out of diffs, logs and clear state."
    )
    before_nodes: bool = Field(
        default=False, description="Installs it before the nodes join, which a pod network of your own needs."
    )
    wait_seconds: Annotated[int, Between(1, 1800)] = Field(default=300, description="How long it gets to be ready.")


class Addons(Section):
    metrics_server: bool = Field(default=True, description="Serves `kubectl top` and autoscalers.")
    network_policy: bool = Field(
        default=False,
        description="Also runs kube-network-policies on the `builtin` and `flannel` networks."
        " They enforce NetworkPolicy either way.",
    )
    control_plane_metrics: bool = Field(
        default=False, description="Lets Prometheus scrape etcd, the controller manager, the scheduler and kube-proxy."
    )
    cloud_controller: bool = Field(default=False, description="On OpenStack: Services get Octavia load balancers.")
    cinder_csi: bool = Field(default=False, description="On OpenStack: volumes from Cinder, as the default class.")
    values: dict[BuiltinChart, ChartValues] = Field(
        default={}, description="Values for these add-ons' charts and `network.plugin`'s, over kubewright's own."
    )
    charts: Annotated[dict[Name, Chart], Ordered()] = Field(
        default={}, description="Helm releases of your own, by name, installed in this order."
    )
    manifests: tuple[ExistingFile, ...] = Field(default=(), description="YAML files of objects to apply, in order.")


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
    name: Name = Field(description="Starts each node's name, `<name>-<pool>-<key>`. By default, the stack's name.")
    ttl: Annotated[str, Check(values.lifetime)] | None = Field(
        default=None,
        description="Makes it a throwaway cluster: `kubewright reap` destroys it so long, such as `8h` or `2d`, after"
        " the `up` that set this, and a destroy deletes its volumes.",
    )
    protect: bool = Field(default=False, description="Refuses a destroy, and any change that loses etcd's data.")
    kubernetes: Kubernetes = Field(default=Kubernetes.model_construct(), description="The release and its settings.")
    network: Network = Field(default=Network.model_construct(), description="Address ranges and network services.")
    api: Api = Field(default=Api.model_construct(), description="The API's names.")
    certificates: Certificates = Field(default=Certificates.model_construct(), description="The cluster's own PKI.")
    rotation: Rotation = Field(default=Rotation.model_construct(), description="Replaces CAs and keys, step by step.")
    backups: Backups = Field(default=Backups.model_construct(), description="Snapshots of etcd.")
    addons: Addons = Field(default=Addons.model_construct(), description="What runs in the cluster from day one.")
    authorized_keys: tuple[PublicKey, ...] = Field(
        default=(), description="OpenSSH public keys that may log in to the nodes."
    )
    openstack: OpenStack | None = Field(default=None, description="Creates the machines in an OpenStack project.")
    ssh: Ssh | None = Field(default=None, description="Uses machines that exist.")
    local: Local | None = Field(default=None, description="Runs the machines as containers here. `{}` is enough.")
    pools: dict[Name, Pool] = Field(description="Groups of like nodes, by name.")
    artifacts: Artifacts = Field(default=Artifacts.model_construct(), description="Where binaries come from.")
    registries: dict[Annotated[str, Check(values.registry)], Registry] = Field(
        default={}, description="Mirrors and logins, by a registry's host."
    )
    trusted_cas: tuple[Annotated[Path, Check(keys.certificate_file)], ...] = Field(
        default=(), description="PEM files of private CAs to trust."
    )
    proxy: Proxy | None = Field(default=None, description="An HTTP proxy for the nodes.")
    nodes: tuple[Node, ...] = Field(default=(), description="Filled by the loader, and never a key of the file.")

    @property
    def back_end(self) -> str:
        return "ssh" if self.ssh else "local" if self.local else "openstack"

    @property
    def controllers(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.role == "control-plane")

    @property
    def etcd_members(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.runs_etcd)
