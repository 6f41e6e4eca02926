"""The one decision: what a run does, in which order and with which effects, or why it must not.

The program builds its graph from it, the steps carry out its instructions, and `plan` prints its effects. Pulumi's
flags can run a step out of order, so a step that can lose data still checks the live cluster first.
"""

import graphlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from kubewright.base.errors import Failure
from kubewright.lifecycle import (
    addons,
    adoption,
    checkpoints,
    effects,
    guards,
    machines,
    order,
    pool_stacks,
    reasons,
    restarts,
    updates,
)
from kubewright.lifecycle.decision import OF_NODES, Action, Decision, Effects, Machines, Observed, Refusal
from kubewright.lifecycle.instructions import Instructions, Removal
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.lifecycle.reconciler import requests
from kubewright.lifecycle.settings import Setting, differences, located
from kubewright.spec import rotation, values
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node
from kubewright.state.prior import PriorState
from kubewright.state.records import InProject, Leftover, Leftovers, Update


def decide(spec: Spec, prior: PriorState, observed: Observed) -> Decision | Refusal:
    """It reads and changes nothing. Call it again when more has been observed: the machines stay as decided."""
    restore, request = observed.restore, observed.request
    if (cluster := observed.cluster) and (foreign := [*pool_stacks.of_the_pool(spec, prior, cluster)]):
        return Refusal(foreign)
    if outdated := updates.outdated(spec.name, prior.update, observed.last_updates):
        return Refusal([str(outdated)])
    if request and (unwanted := requests.refusal(spec.name, prior, request, observed.digests)):
        return Refusal([str(unwanted)])
    if refused := [*adoption.refusals(spec, prior, restore)] or [*guards.of_the_file(spec, prior, restore)]:
        return Refusal(refused)
    if observed.problems:
        return Refusal(observed.problems)
    try:
        decided = machines.of(spec, prior, observed)
    except Failure as failure:
        return Refusal([str(failure)])
    if not restore and (refused := [*adoption.of_the_machines(spec, prior, decided, observed.unreachable)]):
        return Refusal(refused)
    if cluster and (refused := [*pool_stacks.outside_its_range(spec, cluster.published, decided)]):
        return Refusal(refused)
    if not restore and (refused := [*pool_stacks.of_the_cluster(spec, prior, decided, observed.pool_stacks or {})]):
        return Refusal(refused)
    # A restore builds the control plane anew, all at once.
    rolling = {node.name for node in spec.nodes if node.role == "worker" or not restore}
    done = {
        (name, order.STEPS[group]) for name, node in prior.nodes.items() for group in node.active if name in rolling
    }
    replaced = {name for name, _ in done} & decided.fresh
    staying = {node.name for node in spec.nodes} - decided.fresh
    unrecorded = sorted(
        name
        for name, node in prior.nodes.items()
        if node.machine_id and not node.leave and name not in staying and name != bastion_name(spec)
    )
    if not restore and (refused := [*guards.of_the_machines(spec, prior, observed, replaced, unrecorded)]):
        return Refusal(refused)

    serves = prior.api_served and not restore
    if serves and (refused := [*guards.of_the_nodes(spec, prior, observed, decided.fresh)]):
        return Refusal(refused)
    # The program cannot tell whether `--refresh` gives these new servers, on which every step must run.
    gone = decided.cloud.gone if decided.cloud and not request else ()
    unreachable = _left_as_they_are(spec, prior, observed, staying - {*gone}) if serves else {}
    bootstrap = None if restore else prior.bootstrap
    adopted = adoption.adopted(spec, prior, decided)
    # These serve already, with kubeadm's programs, so they take turns from the start.
    running = {(node.name, kind) for node in spec.nodes if node.name in adopted for kind in order.kinds_of(node)}
    found = effects.of_nodes(spec, prior, decided, observed, adopted)
    settings = located(differences(prior.settings, observed.settings), spec.origins) if prior.settings else None
    chained: bool | None = bool(prior.api_served or done or running)
    if chained and not (prior.chained or restore or running) and _spares_its_nodes(spec, prior, decided, settings):
        changes_one = any(effect.action in ("changed", "replaced") for effect, _ in found.values())
        chained = None if observed.staged is None else changes_one
    initial = _initial_members(prior) if bootstrap else [] if spec.adopt else [n.name for n in spec.nodes]
    broken = {name for name, node in prior.nodes.items() if restarts.half_replaced(node)} | {*observed.broken}
    in_turn = () if chained is False else done | running
    waits = order.waits(spec, in_turn, initial, replaced, guards.upgrading(spec, prior), broken, adopted)
    steps = list(graphlib.TopologicalSorter(waits).static_order())
    actions = [
        Action(name, found[name][0], reasons.of_node(spec, prior, decided, settings or (), name, *found[name]))
        for name in _in_order(steps, found)
    ]
    deleted = addons.deleted_objects(spec, prior, observed.objects)
    losses = [*effects.losses(prior, actions, decided), *addons.losses(spec, prior, deleted)]
    leftovers, changed = _leftovers(spec, prior, decided), updates.changed_since_finished(prior, observed.digests)
    reached = _reached(spec, prior, decided, settings, OF_NODES in changed or observed.renewal)
    removes = prior.nodes.keys() - staying - {bastion_name(spec)} or leftovers != prior.leftovers
    cleans = decided.removed_hosts not in (None, prior.removed_hosts)
    changes = bool(changed or reached or decided.fresh or removes or cleans or restore)
    begins = changes and not requests.is_in_place(request)
    update = updates.following(prior, observed.run) if begins else Update(prior.update.serial, prior.update.run)
    token = bootstrap.cluster_token if bootstrap else restore["cluster_token"] if restore else None
    lost_objects = addons.with_data(deleted.get(addons.MANIFESTS))
    return Decision(
        effects=Effects(
            spec.name,
            actions,
            [loss for loss in losses if loss.names],
            settings,
            deleted,
            dict(sorted(decided.cloud.quota.items())) if decided.cloud else {},
            starts_enforcing_policies=bool(prior.smoke_test and prior.smoke_test.policy == "ignored"),
        ),
        machines=decided,
        update=update,
        begins_update=begins,
        reached=reached,
        unreachable=unreachable,
        replaced=[name for name, kind in steps if kind == "machine" and name in replaced],
        order=waits,
        chained=chained,
        instructions=_instructions(spec, prior, actions, lost_objects, adopted, checked=begins or bool(cluster)),
        unrecorded=unrecorded if prior.api_served and prior.endpoints and not restore else (),
        bootstrap=bootstrap,
        cluster_token=cluster.published.cluster_token if cluster else token,
        leaving=dict(_leaving(spec, prior, replaced)),
        rounds={name: restarts.rounds(node) for name, node in prior.nodes.items()},
        attempts=addons.attempts(prior),
        leftovers=leftovers,
        first_login_key=_first_login_key(spec, prior),
        encryption_generation=max({spec.rotation.encryption_key.generation, *prior.generations("encryption_key")}),
        secrets_provider=_secrets_provider(prior, observed.secrets_provider),
        reconciled=requests.record(prior, request, update),
        imported=bool(spec.adopt or prior.imported),
        adopted=adopted,
    )


