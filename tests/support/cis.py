"""Sections 1 to 4 of the CIS Kubernetes Benchmark 2.0, by number, as facts about kubewright's units and paths."""

import base64
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

PAGE = Path(__file__).resolve().parents[2] / "docs/cis.md"
API, MANAGER, SCHEDULER, ETCD = "kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"
KUBELET, PROXY = "kubelet", "kube-proxy"
PROGRAMS = (API, MANAGER, SCHEDULER, ETCD, KUBELET, PROXY)
ETC, PKI = "/etc/kubernetes", "/etc/kubernetes/pki"

SURVEY = rf"""
for unit in {" ".join(PROGRAMS)}; do
    pid=$(systemctl show --property=MainPID --value $unit.service)
    [ "$pid" = 0 ] || echo "command $unit $(base64 -w0 /proc/$pid/cmdline)"
done
for place in {ETC} /etc/cni/net.d /run/cni/networks /etc/systemd/system /var/lib/etcd /var/lib/kubelet/config.yaml; do
    [ ! -e $place ] || find $place -ignore_readdir_race -maxdepth 3 \
        \( -type f -o -type d \) -printf 'path %y %m %u:%g %p\n'
done
for file in {ETC}/*.yaml /var/lib/kubelet/config.yaml {PKI}/client-ca.crt {PKI}/server-ca.crt {PKI}/etcd/ca.crt; do
    [ ! -e $file ] || echo "text $file $(sed 's/"secret": "[^"]*"/"secret": ""/' $file | base64 -w0)"
done
"""


@dataclass
class Machine:
    #: By running program.
    flags: dict = field(default_factory=dict)
    #: By path: whether it is a folder, its mode and its owner.
    paths: dict = field(default_factory=dict)
    texts: dict = field(default_factory=dict)
    #: Of the whole cluster: how the `kubeconfig` output logs in, and the types of its Secrets.
    login: dict = field(default_factory=dict)
    secret_types: tuple = ()

    def flag(self, program, name, default=None):
        return self.flags[program].get(name, default)

    def document(self, program, flag):
        return yaml.safe_load(self.texts[self.flags[program][flag]])


def parsed(survey, **cluster):
    machine = Machine(**cluster)
    for line in survey.splitlines():
        kind, name, rest = line.split(" ", 2)
        if kind == "path":
            mode, owner, path = rest.split(" ", 2)
            machine.paths[path] = (name == "d", int(mode, 8), owner)
        elif kind == "text":
            machine.texts[name] = base64.b64decode(rest).decode()
        else:
            words = base64.b64decode(rest).decode().split("\0")
            pairs = (word[2:].partition("=") for word in words if word.startswith("--"))
            machine.flags[name] = {flag: value if equals else "true" for flag, equals, value in pairs}
    return machine


def surveyed(stack):
    """Every node of a running cluster, by name."""
    [user] = json.loads(stack.outputs["kubeconfig"])["users"]
    types = stack.kubectl("get", "secrets", "--all-namespaces", "--output=jsonpath={.items[*].type}").split()
    cluster = {"login": dict.fromkeys(user["user"]), "secret_types": tuple(types)}
    return {node: parsed(stack.ssh(node, SURVEY), **cluster) for node in stack.nodes()}


# A check is a pair: the program on whose machines it applies, and what must hold there.


def each_path(program, patterns, holds, folders=False):
    """A check that finds no file fails."""

    def check(machine):
        found = [
            (mode, owner)
            for path, (is_folder, mode, owner) in machine.paths.items()
            if (folders or not is_folder) and any(fnmatchcase(path, pattern) for pattern in patterns)
        ]
        return bool(found) and all(holds(*each) for each in found)

    return program, check


def at_most(program, limit, *patterns, folders=False):
    return each_path(program, patterns, lambda mode, _: not mode & ~limit, folders)


def owned(program, *patterns, by="root:root", folders=False):
    return each_path(program, patterns, lambda _, owner: owner == by, folders)


def protected(numbers, program, *patterns, limit=0o600):
    """The benchmark's usual pair: one number for the mode, and the next for the owner."""
    return dict(zip(numbers.split(), (at_most(program, limit, *patterns), owned(program, *patterns)), strict=True))


def unit(program):
    return program, f"/etc/systemd/system/{program}.service"


def given(program, *flags):
    return program, lambda machine: all(machine.flag(program, flag) for flag in flags)


def absent(program, flag):
    return program, lambda machine: machine.flag(program, flag) is None


def equals(program, flag, value, default=None):
    return program, lambda machine: machine.flag(program, flag, default) == value


def lists(program, flag, item, wanted=True):
    return program, lambda machine: (item in machine.flag(program, flag, "").split(",")) == wanted


def authorizes_by(kind, wanted=True):
    def check(machine):
        authorizers = machine.document(API, "authorization-config")["authorizers"]
        return any(each["type"] == kind for each in authorizers) == wanted

    return API, check


def at_least(program, flag, least):
    return program, lambda machine: int(machine.flag(program, flag, 0)) >= least


