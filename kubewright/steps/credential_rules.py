"""Gives the access rules for the add-ons' credential, or none on a cloud where no credential with rules works."""

import sys
from typing import Any

from kubewright.backends.openstack import credential, lookups, owned
from kubewright.backends.openstack.connection import asking, connect_to_project


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> list[dict[str, str]]:
    addons, mark = arguments["addons"], owned.mark(arguments["owner"])
    with connect_to_project(arguments) as cloud, asking("try an application credential with access rules"):
        if refusing := list(credential.services_without_rules(cloud, addons, mark)):
            said = f"this cloud takes no access rules for {', '.join(refusing)}, so only roles limit the credential"
            print(said, file=sys.stderr)
            return []
        return credential.rules(addons, lookups.services(cloud))
