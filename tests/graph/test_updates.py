"""Which runs ask the nodes, what waits for the claim, and what becomes of nodes that do not answer."""

import json
from dataclasses import replace
from unittest import mock

import pulumi
import pulumi.runtime.stack
import pytest

from kubewright.lifecycle import updates
from kubewright.state import prior
from kubewright.state.records import LastUpdate, Update
from kubewright.state.servers import CLUSTER_ID, Server
from tests.graph.mocks import CLOUD, up
from tests.graph.samples import BACK_ENDS, cluster_file, host_key

FLAG = {"kubernetes": {"api_server_flags": {"event-ttl": "2h"}}}
CONTROLLERS, WORKERS = {f"c-control-{key}" for key in "123"}, {"c-work-1", "c-work-2"}


@pytest.fixture(scope="module")
def built():
    return {back_end: up(cluster_file(back_end)) for back_end in BACK_ENDS}


@pytest.fixture(autouse=True)
def sdk_as_it_was(monkeypatch):
    monkeypatch.setattr(pulumi.runtime.stack, "_wait_for_shutdown", pulumi.runtime.stack._wait_for_shutdown)


def update_of(run):
    return prior.read(run.state, "cluster").update


def record(update, **more):
    return {"c-control-2": LastUpdate(**{"serial": update.serial, "run": update.run, "finished": True, **more})}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_run_that_changes_nothing_asks_no_node_and_keeps_the_serial(built, back_end):
    again = up(cluster_file(back_end), after=built[back_end])
    assert again.reached is None and update_of(again) == update_of(built[back_end])
    assert update_of(again).serial == 1 and update_of(again).finished


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_no_node_changes_before_the_claim_and_the_confirmation_comes_last(built, back_end):
    run = up(cluster_file(back_end, workers=(1, 2, 3), **FLAG), after=built[back_end])
    assert update_of(run).serial == 2 and "update/begin" in run.before("update/claim")
    assert {each["name"] for each in run.arguments("update/claim")["targets"]} == CONTROLLERS
    on_nodes = {name for node in (*CONTROLLERS, *WORKERS, "c-work-3") for name in run.on(node) & run.of("Command")}
    waiting = {name for name in on_nodes if "update/claim" in run.before(name)}
    assert on_nodes - waiting == {name for name in on_nodes if name.endswith("/machine") and back_end == "local"}
    assert on_nodes | {"update/end", "settings", "protection"} <= run.before("update/confirm")


def test_only_the_workers_that_a_change_reaches_are_logged_in_to(built):
    def reached(**more):
        return up(cluster_file("local", **more), after=built["local"]).reached & WORKERS

    assert reached(workers=(1, 2, 3)) == reached(**FLAG) == set()
    assert reached(authorized_keys=[host_key(9)]) == WORKERS


def test_a_change_that_no_setting_shows_is_one_too(operators_machine, monkeypatch):
    (secret := operators_machine / "token").write_text("one")
    files = {"files": [{"path": "/etc/token", "source": "token", "secret": True}]}
    logins = {"registries": {"r.example.org": {"username": "u", "password_env": "REGISTRY_PASSWORD"}}}
    wanted = cluster_file("local", control=files, **logins)
    first = up(wanted)
    secret.write_text("two")
    second = up(wanted, after=first)
    monkeypatch.setenv("REGISTRY_PASSWORD", "hunter3")
    third = up(wanted, after=second)
    monkeypatch.setattr(updates, "renewal_is_due", lambda *_: True)
    assert [update_of(run).serial for run in (second, third, up(wanted, after=third))] == [2, 3, 4]


@pytest.mark.parametrize("ahead", [{"serial": 2}, {"run": "another"}])
def test_nodes_that_are_ahead_stop_the_run_before_anything_is_declared(built, ahead):
    seen = {"last_updates": record(update_of(built["ssh"]), **ahead)}
    with pytest.raises(pulumi.RunError, match=r"older than the cluster, so nothing was changed \[state-outdated\]"):
        up(cluster_file("ssh", **FLAG), after=built["ssh"], nodes=seen)


def test_a_run_that_is_killed_anywhere_is_not_taken_for_an_old_state(built):
    """The state is written first and the nodes second, at the beginning and at the end."""
    first = built["ssh"]
    whole = up(cluster_file("ssh", **FLAG), after=first)
    steps, own = ["update/begin", "update/claim", "update/end", "update/confirm"], update_of(whole)
    before, begun = record(update_of(first)), record(own, finished=False)
    cases = [(1, before), (1, begun), (2, begun), (3, begun), (3, record(own))]
    for recorded, on_nodes in cases:
        stale = {f"urn::cluster/{name}": first.state[f"urn::cluster/{name}"] for name in steps[recorded:]}
        killed = replace(whole, state=whole.state | stale)
        after = update_of(up(cluster_file("ssh", **FLAG), after=killed, nodes={"last_updates": on_nodes}))
        assert after == Update(2, own.run, True) if recorded == 1 else after.serial == 3
    halfway = replace(whole, state=whole.state | {"urn::cluster/update/end": first.state["urn::cluster/update/end"]})
    with pytest.raises(pulumi.RunError, match="was saved before that update ended"):
        up(cluster_file("ssh", **FLAG), after=halfway, nodes={"last_updates": record(own)})


