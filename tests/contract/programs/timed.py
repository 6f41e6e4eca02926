"""Has the real timing around steps that only wait for each other. DNS is done before the nodes."""

import pulumi
from pulumi_command import local

from kubewright.components.timing import Timing

timing = Timing()
watched = pulumi.ResourceOptions(transformations=[timing.watch])
cluster = pulumi.ComponentResource("kubewright:index:Cluster", "cluster", None, watched)
steps = []
for name in ["a/machine", "a/contact", "a/etcd", "a/control-plane", "dns", "a/join", "smoke-test"]:
    opts = pulumi.ResourceOptions(parent=cluster, depends_on=steps[-1:])
    steps.append(local.Command(f"cluster/{name}", create="true", opts=opts))
timing.report(cluster)
pulumi.export("kubeconfig", "")
