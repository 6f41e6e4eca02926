"""Proves that an existing host can be logged in to as root. One that cannot is never recorded, nor cleaned."""

from typing import Any

from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with Shell(arguments["target"], secrets) as shell:
        shell.connect().run("true")
