"""The cluster file as typed, frozen values. The loader applies the constraints; the descriptions are the reference."""

from dataclasses import field
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Any, Literal

from kubewright.base import layout
from kubewright.spec import containerd, corefile, etcd_flags, flags, keys, kube_proxy, kubelet, values
from kubewright.spec.addon_keys import Addons
from kubewright.spec.constraints import Between, Check, Text
from kubewright.spec.maintenance import Maintenance
from kubewright.spec.openstack_keys import OpenStack
from kubewright.spec.pool_keys import Host, Node, Pool
from kubewright.spec.section import (
    ContainerdDropIn,
    Domain,
    ExistingFile,
    KubeletSettings,
    Name,
    Port,
    PublicKey,
    Section,
    Url,
    User,
    Variable,
    entry,
)

SecurityLevel = Literal["privileged", "baseline", "restricted"]
NetworkPlugin = Literal["builtin", "flannel", "cilium", "calico", "none"]
ApiServerFlag = Annotated[str, Check(partial(flags.flag, "api_server_flags"))]
ControllerManagerFlag = Annotated[str, Check(partial(flags.flag, "controller_manager_flags"))]
SchedulerFlag = Annotated[str, Check(partial(flags.flag, "scheduler_flags"))]
FlagValue = Annotated[str, Text("line")]
KubeProxySettings = dict[Annotated[str, Check(kube_proxy.setting)], Any]


class Oidc(Section):
    issuer_url: Annotated[str, Check(values.https_url)] = entry("The provider's address.")
    client_id: str = entry("The audience that its tokens must name.")
    username_claim: str = entry("The claim with the user's name.", default="sub")
    groups_claim: str | None = entry("The claim with the user's groups.", default=None)
    prefix: str = entry("Starts those names, so that none can pass for a built-in one.", default="oidc:")
    ca_file: Annotated[Path, Check(keys.certificate_file)] | None = entry(
        "The provider's CA, if it is a private one.", default=None
    )


class PodSecurity(Section):
    enforce: SecurityLevel = entry("The level that a new pod must meet.", default="privileged")
    warn: SecurityLevel | None = entry("The level below which clients are warned. By default, `enforce`.", default=None)
    audit: SecurityLevel | None = entry(
        "The level below which the audit log notes a pod. By default, `enforce`.", default=None
    )
    version: Annotated[str, Check(values.policy_version)] = entry(
        "The minor release whose standards apply, as `v1.34`.", default="latest"
    )
    exempt_namespaces: tuple[Name, ...] = entry(
        "Namespaces that are never checked, beside those of kubewright and its add-ons.", default=()
    )


