"""The texts by which a cluster's things are known as its own. They are stored in clouds and in snapshots."""


def owner_tag(cluster_id: str) -> str:
    """A cloud resource's description, or the last word of its name. Unlike a real tag, it is there from the start."""
    return f"kubewright:{cluster_id}"


def cloud_cluster_name(name: str, cluster_id: str) -> str:
    """What the cloud controller and Cinder's driver put on what they create. The name alone may be another's too."""
    return f"{name}-{cluster_id}"


def cluster_annotation(cluster_id: str) -> str:
    """In every cluster, and so in its snapshots."""
    return f"kubewright-cluster-{cluster_id}"
