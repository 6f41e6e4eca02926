"""The graph: Pulumi component resources, and nothing else."""

from kubewright.components.args import ClusterArgs
from kubewright.components.cluster import Cluster
from kubewright.components.exposed import ClusterMachine
from kubewright.components.node_pool import NodePool

__all__ = ["Cluster", "ClusterArgs", "ClusterMachine", "NodePool"]
