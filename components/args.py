"""`Cluster`'s arguments. Do not edit: `python -m toolchain.python_api` writes this from `kubewright.spec.model`."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any, Literal, Required, TypedDict

from pulumi import Input


class KubeletArgs(TypedDict, total=False):
    """Fields of KubeletConfiguration."""

    allowedUnsafeSysctls: Input[Sequence[Input[str]]]
    cgroupRoot: Input[str]
    cgroupsPerQOS: Input[bool]
    configMapAndSecretChangeDetectionStrategy: Input[str]
    containerLogMaxFiles: Input[int]
    containerLogMaxSize: Input[str]
    containerLogMaxWorkers: Input[int]
    containerLogMonitorInterval: Input[str]
    contentType: Input[str]
    cpuCFSQuota: Input[bool]
    cpuCFSQuotaPeriod: Input[str]
    cpuManagerPolicy: Input[str]
    cpuManagerPolicyOptions: Input[Mapping[str, Input[str]]]
    cpuManagerReconcilePeriod: Input[str]
    crashLoopBackOff: Input[Mapping[str, Any]]
    defaultPodSysctls: Input[Mapping[str, Input[str]]]
    enableContentionProfiling: Input[bool]
    enableControllerAttachDetach: Input[bool]
    enableDebugFlagsHandler: Input[bool]
    enableDebuggingHandlers: Input[bool]
    enableProfilingHandler: Input[bool]
    enableSystemLogHandler: Input[bool]
    enableSystemLogQuery: Input[bool]
    enforceNodeAllocatable: Input[Sequence[Input[str]]]
    eventBurst: Input[int]
    eventRecordQPS: Input[int]
    evictionHard: Input[Mapping[str, Input[str]]]
    evictionMaxPodGracePeriod: Input[int]
    evictionMinimumReclaim: Input[Mapping[str, Input[str]]]
    evictionPressureTransitionPeriod: Input[str]
    evictionSoft: Input[Mapping[str, Input[str]]]
    evictionSoftGracePeriod: Input[Mapping[str, Input[str]]]
    failCgroupV1: Input[bool]
    failSwapOn: Input[bool]
    featureGates: Input[Mapping[str, Input[bool]]]
    fileCheckFrequency: Input[str]
    hairpinMode: Input[str]
    httpCheckFrequency: Input[str]
    imageGCHighThresholdPercent: Input[int]
    imageGCLowThresholdPercent: Input[int]
    imageMaximumGCAge: Input[str]
    imageMinimumGCAge: Input[str]
    imagePullCredentialsVerificationPolicy: Input[str]
    iptablesDropBit: Input[int]
    iptablesMasqueradeBit: Input[int]
    kernelMemcgNotification: Input[bool]
    kubeAPIBurst: Input[int]
    kubeAPIQPS: Input[int]
    kubeReserved: Input[Mapping[str, Input[str]]]
    kubeReservedCgroup: Input[str]
    kubeletCgroups: Input[str]
    localStorageCapacityIsolation: Input[bool]
    logging: Input[Mapping[str, Any]]
    makeIPTablesUtilChains: Input[bool]
    maxOpenFiles: Input[int]
    maxParallelImagePulls: Input[int]
    maxPods: Input[int]
    memoryManagerPolicy: Input[str]
    memoryReservationPolicy: Input[str]
    memorySwap: Input[Mapping[str, Any]]
    memoryThrottlingFactor: Input[float]
    mergeDefaultEvictionSettings: Input[bool]
    nodeLeaseDurationSeconds: Input[int]
    nodeStatusMaxImages: Input[int]
    nodeStatusReportFrequency: Input[str]
    nodeStatusUpdateFrequency: Input[str]
    oomScoreAdj: Input[int]
    podLogsDir: Input[str]
    podPidsLimit: Input[int]
    podsPerCore: Input[int]
    preloadedImagesVerificationAllowlist: Input[Sequence[Input[str]]]
    protectKernelDefaults: Input[bool]
    qosReserved: Input[Mapping[str, Input[str]]]
    readOnlyPort: Input[int]
    registryBurst: Input[int]
    registryPullQPS: Input[int]
    reservedMemory: Input[Sequence[Any]]
    reservedSystemCPUs: Input[str]
    runtimeRequestTimeout: Input[str]
    seccompDefault: Input[bool]
    serializeImagePulls: Input[bool]
    showHiddenMetricsForVersion: Input[str]
    shutdownGracePeriod: Input[str]
    shutdownGracePeriodByPodPriority: Input[Sequence[Any]]
    shutdownGracePeriodCriticalPods: Input[str]
    singleProcessOOMKill: Input[bool]
    staticPodPath: Input[str]
    staticPodURL: Input[str]
    staticPodURLHeader: Input[Mapping[str, Input[Sequence[Input[str]]]]]
    streamingConnectionIdleTimeout: Input[str]
    syncFrequency: Input[str]
    systemCgroups: Input[str]
    systemReserved: Input[Mapping[str, Input[str]]]
    systemReservedCgroup: Input[str]
    tlsCipherSuites: Input[Sequence[Input[str]]]
    tlsCurvePreferences: Input[Sequence[Input[int]]]
    tlsMinVersion: Input[str]
    topologyManagerPolicy: Input[str]
    topologyManagerPolicyOptions: Input[Mapping[str, Input[str]]]
    topologyManagerScope: Input[str]
    tracing: Input[Mapping[str, Any]]
    userNamespaces: Input[Mapping[str, Any]]
    volumePluginDir: Input[str]
    volumeStatsAggPeriod: Input[str]


class AdoptArgs(TypedDict, total=False):
    ca_hash: Required[str]
    """Which cluster to take over: the hash of its CA's public key, as kubeadm writes it."""


