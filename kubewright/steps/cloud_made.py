"""During a destroy, removes what the cluster itself made. It first sees that the nodes are gone."""

import sys
from typing import Any

from kubewright.backends.openstack import blockers, lookups, owned
from kubewright.backends.openstack.connection import asking, connect_to_project
from kubewright.backends.openstack.made import Made
from kubewright.lifecycle.openstack import leftovers


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    name, owner = arguments["name"], arguments["owner"]
    with connect_to_project(arguments) as cloud:
        ours = owned.find(cloud, name, owner)
        leftovers.refuse_while_nodes_remain(ours)
        if arguments.get("has_controller") and "load-balancer" in lookups.services(cloud):
            with asking("list load balancers, which this cluster's own credential may have made"):
                next(iter(cloud.load_balancer.load_balancers()), None)
        made = Made(cloud, name, owner)
        for thing in made.remove_services():
            print(f"deleted the {thing.kind} {thing.name} of a Service", file=sys.stderr)
        for outcome in made.settle_volumes(arguments["delete_volumes"]):
            print(outcome, file=sys.stderr)
        blockers.refuse(cloud, ours, ())
