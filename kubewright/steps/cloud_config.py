"""Gives the cloud controller and Cinder's driver their settings and login."""

import base64
from typing import Any

from kubewright.remote import api as kubernetes
from kubewright.remote import roster

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cloud-config", "namespace": "kube-system"}}


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    data = {name: base64.b64encode(text.encode()).decode() for name, text in secrets["files"].items()}
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets["login"], arguments["name"]) as api:
        api.apply({**SECRET, "data": data})
