"""Removes what the operator's machine kept of a cluster that is destroyed."""

from typing import Any

from kubewright.remote import identity, roster


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    identity.forget(arguments["owner"])
    roster.clear(arguments["owner"])
