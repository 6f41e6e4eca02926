"""A controller's files."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence

from kubewright.base import layout
from kubewright.base.layout import KUBERNETES, PKI
from kubewright.render import admission, authorization, kubeconfig, machine_defaults, units
from kubewright.render.files import File, private, structured
from kubewright.render.view import View
from kubewright.spec.model import Oidc

API_SERVER = "kube-apiserver.service"
MANAGER = "kube-controller-manager.service"
SCHEDULER = "kube-scheduler.service"
APPROVER = "kubewright-approver.service"
VRRP = "kubewright-vrrp.service"
VRRP_PEERS = f"{layout.SETTINGS}/vrrp-peers"
#: While that API server restarts, the agent takes its connections and passes them to the others.
API_ADDRESS = f"{layout.SETTINGS}/api-address"
#: In place of an encryption key's name: its text is the list of providers that an adopted cluster came with.
IMPORTED = "imported"
OIDC_CA = f"{PKI}/oidc-ca.crt"

#: Each certificate with a key on a controller, and who uses it.
LEAVES = {
    "apiserver": (API_SERVER,),
    "apiserver-etcd-client": (API_SERVER,),
    "apiserver-kubelet-client": (API_SERVER,),
    "front-proxy-client": (API_SERVER,),
    "controller-manager": (MANAGER,),
    "scheduler": (SCHEDULER,),
    "approver": (APPROVER,),
    "operator": (),
    "ca": (MANAGER,),
}

#: For TLS 1.2; those of 1.3 are fixed. RSA is for the self-signed certificates on loopback.
CIPHER_SUITES = (
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
)
_CIPHERS = {"tls-cipher-suites": ",".join(CIPHER_SUITES)}
_CERTIFICATE = {"tls-cert-file": f"{PKI}/apiserver.crt", "tls-private-key-file": f"{PKI}/apiserver.key"}

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets"]}]},
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        {"level": "None", "resources": [{"group": "coordination.k8s.io"}, {"group": "", "resources": ["events"]}]},
        {"level": "None", "userGroups": ["system:nodes"], "verbs": ["get", "list", "watch"]},
        {
            "level": "None",
            "users": ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"],
            "verbs": ["get", "list", "watch"],
        },
        # Never bodies: they hold Secrets and tokens.
        {"level": "Metadata"},
    ],
}


def files(view: View) -> list[File]:
    oidc = view.spec.kubernetes.oidc
    own_policy = view.spec.kubernetes.audit_policy
    policy = own_policy.read_text(encoding="utf-8") if own_policy else structured(AUDIT_POLICY)
    # A new key comes only with a new certificate, so the certificate's restarts cover both.
    leaves = LEAVES | (
        {"apiserver": (API_SERVER, MANAGER, SCHEDULER)} if view.spec.addons.control_plane_metrics else {}
    )
    return [
        _api_server(view),
        *([File(OIDC_CA, oidc.ca_file.read_text(), (API_SERVER,))] if oidc and oidc.ca_file else []),
        *authorization.files(view.spec, API_SERVER),
        *admission.files(view.spec, API_SERVER),
        *_controller_manager(view),
        *_client_unit(view, SCHEDULER, "scheduler", {}, view.spec.kubernetes.scheduler_flags),
        units.service(APPROVER, view.agent("approver"), units.AS_APPROVER | authorization.APPROVER_FLAGS),
        *_vrrp(view),
        *([File(API_ADDRESS, f"{view.address}:{layout.API_PORT}\n")] if _has_the_address(view) else []),
        *(view.certificate(name, *users) for name, users in leaves.items()),
        view.certificate("client-ca", API_SERVER),
        view.certificate("server-ca", MANAGER, SCHEDULER, APPROVER, VRRP),
        view.certificate("etcd/ca", API_SERVER),
        view.certificate("front-proxy-ca", API_SERVER),
        File(f"{PKI}/sa.pub", view.certificates["sa"], (API_SERVER,)),
        private(f"{KUBERNETES}/audit-policy.yaml", policy, API_SERVER),
        _kubeconfig("operator"),
        view.tool("kubectl"),
    ]


def keys(secrets: Mapping[str, str], encryption_keys: Sequence[Sequence[str]]) -> list[File]:
    """`encryption_keys` are pairs of a name and a secret text. The first encrypts."""
    listed = [
        {"name": name, "secret": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}
        for name, text in encryption_keys
        if name != IMPORTED
    ]
    providers = [{"secretbox": {"keys": listed}}] if listed else []
    for place, (name, text) in enumerate(encryption_keys):
        if name == IMPORTED:
            providers[place:place] = json.loads(text)
    encryption = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": providers}],
    }
    return [
        *(private(f"{PKI}/{name}.key", secrets[name], *users) for name, users in LEAVES.items()),
        private(f"{PKI}/sa.key", secrets["sa"], API_SERVER, MANAGER),
        private(f"{KUBERNETES}/encryption.yaml", structured(encryption), API_SERVER),
    ]


def _has_the_address(view: View) -> bool:
    return str(view.spec.api.address) == view.address


def _api_server(view: View) -> File:
    spec = view.spec
    flags = {
        "advertise-address": view.address,
        "secure-port": layout.API_PORT,
        **({"permit-port-sharing": "true"} if _has_the_address(view) else {}),
        **_CERTIFICATE,
        **_CIPHERS,
        "client-ca-file": layout.CLIENT_TRUST,
        "authorization-config": authorization.CONFIG,
        "enable-bootstrap-token-auth": "true",
        "allow-privileged": "true",
        "profiling": "false",
        "etcd-servers": ",".join(f"https://{address}:{layout.ETCD_PORT}" for address in view.etcd_members.values()),
        "etcd-cafile": f"{PKI}/etcd/ca.crt",
        "etcd-certfile": f"{PKI}/apiserver-etcd-client.crt",
        "etcd-keyfile": f"{PKI}/apiserver-etcd-client.key",
        "encryption-provider-config": f"{KUBERNETES}/encryption.yaml",
        # kubeadm's kubelets sign their own certificates.
        **({} if spec.adopt else {"kubelet-certificate-authority": layout.CLIENT_TRUST}),
        "kubelet-client-certificate": f"{PKI}/apiserver-kubelet-client.crt",
        "kubelet-client-key": f"{PKI}/apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP",
        "proxy-client-cert-file": f"{PKI}/front-proxy-client.crt",
        "proxy-client-key-file": f"{PKI}/front-proxy-client.key",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "service-account-issuer": f"https://kubernetes.default.svc.{spec.kubernetes.cluster_domain}",
        "service-account-key-file": f"{PKI}/sa.pub",
        "service-account-signing-key-file": f"{PKI}/sa.key",
        "service-cluster-ip-range": spec.network.services,
        "audit-policy-file": f"{KUBERNETES}/audit-policy.yaml",
        "audit-log-path": "/var/log/kubernetes/audit.log",
        "audit-log-maxage": 30,
        "audit-log-maxbackup": 10,
        "audit-log-maxsize": 100,
        # It fails /readyz and goes on serving until the balancers and VRRP have moved away.
        "shutdown-delay-duration": "3s",
        "shutdown-send-retry-after": "true",
        "shutdown-watch-termination-grace-period": "1s",
        **(_oidc_flags(spec.kubernetes.oidc) if spec.kubernetes.oidc else {}),
        **admission.flags(spec),
        **_with_gates(view, spec.kubernetes.api_server_flags),
    }
    plugins = [
        "NodeRestriction",
        *filter(None, spec.kubernetes.api_server_flags.get("enable-admission-plugins", "").split(",")),
    ]
    flags["enable-admission-plugins"] = ",".join(dict.fromkeys(plugins))
    return units.service(
        API_SERVER,
        [view.program("kube-apiserver")],
        flags,
        after=["etcd.service"],
        extra=["TimeoutStopSec=20", *machine_defaults.oom_protection(view), *machine_defaults.before_its_clients(view)],
        mode=units.ROOT_ONLY,
    )


def _controller_manager(view: View) -> list[File]:
    spec = view.spec
    flags = {
        "cluster-name": spec.name,
        "allocate-node-cidrs": "true",
        "cluster-cidr": spec.network.pods,
        "service-cluster-ip-range": spec.network.services,
        "cluster-signing-cert-file": layout.SIGNER,
        "cluster-signing-key-file": f"{PKI}/ca.key",
        "cluster-signing-duration": f"{spec.certificates.lifetime_hours}h",
        "root-ca-file": layout.SERVER_TRUST,
        "service-account-private-key-file": f"{PKI}/sa.key",
        "use-service-account-credentials": "true",
        # The built-in approver does not compare the requester with the name that it asks for.
        "controllers": "*,token-cleaner-controller,-certificatesigningrequest-approving-controller",
        "terminated-pod-gc-threshold": 1000,
        "kube-api-qps": 100,
        "kube-api-burst": 200,
    }
    return _client_unit(view, MANAGER, "controller-manager", flags, spec.kubernetes.controller_manager_flags)


def _client_unit(
    view: View, unit: str, identity: str, flags: Mapping[str, object], users: Mapping[str, str]
) -> list[File]:
    """These speak to their own controller's API server, which is never older than they are."""
    config = _kubeconfig(identity, unit)
    shared = dict.fromkeys(("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"), config.path)
    lease = machine_defaults.if_emulated(view, machine_defaults.EMULATED_LEASE, users)
    flags = {**shared, **_serving(view), **_CIPHERS, "profiling": "false", **lease, **flags, **_with_gates(view, users)}
    command, extra = [view.program(unit.removesuffix(".service"))], machine_defaults.oom_protection(view)
    return [config, units.service(unit, command, flags, after=[API_SERVER], extra=extra, mode=units.ROOT_ONLY)]


