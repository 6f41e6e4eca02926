"""Three controllers and two workers on this machine, from a killed first run to a clean destroy."""

import json
import re
import subprocess

import pytest

from kubewright.backends.local.site import Site
from tests.support import checks, host
from tests.support.stack import Stack, changed, eventually

pytestmark = pytest.mark.soak
CONTROLLERS = ["ha-control-1", "ha-control-2", "ha-control-3"]
WORKER, OTHER_WORKER = WORKERS = ["ha-workers-1", "ha-workers-2"]
#: It stands where a network's agent would. The test writes the file that such an agent does.
NETWORK_CHART = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: wires}
spec:
  selector: {matchLabels: {app: wires}}
  template:
    metadata: {labels: {app: wires}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: "{{ .Values.image }}", imagePullPolicy: Never, args: [sleep]}]
"""


@pytest.fixture(scope="module")
def before():
    return host.footprint()


@pytest.fixture(scope="module")
def stack(new_stack, before):
    workers = {"role": "worker", "count": 2, "labels": {"tier": "web"}, "taints": ["spot=yes:PreferNoSchedule"]}
    stack = new_stack(
        "ha", {"local": {}, "pools": {"control": {"role": "control-plane", "count": 3}, "workers": workers}}
    )
    stack.kill_up_at(r"/etcd created")
    stack.up()
    yield stack
    destroy_leaves_nothing_even_with_a_machine_dead(stack, before)


def test_a_killed_up_is_finished_by_the_next_with_every_node_ready(stack):
    assert checks.ready_nodes(stack) == {*CONTROLLERS, *WORKERS}
    members = json.loads(stack.etcdctl(CONTROLLERS[0], "member list -w json"))["members"]
    assert sorted(member["name"] for member in members) == CONTROLLERS
    assert re.search(r"Done after: machines \d+ s, .*, control plane \d+ s, .*smoke test \d+ s", stack.printed)


def test_a_second_preview_is_empty(stack):
    assert "unchanged" in stack.pulumi("preview", "--expect-no-changes").stdout


def test_nodes_carry_their_pools_labels_and_taints(stack):
    worker, controller = stack.get("node", WORKER), stack.get("node", CONTROLLERS[0])
    assert worker["metadata"]["labels"]["tier"] == "web"
    assert worker["spec"]["taints"] == [{"key": "spot", "value": "yes", "effect": "PreferNoSchedule"}]
    assert [taint["key"] for taint in controller["spec"]["taints"]] == ["node-role.kubernetes.io/control-plane"]


def test_a_service_answers_by_name_from_another_node(stack):
    checks.kubelets_are_verified(stack)
    checks.service_answers(stack, WORKER, OTHER_WORKER)


def test_a_throwaway_cluster_with_its_own_network_lives_beside_it_and_is_reaped(stack, tmp_path):
    one_node = {"all": {"role": "control-plane", "count": 1}}
    cluster = {
        "ttl": "2h",
        "local": {},
        "addons": {"metrics_server": False},
        "network": {"plugin": "none"},
        "pools": one_node,
    }
    other = Stack(tmp_path, "brief", cluster, stack.shared_state())

    def reap(*options):
        return {
            each["stack"]: each["result"] for each in json.loads(other.kubewright("reap", "--json", *options).stdout)
        }

    try:
        assert "NotReady until you install a pod network" in other.up()
        assert checks.ready_nodes(other) == set()
        assert "169.254.169.254 reject" in other.ssh("brief-all-1", "/opt/kubewright/bin/nft list table ip kubewright")
        chart = other.folder / "config/wires"
        (chart / "templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: wires\nversion: 1.0.0\n")
        (chart / "templates/all.yaml").write_text(NETWORK_CHART)
        wires = {"path": "wires", "before_nodes": True, "values": {"image": "localhost/absent:1"}}
        other.cluster["addons"]["charts"] = {"wires": wires}
        assert "brief-all-1 cannot pull the image localhost/absent:1" in other.refused("up")
        wires["values"]["image"] = checks.PROBE
        ipam = {"type": "host-local", "subnet": "10.244.0.0/24"}
        plugin = {"type": "bridge", "bridge": "own0", "isDefaultGateway": True, "ipam": ipam}
        network = json.dumps({"cniVersion": "1.0.0", "name": "own", "plugins": [plugin]})
        other.ssh("brief-all-1", f"mkdir -p /etc/cni/net.d; echo '{network}' >/etc/cni/net.d/10-own.conflist")
        assert reap() == {"brief": "alive"}
        other.cluster["ttl"] = "1s"
        said = other.up()
        assert {"addon/wires/ready", "dns", "smoke-test"} <= changed(said) and "NotReady" not in said
        assert reap("--dry-run") == {"brief": "expired"} and checks.all_ready(other)
        assert reap() == {"brief": "destroyed"} and Site.named("brief") is None
    finally:
        if site := Site.named("brief"):
            site.down()
    assert checks.all_ready(stack)


def test_a_team_key_comes_and_goes_and_a_wrong_host_key_fails_the_run(stack):
    stack.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "colleague")
    (stack.folder / "theirs").write_text(
        re.sub(r"IdentityFile .*", "IdentityFile colleague", stack.outputs["ssh_config"])
    )

    def lets_in(node):
        return not stack.run("ssh", "-F", "theirs", "-o", "BatchMode=yes", node, "true", check=False).returncode

    key = "/etc/ssh/ssh_host_ed25519_key"
    stack.ssh(
        WORKER,
        f"cp {key} /root/key; ssh-keygen -qt ed25519 -N '' -f /root/new; cp /root/new {key}; systemctl reload ssh",
    )
    stack.cluster["authorized_keys"] = [(stack.folder / "colleague.pub").read_text().strip()]
    assert "[host-key-mismatch]" in stack.refused("up")
    assert "[host-key-mismatch]" in stack.kubewright("doctor", check=False).stdout
    assert "colleague" not in (stack.machine(WORKER).disk / "var/lib/kubewright/staged/files.json").read_text()
    stack.kubewright("local", "stop", WORKER)
    disk = stack.machine(WORKER).disk
    (disk / key[1:]).write_bytes((disk / "root/key").read_bytes())
    stack.kubewright("local", "start")
    stack.up()
    assert lets_in(WORKER) and lets_in(CONTROLLERS[0])

    del stack.cluster["authorized_keys"]
    assert changed(stack.up()) == {"settings", *(f"{node}/files" for node in stack.nodes())}
    assert not lets_in(WORKER) and not lets_in(CONTROLLERS[0])


def test_the_cluster_returns_after_every_node_is_rebooted(stack):
    started = "systemctl show --value -p UserspaceTimestampMonotonic"
    booted = {node: stack.ssh(node, started) for node in stack.nodes()}
    for node in stack.nodes():
        # As DHCP does on some clouds.
        stack.ssh(node, f"echo {node.upper()}.novalocal >/etc/hostname; systemctl --no-block reboot", check=False)
    eventually(lambda: all(stack.ssh(node, started) != booted[node] for node in stack.nodes()), 180, pause=2)
    eventually(lambda: stack.kubewright("doctor"), 180, pause=2)
    assert checks.all_ready(stack)
    checks.service_answers(stack, OTHER_WORKER, WORKER)


def test_no_secret_shows_in_output_or_state(stack):
    checks.no_secret_shows(stack)


def destroy_leaves_nothing_even_with_a_machine_dead(stack, before):
    assert {kind.split()[0] for kind in host.footprint() - before} == {"mount", "link", "folder", "cgroup", "process"}
    stack.machine(CONTROLLERS[0]).stop()
    stack.destroy()
    assert host.footprint() - before == set()
    assert Site.named("ha") is None
    assert stack.address(WORKER) not in subprocess.check_output(["ip", "route"], text=True)
