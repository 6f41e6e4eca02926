"""Proves that the cloud controller has initialised every node."""

from typing import Any

from kubewright.remote import api as kubernetes
from kubewright.remote import cloud_taint, roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        cloud_taint.initialise(api, arguments["nodes"], cloud_taint.SECONDS + len(arguments["nodes"]))