def kubelet(key, holds, default=None):
    def check(machine):
        value = machine.document(KUBELET, "config")
        for part in key.split("."):
            value = (value or {}).get(part)
        return holds(default if value is None else value)

    return KUBELET, check


def strong(suites):
    """Forward secrecy and authenticated encryption."""
    pattern = r"TLS_(ECDHE_(ECDSA|RSA)_WITH_)?(AES_\d+_GCM_SHA\d+|CHACHA20_POLY1305(_SHA256)?)"
    return bool(suites) and all(re.fullmatch(pattern, suite) for suite in suites)


def not_zero(duration):
    return bool(re.search("[1-9]", duration))


def secrets_are_encrypted(machine):
    entries = machine.document(API, "encryption-provider-config")["resources"]
    writers = [entry["providers"][0] for entry in entries if "secrets" in entry["resources"]]
    return bool(writers) and set(writers[0]) <= {"aescbc", "kms", "secretbox"}


def etcd_has_its_own_ca(machine):
    def certificates(path):
        return set(re.findall(r"BEGIN CERTIFICATE-----(.*?)-----END", machine.texts.get(path, ""), re.DOTALL))

    own = certificates(machine.flag(ETCD, "trusted-ca-file"))
    return bool(own) and not own & (certificates(f"{PKI}/client-ca.crt") | certificates(f"{PKI}/server-ca.crt"))


def audit_level(rules, group, resource):
    """For a person's `create`: that of the first rule that matches."""
    for rule in rules:
        about = [
            each
            for each in rule.get("resources", [{"group": group}])
            if each.get("group", "") == group and resource in each.get("resources", [resource])
        ]
        people = "users" not in rule and "system:authenticated" in rule.get("userGroups", ["system:authenticated"])
        everywhere = not {"namespaces", "nonResourceURLs"} & rule.keys()
        if about and people and everywhere and "create" in rule.get("verbs", ["create"]):
            return rule["level"]
    return "None"


def audit_covers_what_matters(machine):
    rules = machine.document(API, "audit-policy-file")["rules"]
    confidential = [("", "secrets"), ("", "configmaps"), ("authentication.k8s.io", "tokenreviews")]
    core = ("pods", "pods/exec", "pods/portforward", "pods/proxy", "services/proxy", "serviceaccounts/token")
    others = [("apps", "deployments"), ("certificates.k8s.io", "certificatesigningrequests")]
    others += [("", resource) for resource in core]
    without_bodies = all(audit_level(rules, *each) == "Metadata" for each in confidential)
    return without_bodies and all(audit_level(rules, *each) != "None" for each in others)


def proxy_metrics_are_local(machine):
    return machine.document(PROXY, "config").get("metricsBindAddress", "127.0.0.1:").startswith("127.0.0.1:")


