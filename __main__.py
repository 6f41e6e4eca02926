"""The Pulumi program: one cluster file in, one cluster out."""

import pulumi

from kubewright.components import Cluster

file = pulumi.Config().get("file") or f"config/{pulumi.get_stack()}.yaml"
Cluster("cluster", file).export()