class PodSecurityArgs(TypedDict, total=False):
    enforce: Input[Literal["privileged", "baseline", "restricted"]] | None
    """The level that a new pod must meet. The default is `"privileged"`."""
    warn: Input[Literal["privileged", "baseline", "restricted"]] | None
    """The level below which clients are warned. By default, `enforce`."""
    audit: Input[Literal["privileged", "baseline", "restricted"]] | None
    """The level below which the audit log notes a pod. By default, `enforce`."""
    version: Input[str] | None
    """The minor release whose standards apply, as `v1.34`. The default is `"latest"`."""
    exempt_namespaces: Input[Sequence[Input[str]]] | None
    """Namespaces that are never checked, beside those of kubewright and its add-ons."""


class OidcArgs(TypedDict, total=False):
    issuer_url: Required[Input[str]]
    """The provider's address."""
    client_id: Required[Input[str]]
    """The audience that its tokens must name."""
    username_claim: Input[str] | None
    """The claim with the user's name. The default is `"sub"`."""
    groups_claim: Input[str] | None
    """The claim with the user's groups."""
    prefix: Input[str] | None
    """Starts those names, so that none can pass for a built-in one. The default is `"oidc:"`."""
    ca_file: Input[str | Path] | None
    """The provider's CA, if it is a private one."""


class KubernetesArgs(TypedDict, total=False):
    version: Input[str] | None
    """Any patch release of 1.32 to 1.37. Without it, a stack keeps the one that it runs, and the default is for a new
    one. The default is `"1.37.2"`."""
    cluster_domain: Input[str] | None
    """The DNS suffix of Services. The default is `"cluster.local"`."""
    proxy_mode: Input[Literal["nftables", "iptables"]] | None
    """kube-proxy's mode. The default is `"nftables"`."""
    api_server_flags: Input[Mapping[str, Input[str]]] | None
    """More flags for kube-apiserver, as `name: value`, with or without the dashes."""
    controller_manager_flags: Input[Mapping[str, Input[str]]] | None
    """More flags for kube-controller-manager."""
    scheduler_flags: Input[Mapping[str, Input[str]]] | None
    """More flags for kube-scheduler."""
    kubelet: KubeletArgs
    """KubeletConfiguration fields for every node."""
    kube_proxy: Input[Mapping[str, Any]] | None
    """KubeProxyConfiguration fields for every node."""
    feature_gates: Input[Mapping[str, Input[bool]]] | None
    """For the control plane, the kubelets and kube-proxy. A program's own setting counts over these."""
    pod_security: PodSecurityArgs
    """The Pod Security Standards of namespaces whose labels name none."""
    oidc: OidcArgs
    """Lets users log in through an OpenID Connect provider."""
    audit_policy: Input[str | Path] | None
    """A file with an audit Policy. By default, changes and reads by people, without bodies."""


