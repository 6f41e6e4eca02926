"""The `ssh` back end, on hosts as a company hands them out, with no route out.

The fixtures that lead up to the build note what can be seen only before it. The destroy is checked as `stack` ends.
"""

import contextlib
import copy
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubewright.artifacts import debian, store
from kubewright.base import layout
from kubewright.base.layout import LOCAL_HOST
from kubewright.catalog import versions
from tests.support import checks, neighbour, servers
from tests.support.kubelets import Kubelet
from tests.support.stack import eventually
from tests.support.yard import USER, Yard
from tests.unit.artifacts.releases import digest, untar

REGISTRY = "10.214.2.1"  # On this machine, and on no route of the nodes.
NODES = {"one": "firm-control-one", "two": "firm-workers-two", "three": "firm-workers-three"}

HARDENED = """
hostname Node1.Example.ORG; echo Node1.Example.ORG >/etc/hostname
echo 'Defaults umask=0077, umask_override' >/etc/sudoers.d/umask
mount -t tmpfs -o noexec tmp /tmp
echo 'Authorised use only' >/etc/banner
cat >/etc/ssh/sshd_config.d/firm.conf <<END
Banner /etc/banner
AllowUsers ops@{bastion}
MaxSessions 2
AllowTcpForwarding no
END
sed -i '1i echo Welcome; printf no-newline' /home/ops/.bashrc
printf 'http_proxy=http://127.0.0.1:9\\nHTTPS_PROXY=http://127.0.0.1:9\\n' >>/etc/environment
mkdir -p /etc/systemd/system.conf.d /run/systemd/resolve
printf '[Manager]\\nDefaultEnvironment=HTTPS_PROXY=http://127.0.0.1:9\\n' >/etc/systemd/system.conf.d/proxy.conf
echo 'net.ipv4.ip_forward = 0' >/etc/sysctl.d/99-hardening.conf
cp /etc/resolv.conf /run/systemd/resolve/resolv.conf; echo nameserver 127.0.0.53 >/etc/resolv.conf
ip link add mgmt0 type bridge; ip address add 192.168.77.5/24 dev mgmt0; ip link set mgmt0 up
ip route replace default via 192.168.77.1 metric 0
systemctl daemon-reexec; systemctl reload ssh
"""
USED_BEFORE = """
hostname W2; mkdir -p /etc/containerd /etc/systemd/system/kubelet.service.d /etc/firm
for program in kubelet containerd runc kubectl; do printf '#!/bin/sh\\nexit 9\\n' >/usr/local/bin/$program; done
chmod +x /usr/local/bin/*
printf 'version = 2\\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\\n' >/etc/containerd/config.toml
cp /usr/local/bin/runc /usr/bin/containerd-shim-runc-v2
mkdir -p /etc/cni/net.d; echo '{"name": "old", "plugins": [{"type": "calico"}]}' >/etc/cni/net.d/10-calico.conflist
cd /etc/systemd/system; printf '[Service]\\nExecStart=/usr/local/bin/kubelet\\n' >kubelet.service
printf '[Service]\\nExecStart=\\nExecStart=/usr/local/bin/kubelet\\n' >kubelet.service.d/10-kubeadm.conf
echo theirs >/etc/firm/motd
printf 'Filename Type Size Used Priority\\n/swap file 1024 0 -2\\n' >/run/swaps; mount --bind /run/swaps /proc/swaps
systemd-run -q flock /var/lib/dpkg/lock-frontend sleep infinity
: >/etc/resolv.conf
"""
#: Stands in for what reboots Fedora CoreOS.
UPDATER = "[Service]\\nExecStart=/bin/sleep infinity\\n"
#: Every file and what it holds, every unit that runs, and every link.
CENSUS = """
cd /; find etc opt usr/local usr/libexec home root var/lib var/log \\
  -path var/log/journal -prune -o -path var/lib/systemd -prune \\
  -o -type f -exec sha256sum {} + -o -print | grep -vE 'var/log/(wtmp|lastlog|btmp)|wtmpdb' | sort
systemctl list-units --state=running --plain --no-legend --type=service | cut -d ' ' -f 1 | grep -v '^user@'
ip -br link | cut -d ' ' -f 1; cat /proc/sys/net/ipv4/ip_forward; pgrep -l 'shim|pause|coredns|probe' || true
"""
READABLE = ("nodes", "services", "endpoints", "endpointslices", "pods", "certificatesigningrequests")
CHECKPOINT = r"var/lib/kubelet/(?!pki|pods(/|$)|\.kubelet-keep)"


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with Yard(tmp_path_factory.mktemp("yard"), "yard", "10.214.1.0/24") as yard:
        for name in ("jump", "one", "three"):
            yard.boot(name)
        yard.boot("two", "debian-12")
        subprocess.run(["ip", "address", "add", f"{REGISTRY}/32", "dev", yard.site.hub], check=True)
        for name in yard.addresses:
            yard.run(name, "cloud-init status --wait >/dev/null || true")
        yard.run("jump", "echo MaxStartups 2 >/etc/ssh/sshd_config.d/few.conf; systemctl reload ssh")
        yard.run("one", HARDENED.format(bastion=yard.addresses["jump"]))
        yard.run("two", USED_BEFORE)
        yard.run(
            "three", "mkdir -p /var/lib/kubelet; touch /var/lib/kubelet/.kubelet-keep"
        )  # As kubelet's package does.
        yield yard


