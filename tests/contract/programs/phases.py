"""Two clusters and a resource of the user's own, with a cluster's names. A step runs its file in `steps`, if any."""

import os
import shlex

import pulumi
import pulumi_tls as tls
from pulumi_command import local

from kubewright.components import overhead
from kubewright.components.timing import Timing
from kubewright.lifecycle import binding, message
from kubewright.lifecycle.decision import Effects


def step(name, after, parent=None, **more):
    script = shlex.quote(f"steps/{name.replace('/', '_')}")
    opts = pulumi.ResourceOptions(parent=parent, depends_on=after)
    return local.Command(name, create=f"! test -e {script} || . {script}", opts=opts, **more)


def cluster(name, nodes, after):
    timing = Timing()
    watched = pulumi.ResourceOptions(transformations=[timing.watch])
    parent = pulumi.ComponentResource("kubewright:index:Cluster", name, None, watched)
    key = tls.PrivateKey(f"{name}/identity", algorithm="ED25519", opts=pulumi.ResourceOptions(parent=parent))
    joined = []
    for node in nodes:
        contact = step(f"{name}/{node}/contact", after, parent, stdin=key.private_key_pem)
        joined.append(step(f"{name}/{node}/join", [contact], parent, delete="true"))
    step(f"{name}/smoke-test", joined, parent)
    timing.report(parent)
    pulumi.log.warn(f"a warning about {name}", parent)
    if os.environ.get(message.PLANNING):
        pulumi.log.info(message.encode(name, Effects(name, [], [], None)))
        pulumi.log.info(f"{binding.PREFIX} digest-of-{name} {name}")
    return key


overhead.trim()
if os.path.exists("crash"):
    raise ValueError("the program's own mistake")
network = step("my-network", [], environment={"PASSWORD": pulumi.Config().get_secret("password") or ""})
for name, nodes in {"east": ["east-1", "east-2"], "west": ["west-1"]}.items():
    pulumi.export(f"{name}_kubeconfig", cluster(name, nodes, [network]).private_key_pem)
