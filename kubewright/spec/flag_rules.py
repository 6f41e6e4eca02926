"""Flags that the control plane starts with, but that break the cluster or let users pass for its parts."""

from collections.abc import Iterator, Mapping
from typing import Any

from kubewright.base import layout
from kubewright.spec import flag_files, go_values
from kubewright.spec.flags import CONTENT_TYPES, PROGRAMS, http2_problem
from kubewright.spec.model import Spec
from kubewright.spec.problems import Report, quoted

Flags = Mapping[str, str]
#: A flag, and "cause, fix".
Found = Iterator[tuple[str, str]]

HARMFUL_PLUGINS = {
    "AlwaysPullImages": "would stop DNS and all else whose image is loaded on the nodes and not pulled, remove it and"
    " require `imagePullPolicy: Always` in your namespaces with a ValidatingAdmissionPolicy",
    "AlwaysDeny": "would refuse every change, remove it",
}
NEEDED_PLUGINS = {
    "NodeRestriction": "keeps each kubelet to its own node",
    "ServiceAccount": "gives DNS and all other pods their tokens",
    "ValidatingAdmissionPolicy": "keeps removed nodes out",
}
#: Those that kubewright, the nodes or the control plane itself reads or writes.
_NEEDED_GROUPS = """admissionregistration apiextensions apiregistration authentication authorization certificates
    coordination discovery networking node rbac.authorization scheduling storage"""
NEEDED_APIS = ("v1", "apps/v1", "policy/v1", *(f"{group}.k8s.io/v1" for group in _NEEDED_GROUPS.split()))
SPARE_RESOURCES = ("ingresses", "ingressclasses", "podtemplates", "componentstatuses", "selfsubjectreviews")
#: Each with its older name, and what it does here.
NEEDED_CONTROLLERS = {
    "certificatesigningrequest-signing-controller": ("csrsigning", "signs the kubelets' certificates"),
    "daemonset-controller": ("daemonset", "runs add-ons on each node"),
    "deployment-controller": ("deployment", "runs DNS"),
    "disruption-controller": ("disruption", "lets a drain pass a PodDisruptionBudget"),
    "endpointslice-controller": ("endpointslice", "makes Services answer"),
    "garbage-collector-controller": ("garbagecollector", "removes the pods of what is deleted"),
    "namespace-controller": ("namespace", "finishes the deletion of a namespace"),
    "node-ipam-controller": ("nodeipam", "gives each node its pods' range"),
    "node-lifecycle-controller": ("nodelifecycle", "lets pods onto a new node"),
    "replicaset-controller": ("replicaset", "runs DNS"),
    "root-ca-certificate-publisher-controller": ("root-ca-cert-publisher", "gives pods the API's CA"),
    "serviceaccount-controller": ("serviceaccount", "lets pods into a new namespace"),
}
#: The flags that `kubernetes.oidc` makes of its keys.
OIDC_KEYS = {
    "oidc-issuer-url": "issuer_url",
    "oidc-client-id": "client_id",
    "oidc-username-claim": "username_claim",
    "oidc-groups-claim": "groups_claim",
    "oidc-ca-file": "ca_file",
}
BUILT_IN_NAMES = ("system:", "kubewright:")
HEALTH_PATHS = ("/readyz", "/livez")
NO_HEALTH = "would fail the health checks of the nodes' balancers and of the API's address, which have no login"
ELECTION = {
    "leader-elect-lease-duration": "15s",
    "leader-elect-renew-deadline": "10s",
    "leader-elect-retry-period": "2s",
}
SCHEDULER_LOGIN = f"{layout.KUBERNETES}/scheduler.conf"


def check(spec: Spec, report: Report) -> None:
    rules = {
        "api_server_flags": (_admission, _apis, _health_and_services, _logins),
        "controller_manager_flags": (_controllers, _timing, _client),
        "scheduler_flags": (_scheduler, _client),
    }
    for section in PROGRAMS.values():
        flags = getattr(spec.kubernetes, section)
        for flag, message in (found for rule in (_tls, *rules[section]) for found in rule(spec, flags)):
            report.add(("kubernetes", section, flag), message)
    if oidc := spec.kubernetes.oidc:
        bare = oidc.prefix == "-" and oidc.username_claim != "email"
        if problem := _prefix_problem("system:" if bare else oidc.prefix, oidc.prefix):
            report.add(("kubernetes", "oidc", "prefix"), problem)


