"""Takes a node out of the cluster before its machine goes, whether that is alive or dead.

Pulumi's flags can run this at any time and for any nodes at once, so it checks for itself what the order of a plain
`up` would ensure.
"""

import contextlib
from pathlib import Path
from typing import Any

from kubewright.base import layout, locks, snapshot
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, inventory, members, nodes, roster, snapshots
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target

LOCKS = Path(".kubewright/locks")


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    # The control plane is built anew, and the snapshot decides which Nodes there are.
    if snapshot.ordered_for(arguments["owner"]):
        return
    owner, name = arguments["owner"], arguments["target"]["name"]
    unlisted = roster.NodeLimits(pool="", max_unavailable=1, drain_seconds=arguments["drain_seconds"])
    own = roster.limits(owner)["nodes"].get(name, unlisted)
    pool, at_once = (f"pool-{own['pool']}", own["max_unavailable"]) if arguments["role"] == "worker" else ("control", 1)
    with locks.one_of(at_once, LOCKS / owner / pool):
        _leave({**arguments, "drain_seconds": own["drain_seconds"]}, secrets)


def _leave(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    owner, name = arguments["owner"], arguments["target"]["name"]
    serving = roster.serving(owner)
    others = [entry for entry in roster.entries(owner) if entry["target"]["name"] != name]
    wanted = roster.limits(owner)["etcd_members"]  # Read last: it fails if the folder went in between.
    controllers = [entry["target"] for entry in others if entry["role"] == "control-plane"]
    survivors = [entry["target"] for entry in others if entry["runs_etcd"] and arguments["runs_etcd"]]
    answers = _answers(arguments, secrets)

    def retire(*groups: str) -> None:
        if answers:  # A dead machine leaves all the same.
            with contextlib.suppress(Failure), Shell(arguments["target"], secrets) as shell:
                shell.connect(patience=0).agent("retire", *groups)

    def leave_etcd(only_check: bool = False) -> None:
        member = {"name": name, "address": arguments["address"], "only_check": only_check}
        with members.answering(survivors, secrets, "etcd-leave", arguments=member):
            if not only_check:
                retire("etcd")

    if not serving:  # Half built: no Node to remove, and perhaps no etcd either.
        if survivors:
            with contextlib.suppress(Failure):
                leave_etcd()
        return
    if arguments["runs_etcd"]:  # While a refusal still costs nothing.
        _require_successors(name, wanted, survivors, secrets)
        leave_etcd(only_check=True)
        if answers:
            snapshots.hand_over(arguments["target"], survivors, secrets)
    if arguments["role"] != "etcd" and controllers:
        with kubernetes.connect(controllers, secrets, name) as api:
            entry = api.get(nodes.inventory_path(name))
            ours = entry is not None and entry["data"]["mark"] == arguments["mark"]  # Else another has the name.
            if ours:
                nodes.drain(api, name, arguments["drain_seconds"])
            retire("control-plane", "node")  # Before the Node goes, or its kubelet would make it again.
            if ours:
                inventory.remove(api, name)
    if survivors:
        leave_etcd()


def _answers(arguments: dict[str, Any], secrets: dict[str, Any]) -> bool:
    """Whether the machine that the state records is there. One that has since replaced it is not ours to remove."""
    try:
        with Shell(arguments["target"], secrets) as shell:
            files = (f"{layout.STATE}/{fact}" for fact in ("owner", "mark"))
            said = shell.connect(patience=0).run("cat", *files, check=False).stdout.decode(errors="replace")
    except Diagnosis as found:
        return found.code not in snapshots.GONE  # One that refuses the login still has its snapshots.
    if arguments["owner"] in said and arguments["mark"] not in said:
        raise Diagnosis(
            shell.name,
            "state-outdated",
            "the machine was installed anew after this state was written, so it was left alone",
            fix="bring back the stack's newest state with `pulumi stack import`, then run `pulumi up` again",
        )
    return bool(arguments["mark"] in said)


def _require_successors(name: str, wanted: list[str], survivors: list[Target], secrets: dict[str, Any]) -> None:
    if not survivors:
        raise Diagnosis(
            name,
            "successor-missing",
            "it has the only copy of etcd that this run knows of, so it was left alone",
            fix="let a plain `pulumi up` add other members first; `pulumi destroy` with no target ends the cluster",
        )
    voters = etcd.voters(survivors, secrets)
    if name in voters and (missing := sorted(set(wanted) - voters)):
        raise Diagnosis(
            name,
            "successor-missing",
            f"it stays in etcd while {', '.join(missing)} of the cluster file does not vote",
            cause="that member failed to join, or `--target` or `--replace` has skipped its turn",
            fix="run a plain `pulumi up`, and fix what keeps that member from joining; if that run is to replace "
            "both, give the missing one a new key in its pool, such as `nodes: [1, 3, 4]`, so that it joins first",
        )
