"""Asks the hosts that this run removes, cleans those that earlier runs could not, and lists the rest."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kubewright.base.errors import Failure
from kubewright.remote import removed
from kubewright.remote.removed import Host, Removal
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_config import Target

AT_ONCE = 8


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, Any]:
    if (before := last_output()).get("attempt") == arguments["attempt"]:  # Only the login key has changed.
        return before
    owner, leaving, arriving = arguments["owner"], arguments["leaving"], arguments["arriving"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = list(pool.map(lambda host: _find(host, arriving, owner, secrets), leaving))
    answering = [(host, *seen) for host, seen in zip(leaving, found, strict=True) if not isinstance(seen, Failure)]
    removals = {at["name"]: Removal(target=at, mark=host["mark"], recorded=False) for host, at, _ in answering}
    removed.announce(owner, removals)
    for host, at, mark in answering:
        if mark and host["mark"] not in (None, mark):
            raise removed.outdated(at["name"])
    silent = _failed(leaving, found)
    succeeded = {target["name"] for target in arriving}
    unsure: list[Host] = [
        host | {"reason": "its replacement was broken off"}
        for host, at, mark in answering
        if mark in arguments["replaced"] and at["name"] not in succeeded
    ]
    left = retry(arguments["retried"], arriving, owner, secrets) + silent + unsure
    for host in silent:
        removals[host["target"]["name"]] = Removal(target=host["target"], mark=host["mark"], recorded=True)
    removed.announce(owner, removals)
    for host in left:
        print(removed.complaint(host["target"], host["reason"]), file=sys.stderr)
    return {"attempt": arguments["attempt"], "not_cleaned": left}


def last_output() -> dict[str, Any]:
    output: dict[str, Any] = json.loads(os.environ.get("PULUMI_COMMAND_STDOUT") or "{}")
    return output


def retry(hosts: Sequence[Host], arriving: Sequence[Target], owner: str, login: dict[str, Any]) -> list[Host]:
    """Returns those that are still not cleaned. One that has been installed again was cleaned before that."""

    def attempt(host: Host) -> Failure | None:
        seen = _find(host, arriving, owner, login)
        if isinstance(seen, Failure):
            return seen
        try:
            with Shell(seen[0], login) as shell:
                removed.clean(shell.connect(), owner, host["mark"])
        except Failure as failure:
            return failure
        return None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return _failed(hosts, pool.map(attempt, hosts))


def _failed(hosts: Sequence[Host], results: Iterable[object]) -> list[Host]:
    pairs = zip(hosts, results, strict=True)
    return [{**host, "reason": removed.reason_of(result)} for host, result in pairs if isinstance(result, Failure)]


def _find(host: Host, arriving: Sequence[Target], owner: str, login: dict[str, Any]) -> tuple[Target, str] | Failure:
    """Where the host answers, and its mark. The cluster file may list it again, at another address."""

    def look(target: Target) -> tuple[Target, str] | Failure:
        try:
            with Shell(target, login) as shell:
                return target, removed.mark_on(shell.connect(patience=0), owner)
        except Failure as failure:
            return failure

    old = host["target"]
    if isinstance(first := look(old), Failure) and host["mark"]:
        for new in arriving:
            moved: Target = {**new, "name": old["name"]}
            # Copies of one image can share a key, so only the mark proves that this is the same disk.
            if moved != old and new["host_key"] == old["host_key"] and look(moved) == (moved, host["mark"]):
                return moved, host["mark"]
    return first
