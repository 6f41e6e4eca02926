"""Whatever is new, running or being replaced, the steps have an order that keeps the cluster up."""

import functools
from graphlib import TopologicalSorter
from itertools import combinations, product
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.lifecycle import order
from kubewright.spec import from_mapping

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)


@functools.cache
def spec_of(controllers, etcd, workers, lanes, reboot):
    pools = {
        "a": {"role": "worker", "count": workers, "max_unavailable": lanes},
        "control": {"role": "control-plane", "count": controllers},
        "z": {"role": "worker", "count": 2},
        **({"etcd": {"role": "etcd", "count": etcd}} if etcd else {}),
    }
    return from_mapping({"local": {}, "pools": {name: pool | {"reboot": reboot} for name, pool in pools.items()}}, "c")


def ancestors(waits):
    """All that each step waits for. Raises on a cycle. A node's steps depend on its machine through their inputs."""
    graph = {
        step: [*earlier, *([(step[0], "machine")] if step[0] and step[1] != "machine" else [])]
        for step, earlier in waits.items()
    }
    found = {}
    for step in TopologicalSorter(graph).static_order():
        found[step] = set(graph[step]).union(*(found[earlier] for earlier in graph[step]))
    return found


@st.composite
def runs(draw):
    shape = ((3, 1, 5), (0, 3, 1), range(7), (1, 2, 3), (0, 1))
    spec = spec_of(*(draw(st.sampled_from(choices)) for choices in shape))
    done, replaced = set(), set()
    for node in spec.nodes:
        state = draw(st.sampled_from(["running", "replaced", "new", "half built"]))
        kinds = order.kinds_of(node)
        done |= {(node.name, kind) for kind in {"new": [], "half built": kinds[:-1]}.get(state, kinds)}
        replaced |= {node.name} if state == "replaced" else set()
    initial = {node.name for node in spec.etcd_members if draw(st.booleans())}
    upgrading = draw(st.booleans()) and sum(node.name in replaced for node in spec.controllers) <= 1
    before = ancestors(order.waits(spec, done, initial, replaced, upgrading))
    return SimpleNamespace(spec=spec, done=done, replaced=replaced, initial=initial, before=before, upgrading=upgrading)


def ordered(run, *steps):
    return any(a in run.before[b] or b in run.before[a] for a, b in combinations(steps, 2))


def disruptions(run, node):
    """The steps during which a node that served is away."""
    steps = [(node.name, kind) for kind in ("machine", *order.kinds_of(node))]
    reboot = [(node.name, "reboot")] if run.spec.pools[node.pool].reboot else []
    return [step for step in steps if step in run.done or node.name in run.replaced] + reboot


@seeded
@given(runs())
def test_no_cycle_and_no_two_controllers_or_members_away_at_once(run):
    for one, other in combinations([node for node in run.spec.nodes if node.role != "worker"], 2):
        for pair in product(disruptions(run, one), disruptions(run, other)):
            assert ordered(run, *pair), pair


@seeded
@given(runs())
def test_etcd_takes_one_learner_at_a_time(run):
    steps = [(node.name, "etcd") for node in run.spec.etcd_members]
    bootstrapping = {step for step in steps if step[0] in run.initial - run.replaced and step not in run.done}
    for pair in combinations(steps, 2):
        assert ordered(run, *pair) == (not set(pair) <= bootstrapping), pair


@seeded
@given(runs())
def test_no_more_workers_are_away_than_max_unavailable(run):
    steps = [step for node in run.spec.nodes if node.pool == "a" for step in disruptions(run, node)]
    for together in combinations(steps, run.spec.pools["a"].max_unavailable + 1):
        assert ordered(run, *together), together


@seeded
@given(runs())
def test_a_new_worker_waits_for_the_api_and_for_no_worker(run):
    workers = {node.name for node in run.spec.nodes if node.role == "worker"}
    serving = {(node.name, "control-plane") for node in run.spec.controllers if node.name not in run.replaced}
    for name in workers - run.replaced:
        assert {order.APPROVAL, *serving} <= run.before[name, "join"]
        if (name, "join") not in run.done:
            assert {earlier for earlier, _ in run.before[name, "join"]} & workers == {name}


@seeded
@given(runs())
def test_in_an_upgrade_no_kubelet_comes_before_any_api_server(run):
    serving = {(node.name, "control-plane") for node in run.spec.controllers}
    for node in run.spec.nodes if run.upgrading else ():
        assert node.role == "etcd" or serving <= run.before[node.name, "join"]


def test_a_first_run_has_no_chain():
    spec = spec_of(3, 0, 4, 1, 0)
    before = ancestors(order.waits(spec, set(), {node.name for node in spec.etcd_members}, set()))
    assert not [(step, earlier) for step in before for earlier in before[step] if earlier[1] == step[1]]


def test_max_unavailable_is_used_in_full():
    spec = spec_of(3, 0, 6, 3, 0)
    waits = order.waits(spec, {(node.name, kind) for node in spec.nodes for kind in order.kinds_of(node)}, (), ())
    earlier = [[name for name, _ in waits[f"c-a-{key}", "join"] if name] for key in range(1, 7)]
    assert earlier == [["c-control-3"]] * 3 + [["c-a-1"], ["c-a-2"], ["c-a-3"]]
