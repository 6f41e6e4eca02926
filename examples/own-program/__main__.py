"""A cluster among a program's own resources: its settings come from Python, and its outputs feed a later step."""

import pulumi
import pulumi_tls as tls
from pulumi_command import local

from kubewright.components import Cluster

STORE_KEY = """
set -e
KUBECONFIG=$(mktemp) && export KUBECONFIG
trap 'rm "$KUBECONFIG"' EXIT
printenv CLUSTER >"$KUBECONFIG"
kubectl create secret generic signing-key --from-file=key=/dev/stdin --dry-run=client --output=json |
    kubectl apply --server-side --filename -
"""

config = pulumi.Config()
flavor = config.require("flavor")

# The shape of a cluster file, with the same checks. Its values must be plain, never `Output`s.
cluster = Cluster(
    "cluster",
    {
        "name": f"shop-{pulumi.get_stack()}",
        "openstack": {"external_network": config.require("externalNetwork"), "image": config.require("image")},
        "pools": {
            "control": {"role": "control-plane", "count": 3, "flavor": flavor},
            **{
                team: {"role": "worker", "count": 2, "flavor": flavor, "labels": {"example.org/team": team}}
                for team in config.get_object("teams") or ["web"]
            },
        },
    },
)

signing_key = tls.PrivateKey("signing-key", algorithm="ED25519")

# The kubeconfig is known before the API serves. `depends_on` waits for the whole cluster.
local.Command(
    "signing-secret",
    create=STORE_KEY,
    environment={"CLUSTER": cluster.kubeconfig},
    stdin=signing_key.private_key_pem,
    opts=pulumi.ResourceOptions(depends_on=[cluster]),
)

pulumi.export("api", cluster.api_endpoint)
pulumi.export("verifying_key", signing_key.public_key_pem)
