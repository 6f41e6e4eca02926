"""Removes a local cluster's network, and the machines on it that a killed run made and never contacted."""

from typing import Any

from kubewright.backends.local.site import Site, refuse_contacted


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site = Site.named(arguments["name"])
    if site and site.owner == arguments["owner"]:
        refuse_contacted(site.containers())  # Those that the state had are gone by now.
        site.down()
