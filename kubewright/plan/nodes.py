"""What happens to each node. This follows the steps `join`, `leave` and `reboot`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from kubewright.base import layout
from kubewright.plan import reasons, restarts
from kubewright.plan.cluster import ClusterChanges
from kubewright.plan.report import Effect, Nodes
from kubewright.plan.restarts import Restarts
from kubewright.plan.settings import Setting
from kubewright.render import host

ORDER = ("removed", "replaced", "created", "changed")
CLOCK_FILES = ("/etc/systemd/timesyncd", "/etc/chrony/")


def grouped(cluster: ClusterChanges) -> list[Nodes]:
    names: dict[Effect, list[str]] = defaultdict(list)
    why: dict[Effect, dict[str, Setting]] = defaultdict(dict)
    for node in cluster.machines:
        role, action = _role(cluster, node), _action(cluster, node)
        found = restarts.of_node(cluster, node) if action == "changed" else Restarts()
        if action == "changed":
            effect = _in_place(cluster, node, role, found)
        else:
            joined = bool(cluster[f"{node}/join"].before)
            effect = Effect(role, action, drained=joined and not cluster.destroyed)
        if effect != Effect(role, "changed"):
            names[effect].append(node)
            why[effect] |= {repr(each): each for each in reasons.of_node(cluster, node, effect, found)}
    effects = sorted(names, key=lambda effect: (ORDER.index(effect.action), effect.role))
    return [Nodes(names[effect], effect, list(why[effect].values())) for effect in effects]


def _role(cluster: ClusterChanges, node: str) -> str:
    roles = {"control-plane": "control-plane", "join": "worker", "etcd": "etcd"}
    known = cluster[f"{node}/leave"].old.get("role") or ("bastion" if node == f"{cluster.name}-bastion" else None)
    return known or next((role for kind, role in roles.items() if cluster.has(f"{node}/{kind}")), "unfinished")


def _action(cluster: ClusterChanges, node: str) -> Literal["created", "replaced", "removed", "changed"]:
    machine = cluster[f"{node}/server" if cluster.has(f"{node}/server") else f"{node}/machine"]
    if not machine.after:
        return "removed"
    if machine.action == "create":
        # With steps of its own in the state, it had a machine that an interrupted run or a refresh has dropped.
        had_one = any(cluster[f"{node}/{kind}"].before for kind in ("contact", *restarts.STEPS.values()))
        return "replaced" if had_one else "created"
    return "replaced" if machine.action == "replace" else "changed"


def _in_place(cluster: ClusterChanges, node: str, role: str, found: Restarts) -> Effect:
    rebooted = _is_rebooted(cluster, node)
    join = cluster[f"{node}/join"]
    version = join.new.get("version") or cluster["upgrade-snapshot"].new.get("version", "")
    upgraded = join.action == "update" and join.old["version"].split(".")[:2] != version.split(".")[:2]
    return Effect(
        role,
        "changed",
        drained=(upgraded or rebooted) and bool(join.before) and cluster.kubelets > 1,
        rebooted=rebooted,
        restarts=tuple(sorted(found.certain)),
        may_restart=tuple(sorted(found.possible)),
        starts=tuple(sorted(found.started)),
        stops=tuple(sorted(found.stopped)),
        files=tuple(path for path, (old, new) in found.files.items() if not (new or old).get("units")),
        notes=tuple(_notes(cluster, node, found)),
    )


def _is_rebooted(cluster: ClusterChanges, node: str) -> bool:
    step, contact = cluster[f"{node}/reboot"], cluster[f"{node}/contact"]
    if step.action in ("same", "delete") or not contact.before:
        return False
    order = step.new.get("order") or contact.new.get("reboot")
    return order not in (step.old.get("order"), json.loads(contact.before["outputs"]["stdout"]).get("reboot"))


def _notes(cluster: ClusterChanges, node: str, found: Restarts) -> Iterator[str]:
    install, staged, join = (cluster[f"{node}/{kind}"] for kind in ("install", "files", "join"))
    if any(cluster[f"{node}/{kind}"].action == "create" for kind in ("files", *restarts.STEPS.values())):
        yield "its setup is finished"
    if install.new and any(install.old.get(key) != install.new.get(key) for key in ("artifacts", "images")):
        yield "gets new binaries or images"
    old, new = (join.old, join.new) if join.new else cluster.pool(node)
    if join.action == "update" and old and any(old.get(key) != new.get(key) for key in ("labels", "taints")):
        yield "its labels or taints change"
    if staged.old and staged.new and staged.old["host"]["access"] != staged.new["host"]["access"]:
        yield "its SSH keys change"
    if host.FIREWALL in found.files:
        yield "its firewall changes, in its turn"
    if found.files.keys() & {host.MODULES, host.SYSCTLS}:
        yield "its kernel settings change, in its turn"
    keys = cluster[f"{node}/keys"]
    if keys.action in ("create", "delete") or "stdin" in keys.properties:
        yield "its keys or secret files change"
    if join.action == "update" and layout.SIGNER in found.files:
        yield "its kubelet gets new certificates"
    if any(path.startswith(CLOCK_FILES) for path in found.files):
        yield "its time service restarts"
    if staged.action == "update" and not staged.new:
        yield "its files are not known before `up`"
