"""During a destroy, removes what the cluster itself made. Its servers are gone by now, so none can make it again."""

import sys
from typing import Any

from kubewright.cloud import blockers, owned
from kubewright.cloud.connection import connect_to_project
from kubewright.cloud.made import Made


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    name, owner = arguments["name"], arguments["owner"]
    with connect_to_project(arguments) as cloud:
        ours = owned.find(cloud, name, owner)
        if running := owned.running(ours):
            print(f"nothing is removed, as these servers still run: {', '.join(running)}", file=sys.stderr)
            return
        made = Made(cloud, name, owner)
        for thing in made.remove_services():
            print(f"deleted the {thing.kind} {thing.name} of a Service", file=sys.stderr)
        for outcome in made.settle_volumes(arguments["delete_volumes"]):
            print(outcome, file=sys.stderr)
        blockers.refuse(cloud, ours, ())
