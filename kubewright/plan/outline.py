"""A report as headings and lines, for text and Markdown alike."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from kubewright.lifecycle.settings import Setting
from kubewright.plan.report import ClusterPlan, Nodes, Object, Report, Resources

MOST_NAMES, MOST_REASONS, MOST_SETTINGS, LONGEST_VALUE = 12, 10, 30, 120
MOST_DIFF_LINES, LONGEST_DIFF_LINE = 60, 240
VERDICTS = {"no-change": "no change", "change": "change", "destructive": "DESTRUCTIVE change", "error": "refused"}
LOSSES = {
    "cluster": "The whole cluster is destroyed, with all of etcd's data: ",
    "pool": "The pool's nodes are drained, and leave their cluster: ",
    "volumes": "Its Cinder volumes are deleted, since it has a ttl: ",
    "etcd": "Every etcd member goes, and with them all of the cluster's data: ",
    "etcd-member": "etcd members go with their copy of the data, which the others keep: ",
    "disk": "Disks are deleted, with pods' local data: ",
    "boot-volume": "Boot volumes are deleted with their servers: ",
    "host": "Hosts are cleaned of Kubernetes, with pods' local data: ",
    "address": "The API may lose its address: ",
    "addon": "Add-ons are uninstalled, with the objects that they own: ",
    "object": "Objects that hold data are deleted, but for a Namespace or definition that is still in use: ",
    "leftover": "What an interrupted run left behind, and no node ever used, is deleted: ",
    "resource": "Resources of your own program are deleted or replaced: ",
}


class Quoted(str):
    """Text from a cluster file, a program or Pulumi. It must never act as markup."""


@dataclass(frozen=True)
class Line:
    parts: Sequence[str]
    nested: bool = False
    #: Stands below it, as it is.
    diff: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    title: Sequence[str]
    lines: Sequence[Line]
    #: It is never cut.
    vital: bool = False


def title(report: Report) -> str:
    return f"kubewright plan: {VERDICTS[report.result]}"


def sections(report: Report) -> list[Section]:
    def verbatim(messages: Sequence[str]) -> list[Line]:
        return [Line([Quoted(line)]) for message in messages for line in message.splitlines() if line.strip()]

    losses = [
        Line([LOSSES[loss.kind], *_listed(loss.names if loss.kind == "object" else _folded(loss.names), None)])
        for loss in report.data_loss
    ]
    found = [
        Section(["Data loss"], losses, vital=True),
        Section(["Cause"], verbatim(report.errors)),
        Section(["Warnings"], verbatim(report.warnings)),
        *(Section(["Cluster ", Quoted(each.name), f": {each.action}"], _cluster(each)) for each in report.clusters),
        Section(["Other resources"], _at_most([_resources(each) for each in report.other], MOST_SETTINGS)),
    ]
    return [section for section in found if section.lines]


def _cluster(plan: ClusterPlan) -> list[Line]:
    lines = [line for group in plan.nodes for line in _nodes(group)] or [Line(["No node is touched"])]
    shown = {each.key for group in plan.nodes for each in group.why}
    if rest := [_setting("", each) for each in plan.settings or () if each.key not in shown]:
        lines += [Line(["Other settings" if shown else "Settings"]), *_at_most(rest, MOST_SETTINGS)]
    if plan.action != "destroyed":
        issued = plan.certificates
        for verb, names in {"reissued": issued.reissued, "issued": issued.issued, "dropped": issued.dropped}.items():
            if names and plan.action == "created":
                lines.append(Line([f"Certificates {verb}: {len(names)}"]))
            elif names:
                lines.append(Line([f"Certificates {verb}: ", *_listed(_by_leaf(names))]))
    for addon in plan.addons:
        lines.append(Line(["Add-on ", Quoted(addon.name), f": {addon.action}"]))
        lines += _at_most([_setting("because ", each) for each in addon.why], MOST_REASONS)
        lines += [Line(["deletes ", Quoted(label)], nested=True) for label in addon.deletes]
        lines += _at_most([_object(each, plan.action != "created") for each in addon.objects], MOST_SETTINGS)
    for action, kinds in groupby(plan.cloud, lambda each: each.action):
        counts = ", ".join(f"{len(each.names)} {each.type.rsplit(':', 1)[1]}" for each in kinds)
        lines.append(Line([f"OpenStack resources {action}: {counts}"]))
    if plan.quota:
        amounts = [f"{name} {amount}{' MiB' * (name == 'ram')}" for name, amount in plan.quota.items()]
        lines.append(Line(["Quota needed: ", *_listed(amounts, None)]))
    if plan.steps and plan.action == "changed":
        lines.append(Line([f"Also: {'; '.join(plan.steps)}"]))
    return lines


def _nodes(group: Nodes) -> Iterator[Line]:
    effect, count = group.effect, len(group.names)
    verbs = {
        "drained": effect.drained,
        effect.action: effect.action != "changed",
        "restarted": effect.restarts and not effect.rebooted,
        "rebooted": effect.rebooted,
    }
    what = " and ".join(verb for verb, happens in verbs.items() if happens) or "changed in place"
    yield Line([f"{count} {effect.role} node{'s' * (count != 1)} {what}: ", *_listed(_folded(group.names))])
    units = {"restarts": effect.restarts, "may restart": effect.may_restart, "starts": effect.starts}
    for verb, names in (units | {"stops": effect.stops}).items():
        if names:
            yield Line([f"{verb} ", *_listed([name.removesuffix(".service") for name in names], None)], nested=True)
    if effect.files:
        yield Line(["changes with no restart: ", *_listed(effect.files, MOST_REASONS)], nested=True)
    yield from (Line([note], nested=True) for note in effect.notes)
    yield from _at_most([_setting("because ", each) for each in group.why], MOST_REASONS)


def _resources(group: Resources) -> Line:
    return Line([f"{len(group.names)} ", Quoted(group.type), f" {group.action}: ", *_listed(group.names)])


def _object(edited: Object, with_diff: bool) -> Line:
    verb = "creates " if edited.action == "created" else "changes "
    return Line([verb, Quoted(edited.label)], nested=True, diff=_shortened(edited.diff) if with_diff else ())


def _shortened(diff: Sequence[str]) -> list[str]:
    lines = [line[:LONGEST_DIFF_LINE] + "..." * (len(line) > LONGEST_DIFF_LINE) for line in diff[:MOST_DIFF_LINES]]
    rest = len(diff) - len(lines)
    return lines + [f"# And {rest} more line{'s' * (rest != 1)}. `kubewright plan --json` has them."] * bool(rest)


def _setting(lead: str, setting: Setting) -> Line:
    origin = [" (", Quoted(setting.origin), ")"] if setting.origin else []
    if setting.diff:
        return Line([lead, Quoted(setting.key), *origin, ":"], nested=True, diff=_shortened(setting.diff))
    old, new = (None if value is None else _text(value) for value in (setting.old, setting.new))
    if old and new and max(len(old), len(new)) > LONGEST_VALUE:  # Show them from about where they part.
        alike = next((index for index, each in enumerate(old) if each != new[index : index + 1]), len(old))
        start = max(alike - LONGEST_VALUE // 4, 0)
        old, new = ("..." * bool(start) + text[start:] for text in (old, new))
    before, after = (
        "unset" if text is None else Quoted(text[:LONGEST_VALUE] + "..." * (len(text) > LONGEST_VALUE))
        for text in (old, new)
    )
    return Line([lead, Quoted(setting.key), ": ", before, " -> ", after, *origin], nested=True)


def _text(value: Any) -> str:
    if isinstance(value, dict):  # A whole section has a default for most of its keys.
        value = {key: each for key, each in value.items() if each not in (None, [], {})}
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _at_most(lines: Sequence[Line], most: int) -> list[Line]:
    return [*lines[:most], *(Line([f"and {len(lines) - most} more"], each.nested) for each in lines[most : most + 1])]


def _listed(names: Sequence[str], most: int | None = MOST_NAMES) -> list[str]:
    shown = [name if most is None or len(name) <= 200 else f"{name[:200]}..." for name in names[:most]]
    parts = [part for name in shown for part in (", ", Quoted(name))][1:]
    return parts + [f" and {len(names) - len(shown)} more"] * (len(names) > len(shown))


def _folded(names: Sequence[str]) -> list[str]:
    """Names that differ in their last part alone become one, as in a shell: `prod-work-{1..40,a}`."""
    ends = defaultdict(list)
    for name in names:
        start, dash, end = name.rpartition("-")
        ends[start + dash].append(end)
    return [start + (each[0] if len(each) == 1 else f"{{{','.join(_ranges(each))}}}") for start, each in ends.items()]


def _ranges(ends: Sequence[str]) -> Iterator[str]:
    def run_of(item: tuple[int, str]) -> int | str:
        index, end = item
        return int(end) - index if end.isascii() and end.isdigit() and end[0] != "0" else end

    for _, items in groupby(enumerate(ends), run_of):
        run = [end for _, end in items]
        yield from [f"{run[0]}..{run[-1]}"] if len(run) > 2 else run


def _by_leaf(names: Sequence[str]) -> list[str]:
    nodes: dict[str, list[str]] = defaultdict(list)
    for name in names:
        node, _, leaf = name.rpartition("/")
        nodes[leaf] += [node] if node else []
    return [f"{leaf} of {', '.join(_folded(each))}" if each else leaf for leaf, each in nodes.items()]
