"""Stops a destroy on existing hosts, before it cleans any, if the cluster has hosts that the state does not know."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis, all_of
from kubewright.base.errors import Failure
from kubewright.live.saved_state import State
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, inventory, removed
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    removed.announce(arguments["owner"], {})
    seen = _seen(arguments, secrets)
    unknown = _unknown(seen, arguments["marks"])
    if unknown:  # The arguments are those of the last `up` that finished. One that failed may have added hosts.
        with contextlib.suppress(Failure):
            memory = State.holding(arguments["owner"], arguments["stack"]).memory(arguments["owner"])
            unknown = _unknown(seen, removed.marks(memory))
    if unknown:
        raise all_of([_refusal(name) for name in unknown])


def _seen(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, str | None]:
    """The marks of the cluster's hosts by node, as far as they can be asked. Of some, etcd knows only the name."""

    def mark(target: Target) -> str:
        with contextlib.suppress(Failure), Shell(target, secrets) as shell:
            return removed.mark_on(shell.connect(patience=0), arguments["owner"])
        return ""

    controllers, members = arguments["controllers"], arguments["etcd_hosts"]
    asked = [*controllers, *members]
    with ThreadPoolExecutor() as pool:
        marks = {target["name"]: found for target, found in zip(asked, pool.map(mark, asked), strict=True) if found}
    seen: dict[str, str | None] = {}
    if alive := [each for each in members if each["name"] in marks]:
        with contextlib.suppress(Failure):
            seen |= dict.fromkeys(etcd.voters(alive, secrets))
    if alive := [each for each in controllers if each["name"] in marks]:
        with contextlib.suppress(Failure), kubernetes.connect(alive, secrets, "", patience=0) as api:
            seen |= inventory.marks(api)
    return seen | marks


def _unknown(seen: dict[str, str | None], known: dict[str, str]) -> list[str]:
    return sorted(name for name, mark in seen.items() if name not in known or mark not in (None, known[name]))


def _refusal(name: str) -> Diagnosis:
    return Diagnosis(
        name,
        "state-outdated",
        "its host joined the cluster after this state was written, so no host was cleaned",
        fix="bring back the stack's newest state with `pulumi stack import`; if that is lost, list the host in the "
        f"cluster file and run `pulumi up`, or run `sudo {layout.AGENT} uninstall` on it and {inventory.by_hand(name)}",
    )
