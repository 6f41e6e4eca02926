"""Looks at a running cluster over SSH, with the programs that it has. Nothing on it is changed."""

import base64
import contextlib
import json
import tomllib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import yaml
from cryptography import x509

from kubewright.adoption import keys
from kubewright.adoption.found import API_SERVER, CONTROL_PLANE, MANIFESTS, Found, Host, Member, Program, in_system
from kubewright.adoption.keys import Keys, text_of
from kubewright.adoption.objects import SYSTEM
from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote import nodes
from kubewright.remote.shell import Shell
from kubewright.spec import containerd

AT_ONCE = 16
LISTED = {
    "nodes": "/api/v1/nodes",
    "pods": "/api/v1/pods",
    "services": "/api/v1/services",
    "volumes": "/api/v1/persistentvolumes",
    "budgets": "/apis/policy/v1/poddisruptionbudgets",
    "configmaps": f"/api/v1/{SYSTEM}/configmaps",
    "daemonsets": f"/apis/apps/v1/{SYSTEM}/daemonsets",
    "deployments": f"/apis/apps/v1/{SYSTEM}/deployments",
}
#: Those whose files hold no secret, and decide what is carried over.
READ_FLAGS = ("audit-policy-file", "authorization-config", "config")
#: The way to a host, given its Node's name, if it has one, and the address that the cluster knows it by.
Reach = Callable[[str | None, str], Target]


def survey(controller: Target, reach: Reach, login: Login) -> tuple[Found, Keys]:
    with contextlib.ExitStack() as opened:

        def connect(target: Target) -> tuple[Host, Shell]:
            shell = opened.enter_context(Shell(target, login)).connect()
            return _host(shell), shell

        def look(target: Target, address: str, node: Any) -> tuple[Host, Shell]:
            host, on = (start, shell) if target is controller else connect(target)
            return replace(host, name=node["metadata"]["name"] if node else host.name, address=address, node=node), on

        start, shell = connect(controller)
        kubectl = _Kubectl(shell, start)
        objects = {kind: kubectl.ask("get", f"--raw={path}")["items"] for kind, path in LISTED.items()}
        members = kubectl.members()
        known = {_internal_address(node): node for node in objects["nodes"]}
        peers = (urlsplit(url).hostname or "" for member in members for url in member.peer_urls[:1])
        known |= {address: None for address in peers if address not in known}
        own = start.programs[API_SERVER].flags.get("advertise-address")
        targets = [
            controller if at == own else reach(node and node["metadata"]["name"], at) for at, node in known.items()
        ]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            looked = list(pool.map(look, targets, known, known.values()))
        looked.sort(key=lambda each: (each[0].role != "control-plane", each[0].name))
        with_etcd = [each for each in looked if "etcd" in each[0].programs]
        controllers = [each for each in looked if each[0].role == "control-plane"]
        if not controllers:
            raise Failure(f"{controller['name']}: it runs an API server, and has no Node; join it with kubeadm first")
        first, *others = (keys.read(*each, with_etcd) for each in controllers)
        if any(each.imported != first.imported for each in others):
            first.problems.append(
                ("the CAs and keys", "the controllers do not all have the same; finish that rotation")
            )
        found = Found(
            [host for host, _ in looked],
            members,
            objects,
            list(dict.fromkeys(name for each in controllers for name in _certified(*each))),
            keys.ca_hash(first.certificates["kubernetes"]) if "kubernetes" in first.pairs else "",
            _resolved(shell, endpoint_of(objects).partition(":")[0]),
            first.problems,
            [kind for provider in first.providers for kind in provider],
            min((str(each.not_valid_after_utc.date()) for each in first.certificates.values()), default=""),
        )
        return found, first


def endpoint_of(objects: Mapping[str, list[Any]]) -> str:
    """kubeadm's `controlPlaneEndpoint`, which may be empty."""
    recorded = (in_system(objects, "configmaps", "kubeadm-config") or {}).get("data", {})
    return str(yaml.safe_load(recorded.get("ClusterConfiguration", "{}")).get("controlPlaneEndpoint", ""))


class _Kubectl:
    """A controller's own. It is also the only client for etcd that every one of them has."""

    def __init__(self, shell: Shell, host: Host) -> None:
        self._shell, self._program = shell, host.kubectl
        if API_SERVER not in host.programs or not self._program:
            lacks = "kubectl" if API_SERVER in host.programs else f"{MANIFESTS}/{API_SERVER}.yaml"
            raise Failure(f"{shell.name}: it has no {lacks}; name a controller of a cluster that kubeadm built")
        self._api = host.programs[API_SERVER]

    def ask(self, *words: str, config: str = f"{layout.KUBERNETES}/admin.conf", stdin: str = "") -> Any:
        # With `--raw` it writes no cache.
        command = (self._program, f"--kubeconfig={config}", "--request-timeout=120s", *words)
        direct = 'printf %s "$0" | HTTPS_PROXY= https_proxy= "$@"'
        return json.loads(self._shell.output("sh", "-c", direct, stdin, *command))

    def _etcd(self, server: str, *words: str, stdin: str = "") -> Any:
        files = {
            "certificate-authority": "etcd-cafile",
            "client-certificate": "etcd-certfile",
            "client-key": "etcd-keyfile",
        }
        identity = (f"--{option}={self._api.file(flag)}" for option, flag in files.items())
        return self.ask(
            f"--server={server}", *identity, "--request-timeout=5s", *words, config="/dev/null", stdin=stdin
        )

    def members(self) -> list[Member]:
        server = self._api.flags["etcd-servers"].split(",")[0]
        listed = self._etcd(server, "create", "--raw=/v3/cluster/member/list", "--filename=-", stdin="{}")["members"]
        return [
            Member(
                it.get("name", ""), it["peerURLs"], it.get("isLearner", False), self._version(it.get("clientURLs", ()))
            )
            for it in listed
        ]

    def _version(self, client_urls: list[str]) -> str:
        with contextlib.suppress(Diagnosis, IndexError):
            if self._etcd(client_urls[0], "get", "--raw=/health")["health"] == "true":
                return str(self._etcd(client_urls[0], "get", "--raw=/version")["etcdserver"])
        return ""


