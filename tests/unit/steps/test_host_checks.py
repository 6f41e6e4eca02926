"""What is made of a host's facts."""

import pytest

from kubewright.state.records import Binaries, HostFacts, HostSetup
from kubewright.steps import host_checks

NEEDS = {
    "binaries": None,
    "etcd": True,
    "kubelet": True,
    "tcp_ports": [2379, 6443],
    "udp_ports": [8472],
    "own_resolvers": False,
    "nftables": True,
    "own_script": False,
    "boot_seconds": 0,
    "reboot": 0,
}
SOUND = {
    "time": "1000",
    "arch": "x86_64",
    "kernel": "6.1.0-37-amd64",
    "systemd": "yes",
    "cgroup": "2",
    "controllers": "cpuset cpu io memory pids",
    "addresses": "10.0.0.11 127.0.0.1",
    "resolvers": "10.0.0.2",
    "tcp": "0016",
    "free": ["/opt/kubewright 1048576", "/var/lib/containerd 1048576", "/var/lib/etcd 524288"],
    "programs_mount": "rw,relatime,errors=remount-ro",
    "sync_microseconds": ["2000"],
}
OURS = {"cluster_id": "us", "name": "node"}


def facts_of(**changes):
    listed = {key: [held] if isinstance(held, str) else held for key, held in (SOUND | changes).items()}
    return host_checks.Facts([(key, value) for key, values in listed.items() for value in values])


def problems(facts, needs, skew=0):
    return list(host_checks.problems("node", "us", "10.0.0.11", facts_of(**facts), HostSetup(**NEEDS | needs), skew))


@pytest.mark.parametrize(
    ("facts", "needs"),
    [
        ({}, {}),
        ({"sudo_logging": "!log_input"}, {}),
        ({"arch": "aarch64", "kernel": "5.14.0-503.el9.aarch64"}, {}),
        (OURS | {"foreign": "/var/lib/etcd", "tcp": "192B", "udp": "2118"}, {}),
        ({"kernel": "4.18.0-553.el8", "iptables": "yes"}, {"nftables": False}),
        ({"resolvers": "127.0.0.53", "upstream_resolvers": "10.0.0.2"}, {}),
        ({"resolvers": "127.0.0.53"}, {"own_resolvers": True}),
        ({"sync_microseconds": ["900000", "5000", "900000"]}, {}),
        ({"nft": "1.0.1"}, {}),
        ({"nft": "0.9.9", "no_protocols": "yes", "iptables": "yes"}, {"nftables": False}),
        ({"missing_module": "br_netfilter"}, {"own_script": True}),
        ({"free": "/var/lib/etcd 0"}, {"etcd": False}),
        ({"missing_module": "vxlan", "controllers": "", "free": "/opt/kubewright 262144"}, {"kubelet": False}),
    ],
)
def test_a_host_that_will_do(facts, needs):
    assert not problems(facts, needs)


