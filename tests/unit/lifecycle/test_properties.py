"""Random cluster files, edits and failed runs, each carried out by the simulator. A fault names its seed."""

import copy
import functools
import pickle
import random
from collections import Counter
from dataclasses import replace

import pytest

from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Refusal
from kubewright.spec import from_mapping
from tests.unit.lifecycle.simulator import Run, World

BACK_ENDS = ("local", "ssh", "openstack")
SEEDS, EDITS = 10, 5
each_back_end = pytest.mark.parametrize("back_end", BACK_ENDS)


class File:
    """A cluster file, with each pool's keys under `nodes` whatever the back end."""

    def __init__(self, back_end, choose):
        self.back_end, self.choose, self.minor, self.patch, self.keep = back_end, choose, 32, 1, 8
        self.access, self.bastion = choose.choice(("bastion", "routed")), "small"
        self.pools = {"control": self._pool("control-plane", choose.choice((1, 3, 3, 5)))}
        if choose.random() < 0.3:
            self.pools["etcd"] = self._pool("etcd", choose.choice((1, 3, 3)))
        self.add_pool()

    def _pool(self, role, count):
        pool = {"role": role, "nodes": [str(key) for key in range(1, count + 1)], "replace": {}, "reboot": 0}
        return pool | ({"max_unavailable": self.choose.randint(1, 3)} if role == "worker" else {})

    def _any(self):
        return self.choose.choice(list(self.pools.values()))

    def add_pool(self):
        self.pools.setdefault(self.choose.choice("ab"), self._pool("worker", self.choose.randint(1, 5)))

    def remove_pool(self):
        self.pools.pop(self.choose.choice("ab"), None)

    def resize(self):
        """Any keys may come and go, also all at once."""
        pool = self._any()
        count = self.choose.randint(1, 5) if pool["role"] == "worker" else self.choose.choice((1, 3, 3, 5))
        kept = self.choose.sample(pool["nodes"], min(count, len(pool["nodes"]) - (self.choose.random() < 0.3)))
        free = [key for key in "1234567" if key not in kept]
        pool["nodes"] = sorted([*kept, *self.choose.sample(free, count - len(kept))])
        pool["replace"] = {key: number for key, number in pool["replace"].items() if key in pool["nodes"]}

    def replace(self):
        pool = self._any()
        for key in self.choose.sample(pool["nodes"], self.choose.randint(1, len(pool["nodes"]))):
            pool["replace"][key] = pool["replace"].get(key, 0) + 1

    def other_machines(self):
        if self.back_end == "openstack":
            self._any().update(self.choose.choice(({"flavor": "large"}, {"image": "flatcar"})))
            self.bastion = "large" if self.choose.random() < 0.2 else self.bastion
        elif self.back_end == "local":
            self._any()["image"] = "debian-12"

    def upgrade(self):
        self.minor, self.patch = min(self.minor + self.choose.randint(0, 1), 35), self.patch + 1

    def settings(self):
        self.keep += self.choose.randint(0, 1)
        if (pool := self._any())["role"] != "etcd":
            pool |= {"kubelet": {"maxPods": self.choose.randint(50, 99)}, "labels": {"a": self.choose.choice("xy")}}
        if pool["role"] == "worker":
            pool["max_unavailable"] = self.choose.randint(1, 3)

    def reboot(self):
        self._any()["reboot"] += 1

    def edited(self):
        new = copy.copy(self)
        new.pools = copy.deepcopy(self.pools)
        edits = (
            "add_pool",
            "remove_pool",
            "other_machines",
            *("resize", "replace", "upgrade", "settings", "reboot") * 2,
        )
        for edit in self.choose.sample(edits, self.choose.randint(1, 3)):
            getattr(new, edit)()
        return new

    def spec(self):
        pools = copy.deepcopy(self.pools)
        for name, pool in pools.items():
            if self.back_end == "ssh":
                subnet = ("control", "etcd", "a", "b").index(name)
                pool["hosts"] = {key: f"10.0.{subnet}.{key}" for key in pool.pop("nodes")}
            elif self.back_end == "openstack":
                pool.setdefault("flavor", "small")
        cloud = {"external_network": "public", "image": "debian-13", "access": self.access}
        cloud |= {"bastion": {"flavor": self.bastion}} if self.access == "bastion" else {}
        section = {"local": {}, "ssh": {"vip": "10.0.0.100"}, "openstack": cloud}[self.back_end]
        rest = {"kubernetes": {"version": f"1.{self.minor}.{self.patch}"}, "backups": {"keep": self.keep}}
        return from_mapping({self.back_end: section, "pools": pools, **rest}, "c")