def among_many_platforms(blobs, manifest):
    """The blobs and manifests of an index that also lists processors whose programs this one could run."""
    own, manifests = json.loads(manifest), {store.this_arch(): manifest}
    for arch in ("386", "arm", "s390x"):
        blobs = [*blobs, config := json.dumps({"architecture": arch, "os": "linux"}).encode()]
        manifests[arch] = json.dumps(
            own | {"config": own["config"] | {"digest": digest(config), "size": len(config)}}
        ).encode()
    listed = [
        {
            "mediaType": own["mediaType"],
            "digest": digest(it),
            "size": len(it),
            "platform": {"architecture": arch, "os": "linux"},
        }
        for arch, it in manifests.items()
    ]
    index = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": listed}
    return blobs, {**manifests, "1": json.dumps(index).encode()}


@pytest.fixture(scope="module")
def company(yard, tmp_path_factory):
    """A registry with the probe's image, the proxy that alone leads to it, and an SSH agent."""
    images, gate = tmp_path_factory.mktemp("registry"), tmp_path_factory.mktemp("proxy")
    socket = gate / "agent"
    with contextlib.ExitStack() as running:
        registry = running.enter_context(servers.registry(images, REGISTRY))
        proxy = running.enter_context(servers.proxy(gate, str(yard.site.network[LOCAL_HOST]), only_to=REGISTRY))
        agent = running.enter_context(subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL))
        running.callback(agent.terminate)
        eventually(socket.exists)
        subprocess.run(["ssh-add", "-q", yard.key_file], env={"SSH_AUTH_SOCK": str(socket)}, check=True)
        probe = store.plain(versions.artifact("probe-image", ""), store.this_arch(), store.Sources(), "image.tar")
        archive = untar(probe.read_bytes())
        manifest = archive[f"blobs/sha256/{json.loads(archive['index.json'])['manifests'][0]['digest'][7:]}"]
        blobs = [content for name, content in archive.items() if name.startswith("blobs/")]
        servers.push(f"https://{registry}/v2/team/pulled", images / "ca.crt", blobs, {"1": manifest})
        servers.push(f"https://{registry}/v2/team/bundled", images / "ca.crt", *among_many_platforms(blobs, manifest))
        yield {
            "registry": registry,
            "ca": images / "ca.crt",
            "proxy": proxy,
            "log": gate / "server.log",
            "agent": socket,
        }


@pytest.fixture(scope="module")
def project(new_stack, yard, company):
    host = yard.host
    workers = {
        "role": "worker",
        "hosts": {"two": yard.addresses["two"], "three": host("three")},
        "files": [
            {"path": "/etc/firm/motd", "content": "it's $(ours) 100% `now`\n"},
            {"path": "/etc/firm/licence", "content": "password=open-sesame", "secret": True},
        ],
        "before_join": "systemctl is-active kubelet >/run/kubelet-was || true",
    }
    login = {"username": servers.USER, "password_env": "PULL_PASSWORD"}
    cluster = {
        "ssh": {"user": USER, "bastion": host("jump"), "known_hosts": str(yard.folder / "known_hosts")},
        "pools": {"control": {"role": "control-plane", "hosts": {"one": host("one")}}, "workers": workers},
        "registries": {"images.test": {"mirrors": [f"https://{company['registry']}"], **login}},
        "trusted_cas": [str(company["ca"])],
        "proxy": {"https": f"http://{company['proxy']}"},
        "artifacts": {"bundle": "../firm.bundle", "images": ["images.test/team/bundled:1"]},
    }
    (yard.folder / "known_hosts").touch()
    return new_stack("firm", cluster, {"SSH_AUTH_SOCK": str(company["agent"]), "PULL_PASSWORD": servers.PASSWORD})


