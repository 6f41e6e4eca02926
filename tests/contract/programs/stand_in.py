"""Reads the cluster file as the real program does, and records a machine for each node without making one."""

import os
from pathlib import Path

import pulumi

from kubewright.base.errors import Failure
from kubewright.components.step import local_step, write_launcher
from kubewright.spec import load, values
from kubewright.spec.record import recorded

stack = pulumi.get_stack()
try:
    spec = load(Path(pulumi.Config().get("file") or f"config/{stack}.yaml"), stack)
except Failure as failure:
    raise pulumi.RunError(str(failure)) from None
write_launcher()
child = pulumi.ResourceOptions(parent=pulumi.ComponentResource("kubewright:index:Cluster", "cluster"))
local_step("cluster/settings", recorded(spec), child)
for node in spec.nodes:
    local_step(f"cluster/{node.name}/machine", {}, child, secrets={"key": "never-in-a-comment"})
if spec.ttl:
    seconds = int(os.environ.get("STAND_IN_TTL_SECONDS") or values.seconds(spec.ttl))
    local_step("cluster/lifetime", {"ttl_seconds": seconds}, child, run="lifetime")
