"""The whole program against Pulumi's mocks, with a state that one run hands to the next."""

import asyncio
import hashlib
import json
from dataclasses import dataclass, replace
from unittest import mock

import pulumi
from pulumi.runtime import mocks, rpc
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from kubewright.components import Cluster
from kubewright.state.arguments import on_one_line
from kubewright.state.records import ARGUMENTS
from kubewright.steps import observe_nodes
from tests.graph.samples import CLOUD
from tests.support.stack import pinned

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


def inner(name):
    """The address of a port or a load balancer."""
    return "10.0.{}.{}".format(*hashlib.sha256(name.encode()).digest())


def outer(name):
    """The address of a floating IP."""
    return "198.18.{}.{}".format(*hashlib.sha256(name.encode()).digest())


class Providers(pulumi.runtime.Mocks):
    """Keys and certificates are texts that name their resource: `<private NAME>`, `<certificate NAME>`."""

    def __init__(self, state, balancer_provider="ovn"):
        self._state, self._balancer_provider = state, balancer_provider
        self.inputs, self.state, self.ignored = {}, {}, set()

    def new_resource(self, args):
        name = args.name.removeprefix("cluster/")
        if args.name in self.ignored and f"urn::{args.name}" in self._state:
            self.state[f"urn::{args.name}"] = kept = self._state[f"urn::{args.name}"]
            self.inputs[name] = {key: each for key, each in kept["outputs"].items() if key not in ("id", "stdout")}
            return name, kept["outputs"]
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
            "Port": {"allFixedIps": ["fd00::1", inner(name)]},
            "FloatingIp": {"address": outer(name)},
            "LoadBalancer": {
                "vipAddress": inner(name),
                "vipPortId": "vip",
                "loadbalancerProvider": args.inputs.get("loadbalancerProvider") or self._balancer_provider,
            },
            "ApplicationCredential": {"secret": private},
        }.get(args.typ.rsplit(":", 1)[1], {})
        outputs = {**args.inputs, **made, "id": name}
        if name == "adoption/import":  # As its `additional_secret_outputs` makes it.
            outputs["stdout"] = {**SECRET, "value": outputs["stdout"]}
        self.inputs[name] = args.inputs
        self.state[f"urn::{args.name}"] = {"type": args.typ, "outputs": revealed(outputs)}
        return name, outputs

    def _said(self, name, triggers):
        if name == "removed-hosts":
            return {"not_cleaned": []}
        if name == "adoption/import":
            kinds = ("kubernetes", "etcd", "front-proxy", "service-account")
            pairs = {it: {"public": f"<imported {it}>", "key": f"<imported key of {it}>"} for it in kinds}
            return {"pairs": pairs, "providers": json.dumps([{"aescbc": "<imported key of Secrets>"}])}
        if name.endswith("/rules"):
            return []
        node = name.partition("/")[0]
        facts = {"arch": "amd64", "cgroup": 2, "container": False, "resolv_conf": "/etc/resolv.conf", "reboot": 0}
        disk = f"{node} {triggers}"
        # Only a machine that kubewright made, and so logs in to with its own key, gets a new host key.
        made = any(each.startswith("login-key") for each in list(self.inputs))
        host_key = f"ssh-ed25519 {node}/permanent" if made else None
        return {**facts, "id": disk, "disk_id": disk, "host_key": host_key, "warnings": []}

    def call(self, args):
        assert args.token == "pulumi:pulumi:readStackResourceOutputs"
        assert args.args["stackName"].count("/") == 2, "Pulumi Cloud would look in the default organisation"
        return {"outputs": self._state}


class Monitor(mocks.MockMonitor):
    def __init__(self, providers):
        super().__init__(providers)
        self.requests = {}

    def RegisterResource(self, request):
        self.requests[request.name.removeprefix("cluster/")] = request
        if list(request.ignoreChanges) == ["*"]:
            self.mocks.ignored.add(request.name)
        return super().RegisterResource(request)


@dataclass
class Run:
    cluster: Cluster
    #: By resource name, with secrets still marked.
    inputs: dict
    requests: dict
    state: dict
    #: None if no node was asked anything.
    reached: set | None = None

    def __getitem__(self, name):
        return revealed(self.inputs[name])

    def of(self, kind):
        return {name for name, request in self.requests.items() if request.type.endswith(f":{kind}")}

    def on(self, node):
        return {name for name in self.inputs if name.startswith(f"{node}/")}

    def arguments(self, name):
        return json.loads(on_one_line(self[name]["environment"][ARGUMENTS]))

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


def declare(cluster_file, after=None, cloud=CLOUD, preview=False, nodes=None, pin=True, **more):
    """Only the constructor. `finish` then lets the resources register. `nodes` is what asking them adds."""
    providers = Providers(after.state if after else {}, **more)
    monitor = Monitor(providers)
    pulumi.runtime.set_mocks(providers, monitor=monitor, stack="c", preview=preview)
    asking = mock.patch.object(observe_nodes, "observe", side_effect=lambda *given: replace(given[-1], **nodes or {}))
    with answering(cloud), asking as asked:
        cluster = Cluster("cluster", pinned(cluster_file) if pin and isinstance(cluster_file, dict) else cluster_file)
    reached = asked.call_args.args[2].reached if asked.called else None
    return Run(cluster, providers.inputs, monitor.requests, providers.state, reached)


def answering(cloud):
    return mock.patch("kubewright.backends.openstack.survey.survey", return_value=cloud)


def finish():
    _sync_await(asyncio.wait_for(wait_for_rpcs(), DEADLOCK_SECONDS))


def up(cluster_file, after=None, **more):
    run = declare(cluster_file, after, **more)
    finish()
    return run