def _with_gates(view: View, flags: Mapping[str, str]) -> Mapping[str, str]:
    """A program's own flags, over the gates that all programs get."""
    if not (shared := view.spec.kubernetes.feature_gates):
        return flags
    own = [item.strip() for item in flags.get("feature-gates", "").split(",") if item.strip()]
    named = {item.partition("=")[0].strip().removeprefix("kube:") for item in own}
    # Kubernetes refuses a list in which only some gates name their component.
    prefix = "kube:" if any(item.startswith("kube:") for item in own) else ""
    gates = [f"{prefix}{name}={str(on).lower()}" for name, on in shared.items() if name not in named]
    return {**flags, "feature-gates": ",".join([*gates, *own])}


def _serving(view: View) -> dict[str, str]:
    if not view.spec.addons.control_plane_metrics:
        return {"bind-address": "127.0.0.1"}
    # They take one address, and the agent asks on loopback. The API server's certificate names this node, logs in
    # nowhere, and is on the same disk under the same user, so one of their own would protect nothing.
    return {"bind-address": "0.0.0.0", **_CERTIFICATE}


def _kubeconfig(identity: str, *users: str) -> File:
    text = kubeconfig.by_path(layout.API_PORT, f"{PKI}/{identity}.crt", f"{PKI}/{identity}.key")
    return private(f"{KUBERNETES}/{identity}.conf", text, *users)


