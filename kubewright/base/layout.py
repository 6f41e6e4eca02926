"""Paths and ports on a node. The agent's source has the same values."""

STORE = "/opt/kubewright/store"
BIN = "/opt/kubewright/bin"
AGENT = f"{BIN}/kubewright-agent"
STATE = "/var/lib/kubewright"
#: Random, and written at first contact: it tells this disk from any other that has had the node's name.
DISK_ID = f"{STATE}/mark"
CLUSTER_ID = f"{STATE}/owner"
#: On controllers and etcd members: the record of the last update, and the sealed copy of its state.
LAST_UPDATE, STATE_COPY = f"{STATE}/last-update.json", f"{STATE}/last-state"
#: On every host of an adoption that is not finished.
ADOPTION = f"{STATE}/adoption/host.json"
#: Read-only, and only in local containers: the binaries that they all use.
SHARED = "/run/kubewright-shared"
KUBERNETES = "/etc/kubernetes"
PKI = f"{KUBERNETES}/pki"
SETTINGS = "/etc/kubewright"
KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"

#: The one certificate that signs today.
SIGNER = f"{PKI}/ca.crt"
#: Whom a server admits: intermediates only, or any certificate under the root would do.
CLIENT_TRUST = f"{PKI}/client-ca.crt"
#: Whom a client believes: with the root, which OpenSSL insists on.
SERVER_TRUST = f"{PKI}/server-ca.crt"

API_PORT = 6443
BALANCER_PORT = 6444
APPROVER_PORT = 6445
ETCD_PORT = 2379
ETCD_PEER_PORT = 2380
KUBELET_PORT = 10250
PROXY_HEALTH_PORT = 10256
VXLAN_PORT = 8472

KERNEL_MODULES = ("overlay", "br_netfilter", "vxlan", "nf_tables", "nf_conntrack")

#: Offsets into a local cluster's node range.
LOCAL_GATEWAY, LOCAL_HOST, LOCAL_API, LOCAL_FIRST_NODE = 1, 2, 5, 10

#: etcd's own default.
ETCD_QUOTA_MIB = 2048

NAMESPACE = "kubewright-system"
#: The ConfigMap with the status of `kubewright reconcile`. No node may have this name.
RECONCILER = "reconciler"
#: The ConfigMap with kubeadm's objects as they were before an adoption.
ORIGINALS = "adoption.originals"
POOL_LABEL = "kubewright.io/pool"
#: The group of every join token.
BOOTSTRAPPERS = "system:bootstrappers:kubewright"

#: Starts a node's files. Pulumi's diff has all of a text that is JSON or YAML, and of any other the changed lines.
FILES_HEADING = "@files\n"
#: The version of what the steps and the agent say to each other.
PROTOCOL = 2
#: The agent's subcommand, by group. An older agent would misread etcd's request, so it must not know the name.
ACTIVATE = {"etcd": "activate-etcd", "control-plane": "activate"}


def node_prefix(cluster: str, pool: str) -> str:
    return f"{cluster}-{pool}-"


def api_service_names(cluster_domain: str) -> list[str]:
    """Those by which pods ask for the API."""
    parts = ["kubernetes", "default", "svc", cluster_domain]
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def pool_namespace(pool: str) -> str:
    """Of a pool that a stack of its own runs."""
    return f"kubewright-pool-{pool}"