class Kubernetes(Section):
    version: Annotated[str, Check(values.version)] = entry(
        f"Any patch release of 1.{values.OLDEST_MINOR} to 1.{values.NEWEST_MINOR}."
        " Without it, a stack keeps the one that it runs, and the default is for a new one.",
        default=values.NEWEST,
    )
    cluster_domain: Domain = entry("The DNS suffix of Services.", default="cluster.local")
    proxy_mode: Literal["nftables", "iptables"] = entry("kube-proxy's mode.", default="nftables")
    api_server_flags: dict[ApiServerFlag, FlagValue] = entry(
        "More flags for kube-apiserver, as `name: value`, with or without the dashes.", default={}
    )
    controller_manager_flags: dict[ControllerManagerFlag, FlagValue] = entry(
        "More flags for kube-controller-manager.", default={}
    )
    scheduler_flags: dict[SchedulerFlag, FlagValue] = entry("More flags for kube-scheduler.", default={})
    kubelet: KubeletSettings = entry("KubeletConfiguration fields for every node.", default={})
    kube_proxy: KubeProxySettings = entry("KubeProxyConfiguration fields for every node.", default={})
    feature_gates: dict[Annotated[str, Check(values.feature_gate)], bool] = entry(
        "For the control plane, the kubelets and kube-proxy. A program's own setting counts over these.", default={}
    )
    pod_security: PodSecurity | None = entry(
        "The Pod Security Standards of namespaces whose labels name none.", default=None
    )
    oidc: Oidc | None = entry("Lets users log in through an OpenID Connect provider.", default=None)
    audit_policy: Annotated[Path, Check(keys.audit_policy)] | None = entry(
        "A file with an audit Policy. By default, changes and reads by people, without bodies.", default=None
    )

    @property
    def minor(self) -> int:
        return values.minor(self.version)

    def with_gates(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A kubelet's or kube-proxy's settings, over the gates that all programs get."""
        return kubelet.merged({"featureGates": self.feature_gates} if self.feature_gates else {}, settings)


class Network(Section):
    nodes: IPv4Network | None = entry(
        "The machines' range. By default 10.0.0.0/24 on OpenStack, or the existing subnet's, and on `local`"
        " a /24 of 10.213.0.0/16 chosen by the cluster's name. Leave 11 addresses spare.",
        default=None,
    )
    pods: IPv4Network = entry(
        "The pods' range, /8 at most. Each node takes a /24.", default=IPv4Network("10.244.0.0/16")
    )
    services: IPv4Network = entry("The Services' range, /12 to /28.", default=IPv4Network("10.96.0.0/16"))
    plugin: NetworkPlugin = entry(
        "What connects pods: kubewright's own VXLAN, an upstream chart, or `none` to bring your own."
        " It is chosen once.",
        default="builtin",
    )
    dns_servers: tuple[Annotated[IPv4Address, Check(values.resolver)], ...] = entry(
        "Resolvers for names outside the cluster. By default, the machines' own.", default=()
    )
    time_servers: tuple[Annotated[str, Check(values.address_or_domain)], ...] = entry(
        "NTP servers. By default, the image's own. A local machine must be virtual, with an image of your own.",
        default=(),
    )


class Dns(Section):
    replicas: Annotated[int, Between(1, 100)] | None = entry(
        "CoreDNS's pods. By default 2, or 1 on a single node.", default=None
    )
    stub_domains: dict[Domain, tuple[Annotated[str, Check(corefile.upstream)], ...]] = entry(
        "By domain, the resolvers that answer for it, each as an address or `address:port`.", default={}
    )
    extra_plugins: Annotated[str, Text("verbatim"), Check(corefile.plugins)] | None = entry(
        "Corefile lines for the server that has the cluster's names, such as `log`, `hosts` or `rewrite`.", default=None
    )
    extra_servers: Annotated[str, Text("verbatim"), Check(corefile.servers)] | None = entry(
        "Corefile server blocks for other zones.", default=None
    )


class RuntimeClass(Section):
    runtime_type: Annotated[str, Check(values.runtime_type)] = entry(
        "containerd's shim, such as `io.containerd.runsc.v1`. You install any but the default.",
        default=containerd.RUNC_SHIM,
    )
    binary: Annotated[str, Check(values.program)] | None = entry(
        "For the default shim: a program on the nodes to run in place of runc.", default=None
    )
    pools: tuple[Name, ...] = entry("The pools that have this runtime, and get its pods. By default, all.", default=())
    overhead: dict[Literal["cpu", "memory"], Annotated[str, Check(values.quantity)]] = entry(
        "What each of its pods needs beside its containers.", default={}
    )


class Api(Section):
    dns_name: Domain | None = entry(
        "The API's name in its certificate and the kubeconfig. You create the DNS record.", default=None
    )
    address: IPv4Address | None = entry(
        "On `ssh`: an address that leads to the API already, as that of your load balancer or of one controller.",
        default=None,
    )
    port: Port = entry(
        "On `ssh`: the port of that address or name, if your load balancer has another.", default=layout.API_PORT
    )
    extra_sans: tuple[Annotated[str, Check(values.subject_name)], ...] = entry(
        "More names and IPv4 addresses for the API's certificate.", default=()
    )


class Certificates(Section):
    lifetime_hours: Annotated[int, Between(1, 87600)] = entry(
        "How long the certificates of servers and clients last.", default=8760
    )


class Turnover(Section):
    generation: Annotated[int, Between(1, 1000)] = entry("One more for each rotation.", default=1)
    step: Literal["trust", "sign", "drop"] = entry(
        "Accept the new one too, then use it, then refuse the old one: an `up` each.", default="drop"
    )


class Rotation(Section):
    root_ca: Turnover = entry("The CA above the other three.", default=Turnover())
    kubernetes_ca: Turnover = entry("The API's and the kubelets'.", default=Turnover())
    etcd_ca: Turnover = entry("etcd's servers' and clients'.", default=Turnover())
    front_proxy_ca: Turnover = entry("The aggregation layer's.", default=Turnover())
    service_account_key: Turnover = entry("Signs pods' tokens.", default=Turnover())
    encryption_key: Turnover = entry("Encrypts Secrets in etcd.", default=Turnover())
    ssh_key: Turnover = entry("Logs in to machines that kubewright made.", default=Turnover())


class S3(Section):
    endpoint: Url = entry("The server, without the bucket's name.")
    bucket: Annotated[str, Check(values.object_path)] = entry("A bucket that exists.")
    folder: Annotated[str, Check(values.object_path)] | None = entry(
        "Where in it each member gets a folder. By default, the cluster's name.", default=None
    )
    region: str = entry("The region that requests are signed for.", default="us-east-1")
    access_key_env: Variable = entry("The variable with the key's id.")
    secret_key_env: Variable = entry("The variable with the secret key.")


class Backups(Section):
    every_minutes: Annotated[int, Between(1, 44640)] = entry(
        "How often each etcd member takes a snapshot.", default=360
    )
    keep: Annotated[int, Between(1, 500)] = entry("How many each member keeps, in each place.", default=8)
    s3: S3 | None = entry("S3-compatible storage that gets a copy of each.", default=None)


class Etcd(Section):
    quota_mib: Annotated[int, Between(16, 102400)] = entry(
        "How large each member's database may grow before etcd refuses writes.", default=layout.ETCD_QUOTA_MIB
    )
    flags: dict[Annotated[str, Check(etcd_flags.flag)], FlagValue] = entry(
        "More flags for etcd, as `name: value`. Those that kubewright sets, or that lose data, are refused.", default={}
    )


class Ssh(Section):
    config: ExistingFile | None = entry("OpenSSH's configuration, if not `~/.ssh/config`.", default=None)
    user: User | None = entry("Root, or a user with sudo and no password. By default, OpenSSH's.", default=None)
    port: Port | None = entry("The SSH port. By default, OpenSSH's.", default=None)
    key_file: Annotated[Path, Check(keys.key_file)] | None = entry(
        "A private key, or the public one of a key in your agent. By default, those that OpenSSH tries.", default=None
    )
    known_hosts: ExistingFile | None = entry("The hosts' keys, if not in your own files.", default=None)
    bastion: Host | None = entry("A jump host, in place of any that OpenSSH would use.", default=None)
    vip: IPv4Address | None = entry(
        "A free address on the controllers' link, which one of them holds for the API."
        " Several controllers need this, `api.address` or `api.dns_name`.",
        default=None,
    )
    trusted_cidrs: tuple[IPv4Network, ...] = entry(
        "Who besides the cluster's machines may reach its internal ports and its pods.", default=()
    )


class Local(Section):
    machines: Literal["container", "vm"] = entry(
        "Containers share this machine's kernel. Virtual machines have their own, and are slow without KVM."
        " It is chosen once.",
        default="container",
    )
    internet: bool = entry("Whether the nodes get a route out of this machine.", default=True)

    @property
    def virtual(self) -> bool:
        return self.machines == "vm"


class Artifacts(Section):
    source: Literal["upstream", "offline"] | None = entry(
        "The makers' releases, or builds from conda-forge, Debian and Go modules. Without it, a stack keeps the one"
        " that it has, and a new one takes upstream's if they can be reached.",
        default=None,
    )
    mirror: Url | None = entry("A URL to download binaries from, instead of their makers'.", default=None)
    bundle: Path | None = entry("A file of `kubewright bundle` to take everything from.", default=None)
    images: tuple[Annotated[str, Check(values.image_reference)], ...] = entry(
        "More container images to load on every node.", default=()
    )
    #: Ends the names of the binaries' folders on nodes, once a stack has changed their source. Never a key of the file.
    suffix: str = ""


class Registry(Section):
    mirrors: tuple[Url, ...] = entry("URLs to pull from instead, tried in this order.", default=())
    username: str | None = entry("The user to log in as, at the mirrors if there are any.", default=None)
    password_env: Variable | None = entry("The environment variable that holds the password.", default=None)


class Proxy(Section):
    http: Url | None = entry("The proxy for HTTP, as a URL with no credentials.", default=None)
    https: Url | None = entry("The proxy for HTTPS, likewise.", default=None)
    no_proxy: tuple[Annotated[str, Check(values.no_proxy)], ...] = entry(
        "What to reach directly, beside the cluster's own addresses and names.", default=()
    )


class PoolStack(Section):
    addresses: tuple[IPv4Network, ...] = entry(
        "The ranges that its nodes' addresses must be in. By default, the nodes' whole range. On `local`, give it a"
        " part of `network.nodes` to itself.",
        default=(),
    )
    generation: Annotated[int, Between(1, 1000)] = entry(
        "A counter. Raising it ends the pool's kubeconfig, and makes a new one.", default=1
    )


class JoinedCluster(Section):
    kubeconfig_file: Path | None = entry(
        "What `kubewright kubeconfig --pool` printed in the cluster's stack. After the first `up`, the state has it.",
        default=None,
    )
    kubeconfig_env: Variable | None = entry("Instead of that file: a variable with its text.", default=None)


class Adopt(Section):
    ca_hash: Annotated[str, Check(values.ca_hash)] = entry(
        "Which cluster to take over: the hash of its CA's public key, as kubeadm writes it."
    )


class Spec(Section):
    extends: tuple[Path, ...] = entry(
        "A cluster file that this one builds on, or a list of them. A later one counts over an earlier one.", default=()
    )
    name: Name = entry("Starts each node's name, `<name>-<pool>-<key>`. By default, the stack's name.")
    ttl: Annotated[str, Check(values.lifetime)] | None = entry(
        "Makes it a throwaway cluster: `kubewright reap` destroys it so long, such as `8h` or `2d`, after"
        " the `up` that set this, and a destroy deletes its volumes.",
        default=None,
    )
    protect: bool = entry("Refuses a destroy, and any change that loses etcd's data.", default=False)
    adopt: Adopt | None = entry(
        "Takes over the kubeadm cluster on the hosts that have a `node_name`. Taking it out ends the way back.",
        default=None,
    )
    kubernetes: Kubernetes = entry("The release and its settings.", default=Kubernetes())
    network: Network = entry("Address ranges and network services.", default=Network())
    dns: Dns = entry("CoreDNS, which answers the pods.", default=Dns())
    containerd: dict[Name, ContainerdDropIn] = entry(
        "Drop-ins for every node's containerd as TOML, by name. A change restarts containerd, and no pod.", default={}
    )
    runtime_classes: dict[Name, RuntimeClass] = entry(
        "More container runtimes, each with a RuntimeClass of this name.", default={}
    )
    api: Api = entry("The API's names.", default=Api())
    certificates: Certificates = entry("The cluster's own PKI.", default=Certificates())
    rotation: Rotation = entry("Replaces CAs and keys, step by step.", default=Rotation())
    etcd: Etcd = entry("The cluster's database.", default=Etcd())
    backups: Backups = entry("Snapshots of etcd.", default=Backups())
    maintenance: Maintenance = entry("The upkeep that `kubewright reconcile` does.", default=Maintenance())
    addons: Addons = entry("What runs in the cluster from day one.", default=Addons())
    authorized_keys: tuple[PublicKey, ...] = entry("OpenSSH public keys that may log in to the nodes.", default=())
    openstack: OpenStack | None = entry("Creates the machines in an OpenStack project.", default=None)
    ssh: Ssh | None = entry("Uses machines that exist.", default=None)
    local: Local | None = entry("Runs the machines on this one. `{}` is enough.", default=None)
    pools: dict[Name, Pool] = entry("Groups of like nodes, by name.")
    pool_stacks: dict[Name, PoolStack] = entry("The pools of workers that other stacks may add, by name.", default={})
    cluster: JoinedCluster | None = entry(
        "Makes this a pool's file, for a `NodePool`: its one pool joins another stack's cluster.", default=None
    )
    artifacts: Artifacts = entry("Where binaries come from.", default=Artifacts())
    registries: dict[Annotated[str, Check(values.registry)], Registry] = entry(
        "Mirrors and logins, by a registry's host.", default={}
    )
    trusted_cas: tuple[Annotated[Path, Check(keys.certificate_file)], ...] = entry(
        "PEM files of private CAs to trust.", default=()
    )
    proxy: Proxy | None = entry("An HTTP proxy for the nodes.", default=None)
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
    def has_own_image(self) -> bool:
        """On `local`: whether any pool boots a root directory of the user's."""
        return any((pool.image or "").startswith("/") for pool in self.pools.values())

    @property
    def controllers(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.role == "control-plane")

    @property
    def etcd_members(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.runs_etcd)

    @property
    def cluster_name(self) -> str:
        """A pool's stack is named `<cluster>-<pool>`, so that its bastion and its network are not the cluster's."""
        return self.name.removesuffix(f"-{next(iter(self.pools), '')}") if self.cluster else self.name

    def node_prefix(self, pool: str) -> str:
        return layout.node_prefix(self.cluster_name, pool)

    def host_of(self, node: Node) -> Host:
        """On `ssh`."""
        return (self.pools[node.pool].hosts or {})[node.key]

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