def on(yard, name, script):
    return yard.run(name, script, bastion="jump")


@pytest.fixture(scope="module")
def bundled(project):
    """What the bundle lists. From here on it is the only source."""
    listed = project.kubewright("bundle", "config/firm.yaml", "--output", "firm.bundle").stdout
    project.env |= {"KUBEWRIGHT_CACHE": str(project.folder / "empty-cache"), "GOPROXY": "off"}
    return listed


@pytest.fixture(scope="module")
def without_key(project, yard, bundled):
    """What a preview said before one host's key was known."""
    said = project.refused()
    (yard.folder / "known_hosts").write_text(f"{yard.addresses['two']} {yard.host_keys['two']}\n")
    project.run("ssh-keygen", "-H", "-f", yard.folder / "known_hosts")
    return said


@pytest.fixture(scope="module")
def with_faults(project, yard, without_key):
    """What an `up` said while every host had a fault, and the hosts before and after it."""
    if not (faketime := next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)):
        debian.install("libfaketime")
        faketime = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    with yard.shell("three") as shell:
        shell.connect().run("tee", "/root/faketime.so", stdin=faketime.read_bytes())
    late = "printf '#!/bin/sh\\nLD_PRELOAD=/root/faketime.so FAKETIME=-2h exec /usr/bin/date \"$@\"\\n' >/usr/sbin/date"
    faults = {
        "one": (
            "mkdir -p /etc/kubernetes/pki/etcd /var/lib/etcd/member; echo theirs >/etc/kubernetes/pki/etcd/ca.crt\n"
            "systemd-run -q -u squatter systemd-socket-activate -l 2379 true",
            "rm -r /etc/kubernetes /var/lib/etcd; systemctl stop squatter",
        ),
        "two": (
            "echo nameserver 127.0.0.1 >/etc/resolv.conf; mount -t tmpfs -o size=20m,noexec small /opt\n"
            "printf 'Defaults log_input, iolog_dir=/run/io\\nDefaults!/bin/false !log_input\\n' >/etc/sudoers.d/io",
            ": >/etc/resolv.conf; umount /opt; rm /etc/sudoers.d/io",
        ),
        "three": (
            f"{late}; chmod +x /usr/sbin/date; mv /etc/protocols /root",
            "rm /usr/sbin/date /root/faketime.so; mv /root/protocols /etc",
        ),
    }
    for name, (fault, _) in faults.items():
        on(yard, name, fault)
    before = {name: on(yard, name, CENSUS) for name in faults}
    workers = project.cluster["pools"]["workers"]["hosts"]
    yard.boot("four")
    workers["four"] = {"address": yard.addresses["four"], "host_key": yard.host_keys["four"], "user": "guest"}
    yard.run("four", "useradd -m -p '*' guest; cp -r /home/ops/.ssh /home/guest; chown -R guest /home/guest")
    workers["five"] = {"address": "10.214.1.99", "host_key": yard.host_keys["one"]}
    project.write(project.cluster)
    said = project.pulumi("up", "--yes", "--skip-preview", "--continue-on-error", check=False).stdout
    after = {name: on(yard, name, CENSUS) for name in faults}
    for name, (_, cure) in faults.items():
        on(yard, name, cure)
    del workers["four"], workers["five"]
    yard.site.destroy_machine("four")
    return SimpleNamespace(said=said, before=before, after=after)


@pytest.fixture(scope="module")
def stack(project, yard, with_faults):
    on(yard, "two", f"printf '{UPDATER}' >/etc/systemd/system/zincati.service; systemctl start zincati")
    census = {name: set(on(yard, name, CENSUS).splitlines()) for name in NODES}
    project.built = project.up()
    yield project
    project.destroy()
    eventually(lambda: on(yard, "two", "systemctl is-active zincati || true").strip() == "active")
    differing = {name: census[name] ^ set(on(yard, name, CENSUS).splitlines()) for name in NODES}
    # This host's own folder stays, and with it the kubelet's checkpoints. Its keys and its pods' volumes must not.
    differing["three"] = {line for line in differing["three"] if not re.search(CHECKPOINT, line)}
    assert not any(differing.values()), f"a destroy hands each host back as it was: {differing}"


