"""The whole program against Pulumi's mocks, with a state that one run hands to the next."""

import asyncio
import hashlib
import json
from dataclasses import dataclass

import pulumi
from pulumi.runtime import mocks, rpc
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from kubewright.components import Cluster
from kubewright.state.memory import ARGUMENTS

#: Past this, resources wait for each other.
DEADLOCK_SECONDS = 60
SECRET = {rpc._special_sig_key: rpc._special_secret_sig}


def revealed(value):
    if rpc.is_rpc_secret(value):
        return revealed(value["value"])
    if isinstance(value, dict):
        return {key: revealed(each) for key, each in value.items()}
    return [revealed(each) for each in value] if isinstance(value, list) else value


def in_clear(value):
    """What a preview or an export shows."""
    if rpc.is_rpc_secret(value):
        return "[secret]"
    if isinstance(value, dict):
        return {key: in_clear(each) for key, each in value.items()}
    return [in_clear(each) for each in value] if isinstance(value, list) else value


class Providers(pulumi.runtime.Mocks):
    """Keys and certificates are texts that name their resource: `<private NAME>`, `<certificate NAME>`."""

    def __init__(self, state):
        self._state = state
        self.inputs, self.state = {}, {}

    def new_resource(self, args):
        name = args.name.removeprefix("cluster/")
        digest = hashlib.sha256(name.encode()).hexdigest()
        private = {**SECRET, "value": f"<private {name}>"}
        made = {
            "PrivateKey": {
                "privateKeyPem": private,
                "privateKeyOpenssh": private,
                "publicKeyPem": f"<public {name}>",
                "publicKeyOpenssh": f"ssh-ed25519 {name}\n",
                "publicKeyFingerprintMd5": digest,
            },
            "CertRequest": {"certRequestPem": f"<request {name}>"},
            "SelfSignedCert": {"certPem": f"<certificate {name}>"},
            "LocallySignedCert": {"certPem": f"<certificate {name}>"},
            "Command": {"stdout": json.dumps(self._said(name, revealed(args.inputs.get("triggers"))))},
        }.get(args.typ.rsplit(":", 1)[1], {})
        outputs = {**args.inputs, **made}
        self.inputs[name] = args.inputs
        self.state[f"urn::{args.name}"] = {"type": args.typ, "outputs": revealed(outputs)}
        return name, outputs

    @staticmethod
    def _said(name, triggers):
        if name == "removed-hosts":
            return {"not_cleaned": []}
        node = name.partition("/")[0]
        facts = {"arch": "amd64", "cgroup": 2, "container": False, "resolv_conf": "/etc/resolv.conf", "reboot": 0}
        disk = f"{node} {triggers}"
        return {**facts, "id": disk, "mark": disk, "host_key": f"ssh-ed25519 {node}/lasting", "warnings": []}

    def call(self, args):
        assert args.token == "pulumi:pulumi:readStackResourceOutputs"
        return {"outputs": self._state}


class Monitor(mocks.MockMonitor):
    def __init__(self, providers):
        super().__init__(providers)
        self.requests = {}

    def RegisterResource(self, request):
        self.requests[request.name.removeprefix("cluster/")] = request
        return super().RegisterResource(request)


@dataclass
class Run:
    cluster: Cluster
    #: By resource name, with secrets still marked.
    inputs: dict
    requests: dict
    state: dict

    def __getitem__(self, name):
        return revealed(self.inputs[name])

    def of(self, kind):
        return {name for name, request in self.requests.items() if request.type.endswith(f":{kind}")}

    def on(self, node):
        return {name for name in self.inputs if name.startswith(f"{node}/")}

    def arguments(self, name):
        return json.loads(self[name]["environment"][ARGUMENTS])

    def before(self, name):
        found, waiting = set(), [name]
        while waiting:
            direct = {
                urn.rsplit("::", 1)[1].removeprefix("cluster/") for urn in self.requests[waiting.pop()].dependencies
            }
            waiting += direct - found
            found |= direct
        return found


def value(output):
    return _sync_await(output.future())


def up(cluster_file, after=None):
    providers = Providers(after.state if after else {})
    monitor = Monitor(providers)
    pulumi.runtime.set_mocks(providers, monitor=monitor, stack="c", preview=False)
    cluster = Cluster("cluster", cluster_file)
    _sync_await(asyncio.wait_for(wait_for_rpcs(), DEADLOCK_SECONDS))
    return Run(cluster, providers.inputs, monitor.requests, providers.state)