@pytest.mark.parametrize(
    ("facts", "needs", "code", "seen"),
    [
        (OURS | {"cluster_id": "them"}, {}, "foreign-host", "them"),
        (OURS | {"name": "another"}, {}, "foreign-host", "another"),
        ({"foreign": "/var/lib/etcd"}, {}, "foreign-data", "/var/lib/etcd"),
        ({"tcp": "0016 192B 192B"}, {}, "port-in-use", "tcp port 6443 already"),
        ({"udp": "2118"}, {}, "port-in-use", "udp port 8472"),
        ({"sudo_logging": "log_input"}, {}, "sudo-logs-input", "keys in its logs"),
        ({"sudo_logging": "LOG_INPUT"}, {}, "sudo-logs-input", "keys in its logs"),
        ({"systemd": []}, {}, "unsupported-host", "systemd"),
        ({"arch": "riscv64"}, {}, "unsupported-host", "riscv64"),
        ({}, {"nftables": False}, "unsupported-host", "iptables"),
        ({"nft": "0.9.9"}, {}, "unsupported-host", "nft 0.9.9"),
        ({"no_protocols": "yes"}, {}, "unsupported-host", "/etc/protocols"),
        ({"addresses": "10.0.0.110 127.0.0.1"}, {}, "wrong-address", "only 10.0.0.110"),
        ({"programs_mount": "rw,noexec"}, {}, "opt-unusable", "/opt"),
        ({"programs_mount": "ro"}, {}, "opt-unusable", "/opt"),
        ({"free": "/var/lib/etcd 524287"}, {}, "disk-full", "511 MiB"),
        ({"sync_microseconds": "101000"}, {}, "disk-slow", "101 ms"),
        ({"missing_module": ["overlay", "vxlan"]}, {}, "kernel-feature", "overlay, vxlan"),
        ({"controllers": "cpuset cpu pids"}, {}, "kernel-feature", "memory"),
        ({"kernel": "5.4.0-216-generic"}, {}, "kernel-feature", "too old"),
        ({"resolvers": "127.0.0.1 10.0.0.2"}, {}, "no-resolver", "127.0.0.1"),
        ({"resolvers": "::1"}, {}, "no-resolver", "::1"),
    ],
)
def test_one_fault_gives_one_diagnosis(facts, needs, code, seen):
    (found,) = problems(facts, needs)
    assert found.code == code and seen in found.seen


def test_a_missing_module_names_the_package_for_the_running_kernel():
    (found,) = problems({"missing_module": "br_netfilter", "kernel": "6.12.0-55.el10_0.x86_64"}, {})
    assert "kernel-modules-extra-6.12.0-55.el10_0.x86_64" in found.fix


def test_a_slow_answer_is_not_taken_for_a_wrong_clock():
    assert [host_checks.clock_skew(facts_of(), *span) for span in ((900, 1100), (1000.9, 1001))] == [0, 0]
    assert [host_checks.clock_skew(facts_of(), *span) for span in ((899, 900), (1101, 1102))] == [100, -100]
    assert not problems({}, {}, 30) + problems({}, {}, -30)
    assert "31 s ahead" in problems({}, {}, 31)[0].seen and "31 s behind" in problems({}, {}, -31)[0].seen


def for_graph(**changes):
    return facts_of(**changes).for_graph(HostSetup(**NEEDS), "disk", None, ())


def test_the_graph_gets_a_resolver_that_pods_reach():
    found = for_graph(resolvers="127.0.0.53", upstream_resolvers="10.0.0.2 fe80::1%eth0")
    upstream = "/run/systemd/resolve/resolv.conf"
    assert found == HostFacts(arch="amd64", cgroup=2, container=False, resolv_conf=upstream, disk_id="disk")


def test_a_middling_disk_and_no_resolver_only_warn():
    changes = {"sync_microseconds": "40000", "resolvers": ""}
    disk, resolver = for_graph(**changes).warnings
    assert "40 ms" in disk and "network.dns_servers" in resolver
    assert not problems(changes, {})


@pytest.mark.parametrize(("nft", "warned"), [("1.0.6", True), ("1.1.3", False), ("", False)])
def test_an_nft_that_newer_sets_would_crash_gets_a_warning(nft, warned):
    found = facts_of(nft=nft).for_graph(HostSetup(**NEEDS), "disk", None, ())
    assert ["crashes" in each for each in found.warnings] == [True] * warned


@pytest.mark.parametrize(
    ("library", "nft", "source", "refused"),
    [
        ("1.0.6", "", "offline", True),
        ("1.0.6", "", "upstream", False),
        ("1.0.6", "1.0.6", "offline", False),
        ("1.1.3", "", "offline", False),
    ],
)
def test_kubewrights_nft_must_not_crash_the_hosts_library(library, nft, source, refused):
    binaries = Binaries({"nft": "1.37.2"}, [], {"source": source})
    assert bool(problems({"libnftables": library, "nft": nft}, {"binaries": binaries})) == refused
