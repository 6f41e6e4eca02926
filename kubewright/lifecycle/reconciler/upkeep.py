"""Renewals, reboots, defragmentation and the test of a backup: which are due, and which may begin now."""

from collections.abc import Iterator

import msgspec

from kubewright.lifecycle import updates
from kubewright.lifecycle.reconciler import attempts
from kubewright.lifecycle.reconciler.seen import Database, Health, Needs, Plan
from kubewright.spec.maintenance import Maintenance
from kubewright.state.prior import PriorState
from kubewright.state.reconciler import Order, Status

BACKUP_TEST_SECONDS = 86400
WORTH_DEFRAGMENTING = 100 << 20
#: With this share of their time for renewal left, certificates no longer wait for the window.
URGENT = 0.5


def add(plan: Plan, prior: PriorState, health: Health, needs: Needs, status: Status) -> None:
    settings, now = msgspec.convert(prior.settings.get("maintenance", {}), Maintenance), health.now
    is_open = not settings.window or settings.window.is_open(now)
    for order, urgent in _due(prior, health, needs, status, settings):
        what = f"`{order.key}` is due, as {order.reason}"
        if not (is_open or urgent):
            plan.waiting.append(f"{what}, and waits for the maintenance window")
        elif why_not := attempts.backing_off(status, order.key, now) or _against(
            order, prior, health, settings, urgent
        ):
            plan.held.append(f"{what}, but {why_not}")
        else:
            plan.orders.append(order)


def _due(
    prior: PriorState, health: Health, needs: Needs, status: Status, settings: Maintenance
) -> Iterator[tuple[Order, bool]]:
    """Each with whether it is urgent."""
    if any(each.full for each in needs.databases):
        yield Order("defrag", "etcd is full and takes no writes"), True
    elif wasteful := next(filter(_is_fragmented, needs.databases), None):
        sizes = f"{wasteful.bytes_in_use >> 20} of its {wasteful.bytes >> 20} MiB"
        yield Order("defrag", f"a database of etcd uses only {sizes}"), False
    for name, node in health.nodes.items():
        if node.cordoned and not (node.fault or node.exempt):
            yield Order("repair", "a reboot that was broken off has left it cordoned", name), True
    if updates.renewal_is_due(prior, health.now):
        urgent = updates.renewal_is_due(prior, health.now, URGENT)
        yield Order("renew", "certificates are in the last third of their life"), urgent
    missed = (name for name in prior.left_as_they_were if name in health.nodes)
    if back := [name for name in missed if health.nodes[name].answers and not health.nodes[name].fault]:
        yield Order("finish", f"the last update left out {', '.join(back)}"), False
    for name in sorted(needs.reboots, key=lambda it: (prior.nodes[it].is_worker, it)) if settings.reboots else ():
        if not health.nodes[name].exempt:
            yield Order("reboot", "its system asks for one", name), False
    last = status.attempts.get("test-backup")
    if prior.etcd_members and (not last or last.failures or health.now - last.ended > BACKUP_TEST_SECONDS):
        yield Order("test-backup", "no backup has been restored for a day"), False


def _is_fragmented(database: Database) -> bool:
    unused = database.bytes - database.bytes_in_use
    return unused >= max(database.bytes / 2, min(WORTH_DEFRAGMENTING, database.quota_bytes / 10))


def _against(order: Order, prior: PriorState, health: Health, settings: Maintenance, urgent: bool) -> str | None:
    if order.action in ("reboot", "defrag") and not urgent:
        if health.unhealthy:
            return f"{health.unhealthy[0]} is unhealthy"
        controllers = [each for each in prior.endpoints if each["controller"]]
        only = [[each["target"]["name"] for each in controllers], prior.etcd_members]
        if order.action == "reboot" and not settings.window and [order.node] in only:
            return "the API would be away, which needs a `maintenance.window`"
    return None