def _listed(flags: Flags, name: str) -> list[str]:
    return [item.strip() for item in flags.get(name, "").split(",") if item.strip()]


def _is_off(flags: Flags, name: str) -> bool:
    return go_values.boolean(flags.get(name, "")) is False


def _at(value: Any, *way: str) -> Any:
    for name in way:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _tls(spec: Spec, flags: Flags) -> Found:
    problem = http2_problem(_listed(flags, "tls-cipher-suites"), flags.get("tls-min-version"))
    if problem and not go_values.boolean(flags.get("disable-http2-serving", "")):
        yield "tls-cipher-suites", problem


def _admission(spec: Spec, flags: Flags) -> Found:
    for plugin in _listed(flags, "enable-admission-plugins"):
        if plugin in HARMFUL_PLUGINS:
            yield "enable-admission-plugins", f"{plugin} {HARMFUL_PLUGINS[plugin]}"
    for plugin in _listed(flags, "disable-admission-plugins"):
        if plugin in NEEDED_PLUGINS:
            yield "disable-admission-plugins", f"{plugin} {NEEDED_PLUGINS[plugin]}, leave it on"
    privileged = spec.network.plugin in ("cilium", "calico") or spec.addons.cinder_csi or spec.addons.network_policy
    if privileged and _is_off(flags, "allow-privileged"):
        yield "allow-privileged", "would refuse the pods of `network.plugin` or of `addons`, remove it"


def _apis(spec: Spec, flags: Flags) -> Found:
    pairs = (item.partition("=") for item in _listed(flags, "runtime-config"))
    given = {name.strip().removeprefix("/"): go_values.boolean(value.strip()) is not False for name, _, value in pairs}
    given = {"v1" + name[6:] if name.startswith("api/v1") else name: on for name, on in given.items()}
    off = [api for api in NEEDED_APIS if not given.get(api, given.get("api/ga", given.get("api/all", True)))]
    for name, on in given.items():
        api, _, resource = name.rpartition("/")
        if not on and api in NEEDED_APIS and resource not in SPARE_RESOURCES:
            off.append(name)
    if off:
        yield "runtime-config", f"switches off {quoted(off[0])} which the cluster needs, leave it on"


def _health_and_services(spec: Spec, flags: Flags) -> Found:
    if _is_off(flags, "anonymous-auth"):
        fix = f"remove it, or allow only {' and '.join(HEALTH_PATHS)} in an `authentication-config`"
        yield "anonymous-auth", f"{NO_HEALTH}, {fix}"
    for config in flag_files.parsed(spec, "authentication-config", flags.get("authentication-config", "")):
        paths = [_at(each, "path") for each in _items(_at(config, "anonymous", "conditions"))] or HEALTH_PATHS
        allowed = _at(config, "anonymous", "enabled") and all(path in paths for path in HEALTH_PATHS)
        if config.get("anonymous") is not None and not allowed:
            yield "authentication-config", f"{NO_HEALTH}, let `anonymous` reach {' and '.join(HEALTH_PATHS)}"
    if flags.get("endpoint-reconciler-type", "lease") not in ("lease", "master-count"):
        yield "endpoint-reconciler-type", "would leave the `kubernetes` Service with no API server, remove it"
    for kind, header in (("username", "X-Remote-User"), ("group", "X-Remote-Group")):
        flag = f"requestheader-{kind}-headers"
        if flag in flags and header.lower() not in map(str.lower, _listed(flags, flag)):
            yield flag, f"lacks {header} by which metrics-server and other extensions know a caller, add it"


def _logins(spec: Spec, flags: Flags) -> Found:
    if oidc := spec.kubernetes.oidc:
        for flag, key in OIDC_KEYS.items():
            if flag in flags and getattr(oidc, key):
                yield flag, f"would override `kubernetes.oidc.{key}`, set it there and remove the flag"
    configs = flag_files.parsed(spec, "authentication-config", flags.get("authentication-config", ""))
    if "authentication-config" in flags and (oidc or any(flag.startswith("oidc-") for flag in flags)):
        other = "`kubernetes.oidc`" if oidc else "`oidc-` flags"
        yield "authentication-config", f"cannot be used beside {other}, move the provider into that file"
    for flag in ("oidc-username-prefix", "oidc-groups-prefix"):
        if problem := _prefix_problem(flags.get(flag, ""), flags.get(flag, "")):
            yield flag, problem
    for provider in (each for config in configs for each in _items(config.get("jwt"))):
        for claim in ("username", "groups"):
            prefix = _at(provider, "claimMappings", claim, "prefix")
            if isinstance(prefix, str) and (problem := _prefix_problem(prefix, f"claimMappings.{claim}.prefix")):
                yield "authentication-config", problem


