"""The first step of a destroy: names what would block it, while the cluster is still whole."""

from typing import Any

from kubewright.backends.openstack import blockers, owned
from kubewright.backends.openstack.connection import asking, connect_to_project
from kubewright.backends.openstack.made import Made


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> None:
    name, owner = arguments["name"], arguments["owner"]
    with connect_to_project(arguments) as cloud:
        with asking("list the load balancers of this cluster's Services"):
            services = [each.id for each in Made(cloud, name, owner).balancers()]
        blockers.refuse(cloud, owned.find(cloud, name, owner), services)
