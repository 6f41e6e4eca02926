"""During an `up`, deletes the local machines that its preview showed as leftovers, if they are still uncontacted."""

import sys
from typing import Any

from kubewright.backends.local.site import Site, refuse_contacted


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site, shown = Site.named(arguments["site"]), {each["id"] for each in arguments["delete"]}
    if site is None or site.owner != arguments["owner"]:
        return
    going = [each for each in site.containers() if each.settings["uuid"] in shown]
    refuse_contacted(going)
    for container in going:
        site.destroy_machine(container.directory.name)
        print(f"deleted the machine {container.directory.name}, left by an interrupted run", file=sys.stderr)