class NetworkArgs(TypedDict, total=False):
    nodes: Input[str | IPv4Network] | None
    """The machines' range. By default 10.0.0.0/24 on OpenStack, or the existing subnet's, and on `local` a /24 of
    10.213.0.0/16 chosen by the cluster's name. Leave 11 addresses spare."""
    pods: Input[str | IPv4Network] | None
    """The pods' range, /8 at most. Each node takes a /24. The default is `"10.244.0.0/16"`."""
    services: Input[str | IPv4Network] | None
    """The Services' range, /12 to /28. The default is `"10.96.0.0/16"`."""
    plugin: Literal["builtin", "flannel", "cilium", "calico", "none"] | None
    """What connects pods: kubewright's own VXLAN, an upstream chart, or `none` to bring your own. It is chosen once.
    The default is `"builtin"`."""
    dns_servers: Input[Sequence[Input[str | IPv4Address]]] | None
    """Resolvers for names outside the cluster. By default, the machines' own."""
    time_servers: Input[Sequence[Input[str]]] | None
    """NTP servers. By default, the image's own. A local machine must be virtual, with an image of your own."""


class DnsArgs(TypedDict, total=False):
    replicas: Input[int] | None
    """CoreDNS's pods. By default 2, or 1 on a single node."""
    stub_domains: Input[Mapping[str, Input[Sequence[Input[str]]]]] | None
    """By domain, the resolvers that answer for it, each as an address or `address:port`."""
    extra_plugins: Input[str] | None
    """Corefile lines for the server that has the cluster's names, such as `log`, `hosts` or `rewrite`."""
    extra_servers: Input[str] | None
    """Corefile server blocks for other zones."""


class RuntimeClassArgs(TypedDict, total=False):
    runtime_type: Input[str] | None
    """containerd's shim, such as `io.containerd.runsc.v1`. You install any but the default. The default is
    `"io.containerd.runc.v2"`."""
    binary: Input[str] | None
    """For the default shim: a program on the nodes to run in place of runc."""
    pools: Input[Sequence[Input[str]]] | None
    """The pools that have this runtime, and get its pods. By default, all."""
    overhead: Input[Mapping[Literal["cpu", "memory"], Input[str]]] | None
    """What each of its pods needs beside its containers."""


class ApiArgs(TypedDict, total=False):
    dns_name: Input[str] | None
    """The API's name in its certificate and the kubeconfig. You create the DNS record."""
    address: Input[str | IPv4Address] | None
    """On `ssh`: an address that leads to the API already, as that of your load balancer or of one controller."""
    port: Input[int] | None
    """On `ssh`: the port of that address or name, if your load balancer has another. The default is `6443`."""
    extra_sans: Input[Sequence[Input[str]]] | None
    """More names and IPv4 addresses for the API's certificate."""


class CertificatesArgs(TypedDict, total=False):
    lifetime_hours: Input[int] | None
    """How long the certificates of servers and clients last. The default is `8760`."""


class TurnoverArgs(TypedDict, total=False):
    generation: int | None
    """One more for each rotation. The default is `1`."""
    step: Literal["trust", "sign", "drop"] | None
    """Accept the new one too, then use it, then refuse the old one: an `up` each. The default is `"drop"`."""


class RotationArgs(TypedDict, total=False):
    root_ca: TurnoverArgs
    """The CA above the other three."""
    kubernetes_ca: TurnoverArgs
    """The API's and the kubelets'."""
    etcd_ca: TurnoverArgs
    """etcd's servers' and clients'."""
    front_proxy_ca: TurnoverArgs
    """The aggregation layer's."""
    service_account_key: TurnoverArgs
    """Signs pods' tokens."""
    encryption_key: TurnoverArgs
    """Encrypts Secrets in etcd."""
    ssh_key: TurnoverArgs
    """Logs in to machines that kubewright made."""


class EtcdArgs(TypedDict, total=False):
    quota_mib: Input[int] | None
    """How large each member's database may grow before etcd refuses writes. The default is `2048`."""
    flags: Input[Mapping[str, Input[str]]] | None
    """More flags for etcd, as `name: value`. Those that kubewright sets, or that lose data, are refused."""


class S3Args(TypedDict, total=False):
    endpoint: Required[Input[str]]
    """The server, without the bucket's name."""
    bucket: Required[Input[str]]
    """A bucket that exists."""
    folder: Input[str] | None
    """Where in it each member gets a folder. By default, the cluster's name."""
    region: Input[str] | None
    """The region that requests are signed for. The default is `"us-east-1"`."""
    access_key_env: Input[str]
    """The variable with the key's id."""
    access_key: Input[str] | None
    """Instead of `access_key_env`: the value itself, which is kept secret."""
    secret_key_env: Input[str]
    """The variable with the secret key."""
    secret_key: Input[str] | None
    """Instead of `secret_key_env`: the value itself, which is kept secret."""


class BackupsArgs(TypedDict, total=False):
    every_minutes: Input[int] | None
    """How often each etcd member takes a snapshot. The default is `360`."""
    keep: Input[int] | None
    """How many each member keeps, in each place. The default is `8`."""
    s3: S3Args
    """S3-compatible storage that gets a copy of each."""


