"""The project for a cluster that runs already."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from kubewright.adoption import inventory, report, survey, translate
from kubewright.adoption.inventory import Inventory
from kubewright.adoption.report import Report
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.lifecycle.decision import SeenHost
from kubewright.lifecycle.machines import target_of
from kubewright.remote import known_hosts, login
from kubewright.scaffold import project
from kubewright.spec import from_mapping
from kubewright.spec.model import Spec, Ssh
from kubewright.spec.pool_keys import Host
from kubewright.steps.observe import way_to

ADOPT = (
    "# While this is here, `kubewright hand-back` returns the cluster to kubeadm. Take it out to finish the adoption.\n"
)
ORDER = ("adopt", "protect", "ssh", "api", "network", "kubernetes")


def inspect(
    folder: Path, stack: str, source: str | Path, given: Mapping[str, Any], without: Collection[str]
) -> tuple[Report, dict[str, bytes]]:
    """`source` is a controller's address, or an inventory. `given` are keys of `ssh`. A refusal has no files."""
    is_project = (folder / "Pulumi.yaml").exists()
    project.refuse_to_overwrite(folder, [project.cluster_file(stack)] if is_project else project.names(stack))
    listed = inventory.read(source) if isinstance(source, Path) else None
    section = _from_inventory(listed) | dict(given) if listed else dict(given)
    ssh = _checked(section, "192.0.2.1").ssh
    assert ssh

    def target(name: str, host: Mapping[str, Any]) -> Target:
        checked = _checked(
            section, {key: host[key] for key in ("address", "user", "port") if key in host and key not in given}
        )
        return _target(name, checked.host_of(checked.nodes[0]), ssh)

    def reach(node: str | None, address: str) -> Target:
        if not listed:
            return target(node or address, {"address": address})
        if name := listed.find(node, address):
            return target(name, listed.hosts[name])
        raise Failure(
            f"{source}: the cluster has {node or 'an etcd member'} at {address}, and this inventory does not; add it"
        )

    first = (
        target(listed.controller, listed.hosts[listed.controller])
        if listed
        else target(str(source), {"address": source})
    )
    found, _ = survey.survey(first, reach, login.users_own(ssh))
    draft, spec = translate.translate(found, stack, section, without)
    if spec:
        draft.checked(stack, draft.whole)
    if unused := sorted(set(without) - draft.not_carried.keys()) if spec else ():
        raise Failure(f"--without {unused[0]!r}: the cluster has no such setting; copy its name from the report")
    if listed and (spare := sorted(listed.hosts.keys() - {host.target["name"] for host in found.hosts})):
        draft.notes.append(
            f"The inventory also has {', '.join(spare)}, which the cluster does not, so they are left out."
        )
    said = report.report(found, draft, None if draft.refused else spec)
    if said.refused:
        return said, {}
    files = {
        project.cluster_file(stack): _text(draft.whole),
        **{f"config/{it}": text for it, text in draft.files.items()},
    }
    return said, ({} if is_project else project.program(folder)) | {name: text.encode() for name, text in files.items()}


def _from_inventory(listed: Inventory) -> dict[str, Any]:
    hosts, section = listed.hosts.values(), dict[str, Any]()
    for key in ("user", "port", "key_file"):
        if len(values := {host.get(key) for host in hosts}) == 1 and (value := values.pop()):
            section[key] = int(value) if key == "port" and value.isdigit() else value
    if "key_file" in section:  # Ansible goes by the folder that it is run in.
        section["key_file"] = str(Path(section["key_file"]).expanduser().absolute())
    if listed.bastion:
        section["bastion"] = {key: value for key, value in listed.bastion.items() if key in ("address", "user", "port")}
    return section


def _checked(ssh: Mapping[str, Any], host: object) -> Spec:
    """By the rules of a cluster file, before any of it reaches a command line."""
    internal = {"internal_address": "192.0.2.2"}  # Only the way to log in is asked for.
    hosts = {"host": (host if isinstance(host, dict) else {"address": host}) | internal}
    network = {"pods": "198.18.0.0/16", "services": "198.19.0.0/16"}
    cluster = {"ssh": dict(ssh), "network": network, "pools": {"control": {"role": "control-plane", "hosts": hosts}}}
    return from_mapping(cluster, "cluster", "the options")


def _target(name: str, host: Host, ssh: Ssh) -> Target:
    way, settings = way_to(host, ssh, None)
    bastion = _target("bastion", ssh.bastion, ssh) if ssh.bastion and host is not ssh.bastion else None
    return target_of(name, host, SeenHost(known_hosts.key_of(name, host, ssh, settings), "", way), bastion)


def _text(cluster: dict[str, Any]) -> str:
    cluster["protect"] = True
    for key in cluster["ssh"].keys() & {"config", "key_file", "known_hosts"}:
        cluster["ssh"][key] = login.from_home(Path(cluster["ssh"][key]))
    keys = sorted(cluster, key=lambda key: ORDER.index(key) if key in ORDER else len(ORDER) + (key == "pools"))
    sections = (
        ADOPT * (key == "adopt") + yaml.dump({key: cluster[key]}, Dumper=_Dumper, sort_keys=False) for key in keys
    )
    return project.HEADER + "".join(sections)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
