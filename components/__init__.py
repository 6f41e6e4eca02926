"""The graph: Pulumi component resources, and nothing else."""

from kubewright.components.args import ClusterArgs
from kubewright.components.cluster import Cluster
from kubewright.components.exposed import ClusterMachine

__all__ = ["Cluster", "ClusterArgs", "ClusterMachine"]
