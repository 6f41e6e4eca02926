"""Tells what an interrupted run left from what the state has lost. Only the first may be deleted."""

from collections.abc import Collection, Sequence

from kubewright.base.diagnosis import NEWEST_STATE
from kubewright.base.errors import Failure
from kubewright.state.cloud import KINDS, Thing


def of(things: Sequence[Thing], recorded: Collection[str]) -> list[Thing]:
    """What the state lacks. It refuses if a cluster that still has a node may use any of it."""
    lacking = sorted((thing for thing in things if thing.id not in recorded), key=_order)
    if _nodes(things) and (lost := [thing for thing in lacking if thing.in_use]):
        what = "live servers" if _nodes(lost) else "parts of a live cluster"
        raise Failure(
            f"the stack's state has lost {what}: it is older than the cluster, or was refreshed in another project."
            f" These may be in use, and are left as they are:{_listed(lost)}\n"
            f"To keep them, {NEWEST_STATE}. If they are to go instead, take"
            " each node out of Kubernetes and etcd, and then delete them by id with the `openstack` command"
        )
    return lacking


def refuse_while_nodes_remain(things: Sequence[Thing]) -> None:
    """For a destroy, once Pulumi has deleted the servers that the state records."""
    if nodes := sorted(_nodes(things), key=_order):
        raise Failure(
            "the destroy stops, as these servers may have joined the cluster and still exist; the state has lost"
            f" them, or the provider looked in another project:{_listed(nodes)}\n"
            "Go back to the last state that has them, with `pulumi stack import`, or delete them with"
            " `openstack server delete ID`. Then run `pulumi destroy` again"
        )


def in_error(balancer: Thing, then: str) -> str:
    fix = f"run `openstack loadbalancer delete --cascade {balancer.id}`, then {then}"
    return f"the API's {balancer} is in ERROR, and takes no change; {fix}"


def _nodes(things: Sequence[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.kind == "instances" and thing.in_use]


def _order(thing: Thing) -> tuple[bool, int, str, str]:
    return thing.kind != "instances", KINDS.index(thing.kind), thing.name, thing.id


def _listed(things: Sequence[Thing]) -> str:
    return "".join(f"\n  the {thing}" for thing in things)
