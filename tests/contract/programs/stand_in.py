"""Reads the cluster file as the real program does, and records a machine for each node without making one."""

import os
from pathlib import Path

import pulumi

from kubewright.base.errors import Failure
from kubewright.base.workspace import Workspace
from kubewright.components.step import local_step
from kubewright.lifecycle import effects, message
from kubewright.lifecycle.decision import Action, Effects
from kubewright.lifecycle.settings import differences
from kubewright.spec import load, values
from kubewright.spec.record import recorded
from kubewright.state import engine
from kubewright.state.prior import read
from kubewright.steps import lifetime

stack = pulumi.get_stack()
try:
    spec = load(Path(pulumi.Config().get("file") or f"config/{stack}.yaml"), stack)
except Failure as failure:
    raise pulumi.RunError(str(failure)) from None
Workspace.write_launcher()
child = pulumi.ResourceOptions(parent=pulumi.ComponentResource("kubewright:index:Cluster", "cluster"))
local_step("cluster/settings", recorded(spec), child)
for node in spec.nodes:
    target = {"name": node.name, "host": "192.0.2.1", "port": 22, "user": "ops", "host_key": "", "bastion": None}
    host, login = {"cluster_id": "0", "target": target}, {"login": {"key": "never-in-a-comment"}}
    local_step(f"cluster/{node.name}/machine", host, child, secrets=login)
if spec.ttl:
    seconds = int(os.environ.get("STAND_IN_TTL_SECONDS") or values.seconds(spec.ttl))
    local_step("cluster/lifetime", {"ttl_seconds": seconds}, child, run=lifetime.run)
if os.environ.get(message.PLANNING):
    prior = read(engine.resources(), "cluster")
    going = prior.nodes.keys() - {node.name for node in spec.nodes}
    actions = [Action(name, effects.of_removal(spec.name, name, prior.nodes[name], True), []) for name in going]
    losses = [loss for loss in effects.lost_disks(prior, actions) if loss.names]
    settings = list(differences(prior.settings, recorded(spec))) if prior.settings else None
    pulumi.log.info(message.encode("cluster", Effects(spec.name, actions, losses, settings)))