def cloud_after(run, without=None):
    state = prior.read(run.state, "cluster")
    servers, owner = state.servers, {CLUSTER_ID: state.cluster_id}
    return replace(CLOUD, live=[Server(it.id, name, owner) for name, it in servers.items() if name != without])


def test_a_node_whose_server_is_gone_keeps_no_inputs_since_a_refresh_makes_another(built):
    first, dead = built["openstack"], {"unreachable": dict.fromkeys(WORKERS, "its report")}
    wanted = cluster_file("openstack", authorized_keys=[host_key(9)])
    run = up(wanted, after=first, nodes=dead, cloud=cloud_after(first, without="c-work-1"))
    assert {node for node in WORKERS if run[f"{node}/files"] != first[f"{node}/files"]} == {"c-work-1"}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_dead_worker_keeps_its_inputs_until_it_is_back(built, back_end):
    wanted = cluster_file(
        back_end, authorized_keys=[host_key(9)], rotation={"kubernetes_ca": {"generation": 2, "step": "trust"}}
    )
    wanted["pools"]["work"] |= {"reboot": 1, "files": [{"path": "/etc/token", "content": "x", "secret": True}]}
    first, dead = built[back_end], {"unreachable": {"c-work-1": "its report"}, "broken": {"c-work-1"}}
    run = up(wanted, after=first, nodes=dead, cloud=cloud_after(first))
    assert {name: run[name] for name in run.on("c-work-1")} == {name: first[name] for name in first.on("c-work-1")}
    assert run["c-work-2/files"] != first["c-work-2/files"] and {"c-work-2/keys", "c-work-2/reboot"} <= run.on(
        "c-work-2"
    )
    tested = run.arguments("smoke-test")
    assert "c-work-1" not in tested["nodes"] and tested["rotation"] == {}

    back = up(wanted, after=run)
    assert "c-work-1" in back.reached and {"c-work-1/keys", "c-work-1/reboot"} <= back.on("c-work-1")
    assert host_key(9) in json.dumps(back["c-work-1/files"]) and back.arguments("smoke-test")["rotation"]


@pytest.mark.parametrize(
    "change",
    [{"kubernetes": {"version": "1.34.4"}}, {"rotation": {"encryption_key": {"generation": 2, "step": "trust"}}}],
)
def test_an_upgrade_or_a_rotation_needs_every_controller(built, change):
    dead = {"unreachable": {"c-control-2": "its report"}}
    with pytest.raises(pulumi.RunError, match=r"its report\n.*needs every controller.*bring c-control-2 back"):
        up(cluster_file("local", **change), after=built["local"], nodes=dead)
    assert (
        "c-control-2"
        not in up(cluster_file("local", **FLAG), after=built["local"], nodes=dead).arguments("smoke-test")["nodes"]
    )


def test_with_no_answer_only_a_run_that_may_open_the_way_goes_on(built):
    silent = {"unreachable": dict.fromkeys(CONTROLLERS, "its report")}
    with pytest.raises(pulumi.RunError, match="No controller or etcd member answers"):
        up(cluster_file("ssh", **FLAG), after=built["ssh"], nodes=silent)
    wanted = cluster_file("openstack")
    wanted["openstack"]["ssh_cidrs"] = ["198.51.100.0/24"]
    run = up(wanted, after=built["openstack"], nodes=silent)
    claim = run.arguments("update/claim")
    assert claim["needs_an_answer"] and len(claim["targets"]) == 3
    assert {"rule/bastion/tcp-22-from-198.51.100.0/24", "c-bastion/contact"} <= run.before("update/claim")


def test_the_version_of_a_lost_update_is_not_undone(built):
    seen = {"last_updates": record(update_of(built["local"]), lost_upgrade="1.35.1")}
    with pytest.raises(pulumi.RunError, match=r"took some nodes to 1\.35\.1"):
        up(cluster_file("local", **FLAG), after=built["local"], nodes=seen)


def test_broken_nodes_have_their_turn_first(built):
    broken = {"broken": {"c-control-3", "c-work-2"}}
    run = up(cluster_file("local", **FLAG), after=built["local"], nodes=broken)
    assert "c-control-3/control-plane" in run.before("c-control-1/control-plane")
    assert "c-work-2/join" in run.before("c-work-1/join")


def test_a_dead_member_is_replaced_before_any_other_restarts(built):
    wanted = cluster_file("ssh", control={"replace": {"1": 1, "3": 1}}, certificates={"lifetime_hours": 100})
    dead = {"unreachable": {"c-control-3": "its report"}, "broken": {"c-control-3"}}
    run = up(wanted, after=built["ssh"], nodes=dead)
    assert "c-control-2/files" in run.before("c-control-3/etcd") and "c-control-3/etcd" in run.before(
        "c-control-2/etcd"
    )
    assert "c-control-3/join" in run.before("c-control-1/machine")


def test_a_dead_host_keeps_the_remote_commands_of_an_earlier_release():
    file = cluster_file("ssh")
    first = up(file)
    for node in ("c-work-1", "c-work-2"):
        first.state[f"urn::cluster/{node}/files"]["type"] = "command:remote:Command"
    file["pools"]["work"]["labels"] = {"a": "b"}
    with mock.patch("kubewright.components.unreachable.fail_at_the_end"):
        second = up(file, first, nodes={"unreachable": {"c-work-1": "it is off"}, "broken": {"c-work-1"}})
    assert second.of("remote:Command") == {"c-work-1/files"}
