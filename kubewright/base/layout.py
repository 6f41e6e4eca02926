"""Paths and ports on a node. The agent's source has the same values."""

STORE = "/opt/kubewright/store"
BIN = "/opt/kubewright/bin"
AGENT = f"{BIN}/kubewright-agent"
STATE = "/var/lib/kubewright"
#: Read-only, and only on local machines: the binaries that they all use.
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
VXLAN_PORT = 8472

NAMESPACE = "kubewright-system"
