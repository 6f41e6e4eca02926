"""Users' manifests."""

import json
from collections.abc import Collection

from kubewright.base import masking
from kubewright.remote import manifests, nodes
from kubewright.remote.api import Api
from kubewright.remote.applied import AppliedObjects
from kubewright.remote.objects import Entry
from kubewright.render.addons import own
from kubewright.state.records import AddonRemoval, InCluster, Network
from kubewright.steps.context import Context

NAME = "manifests"


class Args(InCluster):
    attempt: int
    #: For a preview: each object's digest, by its label.
    objects: dict[str, str]
    #: Of the payload with those that are not secret.
    digest: str
    network: Network = None


def run(args: Args, context: Context) -> None:
    """Applies them, deletes what has left them, and waits for their workloads."""
    hidden = iter(context.secrets.content or ())
    objects = [body or next(hidden) for body in json.loads(context.payload(args.digest))]
    with context.api(NAME) as api:
        apply(api, objects, context.instructions.lost_objects, not nodes.awaits_network(api, args.network))


def delete(args: AddonRemoval, context: Context) -> None:
    with context.api(NAME) as api:
        apply(api, [], context.instructions.lost_objects)


def apply(api: Api, objects: list[own.Object], planned: Collection[str], waits: bool = True) -> None:
    """`planned` holds the labels of the objects with data that may be deleted."""
    applied, entries = AppliedObjects(api), [Entry.of(body) for body in objects]
    applied.refuse_loss(entries, planned)
    applied.enter(entries)
    with masking.hiding(list(map(own.secret_texts, objects))):
        rollout = manifests.apply(api, NAME, objects, manifests.USERS_MANAGER)
        applied.prune(entries, planned)
        if waits:
            rollout.wait(manifests.WAIT_SECONDS)
