"""The control plane's flags that kubewright's own wiring depends on, and that a file therefore cannot set."""

import re
from collections.abc import Sequence

from kubewright.spec.problems import quoted

#: Each program, with its key under `kubernetes`.
PROGRAMS = {
    "kube-apiserver": "api_server_flags",
    "kube-controller-manager": "controller_manager_flags",
    "kube-scheduler": "scheduler_flags",
}
CONTENT_TYPES = ("application/vnd.kubernetes.protobuf", "application/json", "application/cbor")
HTTP2_SUITES = ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")

_SERVING = "bind-address cert-dir client-ca-file secure-port tls-cert-file tls-private-key-file"
_FRONT_PROXY = "requestheader-allowed-names requestheader-client-ca-file"
_CLIENT = "authentication-kubeconfig authorization-kubeconfig kubeconfig leader-elect master"

RESERVED = {
    "api_server_flags": f"""{_SERVING} {_FRONT_PROXY} advertise-address authorization-config authorization-mode
        enable-bootstrap-token-auth encryption-provider-config etcd-cafile etcd-certfile etcd-keyfile etcd-prefix
        etcd-servers kubelet-certificate-authority kubelet-client-certificate kubelet-client-key kubelet-port
        kubelet-preferred-address-types proxy-client-cert-file proxy-client-key-file service-account-key-file
        service-account-signing-endpoint service-account-signing-key-file service-cluster-ip-range""".split(),
    "controller_manager_flags": f"""{_SERVING} {_FRONT_PROXY} {_CLIENT} allocate-node-cidrs cluster-cidr cluster-name
        cluster-signing-cert-file cluster-signing-key-file cluster-signing-kube-apiserver-client-cert-file
        cluster-signing-kube-apiserver-client-key-file cluster-signing-kubelet-client-cert-file
        cluster-signing-kubelet-client-key-file cluster-signing-kubelet-serving-cert-file
        cluster-signing-kubelet-serving-key-file cluster-signing-legacy-unknown-cert-file
        cluster-signing-legacy-unknown-key-file node-cidr-mask-size node-cidr-mask-size-ipv4
        node-cidr-mask-size-ipv6 root-ca-file service-account-private-key-file service-cluster-ip-range
        use-service-account-credentials""".split(),
    "scheduler_flags": f"{_SERVING} {_FRONT_PROXY} {_CLIENT}".split(),
}
INSTEAD = {"cluster-cidr": "network.pods", "service-cluster-ip-range": "network.services", "cluster-name": "name"}


def name_of(text: str) -> str:
    # Kubernetes reads _ as -, and word processors turn -- into a dash.
    name = text.lstrip("-\u2013\u2014").lower().replace("_", "-")
    if not re.fullmatch("[a-z0-9]+(?:[.-][a-z0-9]+)*", name):
        raise ValueError(f"{quoted(text.partition('=')[0])} is not a flag's name alone, write `name: value`")
    return name


def flag(program: str, text: str) -> str:
    if (name := name_of(text)) in RESERVED[program]:
        raise ValueError(reserved(INSTEAD.get(name)))
    return name


def reserved(instead: str | None) -> str:
    return f"is part of kubewright's own wiring, {f'set `{instead}` instead' if instead else 'remove it'}"


def http2_problem(suites: Sequence[str], min_version: str | None) -> str | None:
    """Go finds this only when it starts to serve."""
    if suites and min_version != "VersionTLS13" and not set(suites) & set(HTTP2_SUITES):
        return f"lacks the suite without which HTTP/2 does not start, add {HTTP2_SUITES[0]}"
    return None
