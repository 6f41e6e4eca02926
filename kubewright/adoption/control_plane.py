"""The settings of the API server, the controller manager, the scheduler and etcd."""

from collections.abc import Mapping
from typing import Any

import yaml

from kubewright.adoption import structure
from kubewright.adoption.draft import Draft
from kubewright.adoption.found import API_SERVER, MANAGER, SCHEDULER, Found, Host
from kubewright.base import layout
from kubewright.spec import flag_files
from kubewright.spec.flags import PROGRAMS

_SERVING = "client-ca-file requestheader-client-ca-file tls-cert-file tls-private-key-file"
_CLIENT = "authentication-kubeconfig authorization-kubeconfig kubeconfig"
_ETCD = """advertise-client-urls cert-file client-cert-auth data-dir initial-advertise-peer-urls initial-cluster
    initial-cluster-state initial-cluster-token key-file listen-client-urls listen-peer-urls name peer-cert-file
    peer-client-cert-auth peer-key-file peer-trusted-ca-file trusted-ca-file"""
#: kubewright sets these itself, to the same effect or from what it has read of them elsewhere.
WIRING = {
    API_SERVER: f"""{_SERVING} advertise-address enable-bootstrap-token-auth encryption-provider-config etcd-cafile
        etcd-certfile etcd-keyfile etcd-prefix etcd-servers etcd-servers-overrides kubelet-certificate-authority
        kubelet-client-certificate kubelet-client-key kubelet-preferred-address-types proxy-client-cert-file
        proxy-client-key-file secure-port service-account-key-file service-account-signing-key-file
        service-cluster-ip-range""".split(),
    MANAGER: f"""{_SERVING} {_CLIENT} cluster-cidr cluster-name cluster-signing-cert-file cluster-signing-key-file
        root-ca-file service-account-private-key-file service-cluster-ip-range""".split(),
    SCHEDULER: _CLIENT.split(),
    "etcd": _ETCD.split(),
}
#: With these values, they are as kubewright has them.
ALIKE = {
    "allocate-node-cidrs": "true",
    "allow-privileged": "true",
    "authorization-mode": "node,rbac",
    "controllers": "*,bootstrapsigner,tokencleaner",
    "enable-admission-plugins": "noderestriction",
    "leader-elect": "true",
    "listen-metrics-urls": "http://127.0.0.1:2381",
    "node-cidr-mask-size": "24",
    "node-cidr-mask-size-ipv4": "24",
    "profiling": "false",
    "proxy": "off",
    "requestheader-allowed-names": "front-proxy-client",
    "requestheader-extra-headers-prefix": "x-remote-extra-",
    "requestheader-group-headers": "x-remote-group",
    "requestheader-username-headers": "x-remote-user",
    "use-service-account-credentials": "true",
    "watch-progress-notify-interval": "5s",
}
FOR_METRICS = "set `addons.control_plane_metrics` after the adoption, if Prometheus is to scrape it"
NOT_CARRIED = {
    "allocate-node-cidrs": "each Node gets a /24, which a pod network with its own addresses ignores",
    "listen-metrics-urls": f"etcd's metrics are on loopback; {FOR_METRICS}",
}
ELECTION = {"leaseDuration": "lease-duration", "renewDeadline": "renew-deadline", "retryPeriod": "retry-period"}


def carry(found: Found, draft: Draft, stack: str) -> None:
    for program in PROGRAMS:
        for flag, value in _shared(found.controllers, program, draft).items():
            _flag(found, draft, program, flag, value, stack)
    of_etcd = _shared([host for host in found.hosts if "etcd" in host.programs], "etcd", draft)
    if check := of_etcd.pop("experimental-initial-corrupt-check", None):  # It has become a gate.
        gates = (f"InitialCorruptCheck={check.lower()}", of_etcd.get("feature-gates"))
        of_etcd["feature-gates"] = ",".join(filter(None, gates))
    for flag, value in of_etcd.items():
        _etcd_flag(draft, flag, value)
    _names(found, draft)