def vrrp_peers(view: View) -> list[File]:
    """It takes effect when staged: a new controller that heard no master would take the VIP."""
    if view.vip is None or view.node.role != "control-plane":
        return []
    return [File(VRRP_PEERS, "".join(f"{address}\n" for address in view.controllers.values()))]


def _oidc_flags(oidc: Oidc) -> dict[str, str]:
    flags = {
        "oidc-issuer-url": oidc.issuer_url,
        "oidc-client-id": oidc.client_id,
        "oidc-username-claim": oidc.username_claim,
        "oidc-username-prefix": oidc.prefix,
        "oidc-groups-claim": oidc.groups_claim,
        # Only for users does the API server take a dash for no prefix.
        "oidc-groups-prefix": "" if oidc.prefix == "-" else oidc.prefix,
        "oidc-ca-file": OIDC_CA if oidc.ca_file else None,
    }
    return {flag: value for flag, value in flags.items() if value}


def _vrrp(view: View) -> list[File]:
    if view.vip is None:
        return []
    flags = {
        "vip": view.vip,
        "address": view.address,
        "peers-file": VRRP_PEERS,
        "id": zlib.crc32(view.spec.name.encode()) % 255 + 1,
        "check-url": f"https://127.0.0.1:{layout.API_PORT}/readyz",
        "ca": layout.SERVER_TRUST,
    }
    return [units.service(VRRP, view.agent("vrrp"), flags, after=[API_SERVER])]
