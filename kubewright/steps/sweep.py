"""During a destroy, deletes what interrupted runs left outside the state, before it can block the rest."""

import sys
from typing import Any

from kubewright.backends.openstack import owned
from kubewright.backends.openstack.connection import connect_to_project
from kubewright.lifecycle.openstack import leftovers


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    """Everything of this scope that the state records depends on this step, and so is gone already."""
    with connect_to_project(arguments) as cloud:
        things = owned.find(cloud, arguments["name"], arguments["owner"])
        if balancer := arguments.get("load_balancer"):
            elsewhere = {each.id for each in things if each.holder != balancer or each.kind not in owned.BALANCER}
            things = leftovers.of(things, elsewhere)
        else:
            leftovers.refuse_while_nodes_remain(things)
            things = [thing for thing in things if arguments["scope"] != "attached" or thing.kind in owned.ATTACHED]
        owned.remove(cloud, things)
    for thing in things:
        print(f"deleted the {thing}, left by an interrupted run", file=sys.stderr)