class WindowArgs(TypedDict, total=False):
    days: (
        Input[Sequence[Input[Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]]]]
        | None
    )
    """The days on which it opens. By default, every day."""
    start: Required[Input[str]]
    """When it opens, such as `02:00`."""
    hours: Input[int] | None
    """How long it stays open. The default is `4`."""
    time_zone: Input[str] | None
    """Of `days` and `start`, such as `Europe/Berlin`. The default is `"UTC"`."""


class MaintenanceArgs(TypedDict, total=False):
    window: WindowArgs
    """When upkeep may begin. Without one, at any time."""
    reboots: Input[bool] | None
    """Whether nodes are drained and rebooted when their system asks for that. The default is `True`."""


class LoadBalancerArgs(TypedDict, total=False):
    addresses: Input[Sequence[Input[str]]] | None
    """Free addresses on the nodes' link, each as an address, a CIDR or `first-last`. On `local`, by default, spare ones
    of `network.nodes`."""


class ChartArgs(TypedDict, total=False):
    path: Input[str | Path] | None
    """A chart's folder or `.tgz` file."""
    repository: Input[str] | None
    """Instead of `path`: an `https://` or `oci://` repository."""
    chart: Input[str] | None
    """The chart's name there, if not the release's."""
    version: Input[str] | None
    """The chart's exact version there."""
    sha256: Input[str] | None
    """The digest of its archive there, in place of the one in the repository's index."""
    namespace: Input[str] | None
    """By default, one named like the release."""
    values: Input[Mapping[str, Any]] | None
    """The chart's values. Previews show them."""
    values_files: Input[Sequence[Input[str | Path]]] | None
    """YAML files of values, as for `helm --values`. A later one counts over an earlier one, and `values` over all."""
    secret_values_env: Input[str] | None
    """A variable with more values as YAML, kept out of diffs, logs and clear state."""
    before_nodes: bool | None
    """Installs it before the nodes join, which a pod network of your own needs. The default is `False`."""
    wait_seconds: Input[int] | None
    """How long it gets to be ready, or longer while its pods get on. The default is `300`."""


class AddonsArgs(TypedDict, total=False):
    metrics_server: bool | None
    """Serves `kubectl top` and autoscalers. The default is `True`."""
    network_policy: bool | None
    """Also runs kube-network-policies on the `builtin` and `flannel` networks. They enforce NetworkPolicy either way.
    The default is `False`."""
    control_plane_metrics: bool | None
    """Lets Prometheus scrape etcd, the controller manager, the scheduler and kube-proxy. The default is `False`."""
    cloud_controller: bool | None
    """On OpenStack: Services get Octavia load balancers. The default is `False`."""
    cinder_csi: bool | None
    """On OpenStack: volumes from Cinder, as the default class. The default is `False`."""
    local_storage: bool | None
    """Off OpenStack: folders on the nodes' disks, as the default class. The default is `False`."""
    load_balancer: LoadBalancerArgs
    """Off OpenStack: addresses for Services, from MetalLB."""
    gateway: bool | None
    """Serves the Gateway API and Ingress, with Traefik. The default is `False`."""
    values: (
        Input[
            Mapping[
                Literal[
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
                ],
                Input[Mapping[str, Any]],
            ]
        ]
        | None
    )
    """Values for these add-ons' charts and `network.plugin`'s, over kubewright's own."""
    charts: Mapping[str, ChartArgs] | None
    """Helm releases of your own, by name, installed in this order."""
    manifests: Sequence[str | Path] | None
    """YAML files of objects to apply, or folders of them, in order."""


class CloudBastionArgs(TypedDict, total=False):
    flavor: Input[str] | None
    """The bastion's flavor, if not the control plane's."""
    image: Input[str] | None
    """The bastion's image, if not the cluster's."""


class OctaviaArgs(TypedDict, total=False):
    provider: Input[str] | None
    """Such as `ovn` or `amphora`. By default, the cloud's."""
    flavor: Input[str] | None
    """The load balancer's flavor."""
    availability_zone: Input[str] | None
    """The load balancer's zone."""


class ApplicationCredentialArgs(TypedDict, total=False):
    id_env: Input[str]
    """The variable with the credential's id."""
    id: Input[str] | None
    """Instead of `id_env`: the value itself, which is kept secret."""
    secret_env: Input[str]
    """The variable with its secret."""
    secret: Input[str] | None
    """Instead of `secret_env`: the value itself, which is kept secret."""


