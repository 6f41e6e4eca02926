"""Uninstalls a Helm release that left the cluster file, or its namespace."""

from typing import Any

from kubewright.remote import helm


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with helm.connect(arguments, secrets) as release:
        release.uninstall()
