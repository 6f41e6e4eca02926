"""Previews in the form that Pulumi prints, between two states that are made with the real renderers."""

import json

from kubewright.plan.preview import SECRET, UNKNOWN, Preview
from kubewright.plan.restarts import STEPS
from kubewright.plan.summary import summarise
from kubewright.render import payloads
from kubewright.spec.record import recorded
from kubewright.state.memory import ARGUMENTS
from tests.unit.render import samples

CLUSTER = "kubewright:index:Cluster"


def resource(kind, name, inputs, outputs=None, within=f"{CLUSTER}$"):
    state = {"type": kind, "custom": kind != CLUSTER, "inputs": inputs, "outputs": outputs or {}}
    return {f"urn:pulumi:c::project::{within}{kind}::{name}": state}


def local(name, arguments, triggers=(), outputs=None):
    inputs = {"environment": {ARGUMENTS: json.dumps(arguments)}, "stdin": SECRET, "triggers": triggers}
    return resource("command:local:Command", name, inputs, outputs)


def remote(name, stdin, triggers):
    return resource("command:remote:Command", name, {"stdin": stdin, "triggers": triggers})


def state_of(spec, cluster="cluster", record=True, keys="keys"):
    version = spec.kubernetes.version
    state = resource(CLUSTER, cluster, {}, within="") | local(f"{cluster}/upgrade-snapshot", {"version": version})
    state |= local(f"{cluster}/founding", {"settings": {"name": spec.name}})
    state |= local(f"{cluster}/settings", recorded(spec)) if record else {}
    for node in spec.nodes:
        name, disk, pool = f"{cluster}/{node.name}", [node.generation], spec.pools[node.pool]
        payload = samples.public(spec, node.name)
        state |= local(f"{name}/machine", {"generation": node.generation}, disk)
        state |= local(f"{name}/contact", {"reboot": pool.reboot}, disk, {"stdout": '{"reboot": 0}'})
        state |= local(f"{name}/leave", {"role": node.role}, disk) | remote(f"{name}/files", payload.text, disk)
        state |= local(f"{name}/reboot", {"order": pool.reboot}) if pool.reboot else {}
        secret = payloads.keys(spec, node, samples.KEYS, [["key1", keys]], {"PASSWORD": keys}).digests
        for group in payloads.groups_of(node):
            arguments = {"digests": {"files": payload.digests[group], "keys": secret.get(group, "")}}
            if group == "node":
                state |= local(f"{name}/join", {**arguments, "version": version, "labels": node.labels}, disk)
            else:
                state |= remote(f"{name}/{STEPS[group]}", json.dumps(arguments), disk)
    return state


def named(state, name):
    (found,) = (each for urn, each in state.items() if urn.endswith(f"::cluster/{name}"))
    return found


def make_unknown(state, *names):
    for name in names:
        inputs = named(state, name)["inputs"]
        inputs |= {"environment": {ARGUMENTS: UNKNOWN}} if "environment" in inputs else {"stdin": UNKNOWN}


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


def report_of(old, new, **options):
    return summarise(Preview.of(printed(old, new)), **options)


def change(old=None, **new):
    return report_of(state_of(samples.spec_of(**old or {})), state_of(samples.spec_of(**new)))
