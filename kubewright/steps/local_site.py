"""Makes a local cluster's network."""

from ipaddress import IPv4Network
from typing import Any

from kubewright.local.site import Site


def site_of(arguments: dict[str, Any]) -> Site:
    return Site(arguments["name"], arguments["owner"], IPv4Network(arguments["network"]), arguments["internet"])


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site_of(arguments).up()
