"""Proves that an existing host can be logged in to as root. One that cannot is never recorded, nor cleaned."""

from typing import Any

from kubewright.remote import removed
from kubewright.remote.shell import Shell
from kubewright.steps import uninstall


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    if removal := removed.take(arguments):  # The host before it left in an earlier run, which then failed.
        uninstall.carry_out(removal, arguments["owner"], secrets)
    with Shell(arguments["target"], secrets) as shell:
        shell.connect().run("true")
