"""A cluster among a program's own resources: it stands on their network, and a later step uses its kubeconfig."""

import pulumi
import pulumi_tls as tls
from pulumi_command import local
from pulumi_openstack import networking

from kubewright.components import Cluster
from kubewright.components.args import PoolArgs

STORE_KEY = """
set -e
KUBECONFIG=$(mktemp) && export KUBECONFIG
trap 'rm "$KUBECONFIG"' EXIT
printenv CLUSTER >"$KUBECONFIG"
kubectl create secret generic signing-key --from-file=key=/dev/stdin --dry-run=client --output=json |
    kubectl apply --server-side --filename -
"""

config = pulumi.Config()
flavor, external = config.require("flavor"), config.require("externalNetworkId")

network = networking.Network("shop")
subnet = networking.Subnet("shop", network_id=network.id, cidr="10.20.0.0/24")
router = networking.Router("shop", external_network_id=external)
interface = networking.RouterInterface("shop", router_id=router.id, subnet_id=subnet.id)
monitored = networking.SecGroup("monitored")

pools: dict[str, PoolArgs] = {"control": {"role": "control-plane", "count": 3, "flavor": flavor}}
for team in config.get_object("teams") or ["web"]:
    pools[team] = {
        "role": "worker",
        "count": 2,
        "flavor": flavor,
        "labels": {"example.org/team": team},
        "security_groups": [monitored.id],
        "files": [{"path": "/etc/shop/licence", "content": config.require_secret("licence")}],
    }

cluster = Cluster(
    "cluster",
    name=f"shop-{pulumi.get_stack()}",
    # Through the interface, so that the subnet is on its router for as long as the cluster exists.
    openstack={"subnet": interface.subnet_id, "external_network": external, "image": config.require("image")},
    pools=pools,
)

signing_key = tls.PrivateKey("signing-key", algorithm="ED25519")

# The kubeconfig resolves once the cluster serves, so this needs no `depends_on`.
local.Command(
    "signing-secret", create=STORE_KEY, environment={"CLUSTER": cluster.kubeconfig}, stdin=signing_key.private_key_pem
)

cluster.export()
pulumi.export("verifying_key", signing_key.public_key_pem)