def _shared(hosts: list[Host], program: str, draft: Draft) -> dict[str, str]:
    """The flags that need a place in the cluster file, which has one value for all hosts."""
    given = [host.programs[program].flags for host in hosts if program in host.programs]
    for extra in (extra for host in hosts if program in host.programs for extra in host.programs[program].extras):
        draft.cannot_carry(f"{program} {extra}", "its unit has flags, and nothing else of a pod's")
    shared = {}
    for flag in sorted({flag for flags in given for flag in flags} - set(WIRING[program])):
        name, values = f"{program} --{flag}", {flags.get(flag) for flags in given}
        if all(value is not None and value.lower() == ALIKE.get(flag) for value in values):
            continue
        if flag in NOT_CARRIED:
            draft.not_carried[name] = NOT_CARRIED[flag]
        elif flag == "bind-address":
            _bind_address(draft, name, program, values)
        elif len(values) > 1 or len({host.files.get(flag) for host in hosts}) > 1:
            draft.cannot_carry(name, "it differs between the hosts, and a cluster file has one value; make it the same")
        else:
            shared[flag] = given[0][flag]
    return shared


def _bind_address(draft: Draft, name: str, program: str, values: set[str | None]) -> None:
    if program != API_SERVER and values != {"127.0.0.1"}:
        draft.not_carried[name] = f"it listens on loopback; {FOR_METRICS}"
    elif program == API_SERVER and not values <= set(structure.EVERYWHERE):
        draft.cannot_carry(name, "kubewright's API servers listen on every address of their hosts")


def _flag(found: Found, draft: Draft, program: str, flag: str, value: str, stack: str) -> None:
    name, section, host = f"{program} --{flag}", ("kubernetes", PROGRAMS[program]), found.hosts[0]
    if (flag, value) == ("service-account-issuer", f"https://kubernetes.default.svc.{structure.domain(found)}"):
        return
    if flag == "audit-policy-file":
        draft.files[file := f"{stack}.audit-policy.yaml"] = host.files[flag]
        draft.carry(name, ("kubernetes", "audit_policy"), file)
    elif flag == "authorization-config":
        if [each.get("type") for each in _parsed(host.files[flag]).get("authorizers", ())] != ["Node", "RBAC"]:
            draft.cannot_carry(name, "it has other authorizers than Node and RBAC, which are those that kubewright has")
    elif flag == "config" and (election := _only_election(_parsed(host.files[flag]))) is not None:
        for field, time in election.items():
            draft.carry(f"{program} leaderElection.{field}", (*section, f"leader-elect-{ELECTION[field]}"), time)
    elif flag_files.names_path(flag) and host.programs[program].on_host(value) != value:
        draft.cannot_carry(name, "its pod has that file under another path than the host does; give both the same")
    else:
        draft.carry(name, (*section, flag), value)
        for path in flag_files.read_by(flag, value) if name not in draft.without else ():
            draft.notes.append(
                f"{path} stays on the controllers for {name}. Before you add or replace one, give that file to the pool"
                f" with `files`, under a path outside {layout.KUBERNETES}."
            )


def _parsed(text: str) -> dict[str, Any]:
    return dict(yaml.safe_load(text) or {})


def _only_election(config: Mapping[str, Any]) -> dict[str, str] | None:
    """Kubespray gives every scheduler a file, which by default says no more than flags can."""
    election = config.get("leaderElection") or {}
    others = {key for key, value in config.items() if value} - {
        "apiVersion",
        "kind",
        "leaderElection",
        "clientConnection",
    }
    if others or election.keys() - ELECTION.keys() or config.get("clientConnection", {}).keys() - {"kubeconfig"}:
        return None
    return dict(election)


def _etcd_flag(draft: Draft, flag: str, value: str) -> None:
    name, today = f"etcd --{flag}", flag.removeprefix("experimental-")
    if flag == "quota-backend-bytes":
        if (mib := -(-int(value) >> 20)) not in (0, layout.ETCD_QUOTA_MIB):
            draft.carry(name, ("etcd", "quota_mib"), mib)
    elif value != ALIKE.get(today):
        draft.carry(name, ("etcd", "flags", today), value)


def _names(found: Found, draft: Draft) -> None:
    """Each API server gets the names of all, since one may answer in another's place."""
    own = {*structure.LOOPBACK, *layout.api_service_names(structure.domain(found))}
    services = (each for each in found.objects["services"] if each["metadata"]["name"] == "kubernetes")
    own |= {each["spec"]["clusterIP"] for each in services if each["metadata"]["namespace"] == "default"}
    own |= {
        *map(str, draft.cluster["api"].values()),
        *(it for host in found.controllers for it in (host.name, host.address)),
    }
    if names := [name for name in found.names if name not in own and ":" not in name]:
        draft.carry("the names in the API's certificate", ("api", "extra_sans"), names)
    if unusable := [name for name in found.names if ":" in name and name != "::1"]:
        draft.not_carried["the IPv6 addresses in the API's certificate"] = (
            f"{', '.join(unusable)} no longer pass for the API"
        )