def decided(spec: Spec, prior: PriorState, observed: Observed) -> Decision:
    """As `decide`, and raises a refusal."""
    if isinstance(decision := decide(spec, prior, observed), Refusal):
        raise Failure(str(decision))
    return decision


def destroy(name: str, prior: PriorState) -> Effects:
    """The effects of a destroy, for which Pulumi runs no program. `name` serves if the state has none."""
    name = prior.name or name
    actions = [
        Action(node, effects.of_removal(name, node, state, bool(prior.published)), [])
        for node, state in prior.nodes.items()
    ]
    losses = [*effects.losses_of_destroy(name, prior), *effects.lost_disks(prior, actions)]
    return Effects(name, actions, [loss for loss in losses if loss.names])


def _spares_its_nodes(spec: Spec, prior: PriorState, decided: Machines, settings: Sequence[Setting] | None) -> bool:
    """Whether, by its settings, the run at most adds or removes workers."""
    new_workers = {node.name for node in spec.nodes if node.role == "worker"} - prior.nodes.keys()
    return (
        settings is not None
        and new_workers.issuperset(decided.fresh)
        and not _reached(spec, prior, decided, settings, all_of_them=False)
    )


def _reached(
    spec: Spec, prior: PriorState, decided: Machines, settings: Sequence[Setting] | None, all_of_them: bool
) -> set[str]:
    def is_reached(node: Node) -> bool:
        target = decided.targets.get(node.name)
        moved = target is not None and target != prior.nodes[node.name].target
        return all_of_them or moved or reasons.reaches(spec, prior, settings or (), node)

    return {node.name for node in spec.nodes if node.name not in decided.fresh and is_reached(node)}


def _left_as_they_are(spec: Spec, prior: PriorState, observed: Observed, staying: Collection[str]) -> dict[str, str]:
    """A controller or etcd member that is half built is not among them: the others would wait for it."""
    if all(name in observed.unreachable for name in prior.controllers_and_members or prior.leaves):
        return {}  # Then it is the way there that is closed.

    def may_wait(node: Node) -> bool:
        state = prior.nodes[node.name]
        built = len(state.active) == len(order.kinds_of(node)) and not restarts.half_replaced(state)
        return state.contacted_id == state.machine_id and (node.role == "worker" or built)

    # One that takes a login and is not Ready would fail the smoke test, and so keep every other from being healed.
    unhealthy = observed.request.unhealthy if observed.request else ()
    reports = {**dict.fromkeys(unhealthy, "it is unhealthy"), **observed.unreachable}
    silent = (node for node in spec.nodes if node.name in staying and node.name in reports)
    return {node.name: reports[node.name] for node in silent if may_wait(node)}


