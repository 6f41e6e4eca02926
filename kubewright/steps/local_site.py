"""Makes a local cluster's network."""

from ipaddress import IPv4Network
from typing import Any

from kubewright.backends.local.site import Site


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    Site(arguments["name"], arguments["owner"], IPv4Network(arguments["network"]), arguments["internet"]).up()
