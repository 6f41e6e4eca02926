"""The graph: Pulumi component resources, and nothing else."""

from kubewright.components.cluster import Cluster

__all__ = ["Cluster"]
