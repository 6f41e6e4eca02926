"""Drains a node, reboots it once for this order, and sees it back in service."""

import contextlib
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote import nodes
from kubewright.remote.access import Access
from kubewright.remote.api import until
from kubewright.state.records import Reboot
from kubewright.steps.context import Context

BOOT_SECONDS, START_SECONDS = 900, 180
#: `doctor` names it, but the node is in service all the same.
HARMLESS = "etcd-nearly-full"


def run(args: Reboot, context: Context) -> None:
    if (name := args.target["name"]) in context.instructions.reboots:
        in_turn(context, args, context.instructions.reboots[name])


def in_turn(cluster: Access, args: Reboot, drain_seconds: int | None) -> None:
    name = args.target["name"]

    def is_back() -> bool:
        with contextlib.suppress(Failure):
            return bool(_ask(cluster, args, "rebooted"))
        return False

    if not _ask(cluster, args, "rebooted"):
        with cluster.api(name) as api:
            if drain_seconds is not None:
                nodes.drain(api, name, drain_seconds)
            try:
                _ask(cluster, args, "reboot")
            except Failure:
                nodes.uncordon(api, name)
                raise
        if not until(BOOT_SECONDS, is_back):
            fix = "look at its console; start or replace it, then run `pulumi up` again"
            raise Diagnosis(name, "not-back", f"it has not come back within {BOOT_SECONDS} s of its reboot", fix=fix)
    await_service(cluster, args)


def await_service(cluster: Access, args: Reboot) -> None:
    """Of a machine that has booted."""
    name = args.target["name"]

    def faults() -> list[str]:
        return [each["report"] for each in _ask(cluster, args, "inspect")["faults"] if each["code"] != HARMLESS]

    if not until(START_SECONDS, lambda: not faults(), lambda: len(faults())) and (found := faults()):
        raise Failure(found[0])
    if args.version:
        _ask(cluster, args, "await-ready")  # The Node may still have its Ready from before the reboot.
        with cluster.api(name) as api:
            nodes.await_ready(api, name, args.version)
            nodes.uncordon(api, name)


def _ask(cluster: Access, args: Reboot, command: str) -> Any:
    request = {"order": str(args.order), "api_servers": args.api_servers}
    with cluster.shell(args.target) as shell:
        return shell.connect(patience=0).agent(command, arguments=request)
