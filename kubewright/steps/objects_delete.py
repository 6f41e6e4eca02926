"""Deletes what users' manifests made, once the cluster file lists none."""

from typing import Any

from kubewright.addons.ledger import Ledger
from kubewright.remote import api as kubernetes
from kubewright.remote import roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets["login"], "manifests") as api:
        Ledger(api).prune([])
