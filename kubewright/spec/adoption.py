"""Rules on a cluster that is being adopted, and on the names that its nodes keep."""

import re

from kubewright.base import layout
from kubewright.spec.backends import hosts
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, dotted

#: The state has resources under these names, or the inventory's namespace a ConfigMap.
RESERVED_NAMES = re.compile(
    rf"addon|pool|pool-stack|last-backup|{layout.RECONCILER}|{layout.ORIGINALS}|network-policy\.compiled|kube-root-ca\.crt"
)


def check(spec: Spec, back_end: str | None, report: Report) -> None:
    on_hosts: list[Key] = [("adopt",), ("api", "address"), ("api", "port")]
    for key in filter(report.given, on_hosts if back_end not in (None, "ssh") else ()):
        report.add(key, f"means nothing on the {back_end} back end, remove it")
    if not spec.ssh:
        return
    if spec.ssh.vip and spec.api.address:
        report.add(("api", "address"), "is given beside `ssh.vip`, keep one")
    if spec.api.port != layout.API_PORT and not (spec.api.address or spec.api.dns_name):
        report.add(("api", "port"), "is that of a load balancer of your own, give its `address` or `dns_name` too")
    if spec.ssh.bastion and spec.ssh.bastion.node_name:
        report.add(("ssh", "bastion", "node_name"), "means nothing for a bastion, remove it")
    named = {(*key, "node_name"): host.node_name for key, host in hosts(spec).items() if host.node_name}
    _names(spec, named, report)
    if spec.adopt:
        _adopt(spec, bool(named), report)


def _names(spec: Spec, named: dict[Key, str], report: Report) -> None:
    owners: dict[str, Key] = {}
    made = {node.name for node in spec.nodes if node.name == spec.node_prefix(node.pool) + node.key}
    for key, name in named.items():
        if spec.cluster:
            report.add(key, "is not for a pool's stack, whose rights go by its nodes' names, remove it")
        elif RESERVED_NAMES.fullmatch(name) or name == f"{spec.name}-bastion":
            report.add(key, "is a name that kubewright uses for itself, give the node another")
        elif (name in made and name != spec.node_prefix(str(key[1])) + str(key[3])) or owners.setdefault(
            name, key
        ) != key:
            report.add(
                key, f"is also {dotted(owners[name]) if name in owners else 'the name of another node'}, keep one"
            )


def _adopt(spec: Spec, has_nodes: bool, report: Report) -> None:
    assert spec.ssh
    if not has_nodes and report.read(("pools",)):
        report.add(("adopt",), "has no node to take over, give each of the cluster's hosts its `node_name`")
    if spec.network.plugin != "none" and report.read(("network", "plugin")):
        report.add(("network", "plugin"), "would be a second pod network beside the cluster's own, set it to `none`")
    if spec.ssh.vip:
        report.add(("ssh", "vip"), "would be a new address for the API, add it once the adoption is finished")
    # A hand-back would leave these in the cluster, with nothing to look after them.
    for name, value in vars(spec.addons).items():
        if value and report.read(("addons", name)):
            report.add(("addons", name), "has to wait until the adoption is finished, switch it off until then")
    for name in ("pool_stacks", "runtime_classes", "ttl"):
        if getattr(spec, name):
            report.add((name,), "has to wait until the adoption is finished, remove it until then")
