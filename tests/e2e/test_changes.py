"""Changes to three controllers: what is refused, and what etcd outlives. Each test leaves three that work."""

import json

import pytest

from tests.support import checks
from tests.support.plans import up_as_planned
from tests.support.stack import eventually
from tests.support.traffic import Traffic

FIRST, SECOND, THIRD = MEMBERS = ["trio-control-1", "trio-control-2", "trio-control-3"]
WORKERS = ["trio-workers-1", "trio-workers-2"]


@pytest.fixture(scope="module")
def grown(new_stack):
    """The stack, its client, and the id that its etcd had as one member."""
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": {"role": "worker", "count": 2}}
    stack = new_stack("trio", {"kubernetes": {"version": "1.33.4"}, "local": {}, "pools": pools})
    stack.kill_up_at(r"/etcd created")
    stack.up()
    traffic, (cluster_id, _) = Traffic(stack), stack.etcd()
    stack.cluster["pools"]["control"]["count"] = 3
    stack.cluster["protect"] = True
    with traffic.running(api_gap=90):  # With one controller, nothing promises that the API stays.
        up_as_planned(stack)
    return stack, traffic, cluster_id


@pytest.fixture
def stack(grown):
    stack, _, cluster_id = grown
    yield stack
    assert stack.etcd() == (cluster_id, MEMBERS)


@pytest.fixture
def traffic(grown):
    return grown[1]


def test_a_killed_up_was_finished_and_its_one_controller_has_grown_to_three(stack):
    assert stack.nodes("control-plane") == MEMBERS and checks.all_ready(stack)


def lease(stack, node):
    return stack.get("-n", "kube-node-lease", "lease", node)["spec"]["renewTime"]


@pytest.mark.soak
@pytest.mark.parametrize("controller", MEMBERS)
def test_the_api_and_the_workers_outlive_any_one_controller(stack, controller):
    stack.machine(controller).stop()
    try:
        eventually(
            lambda: stack.kubectl("--request-timeout=3s", "annotate", "--overwrite", "ns/default", f"off={controller}")
        )
        # A lease renewed from now on went through a survivor, so the node will stay Ready.
        renewed = eventually(lambda: {node: lease(stack, node) for node in WORKERS})
        eventually(lambda: all(lease(stack, node) > renewed[node] for node in WORKERS), 35, pause=1)
        assert checks.ready_nodes(stack) >= set(WORKERS)
    finally:
        stack.machine(controller).start()
    eventually(lambda: stack.ssh(controller, "curl -sfk https://127.0.0.1:6443/readyz"), pause=1)
    eventually(lambda: checks.all_ready(stack) and stack.kubewright("doctor"), pause=1)


def test_unsafe_changes_are_refused_in_the_preview(stack):
    with stack.for_a_moment() as cluster:
        cluster["kubernetes"]["version"] = "1.36.1"
        cluster["network"] = {"pods": "10.100.0.0/16"}
        cluster["rotation"] = {"etcd_ca": {"generation": 2, "step": "sign"}}
        said = stack.refused()
    assert "goes one minor release at a time; upgrade to 1.3" in said
    assert "network.pods: cannot change" in said
    assert "go on to {generation: 2, step: trust}" in said


def test_a_protected_cluster_refuses_a_destroy_and_a_forced_loss_of_etcd(stack):
    def resources():
        """But for the engine's record of its own built-in provider."""
        held = json.loads(stack.state())["deployment"]["resources"]
        return {each["urn"] for each in held if each["type"] != "pulumi:providers:pulumi"}

    before = resources()
    for options in (["--preview-only"], ["--yes", "--skip-preview"]):
        done = stack.pulumi("destroy", *options, check=False)
        assert done.returncode and "protected" in done.stdout
    assert resources() == before
    forced = [f"--replace=**/{node}/machine" for node in (FIRST, SECOND)]
    done = stack.pulumi("preview", *forced, check=False)
    assert done.returncode and f"replacing {FIRST}, {SECOND} at once would lose etcd's data" in done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.parametrize(
    "flags",
    [pytest.param(["--continue-on-error"], marks=pytest.mark.soak), [f"--target=**/{THIRD}/*", "--target-dependents"]],
)
def test_a_member_stays_while_its_successor_is_missing_whatever_the_flags(stack, flags):
    stack.up()  # The engine fails on a target if the order of the other steps changes in the same run.
    with stack.for_a_moment() as cluster:
        control = cluster["pools"]["control"]
        del control["count"]
        control.pop("replace", None)
        control |= {"nodes": ["1", "2", "4"], "before_join": "exit 1"}
        stack.write(cluster)
        said = stack.pulumi("up", "--yes", "--skip-preview", *flags, check=False).stdout
        assert f"{THIRD}: not removed, as a step of this run failed or was skipped" in said
        said = stack.run_delete_step(f"{THIRD}/leave").stdout
        assert "while trio-control-4 of the cluster file does not vote [successor-missing]" in said
    stack.up()
    assert checks.all_ready(stack)


@pytest.mark.soak
def test_a_forced_replacement_of_two_members_with_no_preview_takes_one_at_most(stack, traffic):
    forced = [f"--replace=**/{node}/machine" for node in (SECOND, THIRD)]
    with traffic.running():
        assert "[successor-missing]" in stack.pulumi("up", "--yes", "--skip-preview", *forced, check=False).stdout
        assert len(stack.etcd()[1]) >= 2
        stack.up()


def test_a_controller_that_dies_in_an_upgrade_is_replaced_and_the_upgrade_finishes(stack, traffic):
    address, uid = stack.address(THIRD), stack.get("node", THIRD)["metadata"]["uid"]
    stack.cluster["kubernetes"]["version"] = "1.34.3"
    with traffic.running():
        stack.kill_up_at(f"{FIRST}/control-plane updated")
        stack.machine(THIRD).stop()
        stack.cluster["pools"]["control"]["replace"] = {"3": 1}
        stack.up()
    assert stack.address(THIRD) == address and stack.get("node", THIRD)["metadata"]["uid"] != uid
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in stack.get("nodes")["items"]} == {"v1.34.3"}
    assert "upgrade-" in stack.ssh(FIRST, "ls /var/lib/kubewright/backups") and checks.all_ready(stack)
