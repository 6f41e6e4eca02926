"""The mildest remedy that an unhealthy node has not had yet, and the reasons to stop."""

from collections.abc import Iterator

import msgspec

from kubewright.lifecycle.reconciler import attempts, requests
from kubewright.lifecycle.reconciler.seen import EXEMPT, Health, Plan
from kubewright.spec.maintenance import Heal
from kubewright.state.prior import PriorState
from kubewright.state.reconciler import Action, Order, Status

#: Of a pool. With more, and more than one node, the fault is unlikely to be in the machines.
MOST_UNHEALTHY = 0.4
#: For so long nothing is replaced after a new machine has failed at once.
AFTER_A_BAD_MACHINE = 3600


def settings_of(prior: PriorState, node: str) -> Heal | None:
    """As last applied."""
    recorded = prior.settings.get("pools", {}).get(prior.nodes[node].pool, {}).get("heal")
    return None if recorded is None else msgspec.convert(recorded, Heal)


def add(plan: Plan, prior: PriorState, health: Health, status: Status) -> None:
    def urgency(name: str) -> tuple[bool, bool]:
        """A machine that is off may be what the others lack for a quorum."""
        return health.nodes[name].power != "off", prior.nodes[name].is_worker

    outage = next(of_an_outage(prior, health), None)
    for name in sorted({*health.unhealthy} - {requests.being_replaced(prior)}, key=lambda it: (urgency(it), it)):
        node, heal = health.nodes[name], settings_of(prior, name)
        since = node.since or status.unhealthy_since.get(name, health.now)
        if not outage and node.power != "off":  # Nodes come back from one at their own pace.
            since = max(since, status.last_outage)
        if not heal or node.exempt:
            why = f"it has the annotation {EXEMPT}" if heal else "its pool has no `heal`"
            plan.waiting.append(f"{name} is left alone, though {node.fault}: {why}")
        elif health.now < since + heal.after_seconds:
            due = attempts.clock(since + heal.after_seconds)
            plan.waiting.append(f"{name} has until {due} to recover by itself, as {node.fault}")
        elif action := _mild_remedy(prior, health, status, name):
            plan.orders.append(Order(action, node.fault, name))
        elif why_not := next(_against_replacing(prior, health, status, name, heal), None):
            plan.held.append(f"{name} is not replaced, though {node.fault}: {why_not}")
        else:
            plan.orders.append(Order("replace", f"{node.fault}, and no milder remedy is left", name))


def _mild_remedy(prior: PriorState, health: Health, status: Status, name: str) -> Action | None:
    node = health.nodes[name]
    # Its pods may well be serving, so a machine that runs is restarted only where it could be replaced too.
    may_stop = (node.answers or node.power) and not next(against_stopping(prior, health, name), None)
    possible: dict[Action, object] = {
        "repair": node.answers and node.power in (None, "on"),
        "restart": node.power == "off" or (node.power != "gone" and may_stop),
    }
    untried = (action for action in possible if not attempts.backing_off(status, f"{action} {name}", health.now))
    return next((action for action in untried if possible[action]), None)


def of_an_outage(prior: PriorState, health: Health) -> Iterator[str]:
    """The signs that the fault is not in one machine."""
    if not health.api_answers:
        yield "the API does not answer, so a dead node cannot be told from a lost connection"
    servers = {each: health.nodes[each] for each in prior.controllers_and_members if each in health.nodes}
    if silent := [each for each, node in servers.items() if not (node.answers or node.fault)]:
        yield f"{silent[0]} serves and takes no login, so a dead node cannot be told from a lost connection"
    for pool in sorted({prior.nodes[each].pool for each in health.unhealthy}):
        size = sum(prior.nodes[each].pool == pool for each in health.nodes)
        count = sum(prior.nodes[each].pool == pool for each in health.unhealthy)
        if count > 1 and count > size * MOST_UNHEALTHY:
            yield f"{count} of the {size} nodes of the pool {pool} are unhealthy, which is over {MOST_UNHEALTHY:.0%}"


def against_stopping(prior: PriorState, health: Health, name: str) -> Iterator[str]:
    yield from of_an_outage(prior, health)
    others = sum(node.votes for each, node in health.nodes.items() if each != name)
    if name in prior.etcd_members and others <= len(prior.etcd_members) // 2:
        yield "the other members of etcd have no quorum without it"


def against_giving_up(prior: PriorState, health: Health, name: str) -> Iterator[str]:
    """What keeps its machine. The step that switches that off asks again."""
    node, heal = health.nodes[name], settings_of(prior, name)
    yield from against_stopping(prior, health, name)
    if node.exempt:
        yield f"it has the annotation {EXEMPT}"
    if prior.nodes[name].host:
        yield "it is an existing host, so bring it back, or take it out of the cluster file"
    if not node.power:
        yield "the back end does not say that its machine is simply on or off"
    if node.volumes and not (heal and heal.discard_local_volumes):
        yield f"its disk has the volumes {', '.join(node.volumes)}, and its pool has no `heal.discard_local_volumes`"
    if node.dependents:
        yield f"Pulumi may replace your {', '.join(node.dependents)} with it, so use the pool's `replace`"


def _against_replacing(prior: PriorState, health: Health, status: Status, name: str, heal: Heal) -> Iterator[str]:
    yield from against_giving_up(prior, health, name)
    if failed := attempts.failed_update(status, health.now, ("replace", "finish")):
        yield failed
    if not prior.update_finished or requests.being_replaced(prior):
        yield "the last update has to be finished first"
    for other in health.unhealthy:
        last, seen = status.attempts.get(f"replace {other}"), health.nodes[other]
        if last and not last.failures and health.now < (until := last.ended + AFTER_A_BAD_MACHINE):
            lasted = (seen.since or status.unhealthy_since.get(other, health.now)) - last.ended
            if lasted < (settings_of(prior, other) or heal).after_seconds:
                yield f"the new machine of {other} has failed at once, so none is made before {attempts.clock(until)}"
