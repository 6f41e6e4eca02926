"""Previews in the form that Pulumi prints, with the real decision about a state that the real renderers made."""

import json
from dataclasses import replace

import msgspec

from kubewright.lifecycle import message
from kubewright.lifecycle.decide import decide
from kubewright.plan.preview import Preview
from kubewright.plan.summary import summarise
from kubewright.render import payloads
from kubewright.state import prior
from kubewright.state.export import CLUSTER
from kubewright.state.records import ARGUMENTS
from tests.unit.lifecycle.simulator import World
from tests.unit.render import samples


def resource(kind, name, inputs, outputs=None, within=f"{CLUSTER}$"):
    state = {"type": kind, "custom": kind != CLUSTER, "inputs": inputs, "outputs": inputs | (outputs or {})}
    return {f"urn:pulumi:c::project::{within}{kind}::{name}": state}


def local(name, arguments, triggers=(), result=None):
    inputs = {"environment": {ARGUMENTS: msgspec.json.encode(arguments).decode()}, "triggers": triggers}
    return resource("command:local:Command", name, inputs, {"stdout": msgspec.json.encode(result).decode()})


def remote(name, verb, stdin, triggers):
    return resource("command:remote:Command", name, {"create": f"agent {verb}", "stdin": stdin, "triggers": triggers})


def addon(name, arguments=None, namespace="", result=None):
    removal = {"cluster_id": "us", "attempt": 1, "of": "", "namespace": namespace}
    step = local(f"cluster/addon/{name}", {"attempt": 1, **(arguments or {})}, result=result)
    return step | local(f"cluster/addon/{name}/removal", removal, [namespace])


def chart(namespace):
    """For `addons.charts`."""
    return {"repository": "https://charts.invalid", "version": "1.0.0", "namespace": namespace}


def renderer(key="key", password="password"):
    def render(spec, node):
        staged = {"files": samples.public(spec, node.name)}
        if payloads.has_keys(spec, node):
            staged["keys"] = payloads.keys(spec, node, samples.KEYS, [["key1", key]], {"PASSWORD": password})
        return staged

    return render


def state_of(spec, cluster="cluster", record=True, render=None):
    """Of a local cluster."""
    built = World(render=render or renderer()).up(spec).prior
    state = resource(CLUSTER, cluster, {}, within="") | local(f"{cluster}/etcd-bootstrap", built.bootstrap)
    state |= local(f"{cluster}/rbac", {}) | (local(f"{cluster}/settings", built.settings) if record else {})
    for node_name, node in built.nodes.items():
        name, disk = f"{cluster}/{node_name}", [node.machine_id]
        contact = msgspec.structs.replace(node.contact, setup=f"{node_name}/setup")
        state |= local(f"{name}/machine", node.local, result={"id": node.machine_id})
        state |= local(f"{name}/contact", contact, disk, node.facts) | local(f"{name}/setup", node.setup)
        for kind, text in node.staged.items():
            state |= remote(f"{name}/{kind}", "stage", text, disk)
        for group, activation in node.activations.items():
            state |= remote(f"{name}/{group}", "activate", json.dumps(msgspec.to_builtins(activation)), disk)
        for kind in ("join", "leave", "reboot"):
            state |= local(f"{name}/{kind}", step, disk) if (step := getattr(node, kind)) else {}
    return state


def named(state, name):
    (found,) = (each for urn, each in state.items() if urn.endswith(f"::cluster/{name}"))
    return found


def printed(old, new):
    steps = []
    for urn in old | new:
        states = {key: state[urn] for key, state in (("oldState", old), ("newState", new)) if urn in state}
        if len(states) == 1:
            operations = ["create" if urn in new else "delete"]
        elif old[urn]["inputs"].get("triggers") != new[urn]["inputs"].get("triggers"):
            steps.append({"op": "delete-replaced", "urn": urn, "oldState": old[urn]})
            operations = ["replace", "create-replacement"]
        else:
            operations = ["same" if old[urn]["inputs"] == new[urn]["inputs"] else "update"]
        steps += [{"op": operation, "urn": urn, **states} for operation in operations]
    return {"steps": steps}


def said(cluster, effects):
    return {"severity": "info", "message": message.encode(cluster, effects)}


def decided(old, spec, cluster="cluster", render=None, object_texts=("", ""), **observed):
    """What the program logs for `plan`."""
    seen = replace(World(render=render or renderer()).observe(spec), **observed)
    return said(cluster, replace(decide(spec, prior.read(old, cluster), seen).effects, object_texts=object_texts))


def summary_of(old, new, *diagnostics):
    return summarise(Preview.of(printed(old, new) | {"diagnostics": diagnostics}))


def report_of(old, spec, more=None, render=None, **observed):
    """`more` are the resources that the program declares beside those of `state_of`."""
    new = state_of(spec, render=render) | (more or {})
    return summary_of(old, new, decided(old, spec, render=render, **observed))


def report_on(world, spec):
    """For any back end. The engine shows one changed step."""
    old, new = (resource(CLUSTER, "cluster", {}, within="") | local("cluster/settings", {"run": n}) for n in (1, 2))
    return summary_of(old, new, said("cluster", decide(spec, world.prior, world.observe(spec)).effects))


def change(old=None, **new):
    return report_of(state_of(samples.spec_of(**old or {})), samples.spec_of(**new))
