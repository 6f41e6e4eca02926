"""The part of a decision that the steps carry out. It holds for one run, so it is in the workspace, not an input."""

from kubewright.state.records import Record, Update


class Removal(Record):
    """Pulumi deletes unrelated resources at once, so nodes that leave take one of their group's `at_once` locks."""

    group: str
    at_once: int
    drain_seconds: int


class Instructions(Record):
    #: Of the cluster file.
    nodes: list[str]
    #: Every one of them must vote before any member leaves.
    etcd_members: list[str]
    #: By node that the state has.
    removals: dict[str, Removal]
    #: By node, the seconds that a drain may take: before its kubelet's upgrade, and before its reboot.
    upgrades: dict[str, int]
    reboots: dict[str, int | None]
    #: The labels of the objects with data that the manifests' steps may delete.
    lost_objects: list[str]
    #: By node: the kubelet's checkpoint files, which its new settings could not start with.
    checkpoints: dict[str, list[str]]
    #: The state's last update, if the run was not seen to change anything and so has asked no node about it.
    unchecked: Update | None
    #: How the names of the nodes start that other stacks run.
    pool_stacks: tuple[str, ...] = ()
    #: Until an adoption is finished: the nodes that came with the cluster, with the seconds that a drain may take.
    adopted: dict[str, int | None] | None = None
