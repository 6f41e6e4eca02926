"""The Pulumi program: one cluster file in, one cluster out."""

import signal

import pulumi

from kubewright.components import Cluster

# Pulumi interrupts the program when a step has failed. A traceback would bury that step's message.
signal.signal(signal.SIGINT, signal.SIG_DFL)

file = pulumi.Config().get("file") or f"config/{pulumi.get_stack()}.yaml"
Cluster("cluster", file).export()
