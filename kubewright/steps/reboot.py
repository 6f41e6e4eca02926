"""Drains a node, reboots it once for this order, and sees it back in service."""

import contextlib
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote import nodes
from kubewright.remote.api import until
from kubewright.state.records import Reboot
from kubewright.steps.context import Context

BOOT_SECONDS, START_SECONDS = 900, 180
#: `doctor` names it, but the node is in service all the same.
HARMLESS = "etcd-nearly-full"


def run(args: Reboot, context: Context) -> None:
    target, version, name = args.target, args.version, args.target["name"]
    if name not in context.instructions.reboots:
        return
    request = {"order": str(args.order), "api_servers": args.api_servers}

    def ask(command: str) -> Any:
        with context.shell(target) as shell:
            return shell.connect(patience=0).agent(command, arguments=request)

    def is_back() -> bool:
        with contextlib.suppress(Failure):
            return bool(ask("rebooted"))
        return False

    def faults() -> list[str]:
        return [each["report"] for each in ask("inspect")["faults"] if each["code"] != HARMLESS]

    if not ask("rebooted"):
        with context.api(name) as api:
            if (seconds := context.instructions.reboots[name]) is not None:
                nodes.drain(api, name, seconds)
            try:
                ask("reboot")
            except Failure:
                nodes.uncordon(api, name)
                raise
        if not until(BOOT_SECONDS, is_back):
            fix = "look at its console; start or replace it, then run `pulumi up` again"
            raise Diagnosis(name, "not-back", f"it has not come back within {BOOT_SECONDS} s of its reboot", fix=fix)
    if not until(START_SECONDS, lambda: not faults(), lambda: len(faults())) and (found := faults()):
        raise Failure(found[0])
    if version:
        ask("await-ready")  # The Node may still have its Ready from before the reboot.
        with context.api(name) as api:
            nodes.await_ready(api, name, version)
            nodes.uncordon(api, name)
