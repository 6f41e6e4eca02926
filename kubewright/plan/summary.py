"""From a preview to a report. What happens to nodes and data is the decision's; the rest is the engine's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from kubewright.lifecycle import decide
from kubewright.lifecycle.addons import MANIFESTS
from kubewright.lifecycle.decision import Action, Effect, Effects, Loss
from kubewright.lifecycle.effects import lost_address
from kubewright.lifecycle.settings import Setting, differences
from kubewright.plan import objects
from kubewright.plan.preview import Change, Preview
from kubewright.plan.report import Addon, Certificates, ClusterPlan, Nodes, Report, Resources, Result
from kubewright.spec.resolve import natural
from kubewright.state import prior
from kubewright.steps import registry

DONE = {"delete": "removed", "replace": "replaced", "create": "created", "update": "changed"}
ORDER = [*DONE.values(), "adopted"]
GOING = ("replace", "delete")
#: By name without the cluster's prefix.
Changes = Mapping[str, Change]


def summarise(preview: Preview) -> Report:
    clusters = sorted((each for each in preview.changes if each.type in prior.COMPONENTS), key=lambda each: each.name)
    owned: dict[str, dict[str, Change]] = {each.name: {} for each in clusters}
    rest = []
    for change in (each for each in preview.changes if each.custom):
        names = [name for name in owned if change.name.startswith(f"{name}/") and change.is_kubewrights]
        if names:
            owned[names[-1]][change.name.removeprefix(f"{names[-1]}/")] = change
        else:
            rest.append(change)
    plans, losses = [], []
    for cluster in clusters:
        changes = {name: each for name, each in owned[cluster.name].items() if each.action != "same"}
        if cluster.action == "delete":
            stored = {each.urn: each.before for each in changes.values()}
            effects = decide.destroy(cluster.name, prior.read(stored, cluster.name))
        elif changes:
            effects = preview.effects[cluster.name]
            losses += lost_address(effects.name, (name for name, each in changes.items() if each.action in GOING))
        else:
            continue
        plans.append(_cluster(cluster, changes, effects))
        losses += effects.losses
    # Nothing tells whether a resource of the user's own holds data.
    if going := sorted(each.name for each in rest if each.action in GOING):
        losses.append(Loss("resource", going))
    changed = any(each.action != "same" for each in preview.changes)
    result: Result = "destructive" if losses else "change" if changed else "no-change"
    return Report(result, [], losses, list(preview.warnings), plans, _by_kind((each.name, each) for each in rest))


def _cluster(cluster: Change, changes: Changes, effects: Effects) -> ClusterPlan:
    def certificates(action: str) -> list[str]:
        signed = (name for name, each in changes.items() if each.type.endswith("SignedCert") and each.action == action)
        return sorted(signed, key=natural)

    steps = (registry.effect(each.command) for each in changes.values() if each.command)
    return ClusterPlan(
        cluster.name,
        effects.name,
        "destroyed" if cluster.action == "delete" else "created" if cluster.action == "create" else "changed",
        effects.settings,
        _grouped(effects.actions),
        Certificates(certificates("create"), certificates("replace"), certificates("delete")),
        list(_addons(changes, effects)),
        _by_kind((name, each) for name, each in changes.items() if each.type.startswith("openstack:")),
        effects.quota,
        list(dict.fromkeys(filter(None, steps))),
    )


def _grouped(actions: Sequence[Action]) -> list[Nodes]:
    alike: dict[Effect, list[Action]] = defaultdict(list)
    for action in sorted(actions, key=lambda each: natural(each.node)):
        alike[action.effect].append(action)
    return [
        Nodes([it.node for it in same], effect, [*{repr(why): why for it in same for why in it.why}.values()])
        for effect, same in sorted(alike.items(), key=lambda item: (ORDER.index(item[0].action), item[0].role))
    ]


def _addons(changes: Changes, effects: Effects) -> Iterator[Addon]:
    for name in sorted({name.split("/")[1] for name in changes if name.startswith("addon/")}):
        step, removal = changes.get(f"addon/{name}"), changes.get(f"addon/{name}/removal")
        # Its removal is a step of its own, which uninstalls it when it goes, as on a move to another namespace.
        if shown := removal if removal and removal.action in GOING else step:
            found = differences(step.old, step.new) if step and step.old and step.new else ()
            why = [_located(name, each, effects) for each in found if each.key not in ("attempt", "cluster_token")]
            edited = objects.changed(step, effects.object_texts) if name == MANIFESTS else []
            if name == MANIFESTS:  # Its objects say the same, in words.
                why = [each for each in why if each.key.partition(".")[0] not in ("objects", "digest")]
            action = "installed" if shown.action == "create" else DONE[shown.action]
            yield Addon(name, action, why, effects.deleted_objects.get(name) or [], edited)


def _located(addon: str, argument: Setting, effects: Effects) -> Setting:
    keys = (f"addons.charts.{addon}.{argument.key}", f"addons.values.{addon}{argument.key.removeprefix('values')}")
    return replace(argument, origin=next((each.origin for each in effects.settings or () if each.key in keys), None))


def _by_kind(changes: Iterable[tuple[str, Change]]) -> list[Resources]:
    rows = sorted((ORDER.index(DONE[it.action]), it.type, natural(name)) for name, it in changes if it.action != "same")
    return [
        Resources(kind, ORDER[action], [name for _, _, (_, name) in same])
        for (action, kind), same in groupby(rows, lambda row: row[:2])
    ]
