"""During a destroy, deletes what interrupted runs left outside the state, before it can block the rest."""

import sys
from typing import Any

from kubewright.cloud import owned
from kubewright.cloud.connection import connect_to_project


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    """Everything of this scope that the state records depends on this step, and so is gone already."""
    with connect_to_project(arguments) as cloud:
        things = owned.find(cloud, arguments["name"], arguments["owner"])
        if balancer := arguments.get("load_balancer"):
            things = [thing for thing in things if thing.holder == balancer and thing.kind in owned.BALANCER]
        elif running := owned.running(things):
            print(f"nothing is swept, as these servers still run: {', '.join(running)}", file=sys.stderr)
            return
        elif arguments["scope"] == "attached":
            things = [thing for thing in things if thing.kind in owned.ATTACHED]
        owned.remove(cloud, things)
    for thing in things:
        print(f"deleted {thing.kind} {thing.name or thing.id}, left by an interrupted run", file=sys.stderr)
