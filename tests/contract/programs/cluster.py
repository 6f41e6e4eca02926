"""Has a cluster's resource names and outputs, and nothing behind them."""

import pulumi
import pulumi_tls as tls
from pulumi_command import local

key = tls.PrivateKey("cluster/admin-key", algorithm="ED25519")
local.Command("cluster/a/join", create="test -e may-join", delete="touch left", stdin=key.public_key_pem)
pulumi.export("kubeconfig", key.private_key_pem)