def repeated(world, spec, observed):
    inputs = spec, world.prior, observed
    before = pickle.dumps(inputs)
    decision = decide(*inputs)
    world.require("pure", inputs == pickle.loads(before), "it changes its inputs")
    world.require("pure", decide(*inputs) == decision, "it answers otherwise the second time")
    if not isinstance(decision, Refusal):
        first = decide(spec, world.prior, replace(observed, staged=None))
        world.require("pure", first.machines == decision.machines, "what is staged changes the machines")
        world.seen["repeated"] += 1
    return decision


def attempt(world, spec, may_fail):
    """Whether the file was accepted."""
    observed = world.observe(spec)
    decision = repeated(world, spec, observed) if world.random.random() < 0.25 else decide(spec, world.prior, observed)
    if isinstance(decision, Refusal):
        world.seen["refused"] += 1
        return False
    fails = may_fail and world.random.random() < 0.4
    Run(world, spec, observed, decision).carry_out(world.random.randrange(9 * len(spec.nodes)) if fails else None)
    world.seen["finished" if world.last_run_finished else "failed"] += 1
    if world.last_run_finished:
        again = decide(spec, world.prior, world.observe(spec))
        left = (
            again if isinstance(again, Refusal) else (again.effects.actions, again.effects.losses, again.machines.fresh)
        )
        world.require("settled", left == ([], [], set()), f"a second decision has {left}")
    return True


def history(back_end, seed):
    world = World(seed)
    file = File(back_end, random.Random(seed))
    attempt(world, file.spec(), may_fail=seed % 3 == 0)
    for _ in range(EDITS):
        retry = not world.last_run_finished and world.random.random() < 0.4
        new = file if retry else file.edited()
        file = new if attempt(world, new.spec(), may_fail=True) else file
    return world


@functools.cache
def histories(back_end):
    return [history(back_end, seed) for seed in range(SEEDS)]


def faults(back_end, *rules):
    worlds = enumerate(histories(back_end))
    return [f"seed {seed}: {world.faults[rule]}" for seed, world in worlds for rule in rules if rule in world.faults]


@each_back_end
def test_quorum_is_never_lost(back_end):
    assert faults(back_end, "quorum") == []


@each_back_end
def test_max_unavailable_is_never_passed(back_end):
    assert faults(back_end, "max_unavailable") == []


@each_back_end
def test_nothing_is_deleted_unasked_or_unlisted(back_end):
    assert faults(back_end, "unasked", "listed") == []


@each_back_end
def test_a_run_that_is_left_alone_makes_the_cluster_of_the_file(back_end):
    assert faults(back_end, "progress") == []


@each_back_end
def test_a_second_decision_is_empty(back_end):
    assert faults(back_end, "settled") == []


@each_back_end
def test_deciding_changes_no_input_and_answers_the_same_twice(back_end):
    assert faults(back_end, "pure") == []


@each_back_end
def test_the_histories_have_every_kind_of_event(back_end):
    seen = sum((world.seen for world in histories(back_end)), Counter())
    kinds = ["finished", "failed", "refused", "replaced", "removed", "restarted", "rebooted", "overlap", "repeated"]
    assert [kind for kind in (*kinds, *["leftover"] * (back_end != "ssh")) if not seen[kind]] == []


@pytest.mark.parametrize("back_end", ["local", "openstack"])
@pytest.mark.parametrize("seed", range(2))
def test_a_machine_that_was_used_is_no_leftover_of_an_older_state(back_end, seed):
    file = File(back_end, random.Random(seed))
    world = World(seed).up(old := file.spec())
    older = copy.deepcopy(world.prior)
    file.pools["c"] = {"role": "worker", "nodes": ["1"]}
    world.up(new := file.spec()).prior = older
    for spec in (old, new):
        assert "older than the cluster" in str(decide(spec, older, world.observe(spec)))


@each_back_end
@pytest.mark.parametrize("pool", ["control", "a"])
def test_a_node_that_a_failed_run_left_half_replaced_is_back_before_another_restarts(back_end, pool):
    file, world = File(back_end, random.Random(0)), World()
    roles = {"control": "control-plane", "a": "worker"}
    file.pools = {name: {"role": role, "nodes": ["1", "2", "3"]} for name, role in roles.items()}
    world.up(file.spec())
    file.pools[pool]["replace"] = {"3": 1}
    world.up(file.spec(), fails=(f"c-{pool}-3", "etcd" if pool == "control" else "node"))
    assert world.out == {f"c-{pool}-3"}
    file.upgrade()
    file.keep += 1
    assert world.up(file.spec()).faults == {} and world.last_run_finished
