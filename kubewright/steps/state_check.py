"""Stops a destroy on existing hosts, before it cleans any, if the cluster has hosts that the state does not know."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis, all_of, state_outdated
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd
from kubewright.state.export import Export
from kubewright.state.records import OfCluster
from kubewright.steps import existing_host, inventory
from kubewright.steps.context import Context


class Args(OfCluster):
    stack: str
    disk_ids: dict[str, str]
    controllers: list[Target]
    etcd_hosts: list[Target]


def run(args: Args, context: Context) -> None:
    existing_host.announce(context, {})
    seen = _seen(args, context)
    unknown = _unknown(seen, args.disk_ids)
    if unknown:  # The arguments are those of the last `up` that finished. One that failed may have added hosts.
        with contextlib.suppress(Failure):
            prior = Export.holding(args.cluster_id, args.stack).of_cluster(args.cluster_id)
            unknown = _unknown(seen, prior.disk_ids)
    if unknown:
        raise all_of([_refusal(name) for name in unknown])


def _seen(args: Args, context: Context) -> dict[str, str | None]:
    """The disk ids of the cluster's hosts by node, as far as they can be asked. Of some, etcd knows only the name."""
    controllers, members = args.controllers, args.etcd_hosts
    asked = [*controllers, *members]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda target: existing_host.disk_id_at(target, args.cluster_id, context), asked)
    disk_ids = {it["name"]: found for it, found in zip(asked, answers, strict=True) if found and isinstance(found, str)}
    seen: dict[str, str | None] = {}
    if alive := [each for each in members if each["name"] in disk_ids]:
        with contextlib.suppress(Failure):
            seen |= dict.fromkeys(etcd.voters(alive, context.login))
    if alive := [each for each in controllers if each["name"] in disk_ids]:
        with contextlib.suppress(Failure), kubernetes.connect(alive, context.login, "", patience=0) as api:
            seen |= inventory.disk_ids(api)
    return seen | disk_ids


def _unknown(seen: dict[str, str | None], known: dict[str, str]) -> list[str]:
    return sorted(name for name, disk_id in seen.items() if name not in known or disk_id not in (None, known[name]))


def _refusal(name: str) -> Diagnosis:
    seen = "its host joined the cluster after this state was written, so no host was cleaned"
    by_hand = f"run `sudo {layout.AGENT} uninstall` on it and {inventory.by_hand(name)}"
    return state_outdated(
        name, seen, f"; if that is lost, list the host in the cluster file and run `pulumi up`, or {by_hand}"
    )