def _initial_members(prior: PriorState) -> list[str]:
    """Those that may still bootstrap. One whose machine was replaced joins like anyone else."""
    assert prior.bootstrap
    disks = prior.disk_ids
    return [name for name, member in prior.bootstrap.initial_members.items() if disks.get(name) == member.disk_id]


def _in_order(steps: Sequence[order.Step], nodes: Collection[str]) -> list[str]:
    """By each node's last step. The bastion has none and comes first, and nodes that go come last."""
    position = {name: index for index, (name, _) in enumerate(steps)}
    return sorted(nodes, key=lambda name: position.get(name, -1 if name.endswith("-bastion") else len(steps)))


def _instructions(
    spec: Spec,
    prior: PriorState,
    actions: Sequence[Action],
    lost_objects: list[str],
    adopted: Collection[str],
    checked: bool,
) -> Instructions:
    seconds = {node.name: spec.pools[node.pool].drain_seconds for node in spec.nodes}
    pools = {name: reasons.place(spec, prior, name)[0] for name in prior.leaves}
    # A percentage is of the pool that they leave.
    sizes, removals = Counter(pools.values()), {}
    for name, leave in prior.leaves.items():
        pool_name = pools[name]
        pool, earlier = spec.pools.get(pool_name), prior.settings.get("pools", {}).get(pool_name, {})
        amount = pool.max_unavailable if pool else earlier.get("max_unavailable", 1)
        at_once = values.nodes_of(amount, sizes[pool_name])
        group = (f"pool-{pool_name}", at_once) if leave.role == "worker" else ("control", 1)
        removals[name] = Removal(*group, pool.drain_seconds if pool else leave.drain_seconds)
    changed = {action.node: action.effect for action in actions if action.effect.action == "changed"}
    kept = [node for node in spec.nodes if node.name in changed]
    return Instructions(
        nodes=list(seconds),
        etcd_members=[node.name for node in spec.etcd_members],
        removals=removals,
        upgrades={node.name: seconds[node.name] for node in kept if effects.drains_to_restart(spec, prior, node)},
        reboots={name: seconds[name] if each.drained else None for name, each in changed.items() if each.rebooted},
        lost_objects=lost_objects,
        checkpoints={node.name: files for node in kept if (files := checkpoints.stale(spec, prior, node))},
        pool_stacks=tuple(map(spec.node_prefix, spec.pool_stacks)),
        adopted={name: seconds[name] if effects.can_drain(spec) else None for name in adopted} if spec.adopt else None,
        unchecked=None if checked else prior.update,
    )


def _leaving(spec: Spec, prior: PriorState, replaced: Collection[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """A member that has joined keeps its list, so that no step reruns."""
    wanted = {node.name for node in spec.nodes}
    today = sorted(leave.address for name, leave in prior.leaves.items() if leave.runs_etcd and name not in wanted)
    for node in spec.etcd_members:
        joined = node.name in prior.etcd_members and node.name not in replaced
        membership = prior.nodes[node.name].activations["etcd"].etcd if joined else None
        yield node.name, membership.leaving if membership else today


def _leftovers(spec: Spec, prior: PriorState, decided: Machines) -> Leftovers | None:
    """The last list is kept, so that the run after a deletion changes nothing."""
    if not (decided.leftovers and prior.cluster_id):
        return prior.leftovers
    listed = [Leftover(*each) for each in decided.leftovers.items()]
    if not (cloud := decided.cloud):
        return Leftovers(prior.cluster_id, listed, site=spec.name)
    return Leftovers(
        prior.cluster_id, listed, project=InProject(prior.cluster_id, spec.name, *cloud.place, cloud.unused)
    )


def _first_login_key(spec: Spec, prior: PriorState) -> str:
    """It opens a new machine until first contact, so it is rotated too, once no machine is waiting for it."""
    waiting = any(
        it.machine_id and ("files" not in it.staged or restarts.half_replaced(it)) for it in prior.nodes.values()
    )
    return (waiting and prior.first_login_key) or rotation.named(
        "first-login-key", rotation.signer(spec.rotation.ssh_key)
    )


def _secrets_provider(prior: PriorState, today: str | None) -> str:
    """What the step had before, unless it stored the keys under another. A new stack has none to read yet."""
    if not (prior.stored_state and prior.stored_under):
        return ""
    return today if today and today != prior.stored_under else prior.stored_state.secrets_provider
