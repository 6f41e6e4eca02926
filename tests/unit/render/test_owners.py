"""Each file on a node has one owner, and nothing but logins and the VIP's peers changes before the node's turn."""

import json
from collections import defaultdict

import pytest

from kubewright.base import layout
from kubewright.render import control_plane, etcd, host, node, payloads
from kubewright.spec import SpecError, from_mapping
from tests.unit.render.samples import KEYS, public, settings_of, spec_of, view_of

S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "A", "secret_key_env": "A"}
SECTIONS = {
    "backups": {"s3": S3},
    "registries": {"docker.io": {"mirrors": ["https://mirror.example.org"], "username": "u", "password_env": "A"}},
    "addons": {"control_plane_metrics": True},
}
NETWORK = {"time_servers": ["192.0.2.123"], "dns_servers": ["192.0.2.53"]}


def on_openstack(roles, **network):
    pools = {name: {"role": role, "count": 1, "flavor": "small"} for name, role in roles.items()}
    cloud = {"external_network": "public", "image": "debian-13"}
    return from_mapping({"openstack": cloud, "pools": pools, "network": NETWORK | network, **SECTIONS}, "c")


STACKED = on_openstack({"control": "control-plane", "work": "worker"})
APART = on_openstack({"control": "control-plane", "work": "worker", "etcd": "etcd"}, plugin="none")
ROLES = pytest.mark.parametrize(
    ("spec", "name"),
    [(spec, each.name) for spec in (STACKED, APART) for each in spec.nodes],
    ids=lambda value: value if isinstance(value, str) else "stacked" if value is STACKED else "apart",
)


def staged(spec, name):
    """By path: each group that has it, and its entry there."""
    keys = payloads.keys(spec, view_of(spec, name).node, KEYS, [["key1", "a"]], {"A": "a"})
    found = defaultdict(list)
    for payload in (public(spec, name), keys):
        for group, part in json.loads(payload.text)["groups"].items():
            for path, file in part["files"].items():
                found[path].append((group, file))
    return found


def writers(entries):
    return [group for group, file in entries if "owner" not in file]


@ROLES
def test_one_group_writes_each_file_and_does_so_before_the_others_use_it(spec, name):
    order = ["host", *payloads.groups_of(view_of(spec, name).node)]
    for path, entries in staged(spec, name).items():
        assert writers(entries) == [min((group for group, _ in entries), key=order.index)], path
        assert {file.get("owner", group) for group, file in entries} == set(writers(entries)), path
        assert len({json.dumps(file.get("lines")) for _, file in entries}) == 1, path


@ROLES
def test_a_key_and_its_certificate_have_the_same_owner(spec, name):
    files = staged(spec, name)
    member = view_of(spec, name).node
    leaves = [*(etcd.LEAVES if member.runs_etcd else ()), *(control_plane.LEAVES if "control" in name else ())]
    assert {path for path in files if path.endswith(".key")} - {f"{layout.PKI}/sa.key"} == {
        f"{layout.PKI}/{leaf}.key" for leaf in leaves
    }
    for leaf in leaves:
        assert writers(files[f"{layout.PKI}/{leaf}.key"]) == writers(files[f"{layout.PKI}/{leaf}.crt"]), leaf


@ROLES
def test_a_pool_cannot_bring_a_file_that_kubewright_writes(spec, name):
    for path in staged(spec, name):
        with pytest.raises(SpecError, match="kubewright"):
            spec_of(work={"files": [{"path": path, "content": ""}]})


def test_a_pool_can_bring_its_own_sysctls_and_drop_ins():
    paths = ["/etc/sysctl.d/zz-firm.conf", "/etc/systemd/system/kubelet.service.d/firm.conf"]
    spec = spec_of(work={"files": [{"path": path, "content": ""} for path in paths]})
    files = staged(spec, "c-work-1")
    assert [writers(files[path]) for path in paths] == [["node"], ["node"]]


@ROLES
def test_host_settings_wait_for_the_nodes_turn(spec, name):
    files = staged(spec, name)
    assert {path for path, entries in files.items() if "host" in writers(entries)} <= {control_plane.VRRP_PEERS}
    assert json.loads(public(spec, name).text)["host"].keys() == {"access", "keyless"}
    # Its ports must be open before the first of its units starts.
    assert writers(files[host.FIREWALL]) == payloads.groups_of(view_of(spec, name).node)[:1]


@ROLES
def test_no_unit_runs_the_agent_that_an_install_replaces(spec, name):
    units = {path: entries[0][1]["lines"] for path, entries in staged(spec, name).items() if path.endswith(".service")}
    assert any("kubewright-agent" in line for lines in units.values() for line in lines)
    assert not [path for path, lines in units.items() if layout.AGENT in "".join(lines)]


def test_every_start_of_kube_proxy_is_prepared():
    view = view_of(STACKED, "c-work-1")
    (unit,) = (file for file in node.files(view) if file.path.endswith(node.KUBE_PROXY))
    assert settings_of(unit.content)["ExecStartPre"] == ["-" + " ".join(view.agent("before-kube-proxy"))]
