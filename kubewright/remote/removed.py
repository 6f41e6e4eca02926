"""Existing hosts that leave the cluster: which they are, and cleaning them.

Pulumi deletes last, and a delete can record nothing. So the step `removed_hosts` asks each host first, and the state
keeps those that did not answer. It leaves a file for each `uninstall`, which without one lets no host go uncleaned.

A replacement that fails after its delete leaves the `machine` in the state, and Pulumi does not delete it again. The
successor's `admit` then finds the file, and cleans the host. With no successor, the state keeps it for the next run.
"""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.preflight import Facts
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target
from kubewright.state.memory import Memory

#: The resource whose output lists the hosts that are not cleaned.
RECORD = "removed-hosts"


class Host(TypedDict):
    target: Target
    #: None if first contact is not in the state.
    mark: str | None
    controller: bool | None
    etcd: bool | None
    #: Why it was not cleaned.
    reason: str


class Removal(TypedDict):
    target: Target
    mark: str | None
    #: Whether the state lists the host as not cleaned.
    recorded: bool


def marks(memory: Memory) -> dict[str, str]:
    return {
        node: json.loads(memory.resources[f"{node}/contact"]["outputs"]["stdout"])["mark"]
        for node in memory.steps("contact")
    }


def machine_id(memory: Memory, node: str) -> str:
    return str(memory.resources[f"{node}/machine"]["outputs"]["triggers"][0])


def admitted(memory: Memory) -> dict[str, Host]:
    """Every existing host that has a `machine` in the state, by node."""
    contacts, known = memory.steps("contact"), marks(memory)
    leaving = (memory.arguments(RECORD) or {}).get("leaving", [])
    hosts = {}
    for node, machine in memory.steps("machine").items():
        if "target" not in machine:
            continue
        # Halfway through a replacement, the contact is still that of the host before.
        if node in contacts and contacts[node]["machine"] == machine_id(memory, node):
            needs = contacts[node]["needs"]
            controller = layout.API_PORT in needs["tcp_ports"]
            hosts[node] = Host(
                target=machine["target"], mark=known[node], controller=controller, etcd=needs["etcd"], reason=""
            )
        else:
            unknown = Host(target=machine["target"], mark=None, controller=None, etcd=None, reason="")
            earlier: Host = next((each for each in leaving if same_host(each["target"], machine["target"])), unknown)
            hosts[node] = {**earlier, "mark": None, "reason": "a run stopped before it was set up or cleaned"}
    return hosts


def recorded(memory: Memory) -> list[Host]:
    outputs = memory.outputs(RECORD)
    hosts: list[Host] = json.loads(outputs["stdout"])["not_cleaned"] if outputs else []
    return hosts


def not_cleaned(memory: Memory) -> list[Host]:
    """The recorded ones, and those that a failed run has left with nothing but their `machine`."""
    listed = recorded(memory)
    return listed + [
        host
        for host in admitted(memory).values()
        if host["mark"] is None and not any(same_host(host["target"], each["target"]) for each in listed)
    ]


def same_host(one: Target, other: Target) -> bool:
    return (one["name"], one["host"], one["host_key"]) == (other["name"], other["host"], other["host_key"])


def mark_on(shell: Shell, owner: str) -> str:
    """Empty if the host is not this cluster's."""
    facts = Facts(shell.script("facts.sh"))
    return facts["mark"] if facts["owner"] == owner else ""


def clean(shell: Shell, owner: str, mark: str | None) -> bool:
    """False if the host has been installed again since it had this mark. It is then left alone."""
    return ("kept", "mark") not in shell.script("uninstall.sh", owner, shell.name, mark or "")


def complaint(target: Target, reason: str, evidence: str = "") -> Diagnosis:
    name = target["name"]
    return Diagnosis(
        name,
        "host-not-cleaned",
        f"the host {target['host']} may still hold the cluster's keys and data",
        cause=reason,
        fix="start it or fix the cause, and the next `pulumi up` or `pulumi destroy` cleans it; "
        f"if it is lost or wiped, run `kubewright give-up {name}`",
        evidence=evidence,
    )


def outdated(name: str) -> Diagnosis:
    return Diagnosis(
        name,
        "state-outdated",
        "its host was installed anew after this state was written, so it was left alone",
        fix="bring back the stack's newest state with `pulumi stack import`; "
        f"if that is lost, run `sudo {layout.AGENT} uninstall` on the host, and try again",
    )


def reason_of(failure: Exception) -> str:
    return failure.seen if isinstance(failure, Diagnosis) else str(failure).partition("\n")[0]


def _folder(owner: str) -> Path:
    return Path(".kubewright") / "removals" / owner


def announce(owner: str, removals: Mapping[str, Removal]) -> None:
    """In place of any that an earlier run left."""
    shutil.rmtree(_folder(owner), ignore_errors=True)
    for name, removal in removals.items():
        _folder(owner).mkdir(parents=True, exist_ok=True)
        (_folder(owner) / name).write_text(json.dumps(removal))


def take(arguments: Mapping[str, Any]) -> Removal | None:
    """What was announced for the `machine` with these arguments. It holds for one attempt."""
    file = _folder(arguments["owner"]) / arguments["target"]["name"]
    try:
        removal: Removal = json.loads(file.read_text())
    except FileNotFoundError:
        return None
    file.unlink()
    return removal
