"""The settings of the kubelets and of kube-proxy, and the Nodes' labels and taints."""

import re
from collections.abc import Mapping
from typing import Any

from kubewright.adoption import structure
from kubewright.adoption.draft import Draft
from kubewright.adoption.found import Found, Host
from kubewright.spec import kube_proxy, kubelet
from kubewright.spec.resolve import CONTROL_PLANE_TAINT, ROLE_LABEL

#: kubewright has its own of these. What they have given the Node is read from there.
_FLAGS = """bootstrap-kubeconfig config container-runtime-endpoint hostname-override kubeconfig node-ip node-labels
    pod-infra-container-image register-with-taints runtime-cgroups"""
_FIELDS = """apiVersion cgroupDriver clusterDNS clusterDomain containerRuntimeEndpoint kind providerID
    registerWithTaints rotateCertificates serverTLSBootstrap staticPodPath"""
WIRING_FLAGS, WIRING_FIELDS = _FLAGS.split(), _FIELDS.split()
#: With these values, they are as kubewright has them.
ALIKE: dict[str, tuple[object, ...]] = {
    "address": structure.EVERYWHERE,
    "healthzBindAddress": ("127.0.0.1",),
    "healthzPort": (10248,),
    "port": (10250,),
    "resolvConf": ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"),
}
#: Kubernetes and its add-ons give a Node these by themselves.
AUTOMATIC = re.compile(r"(?!node-role\.|topology\.)([^/]*\.)?(kubernetes|k8s)\.io/.*")


def settings(host: Host, draft: Draft) -> dict[str, Any]:
    """The KubeletConfiguration fields that a cluster file needs for this host."""
    given = without_defaults(host.kubelet)
    for flag, value in host.programs["kubelet"].flags.items() if "kubelet" in host.programs else ():
        if flag == "v":
            given = kubelet.merged(given, {"logging": {"verbosity": int(value)}})
        elif flag == "volume-plugin-dir":
            given["volumePluginDir"] = value
        elif flag not in WIRING_FLAGS and value:
            draft.cannot_carry(
                f"kubelet --{flag}", "kubewright gives the kubelet no flags of yours; say it in its file"
            )
    login = given.pop("authentication", {}), given.pop("authorization", {})
    if login[0].get("anonymous", {}).get("enabled") or login[1].get("mode", "Webhook") != "Webhook":
        draft.not_carried["kubelet authentication"] = "a kubelet answers only those whom the API server allows"
    if given.get("address") == host.address:
        draft.not_carried["kubelet address"] = "a kubelet listens on every address of its host"
        del given["address"]
    return {key: value for key, value in given.items() if key not in WIRING_FIELDS and value not in ALIKE.get(key, ())}


def without_defaults(given: Mapping[str, Any], zeros: bool = False) -> dict[str, Any]:
    """kubeadm writes out fields that were never set. With `zeros`, 0 and false are how it writes those."""
    unset = (None, "", "0s", *((0, "0") if zeros else ()))
    found = {
        key: without_defaults(value, zeros or key == "logging")
        if isinstance(value, dict) and key != "featureGates"
        else value
        for key, value in given.items()
    }
    return {key: value for key, value in found.items() if value not in (*unset, {}, [])}


def labels(host: Host, draft: Draft) -> dict[str, str]:
    assert host.node
    own = (f"{ROLE_LABEL}control-plane", f"{ROLE_LABEL}{host.role}")
    given = host.node["metadata"].get("labels", {}).items()
    for key in (key for key, value in given if key in own and value):
        draft.cannot_carry(f"the label {key}", "its value becomes empty, so select by its key alone")
    return {key: value for key, value in given if key not in own and not AUTOMATIC.fullmatch(key)}


def taints(host: Host) -> list[dict[str, str]]:
    assert host.node
    given = (each for each in host.node["spec"].get("taints", ()) if not AUTOMATIC.fullmatch(each["key"]))
    kept = (each for each in given if not (host.role == "control-plane" and _keeps_pods_off(each)))
    return [{key: each[key] for key in ("key", "value", "effect") if key in each} for each in kept]


def is_schedulable(host: Host) -> bool:
    """Of a controller."""
    assert host.node
    return not any(map(_keeps_pods_off, host.node["spec"].get("taints", ())))


def _keeps_pods_off(taint: Mapping[str, str]) -> bool:
    return (taint["key"], taint["effect"]) == (CONTROL_PLANE_TAINT.key, CONTROL_PLANE_TAINT.effect)


def carry_proxy(found: Found, draft: Draft) -> None:
    given = structure.proxy_settings(found)
    mode, kept = given.get("mode") or "iptables", without_defaults(given, zeros=True)
    if mode == "ipvs":
        draft.not_carried["kube-proxy mode ipvs"] = (
            "it becomes nftables, where a NodePort answers at a node's own address only;"
            " check that your pod network works with that mode"
        )
    else:
        draft.carry("kube-proxy mode", ("kubernetes", "proxy_mode"), mode)
    kept.get("clientConnection", {}).pop("kubeconfig", None)
    for field in ("maxPerCore", "min"):  # Here 0 means that the kernel's limit stays.
        if (given.get("conntrack") or {}).get(field) == 0:
            kept.setdefault("conntrack", {})[field] = 0
    if not kept.get("metricsBindAddress", "127.").startswith("127."):
        draft.not_carried["kube-proxy metricsBindAddress"] = (
            "its metrics are on loopback; see `addons.control_plane_metrics`"
        )
    if kept.get("detectLocalMode", "ClusterCIDR") != "ClusterCIDR":
        draft.cannot_carry("kube-proxy detectLocalMode", "kubewright tells pods by the pods' range")
    for field, value in kept.items():
        if value and field not in (*kube_proxy.RESERVED, *kube_proxy.UNUSED):
            draft.carry(f"kube-proxy {field}", ("kubernetes", "kube_proxy", field), value)
