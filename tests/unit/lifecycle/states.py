"""Writes a `PriorState` as a run's steps would."""

from ipaddress import IPv4Network

from msgspec.structs import replace

from kubewright.catalog import selection
from kubewright.catalog.versions import VERSIONS
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Observed, Refusal
from kubewright.lifecycle.effects import taints_of
from kubewright.spec.record import recorded
from kubewright.state import records
from kubewright.state.cloud import CloudFacts, Flavor, Image, Network, Site

ID = "us"
SETUP = records.HostSetup(None, False, True, [], [], False, False, True, 120, 0)
CLOUD = CloudFacts(
    "project",
    site=Site(IPv4Network("10.0.0.0/24"), Network("ext", "public")),
    images={"debian-13": Image("d13", "debian-13"), "flatcar": Image("fc", "flatcar")},
    flavors=[Flavor("s", "small", 1, 2048, 20), Flavor("l", "large", 4, 8192, 80)],
    zones=["a", "b", "c"],
)


def refusals(spec, prior, **observed):
    answer = decide(spec, prior, Observed(recorded(spec), **observed))
    return list(answer.reasons) if isinstance(answer, Refusal) else []


def target_of(name, address):
    return {"name": name, "host": address, "port": 22, "user": "root", "host_key": f"key of {name}", "bastion": None}


def facts_of(disk_id, reboot=0):
    return records.HostFacts("amd64", 2, False, None, disk_id, reboot)


def contact(state, spec, node, target, disk_id):
    """`node` is None for the bastion."""
    if state.contacted_id != state.machine_id:
        state.facts = facts_of(disk_id, spec.pools[node.pool].reboot if node else 0)
    state.contact, state.contacted_id = records.Contact(ID, target, target["host"], "setup", ""), state.machine_id
    delivery = selection.on_machine(spec, node)
    state.setup = replace(SETUP, binaries=records.Binaries(delivery.versions, [*delivery.images], {}))


def leave(state, spec, node):
    target, seconds = state.contact.target, spec.pools[node.pool].drain_seconds
    state.leave = records.Leave(ID, target, node.role, node.runs_etcd, target["host"], state.facts.disk_id, seconds)


def digests(staged, group, round_):
    return {kind: payload.digests.get(group, "") for kind, payload in staged.items()} | {"round": str(round_)}


def activate(state, spec, node, group, digests, leaving=()):
    version, target = spec.kubernetes.version, state.contact.target
    if group == "etcd":
        membership = records.Membership({}, ID, {}, tuple(leaving))
        state.activations[group] = records.Activation(group, digests, VERSIONS["etcd"], membership)
    elif group == "control-plane":
        state.activations[group] = records.Activation(group, digests, version)
    else:
        disk_id, addresses = state.facts.disk_id, [target["host"]]
        state.join = records.Join(
            ID, ID, "", target, version, digests, disk_id, addresses, node.labels, taints_of(node)
        )
