"""What the reconciler orders for a cluster's state, and what a run makes of an order."""

import datetime
from dataclasses import replace

import msgspec
import pulumi
import pytest

from kubewright.lifecycle.reconciler import attempts, next_orders
from kubewright.lifecycle.reconciler.seen import Database, Health, Needs, SeenNode
from kubewright.spec.maintenance import Window
from kubewright.state import prior
from kubewright.state.reconciler import REQUEST, Attempt, Order, Request, Status
from kubewright.state.records import LastUpdate, Update
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

NOW = datetime.datetime(2027, 1, 2, 12, tzinfo=datetime.UTC).timestamp()  # A Saturday.
W1, W2, W3, C1, C2 = "c-work-1", "c-work-2", "c-work-3", "c-control-1", "c-control-2"
TESTED = Status(attempts={"test-backup": Attempt(NOW)})
SILENT = {"fault": "its kubelet is silent", "since": NOW - 301, "answers": False, "votes": False}
GONE = {**SILENT, "power": "gone"}


def file(back_end="local", heal=None, **more):
    wanted = cluster_file(back_end, workers=(1, 2, 3, 4), **more)
    for pool in wanted["pools"].values():
        pool["heal"] = heal or {}
    return wanted


@pytest.fixture(scope="module")
def built():
    return {back_end: up(file(back_end)) for back_end in ("local", "ssh", "openstack")}


@pytest.fixture
def state(built):
    return prior.read(built["local"].state, "cluster")


def health(state, faults, now=NOW, api=True, **more):
    power = None if state.nodes[W1].host else "on"
    well = {name: SeenNode(power=power, votes=name in state.etcd_members) for name in state.leaves}
    return Health(now, api, well | {name: replace(well[name], **each) for name, each in faults.items()}, **more)


def plan(state, faults, status=TESTED, needs=None, **more):
    return next_orders.plan(state, health(state, faults, **more), needs or Needs(), status)


def keys(found):
    return [order.key for order in found.orders]


def failed(*orders, status=TESTED):
    for action, node in orders:
        status = attempts.made(status, Order(action, "", node), NOW, "it did not help")
    return status


def test_the_mildest_remedy_comes_first(state):
    broken, status, tried = {W1: {**SILENT, "answers": True}}, TESTED, []
    while found := plan(state, broken, status).orders:
        tried.append(found[0].action)
        status = failed((found[0].action, W1), status=status)
    assert tried == ["repair", "restart", "replace"]
    assert keys(plan(state, broken, status, now=NOW + 601)) == [f"repair {W1}"]


@pytest.mark.parametrize(
    ("power", "action"), [("on", "restart"), ("off", "restart"), ("error", "restart"), ("gone", "replace")]
)
def test_a_remedy_that_cannot_work_is_passed_over(state, power, action):
    assert keys(plan(state, {W1: {**SILENT, "power": power}})) == [f"{action} {W1}"]


@pytest.mark.parametrize(
    ("more", "why"), [({"since": NOW - 299}, "to recover by itself"), ({"exempt": True}, "annotation")]
)
def test_a_node_is_left_alone_at_first_or_when_exempt(state, more, why):
    found = plan(state, {W1: {**GONE, **more}})
    assert not found.orders and not found.held and why in found.waiting[0]


def test_a_pool_without_heal_is_left_alone(state):
    state.settings["pools"]["work"]["heal"] = None
    assert keys(plan(state, {W1: GONE})) == []


@pytest.mark.parametrize(
    ("faults", "more", "why"),
    [
        ({W1: GONE, W2: SILENT}, {}, "2 of the 4 nodes of the pool work"),
        ({C1: GONE, W1: SILENT, W2: SILENT}, {}, "2 of the 4 nodes of the pool work"),
        ({C1: GONE, C2: {"votes": False}}, {}, "no quorum without it"),
        ({C1: GONE}, {"api": False}, "cannot be told from a lost connection"),
        ({W1: GONE, C1: {"answers": False}}, {}, "cannot be told from a lost connection"),
        ({W1: {**SILENT, "power": None}}, {}, "simply on or off"),
        ({W1: {**GONE, "dependents": ["record"]}}, {}, "may replace your record"),
        ({W1: {**GONE, "volumes": ["data"]}}, {}, "its disk has the volumes data"),
        ({W1: GONE}, {"status": failed(("replace", W2))}, f"`replace {W2}` has failed"),
        ({W1: GONE}, {"status": Status(attempts={f"replace {W1}": Attempt(NOW - 400)})}, "has failed at once"),
        ({W1: GONE}, {"last_updates": {C1: LastUpdate(2)}}, "records update 2"),
    ],
)
def test_it_knows_when_to_stop(state, faults, more, why):
    found = plan(state, faults, **more)
    assert not {"replace", "restart"} & {order.action for order in found.orders} and why in found.held[0]


def test_machines_that_are_off_are_started_however_many_and_with_no_api(state):
    off = {**SILENT, "power": "off"}
    assert keys(plan(state, {W1: off, C1: off, C2: off}, api=False)) == [f"restart {it}" for it in (C1, C2, W1)]


def test_a_pool_may_allow_the_loss_of_volumes(state):
    state.settings["pools"]["work"]["heal"]["discard_local_volumes"] = True
    assert keys(plan(state, {W1: {**GONE, "volumes": ["data"]}})) == [f"replace {W1}"]


