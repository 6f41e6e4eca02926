"""Existing hosts with firewalld, NetworkManager, chrony and SELinux enforcing, on Debian 12 and 13."""

from functools import partial

import pytest

from kubewright.spec.values import NEWEST
from tests.support import checks, neighbour
from tests.support.stack import Stack, eventually
from tests.support.yard import USER, Yard
from tests.vm import chrony, images

HOSTS = {"control": "debian-12", "work": "debian-13"}
WORKER = "hard-work-1"
#: For an emulated machine.
SECONDS, SLOWDOWN = 600, 5
RULES = "firewall-cmd --permanent --list-all-zones"


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    roots = {name: images.hardened(system) for name, system in HOSTS.items()}
    with Yard(tmp_path_factory.mktemp("yard"), "hard", "10.214.21.0/24") as yard:
        for name, root in roots.items():
            yard.boot_virtual(name, root)
        yard.boot("stranger")
        for name in HOSTS:
            yard.run(name, "systemctl is-system-running --wait || true; firewall-cmd --state")
        with chrony.server(yard.site, roots["work"]) as yard.time_server:
            yield yard


@pytest.fixture(scope="module")
def stack(yard, tmp_path_factory):
    roles = {"control": "control-plane", "work": "worker"}
    sources = f"server {yard.time_server} iburst\nauthselectmode ignore\n"
    files = [{"path": "/etc/chrony/conf.d/site.conf", "content": sources, "restart": ["chrony"]}]
    cluster = {
        "kubernetes": {"version": NEWEST},
        "ssh": {"user": USER, "key_file": str(yard.key_file)},
        "addons": {"metrics_server": False},
        "pools": {
            name: {"role": role, "hosts": {"1": yard.host(name)}, "files": files} for name, role in roles.items()
        },
    }
    rules = {name: yard.run(name, RULES) for name in HOSTS}
    stack = Stack(tmp_path_factory.mktemp("hard"), "hard", cluster, deadline=3600)
    yard.run("control", "mv /usr/sbin/nft /usr/sbin/away")
    assert "as for firewalld, and no nft program [unsupported-host]" in stack.refused("up")
    yard.run("control", "mv /usr/sbin/away /usr/sbin/nft")
    stack.up()
    yield stack
    yard.run("work", "systemctl stop firewalld")
    stack.destroy()
    yard.run("work", "systemctl start firewalld")
    assert {name: yard.run(name, RULES) for name in HOSTS} == rules
    assert [yard.disk_id(name) for name in HOSTS] == ["", ""]


def test_both_systems_run_pods_with_selinux_enforcing(yard, stack):
    for name, system in HOSTS.items():
        assert system.replace("debian-", "Linux ") in stack.get(f"node/hard-{name}-1")["status"]["nodeInfo"]["osImage"]
        assert yard.run(name, "getenforce") == "Enforcing\n"
        assert ":bin_t:" in yard.run(name, "ls -LZ /proc/$(pgrep -x kubelet)/exe")
    assert "smoke-test created" in stack.printed


def test_a_neighbour_reaches_only_what_is_public_also_after_a_restart_of_firewalld(yard, stack):
    stranger = partial(yard.run, "stranger")
    for name in HOSTS:
        yard.run(name, "systemctl restart firewalld")
    assert neighbour.reach(stranger, yard.addresses["stranger"], stack, slowdown=SLOWDOWN) == neighbour.PUBLIC
    # firewalld still guards the host's other ports.
    yard.run("work", "systemd-run --unit=other systemd-socket-activate --listen=8099 --accept true")
    other = [(yard.addresses["work"], 8099)]
    eventually(lambda: neighbour.open_ports(partial(yard.run, "work"), other, SLOWDOWN), SECONDS)
    assert not neighbour.open_ports(stranger, other, SLOWDOWN)
    assert [yard.run(name, "firewall-cmd --state") for name in HOSTS] == ["running\n"] * 2


def test_network_manager_keeps_its_own_link_and_leaves_the_pods_alone(yard, stack):
    for name in HOSTS:
        links = dict(line.split(":") for line in yard.run(name, "nmcli -t -f DEVICE,STATE device").splitlines())
        ours = {link for link in links if link.startswith(("kubewright.", "cni0", "veth"))}
        assert ours and {links[link] for link in ours} == {"unmanaged"}
        assert [state for link, state in links.items() if link not in {*ours, "lo"}] == ["connected"]


def test_chrony_takes_up_the_pools_file(yard, stack):
    for name in HOSTS:
        assert chrony.sources(partial(yard.run, name))[yard.time_server] == "*"


def test_a_drained_reboot_brings_the_worker_back_as_it_was(yard, stack):
    boot = yard.run("work", "cat /proc/sys/kernel/random/boot_id")
    stack.cluster["pools"]["work"]["reboot"] = 1
    stack.up()
    assert yard.run("work", "cat /proc/sys/kernel/random/boot_id") != boot
    assert yard.run("work", "getenforce; firewall-cmd --state").split() == ["Enforcing", "running"]
    assert checks.all_ready(stack) and not stack.get(f"node/{WORKER}")["spec"].get("unschedulable")
    eventually(lambda: stack.kubewright("doctor"), SECONDS, pause=10)
    assert not neighbour.open_ports(partial(yard.run, "stranger"), [(yard.addresses["work"], 10250)], SLOWDOWN)
