"""What may and may not take a worker away."""

import json
import shutil
import threading

import pytest

from kubewright.backends.local.site import Site
from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import nodes, shell
from tests.support import checks


@pytest.fixture(scope="module")
def old_state(stack):
    return stack.state()


@pytest.fixture(scope="module")
def extra(stack, old_state):
    """Three more workers. The first stays as long as this module runs."""
    stack.cluster["pools"]["extra"] = {"role": "worker", "count": 3, "taints": ["extra:NoSchedule"], "drain_seconds": 1}
    stack.up()
    yield [f"{stack.name}-extra-{key}" for key in "123"]
    del stack.cluster["pools"]["extra"]
    stack.up()


def test_an_old_state_is_refused_and_the_workers_that_it_lacks_keep_their_disks(stack, old_state, extra):
    stack.ssh(extra[0], "echo precious >/root/data")
    with stack.from_state(old_state):
        said = stack.refused("up")
        assert "the state is older than the cluster" in said and f"joined since as {extra[0]}" in said
        planned = stack.kubewright("plan", "--json", check=False)
        assert planned.returncode and json.loads(planned.stdout)["result"] == "error"
        assert "that the state lacks" in stack.kubewright("local", "delete", stack.nodes()[0], check=False).stderr
    assert stack.ssh(extra[0], "cat /root/data") == "precious\n"


def test_a_state_from_before_a_machine_joined_does_not_remove_it(stack, extra):
    state = json.loads(stack.state())
    [leave] = [each for each in state["deployment"]["resources"] if each["urn"].endswith(f"/{extra[0]}/leave")]
    earlier = json.dumps(state).replace(leave["urn"], f"{leave['urn']}-of-nobody")
    with stack.from_state(earlier), stack.for_a_moment() as cluster:
        del cluster["pools"]["extra"]
        assert f"{extra[0]}: it joined the cluster after this state was written" in stack.refused("up")
    assert extra[0] in checks.ready_nodes(stack)


def test_of_machines_that_the_state_lacks_one_never_contacted_is_swept_and_another_goes_only_by_name(stack):
    site, image = Site.named(stack.name), stack.machine(stack.nodes()[0]).settings["image"]
    lost, left = (site.create_machine(name, image, str(site.network[99]), "") for name in ("lost-1", "left-1"))
    lost.write("/var/lib/kubewright/mark", "from its first contact")
    assert "it lacks the machines lost-1," in stack.refused("up") and left.exists()
    assert stack.kubewright("local", "delete", "lost-1").stdout == "lost-1: deleted\n"
    planned = json.loads(stack.kubewright("plan", "--json", check=False).stdout)
    assert planned["data_loss"] == [{"kind": "leftover", "names": ["machine left-1"]}]
    stack.up()
    assert not lost.exists() and not left.exists()


def test_a_leave_that_cannot_find_the_controllers_fails(stack, extra):
    """As it runs for a `destroy --target` in a fresh checkout, or when the folder goes during an `up`."""
    workspace = stack.folder / ".kubewright/clusters"
    shutil.move(workspace, stack.folder / "aside")
    try:
        done = stack.run_delete_step(f"{extra[0]}/leave")
    finally:
        shutil.move(stack.folder / "aside", workspace)
    assert done.returncode and "is missing or incomplete, so this step did nothing" in done.stdout
    assert extra[0] in checks.ready_nodes(stack)


def test_a_drain_gets_its_time_past_the_deadline_of_a_command(stack, extra, monkeypatch):
    selector = {"matchLabels": {"app": "stubborn"}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "stubborn"}}
    pinned = checks.web("stubborn", checks.pod_spec("serve", node=extra[0]))[0]
    stack.apply(pinned, {**budget, "spec": {"minAvailable": 1, "selector": selector}})
    try:
        stack.kubectl("rollout", "status", "deploy/stubborn", "--timeout=90s")
        monkeypatch.setattr(shell, "DEADLINE", 6)
        blocked = pytest.raises(Diagnosis, match="PodDisruptionBudget default/stubborn")
        with blocked, stack.live() as cluster, cluster.api() as api:
            nodes.drain(api, extra[0], 14)  # Each kubectl takes half of that.
        assert not stack.get("node", extra[0])["spec"].get("unschedulable")
    finally:
        stack.kubectl("delete", "pdb/stubborn", "deploy/stubborn")


def test_workers_leave_one_at_a_time_and_their_pods_keep_their_grace(stack, extra):
    for node in extra[1:]:
        pod = checks.pod(node, "serve", node=node)
        pod["spec"]["terminationGracePeriodSeconds"] = 100
        pod["spec"]["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
        stack.apply(pod)
    stack.kubectl("wait", "--for=condition=Ready", *(f"pod/{node}" for node in extra[1:]), "--timeout=90s")
    block = (
        "add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c tcp dport 10250 drop"
    )
    stack.ssh(extra[2], f"/opt/kubewright/bin/nft '{block}'")
    cordoned, graces, done = [], set(), threading.Event()

    def watch():
        while not done.wait(0.5):
            things = stack.get("nodes,pods")["items"]
            cordoned.append(sum(bool(each["spec"].get("unschedulable")) for each in things))
            graces.update(
                (each["metadata"]["name"], each["metadata"].get("deletionGracePeriodSeconds")) for each in things
            )

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        # The time that counts is today's, though these nodes were built with less.
        stack.cluster["pools"]["extra"] |= {"count": 1, "drain_seconds": 120}
        stack.up()
    finally:
        done.set()
        watcher.join()
    assert max(cordoned) == 1
    assert {(name, grace) for name, grace in graces if name in extra and grace} == {(node, 100) for node in extra[1:]}
    assert not set(extra[1:]) & {node["metadata"]["name"] for node in stack.get("nodes")["items"]}


def test_the_only_copy_of_etcd_is_not_replaced_by_the_file_or_by_pulumi(stack):
    [controller] = stack.nodes("control-plane")
    machine = stack.machine(controller).settings["uuid"]
    with stack.for_a_moment() as cluster:
        cluster["pools"]["control"]["replace"] = {"1": 1}
        assert "would lose the cluster's only copy of etcd; grow etcd to 3 members" in stack.refused()
    forced = f"--replace=**/{controller}/machine"
    assert "at once would lose etcd's data" in stack.pulumi("preview", forced, check=False).stdout
    with stack.from_state(stack.state()):
        assert "[successor-missing]" in stack.pulumi("up", "--yes", "--skip-preview", forced, check=False).stdout
    assert stack.machine(controller).settings["uuid"] == machine and checks.all_ready(stack)
