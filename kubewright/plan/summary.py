"""From a preview to a report."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kubewright.plan import nodes, quota
from kubewright.plan.cluster import ADDON, ClusterChanges, split
from kubewright.plan.preview import Change, Preview
from kubewright.plan.report import Addon, Certificates, ClusterPlan, Loss, Nodes, Report, Resources, Result
from kubewright.plan.settings import differences
from kubewright.spec import deletions
from kubewright.spec.resolve import natural

DONE = {"create": "created", "update": "changed", "replace": "replaced", "delete": "removed"}
GOING = ("replace", "delete")
#: Steps of the whole cluster that a reviewer needs to know of, and the actions on which they run.
STEPS = {
    "upgrade-snapshot": ("etcd is saved to a snapshot first", ("update",)),
    "removed-hosts": ("hosts that were removed are cleaned if they answer", ("update",)),
    "rbac": ("kubewright's own roles are applied", ("update",)),
    "dns": ("cluster DNS is applied", ("update",)),
    "cloud-config": ("the cloud's settings and credential are stored in the cluster", ("create", "update")),
    "reencrypt": ("every Secret is encrypted anew", ("create", "update")),
    "proof": ("the cluster is tested at the end", ("create", "update")),
}


def summarise(preview: Preview, flavors: quota.FlavorSource = quota.from_the_cloud) -> Report:
    clusters, rest = split(preview.changes)
    warnings = list(preview.warnings)
    plans, losses = [], list[Loss]()
    for cluster in clusters:
        if all(each.action == "same" for each in cluster.changes.values()):
            continue
        plan = ClusterPlan(
            cluster.component.name,
            cluster.name,
            "destroyed" if cluster.destroyed else "created" if cluster.created else "changed",
            cluster.settings,
            nodes.grouped(cluster),
            _certificates(cluster),
            list(_addons(cluster)),
            _by_kind(
                {name: each for name, each in cluster.changes.items() if each.type.startswith("openstack:")}.items()
            ),
            quota.needed(cluster, flavors, warnings.append),
            [said for name, (said, actions) in STEPS.items() if cluster[name].action in actions],
        )
        plans.append(plan)
        losses += _losses(cluster, plan.nodes)
    # Nothing tells whether a resource of the user's own holds data.
    losses.append(Loss("resource", sorted(each.name for each in rest if each.action in GOING)))
    losses = [loss for loss in losses if loss.names]
    changed = any(each.action != "same" for each in preview.changes)
    result: Result = "destructive" if losses else "change" if changed else "no-change"
    return Report(result, [], losses, warnings, plans, _by_kind((each.name, each) for each in rest))


def _losses(cluster: ClusterChanges, groups: Sequence[Nodes]) -> Iterator[Loss]:
    gone = [each for each in groups if each.effect.action in ("removed", "replaced") and each.effect.role != "bastion"]
    going = [name for each in gone for name in each.names]
    members = {node for node in cluster.machines if cluster[f"{node}/etcd"].before}
    if cluster.destroyed:
        yield Loss("cluster", [cluster.name])
        if cluster["settings"].old.get("ttl") and cluster["settings"].old.get("openstack"):
            yield Loss("volumes", [cluster.name])
    elif members and members <= set(going):
        yield Loss("etcd", [cluster.name])
    else:
        yield Loss("etcd-member", [node for node in going if node in members])
    # Only a host that exists already is handed over with a target.
    hosts = {node for node in going if "target" in cluster[f"{node}/machine"].old}
    yield Loss("disk", [node for node in going if node not in hosts])
    servers = {node: cluster[f"{node}/server"].before.get("inputs", {}) for node in going}
    yield Loss("boot-volume", [node for node, inputs in servers.items() if inputs.get("blockDevices")])
    record = cluster["removed-hosts"]
    retried = [each["target"]["name"] for each in record.new.get("retried", ())] if record.action == "update" else []
    yield Loss("host", list(dict.fromkeys([*(node for node in going if node in hosts), *retried])))
    if cluster["leftovers"].action in ("create", "update"):
        yield Loss("leftover", [each["what"] for each in cluster["leftovers"].new["delete"]])
    if not cluster.destroyed:
        if any(cluster[f"api/{part}"].action in GOING for part in ("floating-ip", "load-balancer", "port")):
            yield Loss("address", [cluster.name])
        addons = list(_addons(cluster))
        yield Loss("addon", [addon.name for addon in addons if addon.action in ("removed", "replaced")])
        yield Loss("object", [label for addon in addons for label in addon.deletes if deletions.holds_data(label)])


def _certificates(cluster: ClusterChanges) -> Certificates:
    def having(action: str) -> list[str]:
        return sorted((name for name, each in cluster.certificates.items() if each.action == action), key=natural)

    return Certificates(having("create"), having("replace"), having("delete"))


def _addons(cluster: ClusterChanges) -> Iterator[Addon]:
    for name in sorted({name.split("/")[1] for name in cluster.changes if name.startswith(ADDON)}):
        step, removal = cluster[f"{ADDON}{name}"], cluster[f"{ADDON}{name}/removal"]
        # Its removal is a step of its own, which uninstalls it when it goes, as on a move to another namespace.
        action = removal.action if removal.action in GOING else step.action
        if action != "same":
            found = differences(step.old, step.new) if step.old and step.new else ()
            why = [each for each in found if each.key not in ("attempt", "founding")]
            yield Addon(name, "installed" if action == "create" else DONE[action], why, _deleted(cluster, name, action))


def _deleted(cluster: ClusterChanges, addon: str, action: str) -> list[str]:
    if cluster.destroyed:
        return []
    if deletions.records_objects(f"{ADDON}{addon}"):
        steps = [each for name, each in cluster.changes.items() if deletions.records_objects(name)]
        old, new = deletions.recorded(each.old for each in steps), deletions.recorded(each.new for each in steps)
        return deletions.between(old, new)
    said = cluster[f"{ADDON}{addon}"].before.get("outputs", {}).get("stdout")
    # An earlier release's step gave no list, so `charts` asks the cluster.
    return list(json.loads(said)["objects"]) if action in GOING and said else []


def _by_kind(changes: Iterable[tuple[str, Change]]) -> list[Resources]:
    names = defaultdict(list)
    for name, each in changes:
        if each.action != "same":
            names[DONE[each.action], each.type].append(name)
    kinds = sorted(names, key=lambda kind: (nodes.ORDER.index(kind[0]), kind[1]))
    return [Resources(kind, action, sorted(names[action, kind], key=natural)) for action, kind in kinds]
