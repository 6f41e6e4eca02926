"""Asks the hosts that this run removes, cleans those that earlier runs could not, and lists the rest."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.state.records import NotCleaned, RemovedHost, RemovedHosts
from kubewright.steps.context import Context
from kubewright.steps.existing_host import Announcement, announce, clean, disk_id_at, not_cleaned, outdated, reason_of

EFFECT = "hosts that were removed are cleaned if they answer"
AT_ONCE = 8


def run(args: RemovedHosts, context: Context) -> NotCleaned:
    if (before := context.last_result(NotCleaned)) and before.attempt == args.attempt:  # Only the login has changed.
        return before
    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = list(pool.map(lambda host: _find(host, args, context), args.leaving))
    answering = [(host, *seen) for host, seen in zip(args.leaving, found, strict=True) if not isinstance(seen, Failure)]
    announced = {at["name"]: Announcement(at, host.disk_id) for host, at, _ in answering}
    announce(context, announced)
    for host, at, disk_id in answering:
        if disk_id and host.disk_id not in (None, disk_id):
            raise outdated(at["name"])
    silent, succeeded = _failed(args.leaving, found), {target["name"] for target in args.arriving}
    unsure = [
        replace(host, reason="its replacement was broken off")
        for host, at, disk_id in answering
        if disk_id in args.replaced and at["name"] not in succeeded
    ]
    left = _retry(args.retried, args, context) + silent + unsure
    announce(context, announced | {it.target["name"]: Announcement(it.target, it.disk_id, True) for it in silent})
    for host in left:
        notice(str(not_cleaned(host)))
    return NotCleaned(args.attempt, left)


def delete(args: RemovedHosts, context: Context) -> None:
    """Keeps a destroy from the CAs while a host that was removed earlier is not cleaned."""
    before = context.last_result(NotCleaned)
    if left := _retry(before.not_cleaned if before else (), RemovedHosts(args.cluster_id), context):
        raise Failure("\n".join(str(not_cleaned(host)) for host in left))


def _retry(hosts: Sequence[RemovedHost], args: RemovedHosts, context: Context) -> list[RemovedHost]:
    """Returns those that are still not cleaned. One that has been installed again was cleaned before that."""

    def attempt(host: RemovedHost) -> Failure | None:
        if isinstance(seen := _find(host, args, context), Failure):
            return seen
        try:
            with context.shell(seen[0]) as shell:
                clean(shell.connect(), args.cluster_id, host.disk_id)
        except Failure as failure:
            return failure
        return None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return _failed(hosts, pool.map(attempt, hosts))


def _failed(hosts: Sequence[RemovedHost], results: Iterable[object]) -> list[RemovedHost]:
    pairs = zip(hosts, results, strict=True)
    return [replace(host, reason=reason_of(result)) for host, result in pairs if isinstance(result, Failure)]


def _find(host: RemovedHost, args: RemovedHosts, context: Context) -> tuple[Target, str] | Failure:
    """Where the host answers, and its disk id. The cluster file may list it again, at another address."""
    old = host.target
    if not isinstance(found := disk_id_at(old, args.cluster_id, context), Failure):
        return old, found
    for new in args.arriving:
        moved: Target = {**new, "name": old["name"]}
        may_be_it = moved != old and new["host_key"] == old["host_key"]
        # Copies of one image can share a key, so only the disk id shows that this is the same host.
        if may_be_it and host.disk_id and disk_id_at(moved, args.cluster_id, context) == host.disk_id:
            return moved, host.disk_id
    return found
