"""The reconciler's memory: since when nodes are unhealthy, what it has tried, and when it may try again."""

import datetime

from msgspec.structs import replace

from kubewright.lifecycle.reconciler.seen import Health
from kubewright.state.reconciler import UPDATES, Attempt, Order, Status

FIRST_BACKOFF, LONGEST_BACKOFF, FORGOTTEN_AFTER = 600, 6 * 3600, 7 * 86400
MILD = ("repair", "restart")
LONGEST_REPORT = 300


def observed(status: Status, health: Health, outage: bool = False) -> Status:
    """A node that is healthy again starts with the mildest remedy next time."""
    faults = {name: status.unhealthy_since.get(name, health.now) for name in health.unhealthy}
    # Without the API, a worker's health is not known.
    since = faults if health.api_answers else status.unhealthy_since | faults

    def matters(key: str, attempt: Attempt) -> bool:
        action, _, node = key.partition(" ")
        cured = action in MILD and node not in since and not (node in health.nodes and health.nodes[node].cordoned)
        return not cured and health.now - attempt.ended < FORGOTTEN_AFTER

    attempts = {key: each for key, each in status.attempts.items() if matters(key, each)}
    status = replace(status, last_outage=health.now) if outage else status
    return replace(status, last_run=health.now, unhealthy_since=since, attempts=attempts)


def made(status: Status, order: Order, now: float, failure: str | None) -> Status:
    attempts = dict(status.attempts)
    if failure is None:
        finished = UPDATES if order.action in UPDATES else ()
        attempts = {key: it for key, it in attempts.items() if not (it.failures and key.split()[0] in finished)}
        attempts[order.key] = Attempt(now)
        if order.action == "finish" and order.node:
            attempts[f"replace {order.node}"] = Attempt(now)
    else:
        attempts[order.key] = Attempt(now, attempts.get(order.key, Attempt(0)).failures + 1, failure[:LONGEST_REPORT])
    since = {name: time for name, time in status.unhealthy_since.items() if failure is not None or name != order.node}
    last = f"{order.key} {'succeeded' if failure is None else 'failed'} at {clock(now)}"
    return replace(status, attempts=attempts, unhealthy_since=since, last_action=last)


def backing_off(status: Status, key: str, now: float) -> str | None:
    """Why that is not tried now, if it has failed of late."""
    if not ((attempt := status.attempts.get(key)) and attempt.failures):
        return None
    until = attempt.ended + min(FIRST_BACKOFF << (attempt.failures - 1), LONGEST_BACKOFF)
    return (
        f"`{key}` has failed, and is not tried again before {clock(until)} ({attempt.report})" if now < until else None
    )


def failed_update(status: Status, now: float, actions: tuple[str, ...] = UPDATES) -> str | None:
    keys = (key for key in status.attempts if key.split()[0] in actions)
    return next(filter(None, (backing_off(status, key, now) for key in keys)), None)


def clock(time: float) -> str:
    return f"{datetime.datetime.fromtimestamp(time, datetime.UTC):%Y-%m-%d %H:%M:%S} UTC"
