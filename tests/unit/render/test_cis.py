"""docs/cis.md agrees with what is rendered, and each check can tell a weaker cluster from ours."""

import base64
import dataclasses
import json
import re
from collections import Counter

import pytest
import yaml

from kubewright.render import control_plane, etcd, kubeconfig, node
from tests.support import cis
from tests.support.cis import API, ETC, ETCD, KUBELET, MANAGER, PKI
from tests.unit.render.samples import CERTIFICATES, CONTROLLER, KEYS, flags_of, spec_of, view_of

#: The agent and the kubelet make these. The end-to-end test sees the real ones.
NOT_RENDERED = {
    "/var/lib/etcd": (True, 0o700, "root:root"),
    "/etc/cni/net.d/01-kubewright.conflist": (False, 0o600, "root:root"),
    f"{ETC}/kubelet.conf": (False, 0o600, "root:root"),
}


def controller(**sections):
    pems = {name: f"-----BEGIN CERTIFICATE-----\n{name}\n-----END CERTIFICATE-----\n" for name in CERTIFICATES}
    view = dataclasses.replace(view_of(spec_of(**sections), CONTROLLER), certificates=pems)
    files = [*etcd.files(view), *control_plane.files(view), *node.files(view)]
    files += [*etcd.keys(KEYS), *control_plane.keys(KEYS, [("key1", "text")])]
    return cis.Machine(
        {program: flags_of(files, f"{program}.service") for program in cis.PROGRAMS},
        {file.path: (False, int(file.mode, 8), "root:root") for file in files} | NOT_RENDERED,
        {file.path: file.content for file in files},
        json.loads(kubeconfig.inline("c", "admin", "https://c", "ca", "certificate", "key"))["users"][0]["user"],
    )


def unmet(machine):
    return set(cis.unmet({"controller": machine}))


@pytest.mark.parametrize("metrics", [False, True])
def test_the_exceptions_are_the_manuals(metrics):
    assert unmet(controller(addons={"control_plane_metrics": metrics})) == cis.exceptions(metrics)


def test_the_manuals_counts():
    page, total = cis.PAGE.read_text(), Counter(number[0] for number in cis.CHECKS)
    met = total - Counter(number[0] for number in cis.exceptions())
    rows = re.findall(r"^\| (\d) [^|]+\| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    assert rows == [(section, str(total[section]), str(met[section])) for section in "1234"]
    assert f"meets {met.total()} of the {total.total()} " in page


def test_the_manuals_example_closes_what_it_says():
    lead, example = re.search(r"This closes (.*):\n\n```yaml\n(.*?)```", cis.section("Exceptions"), re.DOTALL).groups()
    closed = set(re.findall(r"\d[\d.]+", lead))
    assert closed < cis.exceptions()
    assert unmet(controller(**yaml.safe_load(example))) == cis.exceptions() - closed


def test_a_users_settings_go_over_the_hardening():
    suites = ["TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]
    settings = {
        "api_server_flags": {"tls-cipher-suites": ",".join(suites)},
        "controller_manager_flags": {"terminated-pod-gc-threshold": "0"},
        "kubelet": {"podPidsLimit": -1, "tlsCipherSuites": suites},
    }
    assert unmet(controller(kubernetes=settings)) - cis.exceptions() == {"1.2.29", "1.3.1", "4.2.12", "4.2.13"}


def test_every_check_fails_on_a_careless_machine():
    machine = controller()
    files = ("encryption-provider-config", "audit-policy-file", "authorization-config")
    kept = {flag: machine.flag(API, flag) for flag in files}
    machine.paths = {path: (folder, 0o666, "ops:ops") for path, (folder, _, _) in machine.paths.items()}
    machine.secret_types = ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token")
    machine.flags |= {
        API: {
            **kept,
            "token-auth-file": "/tokens",
            cis.ON: "AlwaysAdmit",
            cis.OFF: "ServiceAccount,NamespaceLifecycle",
            "request-timeout": "0s",
            "service-account-lookup": "false",
        },
        MANAGER: {"feature-gates": "RotateKubeletServerCertificate=false"},
        cis.SCHEDULER: {},
        ETCD: {"auto-tls": "true", "peer-auto-tls": "true", "trusted-ca-file": f"{PKI}/client-ca.crt"},
    }
    documents = {
        kept["encryption-provider-config"]: {
            "resources": [{"resources": ["secrets"], "providers": [{"identity": {}}]}]
        },
        kept["authorization-config"]: {"authorizers": [{"type": "AlwaysAllow"}]},
        kept["audit-policy-file"]: {"rules": [{"level": "RequestResponse"}]},
        machine.flag(cis.PROXY, "config"): {"metricsBindAddress": "0.0.0.0:10249"},
        machine.flag(KUBELET, "config"): {
            "readOnlyPort": 10255,
            "streamingConnectionIdleTimeout": "0s",
            "makeIPTablesUtilChains": False,
            "eventRecordQPS": -1,
            "featureGates": {"RotateKubeletServerCertificate": False},
        },
    }
    machine.texts |= {path: json.dumps(document) for path, document in documents.items()}
    assert cis.CHECKS.keys() - unmet(machine) == {"1.2.27", "3.2.1"}
    bare = dataclasses.replace(machine, flags={API: {}})
    assert not any(cis.CHECKS[number][1](bare) for number in ("1.2.27", "3.2.1"))


def test_a_missing_file_and_a_gap_in_the_audit_policy_are_noticed():
    machine = controller()
    del machine.paths[f"{ETC}/kubelet.conf"]
    silent = {"level": "None", "resources": [{"group": "", "resources": ["pods/exec"]}]}
    machine.texts[machine.flag(API, "audit-policy-file")] = json.dumps({"rules": [silent, {"level": "Metadata"}]})
    assert unmet(machine) - cis.exceptions() == {"3.2.2", "4.1.5", "4.1.6"}


def test_a_survey_is_read():
    command = base64.b64encode(b"/bin/etcd\0--name=a=b\0--auto-tls\0").decode()
    machine = cis.parsed(f"command etcd {command}\npath d 700 root:root /a b\ntext /c eA==\n")
    assert machine == cis.Machine(
        {"etcd": {"name": "a=b", "auto-tls": "true"}}, {"/a b": (True, 0o700, "root:root")}, {"/c": "x"}
    )