def _internal_address(node: Mapping[str, Any]) -> str:
    name, listed = node["metadata"]["name"], node["status"].get("addresses", ())
    addresses = [str(it["address"]) for it in listed if it["type"] == "InternalIP" and ":" not in it["address"]]
    if not (addresses and nodes.is_ready(node)):  # Asking its host would only take long.
        seen = "has no internal IPv4 address" if nodes.is_ready(node) else "is not Ready"
        raise Failure(f"{name}: it {seen}, so nothing was done; repair it, or remove it with `kubectl delete node`")
    return addresses[0]


def _host(shell: Shell) -> Host:
    """As it knows itself, without its address and its Node."""
    said, facts = shell.script("kubeadm.sh"), dict(shell.script("facts.sh"))
    one = dict(said)
    if facts["cluster_id"]:
        raise Failure(
            f"{shell.name}: it is {facts['name']} of kubewright's cluster with the id {facts['cluster_id']} already;"
            " go on in that cluster's stack, or run `kubewright hand-back` there"
        )

    def words(key: str) -> list[str]:
        return base64.b64decode(one.get(key, "")).decode(errors="replace").split("\0")[:-1]

    def environment(unit: str) -> dict[str, str]:
        return {
            name.lower(): value for name, _, value in (each.partition("=") for each in words(f"{unit}.environment"))
        }

    host = Host(one["hostname"].lower(), "", shell.target, kubectl=one["kubectl"])
    host.resolvers = facts["resolvers"].split()
    host.programs = {
        unit: Program.of(words(f"{unit}.command")[1:]) for unit in ("kubelet", "etcd") if f"{unit}.command" in one
    }
    if etcd := host.programs.get("etcd"):
        given = {name: value for name, value in environment("etcd").items() if name.startswith("etcd_")}
        etcd.flags = {name.removeprefix("etcd_").replace("_", "-"): value for name, value in given.items()} | etcd.flags
    host.static_pods = [path.rpartition("/")[2] for key, path in said if key == "manifest"]
    for program in ("etcd", *CONTROL_PLANE):
        if f"{program}.yaml" in host.static_pods:
            host.programs[program] = _static_pod(yaml.safe_load(text_of(shell, f"{MANIFESTS}/{program}.yaml")))
    for each in (host.programs[name] for name in CONTROL_PLANE if name in host.programs):
        host.files |= {flag: text_of(shell, each.file(flag)) for flag in READ_FLAGS if flag in each.flags}
    if kubelet := host.programs.get("kubelet"):
        host.kubelet = yaml.safe_load(text_of(shell, kubelet.file("config"))) or {}
    if kubelet and "containerd.program" in one:
        _containerd(shell, host, one["containerd.program"], Program.of(words("containerd.command")[1:]))
        host.proxy = {name: value for name, value in environment("containerd").items() if value}
    return host


def _static_pod(pod: Mapping[str, Any]) -> Program:
    container = pod["spec"]["containers"][0]
    folders = {each["name"]: each["hostPath"]["path"] for each in pod["spec"].get("volumes", ()) if "hostPath" in each}
    mounts = (each for each in container.get("volumeMounts", ()) if each["name"] in folders)
    paths = {each["mountPath"].rstrip("/"): folders[each["name"]].rstrip("/") for each in mounts}
    found = Program.of([*container["command"][1:], *container.get("args", ())], paths)
    found.extras = [f"variable {each['name']}" for each in container.get("env", ())]
    found.extras += [
        f"container {each['name']}" for each in (*pod["spec"]["containers"][1:], *pod["spec"].get("initContainers", ()))
    ]
    found.extras += ["hostAliases"] * ("hostAliases" in pod["spec"])
    return found


def _containerd(shell: Shell, host: Host, program: str, running: Program) -> None:
    """Its own program knows its defaults, and merges what its file imports."""
    options = [f"--config={running.flags[flag]}" for flag in ("config", "c") if flag in running.flags]
    now, usual = (
        dict(containerd.settings_of(tomllib.loads(shell.output(program, *options, "config", verb).decode())))
        for verb in ("dump", "default")
    )
    host.containerd = {path: value for path, value in now.items() if value != usual.get(path, value and None)}
    host.containerd |= {(flag,): running.flags[flag] for flag in ("root", "state") if flag in running.flags}
    for folders in (value for path, value in now.items() if path[-2:] == ("registry", "config_path") and value):
        listed = 'IFS=:; for folder in $0; do ls -d "$folder"/*/hosts.toml 2>/dev/null; done; true'
        for path in shell.output("sh", "-c", listed, folders).decode().splitlines():
            host.registries.setdefault(path.split("/")[-2], tomllib.loads(text_of(shell, path)))


def _certified(host: Host, shell: Shell) -> Iterator[str]:
    text = text_of(shell, host.programs[API_SERVER].file("tls-cert-file"))
    names = x509.load_pem_x509_certificate(text.encode()).extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    yield from names.value.get_values_for_type(x509.DNSName)
    yield from map(str, names.value.get_values_for_type(x509.IPAddress))


def _resolved(shell: Shell, name: str) -> list[str]:
    said = shell.output("sh", "-c", 'getent ahostsv4 "$0" || true', name).decode() if name else ""
    return sorted({line.split()[0] for line in said.splitlines()})
