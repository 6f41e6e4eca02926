"""One pass's plan: healing first, then an update that was broken off, then upkeep."""

from kubewright.lifecycle import updates
from kubewright.lifecycle.reconciler import attempts, healing, requests, upkeep
from kubewright.lifecycle.reconciler.seen import Health, Needs, Plan
from kubewright.state.prior import PriorState
from kubewright.state.reconciler import Order, Status


def plan(prior: PriorState, health: Health, needs: Needs, status: Status) -> Plan:
    if outdated := updates.outdated(prior.name or "", prior.update, health.last_updates):
        return Plan(held=[f"nothing is done, since {outdated.cause}; {outdated.fix}"])
    if requests.awaits_a_person(prior):
        return Plan(held=[f"nothing is done, since {requests.UNFINISHED}; finish it with `pulumi up`"])
    found = Plan()
    healing.add(found, prior, health, status)
    node = requests.being_replaced(prior) or ""
    reasons = [attempts.failed_update(status, health.now)]
    if node in health.nodes and requests.has_old_machine(prior, node):
        reasons += healing.against_giving_up(prior, health, node)
    if not health.api_answers:
        found.held.append("the API does not answer; run `kubewright doctor`")
    elif prior.update_finished and not node:
        upkeep.add(found, prior, health, needs, status)
    elif why_not := next(filter(None, reasons), None):
        found.held.append(f"the reconciler's last update is not finished: {why_not}")
    else:
        found.orders.append(Order("finish", "the reconciler's last update did not finish", node))
    return found
