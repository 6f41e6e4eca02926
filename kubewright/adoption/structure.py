"""What no cluster file may differ from the running cluster in: hosts, versions, ranges and the API's address."""

import json
import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

import yaml

from kubewright.adoption import survey
from kubewright.adoption.draft import Draft
from kubewright.adoption.found import API_SERVER, CONTROL_PLANE, MANAGER, MANIFESTS, Found, Host
from kubewright.base import layout
from kubewright.catalog.versions import VERSIONS
from kubewright.render import dns
from kubewright.spec.model import Spec

Refusals = Iterator[tuple[str, str]]
#: Kubespray's proxy from a worker to the API servers. Every node of kubewright's has its own.
LOCAL_PROXIES = ("nginx-proxy.yml", "haproxy.yml")
LOOPBACK, EVERYWHERE = ("localhost", "127.0.0.1"), ("0.0.0.0", "::")


def describe(found: Found, draft: Draft) -> None:
    """All but the pools."""
    for rule in (_of_versions, _of_etcd, _of_hosts, _of_the_network, _of_the_add_ons):
        draft.refused |= dict(rule(found))
    draft.refused |= dict(found.key_problems)
    draft.cluster |= {
        "adopt": {"ca_hash": found.ca_hash},
        "kubernetes": {"version": _version(found.hosts[0]), "cluster_domain": domain(found)},
        "network": {
            "plugin": "none",
            "pods": _pods(found),
            "services": found.flag(API_SERVER, "service-cluster-ip-range"),
        },
        "api": _api(found),
        "addons": {"metrics_server": False},
    }


def domain(found: Found) -> str:
    return str(found.hosts[0].kubelet.get("clusterDomain", "cluster.local"))


def proxy_settings(found: Found) -> dict[str, Any]:
    text = (found.in_system("configmaps", "kube-proxy") or {}).get("data", {}).get("config.conf", "{}")
    return dict(yaml.safe_load(text))


def _version(host: Host) -> str:
    assert host.node
    return str(host.node["status"]["nodeInfo"]["kubeletVersion"]).removeprefix("v")


def _pods(found: Found) -> str:
    given = found.flag(MANAGER, "cluster-cidr") if MANAGER in found.hosts[0].programs else ""
    return given or str(proxy_settings(found).get("clusterCIDR", ""))


def _api(found: Found) -> dict[str, Any]:
    """Without a `controlPlaneEndpoint`, every kubeconfig has the only controller's address."""
    name, _, port = (survey.endpoint_of(found.objects) or found.hosts[0].address).partition(":")
    api: dict[str, Any] = {"address": name} if _is_address(name) else {"dns_name": name}
    if not _is_address(name) and (only := [host for host in found.controllers if [host.address] == found.resolved]):
        api["address"] = only[0].address
    return api | ({"port": int(port)} if port.isdigit() and int(port) != layout.API_PORT else {})