@contextlib.contextmanager
def edited(stack):
    """The cluster file, which is afterwards applied as it was."""
    before = copy.deepcopy(stack.cluster)
    try:
        yield stack.cluster
    finally:
        stack.cluster = before
        stack.up()


def test_a_bundle_lists_all_that_the_file_needs(bundled):
    assert all(name in bundled for name in ("kubelet", "etcd", "containerd", "coredns", "images.test/team/bundled:1"))


def test_a_host_with_no_known_key_is_refused_with_the_command_that_gets_it(without_key, yard):
    assert f"{NODES['two']}: no host key is known for {yard.addresses['two']}" in without_key
    assert f"ssh-keyscan -t ed25519 -p 22 {yard.addresses['two']} >> " in without_key


def test_hosts_are_checked_before_they_are_changed(with_faults):
    said = with_faults.said
    codes = {"foreign-data", "port-in-use", "no-resolver", "opt-unusable", "disk-full", "clock-skew", "no-sudo"}
    codes |= {"ssh-unreachable", "sudo-logs-input", "unsupported-host"}
    assert set(re.findall(r"\[([a-z]+-[a-z-]+)\]", said)) == codes, said
    assert "it has no /etc/protocols" in said
    assert re.search(rf"{NODES['three']}: its clock is 7[12]\d\d s behind", said)
    assert with_faults.after == with_faults.before


def test_the_cluster_comes_up_from_the_bundle_alone(stack, yard):
    assert "it has no DNS resolver" in stack.built
    assert checks.ready_nodes(stack) == set(NODES.values())
    assert stack.get("node", NODES["one"])["status"]["addresses"][0]["address"] == yard.addresses["one"]
    checks.service_answers(stack, NODES["two"], NODES["three"])
    assert {path.name.partition("-")[0] for path in stack.folder.glob("empty-cache/artifacts/*/*/*")} == {"bundle"}
    assert "/run/systemd/resolve/resolv.conf" in on(yard, "one", "cat /var/lib/kubelet/config.yaml")
    assert "127.0.0.1:9" not in on(yard, "one", "cat /proc/$(pgrep -x kube-apiserver)/environ")
    stack.pulumi("preview", "--expect-no-changes")


def test_a_hosts_own_updater_is_stopped_and_cannot_start(stack, yard):
    assert on(yard, "two", "systemctl start zincati; systemctl is-active zincati || true").strip() == "inactive"


def test_a_neighbour_reaches_the_api_and_node_ports_and_no_more(stack, yard):
    assert neighbour.reach(lambda script: yard.run("jump", script), yard.addresses["jump"], stack) == neighbour.PUBLIC
    # What keeps a member admitted while it leaves.
    known = json.loads(on(yard, "one", "cat /var/lib/kubewright/machines.json"))
    assert known["Members"] == [f"{yard.addresses['one']}/32"]


def test_pools_bring_their_files_and_their_script(stack, yard):
    seen = on(yard, "two", "cat /etc/firm/motd /run/kubelet-was; stat -c %a /etc/firm/licence; cat /etc/firm/licence")
    assert seen == "it's $(ours) 100% `now`\ninactive\n600\npassword=open-sesame"
    clear = stack.printed + stack.run("pulumi", "stack", "export").stdout
    assert "open-sesame" not in clear and "s3cret" not in clear


def test_images_come_from_the_bundle_or_through_the_proxy_from_the_mirror(stack, company):
    try:
        for name in ("bundled", "pulled"):
            assert company["registry"] not in company["log"].read_text()
            stack.apply(checks.pod(name, "sleep", image=f"images.test/team/{name}:1"))
            stack.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=60s")
    finally:
        stack.kubectl("delete", "pod", "bundled", "pulled", "--ignore-not-found")
    assert set(re.findall(r"CONNECT (\S+) HTTP", company["log"].read_text())) == {company["registry"]}


@contextlib.contextmanager
def without_approver(yard):
    on(yard, "one", "systemctl stop kubewright-approver; sleep 1")  # The API server keeps an answer that long.
    try:
        yield
    finally:
        on(yard, "one", "systemctl start kubewright-approver")


