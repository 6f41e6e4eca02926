"""Waits for a release that was installed before the nodes that run it."""

from typing import Any

from kubewright.remote import helm


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with helm.connect(arguments, secrets) as release:
        release.wait()
