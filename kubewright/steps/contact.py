"""First contact: waits for SSH, checks the host, claims it, and installs the lasting keys."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis, all_of
from kubewright.base.errors import Failure
from kubewright.remote import preflight, roster
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, Any]:
    target: Target = arguments["target"]
    lasting_key = arguments["login_key"]
    with Shell(target, secrets["first"]) as shell:
        try:
            shell.connect(arguments["boot_seconds"], booting=lasting_key is not None)
        except Diagnosis as found:
            found.evidence += _console(arguments["console"])
            raise
        facts, problems = examine(shell, arguments)
        if problems := [*problems, *_blocked_ways(shell, arguments)]:
            raise all_of(problems)
        keys = (target["user"], lasting_key) if lasting_key else ()
        claimed = dict(shell.script("claim.sh", arguments["owner"], target["name"], *keys))
    if lasting_key:
        # sshd is reloading, and for a moment may still be without its new key.
        with Shell({**target, "host_key": claimed["host_key"]}, secrets["lasting"]) as shell:
            shell.connect(30, booting=True)
    return facts.for_graph(arguments["needs"]) | claimed | {"reboot": arguments["reboot"]}


def examine(shell: Shell, arguments: dict[str, Any]) -> tuple[preflight.Facts, list[Diagnosis]]:
    asked = time.time()
    facts = preflight.Facts(shell.script("facts.sh", "etcd" if arguments["needs"]["etcd"] else ""))
    skew = preflight.clock_skew(facts, asked, time.time())
    return facts, list(preflight.problems(shell.name, arguments["owner"], facts, arguments["needs"], skew))


def _blocked_ways(shell: Shell, arguments: dict[str, Any]) -> Iterator[Diagnosis]:
    """Only in a cluster that serves already, and unless the pool's own script may be what opens the way."""
    needs = arguments["needs"]
    if needs["own_script"] or not roster.serving(arguments["owner"]):
        return
    others = [entry for entry in roster.entries(arguments["owner"]) if entry["target"]["name"] != shell.name]
    ways = {
        "api-unreachable": [
            f"{each['address']}:{layout.API_PORT}"
            for each in others
            if each["role"] == "control-plane" and needs["kubelet"]
        ],
        "etcd-unreachable": [
            f"{each['address']}:{layout.ETCD_PEER_PORT}" for each in others if each["runs_etcd"] and needs["etcd"]
        ],
    }
    for code, servers in ways.items():
        closed = [why for key, why in shell.script("reach.sh", *servers) if key == "closed"] if servers else []
        if code == "etcd-unreachable":  # The members' own firewall resets a host that is not staged on them yet.
            closed = [why for why in closed if not why.endswith("Connection refused")]
        if servers and len(closed) == len(servers):
            yield Diagnosis(
                shell.name,
                code,
                f"it cannot connect to {' or '.join(servers)}; it was left untouched",
                cause="a firewall or a missing route is in the way, or those machines are off",
                fix="open the way, then run `pulumi up` again",
                evidence="\n".join(closed),
            )


def _console(where: dict[str, Any]) -> str:
    if not where:
        return ""
    try:
        if "file" in where:
            text = Path(where["file"]).read_text(errors="replace")
        else:
            from kubewright.backends.openstack.console import console_log  # The SDK takes a second to load.

            text = console_log(where.get("cloud"), where.get("region"), where["server"])
    except (OSError, Failure) as error:
        return f"\nIts console log cannot be read: {error}"
    return "".join(f"\nconsole: {line}" for line in text.splitlines() if line.strip()) or "\nIts console log is empty."
