"""Removes a local machine."""

from typing import Any

from kubewright.local.site import Site


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site = Site.named(arguments["site"])
    if site and site.owner == arguments["owner"]:
        site.destroy_machine(arguments["node"])