ON, OFF = "enable-admission-plugins", "disable-admission-plugins"
CHECKS = {
    **protected("1.1.1 1.1.2", *unit(API)),
    **protected("1.1.3 1.1.4", *unit(MANAGER)),
    **protected("1.1.5 1.1.6", *unit(SCHEDULER)),
    **protected("1.1.7 1.1.8", *unit(ETCD)),
    **protected("1.1.9 1.1.10", KUBELET, "/etc/cni/net.d/*", "/run/cni/networks/*/[0-9]*"),
    "1.1.11": at_most(ETCD, 0o700, "/var/lib/etcd", folders=True),
    "1.1.12": owned(ETCD, "/var/lib/etcd", by="etcd:etcd", folders=True),
    **protected("1.1.13 1.1.14", API, f"{ETC}/operator.conf", f"{PKI}/operator.key"),
    **protected("1.1.15 1.1.16", SCHEDULER, f"{ETC}/scheduler.conf"),
    **protected("1.1.17 1.1.18", MANAGER, f"{ETC}/controller-manager.conf"),
    "1.1.19": owned(API, PKI, f"{PKI}/*", folders=True),
    "1.1.20": at_most(API, 0o644, f"{PKI}/*.crt"),
    "1.1.21": at_most(API, 0o600, f"{PKI}/*.key"),
    "1.2.1": equals(API, "anonymous-auth", "false"),
    "1.2.2": absent(API, "token-auth-file"),
    "1.2.3": lists(API, ON, "DenyServiceExternalIPs"),
    "1.2.4": given(API, "kubelet-client-certificate", "kubelet-client-key"),
    "1.2.5": given(API, "kubelet-certificate-authority"),
    "1.2.6": authorizes_by("AlwaysAllow", wanted=False),
    "1.2.7": authorizes_by("Node"),
    "1.2.8": authorizes_by("RBAC"),
    "1.2.9": lists(API, ON, "EventRateLimit"),
    "1.2.10": lists(API, ON, "AlwaysAdmit", wanted=False),
    "1.2.11": lists(API, ON, "AlwaysPullImages"),
    "1.2.12": lists(API, OFF, "ServiceAccount", wanted=False),
    "1.2.13": lists(API, OFF, "NamespaceLifecycle", wanted=False),
    "1.2.14": lists(API, ON, "NodeRestriction"),
    "1.2.15": equals(API, "profiling", "false"),
    "1.2.16": given(API, "audit-log-path"),
    "1.2.17": at_least(API, "audit-log-maxage", 30),
    "1.2.18": at_least(API, "audit-log-maxbackup", 10),
    "1.2.19": at_least(API, "audit-log-maxsize", 100),
    "1.2.20": (API, lambda machine: not_zero(machine.flag(API, "request-timeout", "1m"))),
    "1.2.21": equals(API, "service-account-lookup", "true", default="true"),
    "1.2.22": given(API, "service-account-key-file"),
    "1.2.23": given(API, "etcd-certfile", "etcd-keyfile"),
    "1.2.24": given(API, "tls-cert-file", "tls-private-key-file"),
    "1.2.25": given(API, "client-ca-file"),
    "1.2.26": given(API, "etcd-cafile"),
    "1.2.27": given(API, "encryption-provider-config"),
    "1.2.28": (API, secrets_are_encrypted),
    "1.2.29": (API, lambda machine: strong(machine.flag(API, "tls-cipher-suites", "").split(","))),
    "1.2.30": equals(API, "service-account-extend-token-expiration", "false"),
    "1.3.1": at_least(MANAGER, "terminated-pod-gc-threshold", 1),
    "1.3.2": equals(MANAGER, "profiling", "false"),
    "1.3.3": equals(MANAGER, "use-service-account-credentials", "true"),
    "1.3.4": given(MANAGER, "service-account-private-key-file"),
    "1.3.5": given(MANAGER, "root-ca-file"),
    "1.3.6": lists(MANAGER, "feature-gates", "RotateKubeletServerCertificate=false", wanted=False),
    "1.3.7": equals(MANAGER, "bind-address", "127.0.0.1"),
    "1.4.1": equals(SCHEDULER, "profiling", "false"),
    "1.4.2": equals(SCHEDULER, "bind-address", "127.0.0.1"),
    "2.1": given(ETCD, "cert-file", "key-file"),
    "2.2": equals(ETCD, "client-cert-auth", "true"),
    "2.3": equals(ETCD, "auto-tls", "false", default="false"),
    "2.4": given(ETCD, "peer-cert-file", "peer-key-file"),
    "2.5": equals(ETCD, "peer-client-cert-auth", "true"),
    "2.6": equals(ETCD, "peer-auto-tls", "false", default="false"),
    "2.7": (ETCD, etcd_has_its_own_ca),
    "3.1.1": (API, lambda machine: "client-certificate-data" not in machine.login),
    "3.1.2": (API, lambda machine: "kubernetes.io/service-account-token" not in machine.secret_types),
    "3.1.3": (API, lambda machine: "bootstrap.kubernetes.io/token" not in machine.secret_types),
    "3.2.1": given(API, "audit-policy-file"),
    "3.2.2": (API, audit_covers_what_matters),
    **protected("4.1.1 4.1.2", *unit(KUBELET)),
    **protected("4.1.3 4.1.4", PROXY, f"{ETC}/kube-proxy.conf"),
    **protected("4.1.5 4.1.6", KUBELET, f"{ETC}/kubelet.conf"),
    **protected("4.1.7 4.1.8", KUBELET, f"{PKI}/client-ca.crt", limit=0o644),
    **protected("4.1.9 4.1.10", KUBELET, "/var/lib/kubelet/config.yaml"),
    "4.2.1": kubelet("authentication.anonymous.enabled", lambda enabled: enabled is False),
    "4.2.2": kubelet("authorization.mode", lambda mode: mode == "Webhook"),
    "4.2.3": kubelet("authentication.x509.clientCAFile", bool),
    "4.2.4": kubelet("readOnlyPort", lambda port: port == 0, default=0),
    "4.2.5": kubelet("streamingConnectionIdleTimeout", not_zero, default="4h"),
    "4.2.6": kubelet("makeIPTablesUtilChains", bool, default=True),
    "4.2.7": absent(KUBELET, "hostname-override"),
    "4.2.8": kubelet("eventRecordQPS", lambda rate: rate >= 0, default=50),
    "4.2.9": kubelet("tlsCertFile", bool),
    "4.2.10": kubelet("rotateCertificates", bool),
    "4.2.11": kubelet("featureGates.RotateKubeletServerCertificate", bool, default=True),
    "4.2.12": kubelet("tlsCipherSuites", strong),
    "4.2.13": kubelet("podPidsLimit", lambda limit: limit > 0, default=-1),
    "4.2.14": kubelet("seccompDefault", bool),
    "4.3.1": (PROXY, proxy_metrics_are_local),
}


def unmet(machines):
    """By number: the machines that do not meet it."""
    found = defaultdict(list)
    for number, (program, holds) in CHECKS.items():
        running = {name: machine for name, machine in machines.items() if program in machine.flags}
        assert running, f"no machine runs {program}"
        for name, machine in running.items():
            if not holds(machine):
                found[number].append(name)
    return dict(found)


def section(heading):
    return PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def exceptions(metrics=False):
    """The numbers in the manual's tables."""
    text = section("Exceptions") + (section("With control-plane metrics") if metrics else "")
    return set(re.findall(r"^\| (\d[\d.]+) \|", text, re.MULTILINE))
