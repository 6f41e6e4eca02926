"""Removes a local cluster's network, and whatever is still on it."""

from typing import Any

from kubewright.steps.local_site import site_of


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site_of(arguments).down()
