"""What `kubewright adopt` says of a cluster."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubewright.adoption.draft import Draft
from kubewright.adoption.found import Found, Host
from kubewright.lifecycle.effects import TAKEN_OVER
from kubewright.remote import local_volumes
from kubewright.render.payloads import groups_of
from kubewright.spec.model import Spec
from kubewright.spec.problems import dotted
from kubewright.spec.record import public

LONGEST_VALUE = 100


@dataclass(frozen=True)
class Report:
    #: Each with its `name` in the running cluster, and its `key` and `value` in the cluster file.
    carried: list[dict[str, Any]]
    #: These two give the reason, by name.
    not_carried: dict[str, str]
    refused: dict[str, str]
    #: What will happen to each.
    nodes: dict[str, list[str]]
    notes: list[str]

    def __str__(self) -> str:
        sections = {
            "Carried over": [f"{it['name']} -> {it['key']}: {_short(it['value'])}" for it in self.carried],
            "Not carried over": [f"{name}: {why}" for name, why in self.not_carried.items()],
            "Nodes": [line for name, steps in self.nodes.items() for line in (name, *(f"  {it}" for it in steps))],
            "Before you go on": self.notes,
            "Refused": [f"{name}: {why}" for name, why in self.refused.items()],
        }
        return "\n\n".join("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)


def _short(value: Any) -> str:
    text = public(value if isinstance(value, str) and value.isprintable() else json.dumps(value))
    return text[:LONGEST_VALUE] + "..." * (len(text) > LONGEST_VALUE)


def report(found: Found, draft: Draft, spec: Spec | None) -> Report:
    waived = {
        name: f"{why}; to do without it, add --without {json.dumps(name)}" for name, why in draft.not_understood.items()
    }
    if spec is None:
        return Report([], {}, draft.refused | waived, {}, [])
    whole = [
        (f"{section}.{key}", value)
        for section in ("kubernetes", "network", "api")
        for key, value in draft.cluster[section].items()
    ]
    carried = [{"name": "the cluster", "key": key, "value": value} for key, value in whole]
    carried += [
        {"name": it.name, "key": dotted(it.key), "value": it.value} for it in draft.carried if it.name not in waived
    ]
    hosts = {host.name: host for host in found.hosts}
    nodes = {
        it.name: [*(TAKEN_OVER[group] for group in groups_of(it)), *_of_node(found, hosts[it.name])]
        for it in spec.nodes
    }
    shown = json.loads(public(json.dumps(carried)))
    return Report(shown, draft.not_carried, waived, nodes, [*_notes(found), *draft.notes])


def _of_node(found: Found, host: Host) -> Iterator[str]:
    if not host.node:
        return
    yield f"it is {'drained first, and ' * (len(found.nodes) > 1)}kept with its name, its address and its images"
    if volumes := [
        it["metadata"]["name"] for it in found.objects["volumes"] if host.name in local_volumes.nodes_of(it)
    ]:
        yield f"its volumes stay, and their pods wait until it is back: {', '.join(volumes)}"
    own = (pod["metadata"] for pod in found.objects["pods"] if pod["spec"].get("nodeName") == host.name)
    if bare := [f"{it['namespace']}/{it['name']}" for it in own if not it.get("ownerReferences")]:
        yield f"no controller makes these pods again: {', '.join(bare)}"


def _notes(found: Found) -> Iterator[str]:
    if len(found.controllers) == 1:
        yield (
            "The API is away for some seconds while its only controller changes over. With two more hosts in that pool,"
            " it goes on serving."
        )
    if sum(not host.node["spec"].get("taints") for host in found.nodes if host.node) < 2:
        yield (
            "The cluster cannot spare a node, so pods have nowhere to go during a drain. Add a host to a pool of"
            " workers, and it joins before any node is drained."
        )
    for budget in found.objects["budgets"]:
        if budget.get("status", {}).get("expectedPods") and not budget["status"].get("disruptionsAllowed"):
            name = f"{budget['metadata']['namespace']}/{budget['metadata']['name']}"
            yield f"The PodDisruptionBudget {name} allows no eviction, so a drain would stop at its pods."
    if found.providers[0] == "identity":
        yield "Secrets are not encrypted in etcd. After the adoption, a rotation of `encryption_key` encrypts them."
    yield f"The CAs stay as they are. The first of them ends on {found.ca_end}, so rotate them before that day."
    yield "Pods can no longer reach a cloud's metadata address, 169.254.169.254."
    yield "Unless your pod network enforces NetworkPolicies, the API refuses new ones."
    yield (
        "Once the adoption is finished, only the cluster's own machines reach etcd, the kubelets and the pods'"
        " addresses. List any other under `ssh.trusted_cidrs`."
    )
