"""An existing host's coming and going.

Pulumi deletes last, and a delete can record nothing. So the step `removed_hosts` asks each host first, and the state
keeps those that did not answer. It announces each to `delete`, which otherwise lets no host go uncleaned.

A replacement that fails after its delete leaves the `machine` in the state, and Pulumi does not delete it again. The
successor's `run` then finds the announcement, and cleans the host. With no successor, the state keeps it.
"""

from collections.abc import Mapping

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis, state_outdated
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell
from kubewright.state.records import ExistingHost, Record, RemovedHost
from kubewright.steps.context import Context


class Announcement(Record):
    target: Target
    disk_id: str | None = None
    #: Whether the state lists the host as not cleaned.
    recorded: bool = False


def run(args: ExistingHost, context: Context) -> None:
    """A host that cannot be logged in to as root is never recorded, nor cleaned."""
    if announced := _take(args, context):  # The host before it left in an earlier run, which then failed.
        _hand_back(announced, args.cluster_id, context)
    with context.shell(args.target) as shell:
        shell.connect().run("true")


def delete(args: ExistingHost, context: Context) -> None:
    _hand_back(_take(args, context) or Announcement(args.target), args.cluster_id, context)


def _hand_back(host: Announcement, cluster_id: str, context: Context) -> None:
    with context.shell(host.target) as shell:
        try:
            cleaned = clean(shell.connect(patience=0 if host.recorded else 10), cluster_id, host.disk_id)
        except Failure as failure:
            if host.recorded:
                return
            evidence = failure.evidence if isinstance(failure, Diagnosis) else ""
            raise not_cleaned(RemovedHost(host.target, reason=reason_of(failure)), evidence) from None
    if not cleaned:
        raise outdated(shell.name)


def announce(context: Context, hosts: Mapping[str, Announcement]) -> None:
    """In place of any that an earlier run left."""
    context.workspace.remove("removals")
    for name, host in hosts.items():
        context.workspace.write(f"removals/{name}", host)


def _take(args: ExistingHost, context: Context) -> Announcement | None:
    """It holds for one attempt."""
    if not context.workspace.has(name := f"removals/{args.target['name']}"):
        return None
    found = context.workspace.read(name, Announcement)
    (context.workspace.folder / name).unlink()
    return found


def disk_id_at(target: Target, cluster_id: str, context: Context) -> str | Failure:
    """Empty if the host is not this cluster's."""
    try:
        with context.shell(target) as shell:
            facts = dict(shell.connect(patience=0).script("facts.sh"))
    except Failure as failure:
        return failure
    return facts["disk_id"] if facts["cluster_id"] == cluster_id else ""


def clean(shell: Shell, cluster_id: str, disk_id: str | None) -> bool:
    """False if the host has been installed again since it had this disk id. It is then left alone."""
    return "kept" not in dict(shell.script("uninstall.sh", cluster_id, shell.name, disk_id or ""))


def reason_of(failure: Failure) -> str:
    return failure.seen if isinstance(failure, Diagnosis) else failure.summary


def not_cleaned(host: RemovedHost, evidence: str = "") -> Diagnosis:
    name = host.target["name"]
    return Diagnosis(
        name,
        "host-not-cleaned",
        f"the host {host.target['host']} may still hold the cluster's keys and data",
        cause=host.reason,
        fix="start it or fix the cause, and the next `pulumi up` or `pulumi destroy` cleans it; "
        f"if it is lost or wiped, run `kubewright give-up {name}`",
        evidence=evidence,
    )


def outdated(name: str) -> Diagnosis:
    seen = "its host was installed anew after this state was written, so it was left alone"
    return state_outdated(
        name, seen, f"; if that is lost, run `sudo {layout.AGENT} uninstall` on the host, and try again"
    )
