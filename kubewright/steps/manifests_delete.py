"""Removes the objects of a step that the cluster file no longer asks for."""

from typing import Any

from kubewright.remote import api as kubernetes
from kubewright.remote import roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        for manifest in arguments["objects"]:
            api.delete(kubernetes.path_of(manifest))
