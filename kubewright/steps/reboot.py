"""Drains a node, reboots it once for this order, and sees it back in service."""

import contextlib
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote import api as kubernetes
from kubewright.remote import nodes, roster
from kubewright.remote.api import until
from kubewright.remote.shell import Shell

BOOT_SECONDS, START_SECONDS = 900, 180


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    if arguments["order"] == arguments["at_first_contact"]:
        return
    target, version = arguments["target"], arguments["version"]
    name, request = target["name"], {"order": str(arguments["order"]), "api_servers": arguments["api_servers"]}

    def ask(command: str) -> Any:
        with Shell(target, secrets) as shell:
            return shell.connect(patience=0).agent(command, arguments=request)

    def is_back() -> bool:
        with contextlib.suppress(Failure):
            return bool(ask("rebooted"))
        return False

    def cluster() -> contextlib.AbstractContextManager[kubernetes.Api]:
        return kubernetes.connect(roster.controllers(arguments["owner"]), secrets, name)

    if not ask("rebooted"):
        with cluster() as api:
            if nodes.has_company(api):
                nodes.drain(api, name, arguments["drain_seconds"])
            try:
                ask("reboot")
            except Failure:
                nodes.uncordon(api, name)
                raise
        if not until(BOOT_SECONDS, is_back):
            fix = "look at its console; start or replace it, then run `pulumi up` again"
            raise Diagnosis(name, "not-back", f"it has not come back within {BOOT_SECONDS} s of its reboot", fix=fix)
    if not until(START_SECONDS, lambda: not ask("inspect")["faults"]) and (faults := ask("inspect")["faults"]):
        raise Failure(faults[0]["report"])
    if version:
        with cluster() as api:
            nodes.await_ready(api, name, version)
            nodes.uncordon(api, name)
