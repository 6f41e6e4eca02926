"""First contact: waits for SSH, checks the host, claims it, and installs the lasting keys."""

import time
from pathlib import Path
from typing import Any

from kubewright.diagnosis import Diagnosis, all_of
from kubewright.errors import Failure
from kubewright.remote import preflight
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
        if problems:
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


def _console(where: dict[str, Any]) -> str:
    if not where:
        return ""
    try:
        if "file" in where:
            text = Path(where["file"]).read_text(errors="replace")
        else:
            from kubewright.cloud.console import console_log  # The SDK takes a second to load.

            text = console_log(where.get("cloud"), where.get("region"), where["server"])
    except (OSError, Failure) as error:
        return f"\nIts console log cannot be read: {error}"
    return "".join(f"\nconsole: {line}" for line in text.splitlines() if line.strip()) or "\nIts console log is empty."
