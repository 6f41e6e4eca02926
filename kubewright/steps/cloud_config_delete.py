"""Takes the cloud's login out of a cluster that no longer uses it."""

from typing import Any

from kubewright.remote import api as kubernetes
from kubewright.remote import roster
from kubewright.steps.cloud_config import SECRET, allow_source_ranges


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets["login"], arguments["name"]) as api:
        allow_source_ranges(api)
        api.delete(kubernetes.path_of(SECRET))