def _prefix_problem(prefix: str, shown: str) -> str | None:
    if prefix and any(name.startswith(prefix) or prefix.startswith(name) for name in BUILT_IN_NAMES):
        return f"{quoted(shown)} would let the provider's users pass for the cluster's own, use one like `oidc:`"
    return None


def _controllers(spec: Spec, flags: Flags) -> Found:
    listed = _listed(flags, "controllers") if "controllers" in flags else ["*"]
    for name, (alias, job) in NEEDED_CONTROLLERS.items():
        first = next((item for item in listed if item.removeprefix("-") in (name, alias)), None)
        spare = alias == "nodeipam" and spec.network.plugin in ("calico", "none")
        if not spare and (first.startswith("-") if first else "*" not in listed):
            yield "controllers", f"leaves out {name} which {job}, start the list with `*` and leave that one on"
            break
    if flags.get("cidr-allocator-type", "RangeAllocator") != "RangeAllocator":
        yield "cidr-allocator-type", "would leave nodes without a range for their pods, remove it"
    for flag, value in flags.items():
        if flag.startswith("concurrent-") and (value == "0" or value.startswith("-")):
            yield flag, "leaves that controller with no worker, give 1 or more"


def _timing(spec: Spec, flags: Flags) -> Found:
    lifetime = go_values.seconds(flags.get("cluster-signing-duration", ""))
    if lifetime is not None and lifetime <= 0:
        yield "cluster-signing-duration", "would sign certificates that have expired, set `certificates.lifetime_hours`"
    grace = go_values.seconds(flags.get("node-monitor-grace-period", ""))
    for pool in (pool for pool in spec.pools.values() if pool.role != "etcd" and grace is not None):
        settings = spec.kubelet_of(pool)
        often = settings.get("nodeStatusReportFrequency", settings.get("nodeStatusUpdateFrequency", ""))
        beat = min((settings.get("nodeLeaseDurationSeconds") or 40) / 4, go_values.seconds(often) or 300)
        if (grace or 0) <= beat:
            fix = f"give several times those {beat:g}s"
            yield "node-monitor-grace-period", f"would mark nodes NotReady between two of their heartbeats, {fix}"
            break


def _client(spec: Spec, flags: Flags) -> Found:
    """The scheduler finds these only once it has reached the API."""
    for flag, choices in (("kube-api-content-type", CONTENT_TYPES), ("leader-elect-resource-lock", ("leases",))):
        if flags.get(flag, choices[0]) not in choices:
            yield flag, f"{quoted(flags[flag])} is not a choice, use {' or '.join(choices)}"
    lease, renew, retry = (go_values.seconds(flags.get(flag, default)) for flag, default in ELECTION.items())
    if lease is None or renew is None or retry is None or "config" in flags:
        return
    if not lease > renew > 1.2 * retry > 0:
        fix = f"keep lease-duration ({lease:g}s) over renew-deadline ({renew:g}s) over 1.2 retry-periods ({retry:g}s)"
        yield next(flag for flag in ELECTION if flag in flags), f"lets no leader be elected, {fix}"


def _scheduler(spec: Spec, flags: Flags) -> Found:
    if flags.get("write-config-to"):
        yield "write-config-to", "makes the scheduler end at once, remove it"
    for config in flag_files.parsed(spec, "config", flags.get("config", "")):
        if not _at(config, "clientConnection", "kubeconfig"):
            fix = f"add `clientConnection: {{kubeconfig: {SCHEDULER_LOGIN}}}` to that file"
            yield "config", f"makes the scheduler ignore its --kubeconfig, {fix}"
        names = [_at(each, "schedulerName") or "default-scheduler" for each in _items(config.get("profiles"))]
        if names and "default-scheduler" not in names:
            yield "config", "has no profile for pods that name no scheduler, add one called default-scheduler"
        if _at(config, "leaderElection", "leaderElect") is False and len(spec.controllers) > 1:
            yield "config", "would let several schedulers place pods at once, remove `leaderElect: false`"
