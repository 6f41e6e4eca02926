"""The agent has the paths and ports that the renderers have."""

import json
import re
from dataclasses import replace

import pytest

from kubewright.base import layout
from kubewright.catalog.versions import AGENT_SOURCE
from kubewright.render import backups, control_plane, host, node, payloads, smoke_test, units
from kubewright.spec import from_mapping
from tests.unit.render.samples import CONTROLLER, KEYS, flags_of, public, view_of

SOURCES = {
    file: file.read_text() for file in (AGENT_SOURCE / "internal").rglob("*.go") if not file.name.endswith("_test.go")
}
S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "A", "secret_key_env": "A"}
SPEC = from_mapping(
    {
        "openstack": {"external_network": "public", "image": "debian-13"},
        "network": {"time_servers": ["192.0.2.123"]},
        "backups": {"s3": S3},
        "pools": {"control": {"role": "control-plane", "count": 1, "flavor": "small"}},
    },
    "c",
)
VIEW = view_of(SPEC, CONTROLLER)


def go(package, name):
    """A constant that is a number, or a sum of strings and other constants."""
    source = "".join(text for file, text in SOURCES.items() if file.parent.name == package)
    (expression,) = re.findall(rf"^(?:\t|const |var ){name} += (.+)$", source, re.MULTILINE)
    return evaluated(package, expression)


def evaluated(package, expression):
    def term(text):
        if text[0] in '"0123456789':
            return str(json.loads(text))
        return go(*text.split(".")) if "." in text else go(package, text)

    return "".join(term(text.strip()) for text in expression.split("+"))


@pytest.mark.parametrize(
    ("package", "name", "ours"),
    [
        ("disk", "Programs", layout.STORE.removesuffix("/store")),
        ("disk", "Bin", layout.BIN),
        ("disk", "PKI", layout.PKI),
        ("disk", "State", layout.STATE),
        ("stage", "UnitFolder", units.FOLDER),
        ("activate", "signerFile", layout.SIGNER),
        ("activate", "clientCert", layout.KUBELET_CERTIFICATE),
        ("activate", "localAPI", f"https://127.0.0.1:{layout.BALANCER_PORT}"),
        ("activate", "kubeletFile", flags_of(node.files(VIEW), node.KUBELET)["kubeconfig"]),
        ("activate", "bootstrapFile", flags_of(node.files(VIEW), node.KUBELET)["bootstrap-kubeconfig"]),
        ("activate", "apiServer", control_plane.API_SERVER),
        ("activate", "kubelet", node.KUBELET),
        ("backup", "Unit", backups.SERVICE),
        ("etcd", "Local", f"127.0.0.1:{layout.ETCD_PORT}"),
        ("podnet", "port", str(layout.VXLAN_PORT)),
        ("approver", "inventoryPath", f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps"),
    ],
)
def test_a_constant_is_the_same_in_the_agent(package, name, ours):
    assert go(package, name) == ours


def test_the_probes_exit_statuses_are_those_that_the_smoke_test_reads():
    source = (AGENT_SOURCE / "cmd/probe/main.go").read_text()
    assert {name: int(status) for name, status in re.findall(r"^\t(\w+) += (\d+)$", source, re.MULTILINE)} == {
        "notDenied": smoke_test.NOT_DENIED,
        "noSuchName": smoke_test.NO_SUCH_NAME,
        "noDNS": smoke_test.NO_DNS,
        "noConnection": smoke_test.NO_CONNECTION,
        "noTransfer": smoke_test.NO_TRANSFER,
    }


def test_the_files_that_the_agent_reads_are_staged():
    sent = [public(SPEC, CONTROLLER), payloads.keys(SPEC, VIEW.node, KEYS, [], {"A": "a"})]
    staged = {path for each in sent for group in json.loads(each.text)["groups"].values() for path in group["files"]}
    holder = replace(SPEC, api=replace(SPEC.api, address=VIEW.address))
    staged |= public(holder, CONTROLLER).files("control-plane").keys()
    source = "".join(
        text for name, text in SOURCES.items() if not str(name).endswith("adoption.go")
    )  # It has kubeadm's.
    read = {layout.PKI + name for name in re.findall(r'disk\.PKI ?\+ ?"([^"]+)"', source)}
    read |= set(re.findall(r'"(/etc/[^"]*kubewright[^"]*)"', source)) - {go("activate", "cniFile")}
    assert {layout.SERVER_TRUST, f"{layout.SETTINGS}/api-servers"} <= read
    assert not read - staged


def test_the_ports_that_the_agent_dials_are_the_nodes():
    source = "".join(SOURCES.values())
    on_loopback = {int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", source)}
    on_members = {int(port) for port in re.findall(r'JoinHostPort\(.*, "(\d+)"\)', source)}
    assert {layout.API_PORT, layout.BALANCER_PORT} <= on_loopback <= set(host.listening(SPEC, VIEW.node)["tcp"])
    assert on_members == {layout.ETCD_PORT, layout.ETCD_PEER_PORT}
