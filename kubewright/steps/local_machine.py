"""Boots a local machine."""

from pathlib import Path
from typing import Any

from kubewright.backends.local import image
from kubewright.backends.local.site import Site
from kubewright.base.errors import Failure


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, str]:
    site = Site.named(arguments["site"])
    if site is None or site.owner != arguments["owner"]:
        raise Failure(f"the local cluster {arguments['site']} is not on this machine; destroy the stack and start anew")
    root = Path(arguments["image"]) if arguments["image"].startswith("/") else image.ensure(arguments["image"])
    container = site.create_machine(
        arguments["node"], root, arguments["address"], secrets["user_data"], secrets.get("worker", False)
    )
    site.start_machine(container)
    return {"id": container.settings["uuid"]}
