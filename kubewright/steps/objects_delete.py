"""Deletes what users' manifests made, once the cluster file lists none."""

import json
from typing import Any

from kubewright.base import parcels
from kubewright.remote import api as kubernetes
from kubewright.remote import roster
from kubewright.remote.applied import Ledger


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    planned = json.loads(parcels.read(arguments["owner"], parcels.PLANNED_LOSSES))
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets["login"], "manifests") as api:
        ledger = Ledger(api)
        ledger.refuse_loss([], planned)
        ledger.prune([], planned)
