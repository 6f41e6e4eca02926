"""Changes that a running cluster cannot take, refused in the preview."""

from collections.abc import Collection, Iterator

from kubewright.base.diagnosis import all_of, state_outdated
from kubewright.base.snapshot import Order
from kubewright.catalog.versions import VERSIONS
from kubewright.lifecycle.decision import Observed
from kubewright.lifecycle.settings import refuse_changes
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.spec.values import minor
from kubewright.state.prior import GENERATIONS, PriorState


def of_the_file(spec: Spec, prior: PriorState, restore: Order | None) -> Iterator[str]:
    """What is refused whatever the machines are."""
    if prior.bootstrap:
        yield from refuse_changes(prior.bootstrap.settings, immutable_settings(spec), "in a running cluster")
    if spec.local and (made := next((node.local for node in prior.nodes.values() if node.local), None)):
        before = {"local.machines": "vm" if made.virtual else "container"}
        yield from refuse_changes(before, {"local.machines": spec.local.machines}, "while machines exist")
    yield from _role_changes(spec, prior)
    yield from _etcd_skew(prior)
    if restore:  # A snapshot may need an earlier version or encryption key.
        yield from _unsafe_restore(spec, prior, restore)
        return
    if prior.bootstrap and not any(node.contact for node in prior.nodes.values()):
        yield (
            f"the stack holds {spec.name}'s keys from a backup, and no data yet; "
            "run `kubewright restore` again, or `pulumi destroy` to start anew"
        )
    yield from _version_skew(spec, prior)
    if prior.smoke_test:
        yield from rotation.skipped_steps(spec, prior.smoke_test.rotation)
        yield from rotation.early_root_drop(spec, prior.smoke_test.rotation)


def of_the_machines(
    spec: Spec, prior: PriorState, observed: Observed, replaced: Collection[str], unrecorded: Collection[str]
) -> Iterator[str]:
    """`replaced` are running nodes that get new machines. `unrecorded` ones go, and have no `leave`."""
    yield from _quorum_loss(spec, prior, replaced)
    joins = [node.join for node in prior.nodes.values() if node.join]
    # A new machine takes no pod until the controller works, which is not seen before every node has joined.
    if spec.addons.cloud_controller and joins and replaced and not any(join.provider_id for join in joins):
        yield "addons.cloud_controller: cannot be switched on while machines are replaced; do that in two runs"
    members = prior.etcd_members
    forced = sorted(set(members) & set(observed.forced))  # Pulumi replaces these at once.
    if forced and len(members) - len(forced) <= len(members) // 2:
        yield (
            f"--replace: replacing {', '.join(forced)} at once would lose etcd's data;"
            " use the pool's `replace`, which takes one member at a time"
        )
    seen = "it joined the cluster after this state was written, so nothing was changed"
    otherwise = (
        "; if neither has it, run `pulumi up` with the node in the cluster file as it was, and remove it afterwards"
    )
    if joined := [name for name in unrecorded if name in (observed.joined or ())]:
        yield str(all_of([state_outdated(name, seen, otherwise) for name in joined]))


def of_the_nodes(spec: Spec, prior: PriorState, observed: Observed, fresh: Collection[str]) -> Iterator[str]:
    """What is refused once the nodes have been asked."""
    servers = prior.controllers_and_members
    silent = [name for name in servers if name in observed.unreachable]
    if silent and silent == servers:
        if not spec.openstack:  # There the run itself may open the way, and its claim asks again.
            yield observed.unreachable[silent[0]]
            yield "No controller or etcd member answers, so nothing was changed."
        return
    wanted = {node.name for node in spec.nodes} - set(fresh)
    rotating = prior.smoke_test and rotation.positions(spec) != prior.smoke_test.rotation
    if (upgrading(spec, prior) or rotating) and (staying := [name for name in silent if name in wanted]):
        yield observed.unreachable[staying[0]]
        yield (
            f"{'rotation' if rotating else 'kubernetes.version'}: this change needs every controller and etcd member, "
            f"so nothing was changed; bring {', '.join(staying)} back, or use the pool's `replace`"
        )
    for version in sorted({record.lost_upgrade for record in observed.last_updates.values()} - {""}):
        if minor(version) > minor(spec.kubernetes.version):
            yield f"kubernetes.version: an update whose state is lost took some nodes to {version}; set it to that"


