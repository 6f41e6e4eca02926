"""The files of a new project, and the commands that build its cluster."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from kubewright.base.errors import Failure
from kubewright.scaffold import source
from kubewright.spec import from_mapping
from kubewright.spec.schema import json_schema

TEMPLATES = Path(__file__).with_name("templates")
HEADER = """\
# yaml-language-server: $schema=cluster.schema.json
# Every change is an edit of this file and `pulumi up`. `kubewright schema --markdown` describes every key.
"""
#: Keys to consider, as comments at the end of a back end's section.
HINTS = {
    "openstack": """\
  # SSH and the API are open to every address, until these say otherwise:
  # ssh_cidrs: [198.51.100.0/24]
  # api_cidrs: [198.51.100.0/24]
""",
    "ssh": """\
  # Hosts are reached as your own `ssh` reaches them, also without `user`. Otherwise:
  # key_file: ~/.ssh/id_ed25519
  # bastion: jump.example.org
""",
}
#: These three end the file, under `addons`.
LOAD_BALANCER = """\
  # Until Services have free addresses on the hosts' link, the gateway is on the ports 30080 and 30443 of every host:
  # load_balancer: {addresses: [192.168.10.200-192.168.10.220]}
"""
ADDONS = """\
  # The nodes pull these add-ons' images from their registries:
  # network_policy: true # Adds kube-network-policies to the built-in enforcer.
"""
CLOUD_ADDONS = """\
  # cloud_controller: true # Services get Octavia load balancers, and so does the gateway.
  # cinder_csi: true # Volumes from Cinder, as the default StorageClass.
"""


def cluster_file(stack: str) -> str:
    return f"config/{stack}.yaml"


def names(stack: str) -> list[str]:
    """What is known to be written before any question is asked."""
    return ["Pulumi.yaml", "__main__.py", "requirements.txt", ".gitignore", cluster_file(stack)]


def files(folder: Path, stack: str, cluster: Mapping[str, Any]) -> dict[str, bytes]:
    try:
        from_mapping(cluster, stack, cluster_file(stack))
    except Failure as failure:
        raise Failure(f"These answers make no cluster, so nothing was written.\n{failure}") from None
    return program(folder) | {cluster_file(stack): _cluster_text(cluster).encode()}


def program(folder: Path) -> dict[str, bytes]:
    """All of a project's files but its cluster files."""
    project = {
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name)[:100].strip("-.") or "clusters",
        "description": "A Kubernetes cluster from config/<stack>.yaml",
        # Without a toolchain, Pulumi goes by any uv.lock or poetry.lock in a folder above.
        "runtime": {"name": "python", "options": {"toolchain": "pip", "virtualenv": ".venv"}},
    }
    return {
        "Pulumi.yaml": yaml.safe_dump(project, sort_keys=False).encode(),
        "__main__.py": (TEMPLATES / "program.txt").read_bytes(),
        ".gitignore": (TEMPLATES / "gitignore.txt").read_bytes(),
        "config/cluster.schema.json": f"{json.dumps(json_schema(), indent=2)}\n".encode(),
        **source.files(),
    }


def _cluster_text(cluster: Mapping[str, Any]) -> str:
    unshared = json.loads(json.dumps(cluster))  # YAML would write a value that two pools share as an alias.
    unshared["addons"] = addons = unshared.pop("addons")
    more = [LOAD_BALANCER if "ssh" in cluster and "load_balancer" not in addons else "", ADDONS]
    sections = [yaml.safe_dump({key: value}, sort_keys=False) + HINTS.get(key, "") for key, value in unshared.items()]
    return "".join([HEADER, *sections, *more, CLOUD_ADDONS if "openstack" in cluster else ""])


def refuse_to_overwrite(folder: Path, wanted: Iterable[str]) -> None:
    if there := [name for name in wanted if os.path.lexists(folder / name)]:
        raise Failure(
            f"{folder} already has {', '.join(there)}, so nothing was written. Move what is in the way, or name"
            " another folder. For one more cluster in a project, add a file to config/ that `extends`"
            " the settings that they share."
        )


def write(folder: Path, contents: Mapping[str, bytes]) -> None:
    """All of the files or none."""
    refuse_to_overwrite(folder, contents)
    written = []
    try:
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise Failure(f"Cannot write {error.filename or folder}: {error.strerror}. No file was kept.") from None


def next_commands(folder: Path, stack: str, *before_up: str) -> list[str]:
    commands = []
    if folder.resolve() != Path.cwd():
        commands.append(f"cd {'-- ' * str(folder).startswith('-')}{shlex.quote(str(folder))}")
    environment = (folder / ".venv").resolve()
    if environment != Path(sys.prefix).resolve():
        commands += ["python3 -m venv .venv && . .venv/bin/activate", "pip install -r requirements.txt"]
    elif environment != Path(os.environ.get("VIRTUAL_ENV", "/")).resolve():
        commands.append(". .venv/bin/activate")
    return [
        *commands,
        f"kubewright setup {cluster_file(stack)}",
        'eval "$(kubewright env)"',
        f"pulumi stack init {stack}",
        *before_up,
        "pulumi up",
        f"(umask 077; kubewright kubeconfig >{stack}.kubeconfig)",
        f"kubectl --kubeconfig {stack}.kubeconfig get nodes",
    ]
