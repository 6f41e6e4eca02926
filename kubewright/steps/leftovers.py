"""During an `up`, deletes the leftovers that its preview showed, if the cloud still says that they are unused."""

import sys
from typing import Any

from kubewright.backends.openstack import owned
from kubewright.backends.openstack.connection import connect_to_project
from kubewright.lifecycle.openstack import leftovers


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    shown = {each["id"] for each in arguments["delete"]}
    with connect_to_project(arguments) as cloud:
        things = owned.find(cloud, arguments["name"], arguments["owner"])
        going = leftovers.of(things, {thing.id for thing in things} - shown)
        owned.remove(cloud, going)
    for thing in going:
        print(f"deleted the {thing}, left by an interrupted run", file=sys.stderr)