def _is_address(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9.]+|.*[:\[].*", name))


def _of_versions(found: Found) -> Refusals:
    running = {_version(host) for host in found.nodes}
    own = (
        pod for pod in found.objects["pods"] if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    )
    images = (pod["spec"]["containers"][0]["image"] for pod in own if pod["metadata"]["name"].startswith(CONTROL_PLANE))
    running |= {tag[1] for image in images if (tag := re.search(r":v(\d+\.\d+\.\d+)", image))}
    if len(running) > 1:
        yield (
            "the release of Kubernetes",
            f"the cluster runs {' and '.join(sorted(running))}; finish that upgrade first",
        )


def _of_etcd(found: Found) -> Refusals:
    own, hosts = (
        VERSIONS["etcd"].rpartition(".")[0],
        {f"https://{it.address}:{layout.ETCD_PEER_PORT}": it for it in found.hosts},
    )
    for member in found.members:
        name, host = f"the etcd member {member.name}", hosts.get(",".join(member.peer_urls))
        if member.is_learner or not member.version:
            yield name, "it is a learner, or is not healthy; repair or remove it first"
        elif member.version.rpartition(".")[0] != own:
            yield name, f"it runs {member.version}; a member changes over, and back, only within etcd {own}"
        elif not (host and "etcd" in host.programs):
            wanted = f"a static pod or etcd.service at its host's address and port {layout.ETCD_PEER_PORT}"
            yield name, f"its peers reach it at {', '.join(member.peer_urls)}, and kubewright knows only {wanted}"
        elif (folder := host.programs["etcd"].file("data-dir")).rstrip(
            "/"
        ) != "/var/lib/etcd" or "wal-dir" in host.programs["etcd"].flags:
            yield name, f"its data is in {folder} or has a `wal-dir`; move all of it to /var/lib/etcd first"
    members = [host for host in found.hosts if "etcd" in host.programs]
    if members != found.controllers and any(host.node for host in members):
        listed = ", ".join(host.name for host in members)
        yield (
            "etcd's hosts",
            f"they are {listed}; etcd must be on every controller and nowhere else, or on hosts with no kubelet",
        )
    elif len(members) > len(found.members):
        yield "etcd's hosts", "one of them runs an etcd that is no member of the cluster's; stop it first"


def _of_hosts(found: Found) -> Refusals:
    own = {f"{program}.yaml" for program in ("etcd", *CONTROL_PLANE)}
    for host in found.nodes:
        assert host.node
        if not (runtime := host.node["status"]["nodeInfo"]["containerRuntimeVersion"]).startswith("containerd://"):
            yield f"the runtime of {host.name}", f"it is {runtime}, and kubewright runs containerd; change over first"
        if "kubelet" not in host.programs:
            yield f"the kubelet of {host.name}", "it is not run by kubelet.service"
        if (folder := host.kubelet.get("staticPodPath", MANIFESTS)).rstrip("/") != MANIFESTS:
            yield f"the static pods of {host.name}", f"they are in {folder}; move them to {MANIFESTS} first"
        for file in sorted(set(host.static_pods) - own - set(LOCAL_PROXIES)):
            yield (
                f"the static pod {file} of {host.name}",
                "kubewright runs none; make it a DaemonSet or a unit of the host, or remove it",
            )
        if 0 < len(host.programs.keys() & set(CONTROL_PLANE)) < len(CONTROL_PLANE):
            yield f"the control plane of {host.name}", f"it does not have all of {', '.join(CONTROL_PLANE)}"
    for host in found.controllers:
        flags = host.programs[API_SERVER].flags
        if (
            place := f"{flags.get('advertise-address')}:{flags.get('secure-port', layout.API_PORT)}"
        ) != f"{host.address}:{layout.API_PORT}":
            yield (
                f"the API server of {host.name}",
                f"it is at {place}; move it to its Node's address and port {layout.API_PORT} first",
            )
        for flag in host.programs[API_SERVER].repeated:
            yield f"{API_SERVER} --{flag}", "it is given several times, and a cluster file has one value; keep one"
        for flag in flags.keys() & {"etcd-servers-overrides", "etcd-prefix"} - {
            *(["etcd-prefix"] if flags.get("etcd-prefix") == "/registry" else [])
        }:
            yield f"{API_SERVER} --{flag}", "kubewright's API servers would not find what is stored there"


def _of_the_network(found: Found) -> Refusals:
    ranges = {
        "the pods' range": _pods(found),
        "the Services' range": found.flag(API_SERVER, "service-cluster-ip-range"),
    }
    for name, given in ranges.items():
        if not given:
            yield name, "the cluster does not record it; set `clusterCIDR` in the ConfigMap kube-system/kube-proxy"
        elif ":" in given:
            yield name, f"it is {given}, and kubewright has no IPv6"
    for host in found.nodes:
        assert host.node
        if not (own := host.node["spec"].get("podCIDR", "/24")).endswith("/24"):
            yield f"the pods' range of {host.name}", f"it is {own}, and kubewright gives each node a /24"


def _of_the_add_ons(found: Found) -> Refusals:
    if not found.in_system("daemonsets", "kube-proxy"):
        yield "kube-proxy", "the cluster has no such DaemonSet, and kubewright always runs kube-proxy"
    coredns = found.in_system("deployments", "coredns")
    if not coredns or coredns["spec"]["selector"] != {"matchLabels": dns.LABELS}:
        yield "cluster DNS", "it is not kubeadm's or Kubespray's Deployment kube-system/coredns"
    if not any(set(host.static_pods) & set(LOCAL_PROXIES) for host in found.hosts):
        return
    # A pod network that replaces kube-proxy finds the API there.
    for kind in ("daemonsets", "deployments", "configmaps"):
        for each in found.objects[kind]:
            text = json.dumps(each.get("data") or each.get("spec"))
            if re.search(r'KUBERNETES_SERVICE_HOST"(, "value")?: "(localhost|127\.0\.0\.1)"', text):
                yield (
                    f"{kind[:-1]} kube-system/{each['metadata']['name']}",
                    (
                        "it reaches the API through Kubespray's proxy on 127.0.0.1:6443, which goes;"
                        " give it the API's address first"
                    ),
                )


def of_the_spec(found: Found, spec: Spec) -> Refusals:
    """What shows only once the ranges are known to be sound."""
    address, own = dns.address(spec), found.in_system("services", "kube-dns")
    holder = next((each for each in found.objects["services"] if each["spec"].get("clusterIP") == address), None)
    if holder is not own:
        name = "/".join((holder or own)["metadata"][key] for key in ("namespace", "name"))
        yield (
            f"the Service {name}",
            f"kubewright needs kube-system/kube-dns at {address}; give this one another address or name",
        )
    if spec.api.address and ip_address(spec.api.address).is_loopback:
        yield "the API's address", f"it is {spec.api.address}, which leads nowhere from another machine"
