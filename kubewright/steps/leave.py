"""Takes a node out of the cluster before its machine goes, whether that is alive or dead.

Pulumi's flags can run this at any time and for any nodes at once, so it checks for itself what the order of a plain
`up` would ensure.
"""

import contextlib

from kubewright.base import layout, locks, snapshot
from kubewright.base.diagnosis import Diagnosis, state_outdated
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.lifecycle.instructions import Removal
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, last_update, local_volumes, nodes, snapshots
from kubewright.remote.shell import Shell
from kubewright.state.records import Leave
from kubewright.steps import inventory, update
from kubewright.steps.context import API_SERVED, INSTRUCTIONS, Context


def run(args: Leave, context: Context) -> None:
    # The control plane is built anew, and the snapshot decides which Nodes there are.
    if snapshot.ordered_for(args.cluster_id):
        return
    if own := context.instructions.unchecked:
        with last_update.asking(context.servers, context.login, args.cluster_id) as answers:
            update.refuse_outdated(args.target["name"], own, answers.records)
    limits = context.instructions.removals.get(args.target["name"], Removal("new", 1, args.drain_seconds))
    with locks.one_of(limits.at_once, context.lock(limits.group)):
        _leave(args, context, limits.drain_seconds)


def _leave(args: Leave, context: Context, drain_seconds: int) -> None:
    name, login = args.target["name"], context.login
    serving, others = context.workspace.has(API_SERVED), context.others(args.target)
    if not context.workspace.has(INSTRUCTIONS):  # Asked last, for a folder that went in between.
        raise context.workspace.incomplete()
    controllers = [each["target"] for each in others if each["controller"]]
    survivors = [each["target"] for each in others if each["etcd"] and args.runs_etcd]
    answers = _answers(args, login)

    def retire(*groups: str) -> None:
        if answers:  # A dead machine leaves all the same.
            with contextlib.suppress(Failure), Shell(args.target, login) as shell:
                shell.connect(patience=0).agent("retire", *groups)

    def leave_etcd(only_check: bool = False) -> None:
        member = {"name": name, "address": args.address, "only_check": only_check}
        etcd.agent(survivors, login, "etcd-leave", arguments=member)
        if not only_check:
            retire("etcd")

    if not serving:  # Half built: no Node to remove, and perhaps no etcd either.
        if survivors:
            with contextlib.suppress(Failure):
                leave_etcd()
        return
    if args.runs_etcd:  # While a refusal still costs nothing.
        _require_successors(name, context.instructions.etcd_members, survivors, login)
        leave_etcd(only_check=True)
        if answers:
            snapshots.hand_over(args.target, survivors, login)
    if args.role != "etcd" and (controllers or context.kubeconfig):
        with kubernetes.connect(controllers, login, name) if controllers else context.api(name) as api:
            entry = api.get(nodes.inventory_path(name))
            ours = entry is not None and entry["data"][nodes.DISK_ID] == args.disk_id  # Else another has the name.
            if ours:
                local_volumes.refuse_loss(api, name)
                nodes.drain(api, name, drain_seconds)
            retire("control-plane", "node")  # Before the Node goes, or its kubelet would make it again.
            if ours:
                inventory.remove(api, name)
    elif args.role == "control-plane" and answers:
        _refuse_loss_on_only_controller(args, login)
    if survivors:
        leave_etcd()


def _refuse_loss_on_only_controller(args: Leave, login: Login) -> None:
    """No other can tell which volumes it has. One whose API is broken must still be replaceable."""
    name = args.target["name"]
    with contextlib.ExitStack() as stack:
        try:
            api = stack.enter_context(kubernetes.connect([args.target], login, name))
        except Diagnosis:
            return
        local_volumes.refuse_loss(api, name)


def _answers(args: Leave, login: Login) -> bool:
    """Whether the machine that the state records is there. One that has since replaced it is not ours to remove."""
    try:
        with Shell(args.target, login) as shell:
            files = layout.CLUSTER_ID, layout.DISK_ID
            said = shell.connect(patience=0).run("cat", *files, check=False).stdout.decode(errors="replace")
    except Diagnosis as found:
        return found.code not in snapshots.GONE  # One that refuses the login still has its snapshots.
    if args.cluster_id in said and args.disk_id not in said:
        seen = "the machine was installed anew after this state was written, so it was left alone"
        raise state_outdated(shell.name, seen, ", then run `pulumi up` again")
    return args.disk_id in said


def _require_successors(name: str, wanted: list[str], survivors: list[Target], login: Login) -> None:
    if not survivors:
        raise Diagnosis(
            name,
            "successor-missing",
            "it has the only copy of etcd that this run knows of, so it was left alone",
            fix="let a plain `pulumi up` add other members first; `pulumi destroy` with no target ends the cluster",
        )
    voters = etcd.voters(survivors, login)
    if name in voters and (missing := sorted(set(wanted) - voters)):
        raise Diagnosis(
            name,
            "successor-missing",
            f"it stays in etcd while {', '.join(missing)} of the cluster file does not vote",
            cause="that member failed to join, or `--target` or `--replace` has skipped its turn",
            fix="run a plain `pulumi up`, and fix what keeps that member from joining; if that run is to replace "
            "both, give the missing one a new key in its pool, such as `nodes: [1, 3, 4]`, so that it joins first",
        )
