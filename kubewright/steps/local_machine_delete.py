"""Removes a local machine."""

import json
import os
from typing import Any

from kubewright.backends.local.site import Site, refuse_contacted


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    site = Site.named(arguments["site"])
    if site and site.owner == arguments["owner"]:
        container, made = site.container(arguments["node"]), json.loads(os.environ["PULUMI_COMMAND_STDOUT"])["id"]
        if container.exists() and container.settings["uuid"] != made:
            refuse_contacted([container])
        site.destroy_machine(arguments["node"])
