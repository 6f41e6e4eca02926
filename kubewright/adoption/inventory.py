"""How an inventory of Kubespray logs in to its hosts. All else is read from the cluster, which may have drifted."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.base.errors import Failure

CONTROLLERS, BASTION = "kube_control_plane", "bastion"
#: By key of the cluster file, Ansible's names for it.
VARIABLES = {
    "address": ("ansible_ssh_host", "ansible_host"),
    "port": ("ansible_ssh_port", "ansible_port"),
    "user": ("ansible_ssh_user", "ansible_user"),
    "key_file": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "internal_address": ("ip", "access_ip"),
}
#: Only files are read, and no script is run.
SETTINGS = {
    "ANSIBLE_INVENTORY_ENABLED": "yaml,ini",
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
    "ANSIBLE_NOCOLOR": "true",
    "LC_ALL": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
}


@dataclass(frozen=True)
class Inventory:
    #: By name, each with those of `VARIABLES` that it has.
    hosts: dict[str, dict[str, str]]
    controller: str
    bastion: dict[str, str] | None

    def find(self, node: str | None, address: str) -> str | None:
        """The name of the host that has this address, or else this Node's name."""
        at = (name for name, host in self.hosts.items() if address == host.get("internal_address", host["address"]))
        return next(at, None) or next((name for name in self.hosts if name.lower() == node), None)


def read(path: Path) -> Inventory:
    if importlib.util.find_spec("ansible") is None:
        raise Failure("An inventory is read by Ansible itself. Install it with `pip install 'kubewright[ansible]'`.")
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "ansible.cli.inventory", "--list", "--inventory", str(path.absolute())]
        # Elsewhere than here, where an ansible.cfg would count.
        done = subprocess.run(
            command,
            input="",
            capture_output=True,
            text=True,
            cwd=home,
            env=os.environ | SETTINGS | {"ANSIBLE_HOME": home},
        )
    if done.returncode:
        raise Failure(f"{path}: Ansible cannot read this inventory; correct it:\n{done.stderr.strip()}")
    listed = json.loads(done.stdout)
    if not (controllers := list(_members(listed, CONTROLLERS))):
        raise Failure(
            f"{path}: it has no host in the group {CONTROLLERS}; name the inventory that Kubespray was run with"
        )
    given = listed["_meta"]["hostvars"]
    hosts = {name: _host(path, name, given.get(name, {})) for name in _members(listed, "all")}
    bastion = hosts.pop(BASTION, None)
    return Inventory(hosts, controllers[0], bastion)


def _members(listed: Mapping[str, Any], group: str) -> Iterator[str]:
    yield from listed.get(group, {}).get("hosts", ())
    for child in listed.get(group, {}).get("children", ()):
        yield from _members(listed, child)


def _host(path: Path, name: str, variables: Mapping[str, Any]) -> dict[str, str]:
    host = {"address": name}
    for key, names in VARIABLES.items():
        if variable := next((each for each in names if variables.get(each)), None):
            if isinstance(value := variables[variable], dict) or "{{" in str(value):
                raise Failure(f"{path}: {name}: {variable} is a template or is encrypted; write its value there")
            host[key] = str(value)
    return host