def test_an_existing_host_is_never_replaced(built):
    state = prior.read(built["ssh"].state, "cluster")
    assert "existing host" in plan(state, {W1: SILENT}).held[0]
    assert keys(plan(state, {W1: {**SILENT, "answers": True}}, failed(("repair", W1)))) == [f"restart {W1}"]


def test_the_backoff_doubles_and_a_node_that_recovers_starts_anew(state):
    twice = failed(("repair", W1), ("repair", W1))
    assert attempts.backing_off(twice, f"repair {W1}", NOW + 1199) and not attempts.backing_off(
        twice, f"repair {W1}", NOW + 1200
    )
    assert f"repair {W1}" in attempts.observed(twice, health(state, {W1: SILENT})).attempts
    assert f"repair {W1}" not in attempts.observed(twice, health(state, {})).attempts


def test_upkeep_waits_for_the_window_unless_it_is_urgent(state):
    needs = Needs([W1], [Database(300 << 20, 100 << 20, 2 << 30, False)])
    assert keys(plan(state, {}, Status(), needs)) == ["defrag", f"reboot {W1}", "test-backup"]
    assert keys(plan(state, {W2: {**SILENT, "exempt": True}}, needs=needs)) == []
    state.settings["maintenance"]["window"] = {"start": "02:00"}
    assert keys(plan(state, {}, Status(), needs)) == []
    assert keys(plan(state, {}, needs=Needs([], [Database(1, 1, 1, True)]))) == ["defrag"]
    for days, due in ((100, []), (50, ["renew"])):
        end = datetime.datetime.fromtimestamp(NOW + days * 86400, datetime.UTC).isoformat()
        state.tls["admin"] = {"validityEndTime": end, "earlyRenewalHours": 2920}
        assert keys(plan(state, {})) == due


@pytest.mark.parametrize(
    ("window", "is_open"),
    [
        ({"start": "12:00"}, True),
        ({"start": "08:00"}, False),
        ({"start": "23:00", "hours": 14, "days": ("friday",)}, True),
        ({"start": "12:00", "days": ("sunday",)}, False),
        ({"start": "13:00", "hours": 1, "time_zone": "Europe/Berlin"}, True),
        ({"start": "13:00", "hours": 168, "days": ("saturday",)}, True),
    ],
)
def test_a_window_may_span_midnight_in_its_own_zone(window, is_open):
    assert Window(**window).is_open(NOW) == is_open


def ordered(monkeypatch, wanted, after, order, **more):
    state = prior.read(after.state, "cluster")
    request = Request(state.cluster_id, "s", **{"update": state.update, "orders": state.orders, "order": order, **more})
    with monkeypatch.context() as patched:
        patched.setenv(REQUEST, msgspec.json.encode(request).decode())
        return up(wanted, after=after)


def generations(run):
    nodes = prior.read(run.state, "cluster").nodes
    return {
        name: int(node.local.generation if node.local else node.server.resolved.generation)
        for name, node in nodes.items()
    }


@pytest.mark.parametrize("back_end", ["local", "openstack"])
def test_a_replacement_begins_with_its_step_and_outlasts_later_runs(built, back_end, monkeypatch):
    healed = ordered(monkeypatch, file(back_end), built[back_end], Order("replace", "", W1))
    assert all("reconcile" in healed.before(name) for name in healed.on(W1))
    later = up(wanted := file(back_end), after=healed)
    assert generations(healed) == generations(later) == generations(built[back_end]) | {W1: 1}
    assert later.reached is None and later.arguments("reconcile") == healed.arguments("reconcile")
    wanted["pools"]["work"]["replace"] = {"1": 1}
    assert generations(up(wanted, after=later))[W1] == 2


def test_an_edit_or_a_run_in_between_stops_an_order(built, monkeypatch):
    order = Order("replace", "", W1)
    with pytest.raises(pulumi.RunError, match="edit-not-applied"):
        ordered(monkeypatch, file(heal={"after_seconds": 1}), built["local"], order)
    for stale in ({"update": Update(1, "other", True)}, {"orders": 1}):
        with pytest.raises(pulumi.RunError, match="run-overtaken"):
            ordered(monkeypatch, file(), built["local"], order, **stale)


def test_it_finishes_only_its_own_update(built, monkeypatch):
    own = ordered(monkeypatch, file(), built["local"], Order("renew", ""))
    for run, expected in ((own, ["finish"]), (up(file(protect=True), after=own), [])):
        state = prior.read(run.state, "cluster")
        state.update_confirmed = False
        assert keys(plan(state, {})) == expected


def test_a_replacement_that_has_begun_is_finished_and_its_old_machine_never_started(built, monkeypatch):
    state = prior.read(ordered(monkeypatch, file(), built["local"], Order("replace", "", W1)).state, "cluster")
    off = {W1: {**SILENT, "power": "off"}}
    assert keys(plan(state, off)) == [f"restart {W1}"]
    state.nodes[W1].machine_id = state.reconciled.replacing[1]
    assert keys(plan(state, off)) == [f"finish {W1}"]
    assert keys(plan(state, off | {W2: SILENT})) == keys(plan(state, off, failed(("replace", W1)))) == []


def test_after_an_outage_the_nodes_get_their_time_anew(state):
    assert keys(plan(state, {W1: SILENT}, msgspec.structs.replace(TESTED, last_outage=NOW - 299))) == []
