"""Keeps account of existing hosts that go, so that none is forgotten while it holds the cluster's keys."""

from collections.abc import Mapping
from typing import Any

import pulumi

from kubewright.components.gather import gather
from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.remote import removed
from kubewright.remote.ssh_config import Target
from kubewright.state.memory import Memory


def record(
    ctx: Context,
    ids: Mapping[str, pulumi.Output[str]],
    targets: Mapping[str, pulumi.Output[Target]],
    login: Mapping[str, Any],
    opts: pulumi.ResourceOptions,
) -> pulumi.Resource:
    """Every host's `machine` depends on this. `ids` and `targets` are those of the cluster file, by node."""
    if ctx.memory.cluster_id and not pulumi.runtime.is_dry_run():
        removed.announce(ctx.memory.cluster_id, {})  # A host that an earlier run was to remove may be staying.
    arguments = gather([ids, targets], lambda both: _arguments(ctx.memory, *both))
    return local_step(
        ctx.name(removed.RECORD),
        gather([arguments, ctx.cluster_id], lambda both: {**both[0], "owner": both[1]}),
        opts,
        run="removed_hosts",
        on_delete="removed_hosts_delete",
        remembers=True,
        warns=True,
        secrets=login,
    )


def _arguments(memory: Memory, ids: Mapping[str, str], targets: Mapping[str, Target]) -> dict[str, Any]:
    admitted, waiting = removed.admitted(memory), removed.recorded(memory)
    staying = {name for name in admitted if removed.machine_id(memory, name) == ids.get(name)}
    leaving = {name: host for name, host in admitted.items() if name not in staying}
    before = memory.arguments(removed.RECORD) or {
        "attempt": 0,
        **{key: [] for key in ("leaving", "retried", "arriving", "replaced")},
    }
    if not leaving and not waiting:
        return before
    bastion = next(iter(targets.values()))["bastion"]

    def reached_today(host: removed.Host) -> removed.Host:
        return {**host, "target": {**host["target"], "bastion": bastion}}

    # A host that has a `machine` is a node again, or has yet to leave.
    retried = [host for host in waiting if not any(_same_disk(host, each) for each in admitted.values())]
    return {
        "attempt": before["attempt"] + 1,
        "leaving": [reached_today(host) for host in leaving.values()],
        "retried": [reached_today(host) for host in retried],
        "arriving": [target for name, target in targets.items() if name not in staying],
        # The marks of those that this run, or one that failed, set out to replace.
        "replaced": [
            host["mark"]
            for name, host in leaving.items()
            if host["mark"] and (name in ids or host["mark"] in before["replaced"])
        ],
    }


def _same_disk(one: removed.Host, other: removed.Host) -> bool:
    same_mark = one["mark"] is not None and one["mark"] == other["mark"]
    return same_mark or removed.same_host(one["target"], other["target"])
