"""A change that fails stops at its first node, which goes back as a whole."""

import contextlib
import json
import shutil
from unittest import mock

import pytest

from kubewright.base.layout import PKI, STATE
from kubewright.catalog import versions
from kubewright.render import host
from tests.support.stack import CHECKOUT

pytestmark = pytest.mark.soak
#: Only its kubelet can know that it has less. Too much memory would be refused before the kubelet is touched.
BAD_KUBELET = {"kubelet": {"kubeReserved": {"ephemeral-storage": "900Ti"}}}
KUBELET_PKI = "/var/lib/kubelet/pki"


@pytest.fixture(scope="module")
def stack(new_stack):
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "count": 1}}
    stack = new_stack("back", {"local": {}, "pools": pools})
    stack.up()
    return stack


@contextlib.contextmanager
def release_with(stack, folder, file, old, new):
    """Another release of kubewright, with one edit."""
    for package in ("kubewright", "components"):
        shutil.copytree(CHECKOUT / package, folder / package, symlinks=True)
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new))
    with mock.patch.dict(stack.env, PYTHONPATH=str(folder)):
        yield


def on_each(stack, script):
    return [stack.ssh(node, script) for node in stack.nodes()]


def test_a_sysctl_that_fails_is_taken_back_and_reaches_no_other_node(stack, tmp_path):
    look = f"cat {host.SYSCTLS} /proc/sys/net/ipv4/ip_default_ttl"
    before, line = on_each(stack, look), "net.ipv4.ip_forward = 1"
    more = f"net.ipv4.ip_default_ttl = 77\\nnet.ipv4.no_such = 1\\n{line}"
    with release_with(stack, tmp_path, "kubewright/render/host.py", line, more):
        assert "its kernel settings change, in its turn" in stack.kubewright("plan", check=False).stdout
        said = stack.refused("up")
    assert on_each(stack, look) == before
    assert "[kernel-feature]" in said and "back on its last good configuration" in said
    stack.up()


def test_an_agent_that_keeps_ending_is_taken_back_and_runs_on_no_other_node(stack, tmp_path):
    look = "readlink /proc/$(systemctl show --value -p MainPID kubewright-podnet)/exe"
    before, line = on_each(stack, look), "\tvar err error\n"
    ending = line + '\tif name == "podnet" {\n\t\ttime.Sleep(time.Second)\n\t\tos.Exit(1)\n\t}\n'
    with release_with(stack, tmp_path, "kubewright/agent/cmd/agent/main.go", line, ending):
        said = stack.refused("up")
    assert "kubewright-podnet.service is not running" in said and "back on its last good configuration" in said
    assert on_each(stack, look) == before
    stack.up()


def test_a_secret_file_that_never_took_effect_does_not_stay(stack):
    pools, find = stack.cluster["pools"], f"grep -rlF -e never-in-use -e never-joined /etc {STATE} || [ $? = 1 ]"
    failing = {"files": [{"path": "/etc/b", "content": "never-joined", "secret": True}], "before_join": "exit 1"}
    pools["workers"]["files"] = [{"path": "/etc/a", "content": "never-in-use", "secret": True}]
    pools["late"] = {"role": "worker", "count": 1, **failing}
    stack.write(stack.cluster | {"kubernetes": BAD_KUBELET})  # It stops at the controller, before the worker's turn.
    stack.pulumi("up", "--yes", "--skip-preview", "--continue-on-error", check=False)
    assert (stack.machine("back-late-1").disk / "etc/b").exists() and stack.ssh("back-workers-1", find)
    del pools["workers"]["files"], stack.cluster["kubernetes"]
    pools["late"] = {"role": "worker", "count": 1}
    stack.up()
    assert on_each(stack, find) == [""] * 3
    del pools["late"]
    stack.up()


def test_a_new_etcd_comes_after_a_snapshot_and_one_that_it_cannot_go_to_is_refused(stack, tmp_path):
    """The state is made to say that the last snapshot was for an earlier patch release, as only one is built."""
    version, [controller] = versions.VERSIONS["etcd"], stack.nodes("control-plane")
    with release_with(stack, tmp_path, "kubewright/catalog/versions.py", f'"{version}"', '"3.5.21"'):
        assert f"etcd: the cluster runs {version}, and cannot go to this kubewright's 3.5.21" in stack.refused()
    state = json.loads(stack.state())
    [step] = [each for each in state["deployment"]["resources"] if each["urn"].endswith("/upgrade-snapshot")]
    step |= json.loads(json.dumps(step).replace(version, "3.6.0"))
    stack.run("pulumi", "stack", "import", stdin=json.dumps(state))
    assert "upgrade-" not in stack.ssh(controller, f"ls {STATE}/backups", check=False)
    stack.up()
    assert "upgrade-" in stack.ssh(controller, f"ls {STATE}/backups")


def keys_on(stack, node):
    """The first line of each, which is enough to know it by."""
    of_this_ca = f"$(ls {PKI}/*.key | grep -v 'sa.key\\|etcd\\|front')"
    lines = stack.ssh(node, f"cat {KUBELET_PKI}/*-current.pem {of_this_ca}").splitlines()
    return {lines[index + 1] for index, line in enumerate(lines) if "BEGIN" in line and "PRIVATE KEY" in line}


def test_a_rollback_during_a_rotation_parts_no_pair_and_no_old_key_stays(stack):
    (controller,) = stack.nodes("control-plane")
    old = {node: keys_on(stack, node) for node in stack.nodes()}
    assert all(len(keys) >= 2 for keys in old.values())

    def rotate(step):
        stack.cluster["rotation"] = {"kubernetes_ca": {"generation": 2, "step": step}}

    rotate("trust")
    stack.up()
    signer = stack.ssh(controller, f"cat {PKI}/ca.crt")
    rotate("sign")
    with mock.patch.dict(stack.cluster, kubernetes=BAD_KUBELET):
        said = stack.refused("up")
    certificate, key = (stack.ssh(controller, f"cat {PKI}/ca.{part}") for part in ("crt", "key"))
    public = stack.run("openssl", "x509", "-noout", "-pubkey", stdin=certificate).stdout
    assert public == stack.run("openssl", "pkey", "-pubout", stdin=key).stdout
    assert certificate != signer and "back on its last good configuration" in said
    stack.up()
    rotate("drop")
    stack.up()
    for node, keys in old.items():
        found = (
            f"grep -rlF -f - /etc/kubernetes {STATE} {KUBELET_PKI} <<'END' || [ $? = 1 ]\n" + "\n".join(keys) + "\nEND"
        )
        assert stack.ssh(node, found) == ""
    stack.kubewright("doctor")


def test_before_join_leaves_a_node_alone_that_has_joined(stack):
    with mock.patch.dict(stack.cluster["pools"]["workers"], before_join="touch /root/ran"):
        stack.up()
    assert "ran" not in stack.ssh(stack.nodes("worker")[0], "ls /root")
    stack.up()
