"""What a run makes of the reconciler's request, under Pulumi's lock, and of the orders that the state records."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from kubewright.base.diagnosis import Diagnosis
from kubewright.lifecycle import updates
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState
from kubewright.state.reconciler import UPDATES, Reconciled, Request
from kubewright.state.records import Update

UNFINISHED = "an update that a person began is still running, or has not finished"


def awaits_a_person(prior: PriorState) -> bool:
    """Its edit may be another checkout's, and half applied. Going on would take it back."""
    return not prior.update_finished and not (prior.reconciled and prior.reconciled.run == prior.update.run)


def refusal(name: str, prior: PriorState, request: Request, digests: Mapping[str, str]) -> Diagnosis | None:
    if (request.update, request.orders) != (prior.update, prior.orders) or (request.order and awaits_a_person(prior)):
        return overtaken(name)
    if not prior.update_end or prior.update_end.digests != updates.salted(prior.secret, digests):
        return Diagnosis(
            name,
            "edit-not-applied",
            "these are not the settings that were last applied, so the reconciler does nothing",
            cause="the cluster file, a file or variable that it names, or the release of kubewright differs",
            fix="look at `kubewright plan`; then run `pulumi up`, or give the reconciler what was last applied",
        )
    return None


def overtaken(name: str) -> Diagnosis:
    seen = "the state or the cluster has changed since the reconciler looked, so nothing was done"
    return Diagnosis(name, "run-overtaken", seen, fix="nothing; the reconciler looks again")


def is_in_place(request: Request | None) -> bool:
    """Whether the run is to begin no update, whatever else is due."""
    return request is not None and not (request.order and request.order.action in UPDATES)


def with_healed_machines(spec: Spec, prior: PriorState, request: Request | None) -> Spec:
    """So a later `up` keeps them, and a change of the pool's `replace` still gives a node the next."""
    if not (counts := _replaced(prior, request)):
        return spec
    return replace(
        spec, nodes=tuple(replace(it, generation=it.generation + counts.get(it.name, 0)) for it in spec.nodes)
    )


def being_replaced(prior: PriorState) -> str | None:
    """The node of a replacement that has begun and not ended. The state may still hold its old machine's steps."""
    if not (prior.reconciled and prior.reconciled.replacing):
        return None
    node = prior.reconciled.replacing[0]
    return node if has_old_machine(prior, node) or not prior.update_finished else None


def has_old_machine(prior: PriorState, node: str) -> bool:
    state = prior.nodes.get(node)
    return bool(state and prior.reconciled and prior.reconciled.replacing == (node, state.machine_id))


def record(prior: PriorState, request: Request | None, update: Update) -> Reconciled | None:
    last = prior.reconciled
    if not (request and (order := request.order)):
        # A person's run may take over the id of an update that the nodes have not taken, and bring an edit.
        taken_over = not request and not prior.update_finished
        return msgspec.structs.replace(last, run="") if last and taken_over else last
    run = (last.run if last else "") if is_in_place(request) else update.run
    replacing = last.replacing if last and being_replaced(prior) else None
    if order.action == "replace":
        replacing = order.node, prior.nodes[order.node].machine_id or ""
    counts = _replaced(prior, request)
    return Reconciled(request.cluster_id, request.stack, order, prior.orders + 1, run, counts, replacing)


def _replaced(prior: PriorState, request: Request | None) -> dict[str, int]:
    counts = dict(prior.reconciled.replaced) if prior.reconciled else {}
    if request and (order := request.order) and order.action == "replace":
        counts[order.node] = counts.get(order.node, 0) + 1
    return counts