class CloudConfArgs(TypedDict, total=False):
    os_endpoint_type: Input[Literal["public", "internal"]] | None
    """The endpoints that the add-ons use. The default is `"public"`."""
    tls_insecure: Input[bool] | None
    """Sends their login without verifying the cloud's certificate. The default is `False`."""
    public_network_name: Input[Sequence[Input[str]]] | None
    """Networks whose addresses are Nodes' external ones."""
    internal_network_name: Input[Sequence[Input[str]]] | None
    """Networks whose addresses are Nodes' internal ones."""
    internal_lb: Input[bool] | None
    """Gives Services no floating IP, unless one asks."""
    floating_subnet: Input[str] | None
    """A pattern for the names of subnets for their floating IPs."""
    lb_method: Input[Literal["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]] | None
    """By default `SOURCE_IP_PORT` with ovn, and otherwise `ROUND_ROBIN`."""
    create_monitor: Input[bool] | None
    """Without one, a dead node keeps its share of the traffic. The default is `True`."""
    monitor_delay: Input[int] | None
    """Seconds between its checks."""
    monitor_timeout: Input[int] | None
    """Seconds that one may take."""
    monitor_max_retries: Input[int] | None
    """Good checks that let a node in."""
    monitor_max_retries_down: Input[int] | None
    """Bad ones that take it out."""
    node_selector: Input[str] | None
    """Labels of the nodes behind a load balancer, as `a=b,c`."""
    enable_ingress_hostname: Input[bool] | None
    """Names load balancers, for the PROXY protocol."""
    max_shared_lb: Input[int] | None
    """How many Services may share one."""
    provider_requires_serial_api_calls: Input[bool] | None
    """For a provider without bulk calls."""
    node_volume_attach_limit: Input[int] | None
    """Volumes on one node."""
    rescan_on_resize: Input[bool] | None
    """For disks that do not show their new size by themselves."""
    ignore_volume_microversion: Input[bool] | None
    """For a Cinder older than its API 3.34."""


class OpenStackArgs(TypedDict, total=False):
    cloud: Input[str] | None
    """An entry of `clouds.yaml`. Without it, `OS_CLOUD` or the `OS_*` variables apply."""
    region: Input[str] | None
    """The region, if not that of the credentials."""
    external_network: Input[str] | None
    """The network of floating IPs, by name or id. Needed unless `access` is `routed`."""
    network: Input[str] | None
    """An existing network to use, by name or id."""
    subnet: Input[str] | None
    """An existing subnet to use, by name or id."""
    router: Input[str] | None
    """An existing router to use, by name or id."""
    image: Input[str] | None
    """The image of pools that name none, by name or id."""
    image_format: Input[Literal["cloud-init", "ignition"]] | None
    """How that image reads user data, if its properties and name do not tell."""
    login_user: Input[str] | None
    """That image's SSH user, if its properties and name do not tell."""
    api_endpoint: Literal["octavia", "vip", "direct"] | None
    """A load balancer, an address that moves between controllers, or a controller's own address. `direct` needs a
    single controller or `api.dns_name`. The default is `"octavia"`."""
    api_floating_ip: Input[str | IPv4Address] | None
    """A floating IP that the project has, for the API. It is chosen once, and outlasts the cluster."""
    access: Literal["bastion", "floating-ips", "routed"] | None
    """How SSH reaches the nodes: through a bastion, by a floating IP each, or at their own addresses. The default is
    `"bastion"`."""
    bastion: CloudBastionArgs
    """For `access: bastion`."""
    octavia: OctaviaArgs
    """For `api_endpoint: octavia`."""
    ssh_cidrs: Sequence[str | IPv4Network] | None
    """Who may reach SSH. The default is `["0.0.0.0/0"]`."""
    api_cidrs: Sequence[str | IPv4Network] | None
    """Who may reach the API. The default is `["0.0.0.0/0"]`."""
    service_cidrs: Sequence[str | IPv4Network] | None
    """Who may reach NodePorts once `addons.cloud_controller` is on. Octavia's ovn provider keeps each client's address.
    The default is `["0.0.0.0/0"]`."""
    application_credential: ApplicationCredentialArgs
    """What the cloud controller and Cinder's driver log in with. By default, one is made."""
    anti_affinity: Literal["soft", "hard", "none"] | None
    """Whether servers should, must or need not run on different hypervisors. The default is `"soft"`."""
    port_security: bool | None
    """Without it there are no security groups, and each node's firewall guards the cluster's ports. It is chosen once.
    The default is `True`."""
    volume_zone: Input[str] | None
    """Cinder's zone for all claims. By default each node's zone, or Cinder's only one if it has another name."""
    cloud_conf: CloudConfArgs
    """Options of the cloud controller and Cinder's driver, with `_` for each `-` of their names."""


class HostArgs(TypedDict, total=False):
    address: Required[Input[str]]
    """What you would give to `ssh`: an IPv4 address, a name or an alias."""
    internal_address: Input[str | IPv4Address] | None
    """The address that other nodes use, if not `address`."""
    port: Input[int] | None
    """The SSH port, if not `ssh.port`."""
    user: Input[str] | None
    """The SSH user, if not `ssh.user`."""
    host_key: Input[str] | None
    """The host's public key, as `ssh-ed25519 AAAA...`. Without it, `known_hosts` has it."""
    node_name: str | None
    """The name that its Node had before it was adopted, and keeps. By default, `<name>-<pool>-<key>`."""


class SshArgs(TypedDict, total=False):
    config: Input[str | Path] | None
    """OpenSSH's configuration, if not `~/.ssh/config`."""
    user: Input[str] | None
    """Root, or a user with sudo and no password. By default, OpenSSH's."""
    port: Input[int] | None
    """The SSH port. By default, OpenSSH's."""
    key_file: Input[str | Path] | None
    """A private key, or the public one of a key in your agent. By default, those that OpenSSH tries."""
    known_hosts: Input[str | Path] | None
    """The hosts' keys, if not in your own files."""
    bastion: HostArgs | Input[str]
    """A jump host, in place of any that OpenSSH would use."""
    vip: Input[str | IPv4Address] | None
    """A free address on the controllers' link, which one of them holds for the API. Several controllers need this,
    `api.address` or `api.dns_name`."""
    trusted_cidrs: Input[Sequence[Input[str | IPv4Network]]] | None
    """Who besides the cluster's machines may reach its internal ports and its pods."""


class LocalArgs(TypedDict, total=False):
    machines: Input[Literal["container", "vm"]] | None
    """Containers share this machine's kernel. Virtual machines have their own, and are slow without KVM. It is chosen
    once. The default is `"container"`."""
    internet: Input[bool] | None
    """Whether the nodes get a route out of this machine. The default is `True`."""


class TaintArgs(TypedDict, total=False):
    key: Required[Input[str]]
    """The taint's key."""
    value: Input[str] | None
    """The taint's value."""
    effect: Input[Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]] | None
    """What happens to pods that do not tolerate it. The default is `"NoSchedule"`."""


class HealArgs(TypedDict, total=False):
    after_seconds: Input[int] | None
    """How long a node must have been unhealthy before anything is done to it. The default is `300`."""
    discard_local_volumes: Input[bool] | None
    """Lets a node be replaced although its disk has the only copy of volumes. Their data is then lost. The default is
    `False`."""


class PoolFileArgs(TypedDict, total=False):
    path: Required[Input[str]]
    """An absolute path on the node, outside /etc/kubernetes, /etc/kubewright, /opt/kubewright, /var/lib/kubewright,
    /var/lib/etcd."""
    content: Input[str] | None
    """The file's text."""
    source: Input[str | Path] | None
    """A text or binary file to copy, instead."""
    mode: Input[str] | None
    """In octal. By default 0644, or 0600 if secret."""
    secret: bool | None
    """Keeps the content out of diffs, logs and clear state. The default is `False`."""
    restart: Input[Sequence[Input[str]]] | None
    """systemd units to restart when the file changes, in the node's turn."""


class VolumeArgs(TypedDict, total=False):
    size: Required[Input[int]]
    """In GiB."""
    type: Input[str] | None
    """The volume type. By default, the cloud's."""


class SecurityRuleArgs(TypedDict, total=False):
    protocol: Literal["tcp", "udp", "icmp"] | None
    """The protocol to let in. The default is `"tcp"`."""
    ports: str | None
    """A port or a range, as `30000-32767`. By default, all."""
    cidr: Required[str | IPv4Network]
    """Who is let in."""


class PoolNetworkArgs(TypedDict, total=False):
    network: Required[Input[str]]
    """An existing network, by name or id."""
    subnet: Input[str] | None
    """Its subnet, if it has several."""
    port_security: bool | None
    """Without it, these ports may send and receive anything. The default is `True`."""
    address_pairs: Input[Sequence[Input[str | IPv4Network]]] | None
    """More addresses that these ports may use."""


class PoolArgs(TypedDict, total=False):
    role: Required[Literal["control-plane", "worker", "etcd"]]
    """Without an `etcd` pool, etcd runs on the control plane. It has 1, 3 or 5 members."""
    count: int | None
    """So many nodes, with the keys 1, 2, 3 and so on. Workers may have 0."""
    nodes: Sequence[str] | None
    """The nodes' keys, instead of `count`, so that any one can be removed."""
    hosts: Mapping[str, HostArgs | Input[str]] | None
    """Each node's key, with its host or its address."""
    labels: Input[Mapping[str, Input[str]]] | None
    """Node labels, beside `kubewright.io/pool` and `node-role.kubernetes.io/<role>`."""
    taints: Sequence[TaintArgs | Input[str]] | None
    """Node taints, as mappings or as `key=value:Effect`."""
    node_labels: Input[Mapping[str, Input[Mapping[str, Input[str]]]]] | None
    """By node key: labels of that node alone, over `labels`."""
    node_taints: Input[Mapping[str, Sequence[TaintArgs | Input[str]]]] | None
    """By node key: taints of that node alone, over `taints`."""
    schedulable: Input[bool] | None
    """Lets ordinary pods run on controllers. They always may when there is no worker and no pool stack. The default is
    `False`."""
    max_unavailable: Input[int | str] | None
    """How many of these workers a change may disrupt at once: a number, or a share such as `25%`, which is rounded down
    to no less than 1. The default is `1`."""
    drain_seconds: Input[int] | None
    """How long a node's pods get to leave before the change stops, or longer while they keep leaving. The default is
    `300`."""
    boot_seconds: Input[int] | None
    """How long a new machine gets to answer SSH: 600 on OpenStack and as a local virtual machine, 120 as a container.
    It gets longer while its console shows that it is still booting."""
    reboot: int | None
    """A counter. Raising it drains and reboots these nodes, in turn. The default is `0`."""
    replace: Mapping[str, int] | None
    """A counter by node key. Changing one gives that node a new machine, or on `ssh` installs it anew."""
    heal: HealArgs
    """Lets `kubewright reconcile` repair, restart and replace these nodes. `{}` is enough."""
    kubelet: KubeletArgs
    """KubeletConfiguration fields, over `kubernetes.kubelet`."""
    containerd: Input[Mapping[str, Input[str]]] | None
    """Drop-ins for containerd, read after the cluster's. One replaces the cluster's of the same name."""
    files: Sequence[PoolFileArgs] | None
    """Files to put on each node."""
    before_join: Input[str] | None
    """The text of a script that runs as root before a node joins."""
    flavor: Input[str] | None
    """The servers' flavor, by name or id. Needed."""
    image: Input[str] | None
    """On OpenStack a name or id, if not `openstack.image`. On `local`, `debian-13` (the default), `debian-12` or the
    absolute path of a root directory."""
    image_format: Input[Literal["cloud-init", "ignition"]] | None
    """How the pool's image reads user data."""
    login_user: Input[str] | None
    """The SSH user of the pool's image."""
    zones: Input[Sequence[Input[str]]] | None
    """Availability zones to spread the nodes over."""
    boot_volume: VolumeArgs
    """Boots from a volume, not the flavor's disk."""
    security_groups: Input[Sequence[Input[str]]] | None
    """Existing groups to add, by name or id."""
    security_rules: Sequence[SecurityRuleArgs] | None
    """More traffic to let in."""
    volumes: Mapping[Literal["etcd", "containerd"], VolumeArgs] | None
    """Volumes of their own for these programs' data. They go with the server."""
    address_pairs: Input[Sequence[Input[str | IPv4Network]]] | None
    """More addresses that the nodes' ports may use, as for MetalLB."""
    networks: Sequence[PoolNetworkArgs] | None
    """More networks, for a port on each."""
    metadata: Input[Mapping[str, Input[str]]] | None
    """The servers' metadata, beside kubewright's own."""
    tags: Input[Sequence[Input[str]]] | None
    """The servers' tags."""
    addresses: Input[Mapping[str, Input[str | IPv4Address]]] | None
    """Fixed addresses, by node key. Each is chosen once."""
    extra_addresses: Input[Mapping[str, Input[Sequence[Input[str | IPv4Address]]]]] | None
    """By node key: more addresses that its kubelet's certificate may name, such as a floating IP of your own."""


class PoolStackArgs(TypedDict, total=False):
    addresses: Input[Sequence[Input[str | IPv4Network]]] | None
    """The ranges that its nodes' addresses must be in. By default, the nodes' whole range. On `local`, give it a part
    of `network.nodes` to itself."""
    generation: int | None
    """A counter. Raising it ends the pool's kubeconfig, and makes a new one. The default is `1`."""


class JoinedClusterArgs(TypedDict, total=False):
    kubeconfig_file: Input[str | Path] | None
    """What `kubewright kubeconfig --pool` printed in the cluster's stack. After the first `up`, the state has it."""
    kubeconfig_env: Input[str] | None
    """Instead of that file: a variable with its text."""
    kubeconfig: Input[str] | None
    """Instead of `kubeconfig_env`: the value itself, which is kept secret."""


class ArtifactsArgs(TypedDict, total=False):
    source: Input[Literal["upstream", "offline"]] | None
    """The makers' releases, or builds from conda-forge, Debian and Go modules. Without it, a stack keeps the one that
    it has, and a new one takes upstream's if they can be reached."""
    mirror: Input[str] | None
    """A URL to download binaries from, instead of their makers'."""
    bundle: Input[str | Path] | None
    """A file of `kubewright bundle` to take everything from."""
    images: Input[Sequence[Input[str]]] | None
    """More container images to load on every node."""


class RegistryArgs(TypedDict, total=False):
    mirrors: Input[Sequence[Input[str]]] | None
    """URLs to pull from instead, tried in this order."""
    username: Input[str] | None
    """The user to log in as, at the mirrors if there are any."""
    password_env: Input[str] | None
    """The environment variable that holds the password."""
    password: Input[str] | None
    """Instead of `password_env`: the value itself, which is kept secret."""


class ProxyArgs(TypedDict, total=False):
    http: Input[str] | None
    """The proxy for HTTP, as a URL with no credentials."""
    https: Input[str] | None
    """The proxy for HTTPS, likewise."""
    no_proxy: Input[Sequence[Input[str]]] | None
    """What to reach directly, beside the cluster's own addresses and names."""


class ClusterArgs(TypedDict, total=False):
    extends: Input[Sequence[Input[str | Path]]] | Path | None
    """A cluster file that this one builds on, or a list of them. A later one counts over an earlier one."""
    name: str | None
    """Starts each node's name, `<name>-<pool>-<key>`. By default, the stack's name."""
    ttl: Input[str] | None
    """Makes it a throwaway cluster: `kubewright reap` destroys it so long, such as `8h` or `2d`, after the `up` that
    set this, and a destroy deletes its volumes."""
    protect: Input[bool] | None
    """Refuses a destroy, and any change that loses etcd's data. The default is `False`."""
    adopt: AdoptArgs
    """Takes over the kubeadm cluster on the hosts that have a `node_name`. Taking it out ends the way back."""
    kubernetes: KubernetesArgs
    """The release and its settings."""
    network: NetworkArgs
    """Address ranges and network services."""
    dns: DnsArgs
    """CoreDNS, which answers the pods."""
    containerd: Input[Mapping[str, Input[str]]] | None
    """Drop-ins for every node's containerd as TOML, by name. A change restarts containerd, and no pod."""
    runtime_classes: Mapping[str, RuntimeClassArgs] | None
    """More container runtimes, each with a RuntimeClass of this name."""
    api: ApiArgs
    """The API's names."""
    certificates: CertificatesArgs
    """The cluster's own PKI."""
    rotation: RotationArgs
    """Replaces CAs and keys, step by step."""
    etcd: EtcdArgs
    """The cluster's database."""
    backups: BackupsArgs
    """Snapshots of etcd."""
    maintenance: MaintenanceArgs
    """The upkeep that `kubewright reconcile` does."""
    addons: AddonsArgs
    """What runs in the cluster from day one."""
    authorized_keys: Input[Sequence[Input[str]]] | None
    """OpenSSH public keys that may log in to the nodes."""
    openstack: OpenStackArgs
    """Creates the machines in an OpenStack project."""
    ssh: SshArgs
    """Uses machines that exist."""
    local: LocalArgs
    """Runs the machines on this one. `{}` is enough."""
    pools: Mapping[str, PoolArgs]
    """Groups of like nodes, by name."""
    pool_stacks: Mapping[str, PoolStackArgs] | None
    """The pools of workers that other stacks may add, by name."""
    cluster: JoinedClusterArgs
    """Makes this a pool's file, for a `NodePool`: its one pool joins another stack's cluster."""
    artifacts: ArtifactsArgs
    """Where binaries come from."""
    registries: Mapping[str, RegistryArgs] | None
    """Mirrors and logins, by a registry's host."""
    trusted_cas: Input[Sequence[Input[str | Path]]] | None
    """PEM files of private CAs to trust."""
    proxy: ProxyArgs
    """An HTTP proxy for the nodes."""
