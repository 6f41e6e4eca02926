"""Keeps account of existing hosts that go, so that none is forgotten while it holds the cluster's keys."""

from collections.abc import Mapping
from typing import Any

import pulumi

from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.remote import removed
from kubewright.remote.ssh_config import Target


def record(
    ctx: Context,
    staying: frozenset[str],
    targets: Mapping[str, pulumi.Output[Target]],
    login: Mapping[str, Any],
    opts: pulumi.ResourceOptions,
) -> pulumi.Resource:
    """Every host's `machine` depends on this. `staying` are the nodes that keep the host that they have."""
    memory = ctx.memory
    admitted, waiting = removed.admitted(memory), removed.recorded(memory)
    leaving = [host for name, host in admitted.items() if name not in staying]
    arguments = memory.arguments(removed.RECORD) or {"attempt": 0, "leaving": [], "retried": [], "arriving": []}
    if leaving or waiting:
        # A host that has a `machine` is a node again, or has yet to leave.
        retried = [host for host in waiting if not any(_same_disk(host, each) for each in admitted.values())]
        bastion = next(iter(targets.values())).apply(lambda target: target["bastion"])

        def reached_today(host: removed.Host) -> dict[str, Any]:
            return {**host, "target": {**host["target"], "bastion": bastion}}

        arguments = {
            "attempt": arguments["attempt"] + 1,
            "leaving": [reached_today(host) for host in leaving],
            "retried": [reached_today(host) for host in retried],
            "arriving": [target for name, target in targets.items() if name not in staying],
        }
    return local_step(
        ctx.name(removed.RECORD),
        {**arguments, "owner": ctx.cluster_id},
        opts,
        run="removed_hosts",
        on_delete="removed_hosts_delete",
        remembers=True,
        warns=True,
        secrets=login,
    )


def _same_disk(one: removed.Host, other: removed.Host) -> bool:
    return removed.same_host(one["target"], other["target"]) or (
        one["mark"] is not None and one["mark"] == other["mark"]
    )