def test_a_host_that_is_removed_out_of_reach_is_shut_out_and_cleaned_later(stack, yard):
    node, address = NODES["three"], yard.addresses["three"]
    old, disk_id = Kubelet(stack, node, yard.run("three", f"cat {layout.KUBELET_CERTIFICATE}")), yard.disk_id("three")
    other = Kubelet(stack, NODES["two"], yard.run("two", f"cat {layout.KUBELET_CERTIFICATE}"))
    assert old.kubectl("get", "services").returncode == 0
    with edited(stack) as cluster, contextlib.ExitStack() as cut_off:
        yard.run("jump", f"ip route add prohibit {address}")
        cut_off.callback(yard.run, "jump", f"ip route delete {address}")
        del cluster["pools"]["workers"]["hosts"]["three"]
        assert "[host-not-cleaned]" in stack.up()
        found = json.loads(stack.kubewright("doctor", "--json", check=False).stdout)
        assert (node, "host-not-cleaned") in {(each["node"], each["code"]) for each in found}
        assert "not in kubewright's inventory" in old.register().stdout
        assert "not in kubewright's inventory" in old.renew()
        assert all("Forbidden" in old.kubectl("get", kind, "-A").stdout for kind in READABLE)
        with without_approver(yard):
            assert "not in kubewright's inventory" in old.register().stdout
            assert other.kubectl("get", "services").returncode == 0
        stack.pulumi("stack", "export", "--file", "earlier.json")

    # It is back under the same name, and was cleaned first.
    assert yard.disk_id("three") not in ("", disk_id) and checks.all_ready(stack)
    for said in (old.renew(), old.kubectl("get", "services").stdout, old.kubectl("get", "node", node).stdout):
        assert "is not that of the machine that is the node" in said
    renewed = Kubelet(stack, node, yard.run("three", f"cat {layout.KUBELET_CERTIFICATE}")).renew()
    assert isinstance(renewed.renew(), Kubelet)

    # The earlier state lacks the host, and still has it down for cleaning.
    stack.pulumi("stack", "export", "--file", "newest.json")
    disk_ids = {name: yard.disk_id(name, "jump") for name in NODES}
    try:
        stack.pulumi("stack", "import", "--file", "earlier.json")
        said = stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
        assert "[state-outdated]" in said and f"joined since as {node}" in said, said
    finally:
        stack.pulumi("stack", "import", "--file", "newest.json")
    assert {name: yard.disk_id(name, "jump") for name in NODES} == disk_ids


@pytest.mark.soak
def test_a_damaged_artifact_is_refused_by_name_and_what_runs_stays(stack, yard):
    [kubelet] = store.fetch(versions.artifact("kubelet", "1.34.3"), store.this_arch(), store.Sources())
    damaged = shutil.copy(stack.folder / "firm.bundle", stack.folder / "damaged.bundle")
    with zipfile.ZipFile(damaged) as bundle:
        [entry] = [each for each in bundle.infolist() if kubelet.sha256 in each.filename]
    with open(damaged, "r+b") as file:
        file.seek(entry.header_offset + entry.compress_size // 2)
        file.write(b"bit rot")
    running = on(yard, "two", "pgrep -x kubelet")
    with edited(stack) as cluster:
        cluster["artifacts"]["bundle"] = "../damaged.bundle"
        assert re.search(r"kubelet-1\.34\.3.*damaged", stack.refused("up"))
        assert on(yard, "two", "pgrep -x kubelet") == running and checks.all_ready(stack)


@pytest.mark.soak
def test_a_blocked_way_to_the_api_is_named_before_a_host_is_reinstalled_and_joins_again(stack, yard):
    uid = stack.get("node", NODES["three"])["metadata"]["uid"]
    with edited(stack) as cluster, contextlib.ExitStack() as cut_off:
        cluster["pools"]["workers"] |= {"replace": {"three": 1}}
        del cluster["pools"]["workers"]["before_join"]
        on(yard, "three", f"ip route add prohibit {yard.addresses['one']}")
        cut_off.callback(on, yard, "three", f"ip route delete {yard.addresses['one']}")
        said = stack.refused("up")
        assert f"it cannot connect to {yard.addresses['one']}:6443; it was left untouched [api-unreachable]" in said
        assert on(yard, "three", "ls /opt") == ""
    assert checks.all_ready(stack) and stack.get("node", NODES["three"])["metadata"]["uid"] != uid
    stack.pulumi("preview", "--expect-no-changes")