def immutable_settings(spec: Spec) -> dict[str, str]:
    """What is set once, when etcd is bootstrapped."""
    return {
        "name": spec.name,
        "the back end": spec.back_end,
        "network.pods": str(spec.network.pods),
        "network.plugin": spec.network.plugin,
        "network.services": str(spec.network.services),
        "kubernetes.cluster_domain": spec.kubernetes.cluster_domain,
        **({"network.nodes": str(spec.network.nodes)} if spec.local else {}),
    }


def _role_changes(spec: Spec, prior: PriorState) -> Iterator[str]:
    leaves = prior.leaves
    for node in spec.nodes:
        before = leaves.get(node.name)
        if before and before.role != node.role:
            yield (
                f"pools.{node.pool}.role: {node.name} is a {before.role} node; add a new pool, and then remove this one"
            )
        elif before and before.runs_etcd != node.runs_etcd:
            yield (
                f"pools: {node.name} would {'start' if node.runs_etcd else 'stop'} running etcd; "
                "etcd cannot move between the control plane and a pool of its own"
            )


def _version_skew(spec: Spec, prior: PriorState) -> Iterator[str]:
    """An upgrade that is half done must be finished before the next."""
    wanted, versions = minor(spec.kubernetes.version), sorted(prior.running_versions, key=minor)
    subject = "the pool" if spec.cluster else "the cluster"
    if versions and wanted < minor(versions[-1]):
        yield (
            f"kubernetes.version: {subject} runs {versions[-1]}, and cannot go back to an earlier minor release; "
            "set it back"
        )
    elif versions and wanted > minor(versions[0]) + 1:
        yield (
            f"kubernetes.version: {subject} runs {versions[0]}, and goes one minor release at a time; "
            f"upgrade to 1.{minor(versions[0]) + 1} first"
        )


def _quorum_loss(spec: Spec, prior: PriorState, replaced: Collection[str]) -> Iterator[str]:
    wanted, members = {node.name for node in spec.etcd_members}, prior.etcd_members
    if members and not wanted & set(members):
        yield (
            "pools: every etcd member would go at once; "
            "keep one of them until the new ones have joined, and remove it in a second `pulumi up`"
        )
    elif len(wanted) == 1 and (only := wanted & set(members) & set(replaced)):
        yield (
            f"pools: replacing {only.pop()} would lose the cluster's only copy of etcd; "
            "grow etcd to 3 members, then replace it, then shrink again"
        )
    # One can be replaced before any kubelet is upgraded. With more, a new kubelet would meet an old API server.
    if upgrading(spec, prior) and sum(node.name in replaced for node in spec.controllers) > 1:
        yield (
            "kubernetes.version: an upgrade can replace one controller, and no more; make the two changes in two runs, "
            "and take other controllers that are dead out of the cluster file"
        )


def upgrading(spec: Spec, prior: PriorState) -> bool:
    return bool(prior.running_versions - {spec.kubernetes.version})


def _etcd_skew(prior: PriorState) -> Iterator[str]:
    """etcd's version comes with kubewright's. etcd itself goes forward only, one minor release at a time."""
    wanted = VERSIONS["etcd"]
    major = wanted.split(".")[0]
    for version in sorted({prior.nodes[name].activations["etcd"].version for name in prior.etcd_members} - {""}):
        if version.split(".")[0] != major or minor(wanted) - minor(version) not in (0, 1):
            yield (
                f"etcd: the cluster runs {version}, and cannot go to this kubewright's {wanted}; use a release of "
                f"kubewright that has the same minor release of etcd as the cluster, or the next"
            )


def _unsafe_restore(spec: Spec, prior: PriorState, restore: Order) -> Iterator[str]:
    if spec.protect and prior.etcd_members:  # A cluster that is built again has no data to discard.
        yield "protect: a restore discards etcd's present data; set `protect: false` for it, and back afterwards"
    if (needed := restore["key"]) and needed not in rotation.trusted(spec.rotation.encryption_key):
        yield (
            f"rotation.encryption_key: the snapshot's Secrets need generation {needed}; "
            f"set it to {{generation: {needed}}}, and restore again"
        )
    for key in sorted(GENERATIONS.keys() - {"encryption_key"}):
        if (held := prior.generations(key)) and min(rotation.trusted(getattr(spec.rotation, key))) < min(held):
            yield (
                f"rotation.{key}: the cluster is at generation {max(held)}, and an earlier one would be made anew; "
                f"set it to {{generation: {max(held)}}}, and restore again"
            )
