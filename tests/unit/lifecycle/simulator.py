"""Carries out a `Decision` in a random order that it allows, and notes each rule that this breaks.

The rules are judged by the simulator's own account of machines and etcd, never by the decision's effects.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count

from kubewright.lifecycle import guards, local, order
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Observed, SeenHost
from kubewright.lifecycle.openstack import plan
from kubewright.render import payloads, units
from kubewright.render.files import File, Payload
from kubewright.spec.record import recorded
from kubewright.state import records
from kubewright.state.cloud import Thing
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.servers import CLUSTER, CLUSTER_ID, CONTACTED, Server, ServerRecord
from tests.unit.lifecycle import states
from tests.unit.lifecycle.states import ID

GROUPS = {kind: group for group, kind in order.STEPS.items()}
BOOTSTRAP = ("", "bootstrap")


class StoppedError(Exception):
    """The run ends, and leaves its state as it is."""


@dataclass
class Machine:
    name: str
    #: The settings whose change asks for another.
    made_from: tuple
    contacted: bool = False
    server: Server | None = None


def made_from(spec):
    """By machine of the cluster file."""
    cloud = spec.openstack
    wanted = {f"{spec.name}-bastion": (cloud.bastion,)} if cloud and cloud.access == "bastion" else {}
    for node in spec.nodes:
        pool = spec.pools[node.pool]
        wanted[node.name] = pool.image, pool.flavor, pool.replace.get(node.key, 0)
    return wanted


def small_payloads(spec, node):
    """A unit for each group. The real files would take most of a property test's time."""
    texts = {
        "etcd": spec.backups.keep,
        "control-plane": (spec.kubernetes, [each.name for each in spec.etcd_members]),
        "node": (spec.kubernetes.version, spec.pools[node.pool].kubelet, [each.name for each in spec.controllers]),
    }
    groups = {
        group: [File(f"{units.FOLDER}/{group}.service", repr(texts[group]), (f"{group}.service",))]
        for group in payloads.groups_of(node)
    }
    return {"files": Payload.of(groups, host={"access": {}})}


class World:
    def __init__(self, seed=0, render=small_payloads):
        self.random, self._render, self._serial = random.Random(seed), render, count(1)
        self.prior = PriorState()
        #: By id.
        self.machines = {}
        #: The names of etcd's voters, and of the nodes that left for a replacement and are not back.
        self.voters, self.out = set(), set()
        self.last_run_finished = True
        #: By rule, what broke it; and how often each kind of event was seen.
        self.faults, self.seen = {}, Counter()

    def require(self, rule, holds, what):
        if not holds:
            self.faults.setdefault(rule, what)

    def new_id(self):
        return f"id-{next(self._serial)}"

    def observe(self, spec):
        staged = {node.name: self._render(spec, node) for node in spec.nodes}
        staged[f"{spec.name}-bastion"] = {"files": payloads.for_bastion({})}
        seen = Observed(recorded(spec), staged=staged)
        if spec.ssh:
            listed = {node.name: spec.pools[node.pool].hosts[node.key] for node in spec.nodes}
            return replace(seen, hosts={name: SeenHost(f"key of {name}", it.address) for name, it in listed.items()})
        if spec.local:
            found = [local.SeenMachine(it.name, key, it.contacted) for key, it in self.machines.items()]
            return replace(seen, local_machines=found)
        things = [Thing("instances", key, it.name, in_use=it.contacted) for key, it in self.machines.items()]
        things += [Thing("network", "network", in_use=True)] if self.prior.cloud_ids else []
        live = [
            replace(it.server, metadata={**it.server.metadata, CONTACTED: "yes"}) if it.contacted else it.server
            for it in self.machines.values()
        ]
        return replace(seen, cloud=replace(states.CLOUD, live=live, things=things))

    def up(self, spec, fails=None):
        """`fails` is a node and a group whose activation does."""
        observed = self.observe(spec)
        Run(self, spec, observed, decide(spec, self.prior, observed)).carry_out(fails=fails)
        return self


def built(spec):
    return World().up(spec).prior


class Run:
    """Each step is a generator, and any other that may run can go on where it yields."""

    def __init__(self, world, spec, observed, decision):
        self.world, self.prior, self.spec, self.observed, self.decision = world, world.prior, spec, observed, decision
        self.nodes, self.wanted = {node.name: node for node in spec.nodes}, made_from(spec)
        self.listed = {name for loss in decision.effects.losses if loss.kind != "etcd" for name in loss.names}
        self.limits = {name: pool["max_unavailable"] for name, pool in self.prior.settings.get("pools", {}).items()}
        self.limits |= {name: pool.max_unavailable for name, pool in spec.pools.items()}
        #: A node that an earlier run left on its new machine counts from the start, if its `join` shows that.
        self.away = {
            name for name in world.out & self.nodes.keys() - decision.machines.fresh if self.prior.nodes[name].join
        }
        self.inherited_nodes = set(self.away)
        self.inherited = Counter(self.nodes[name].pool for name in self.away)
        #: The members whose etcd is stopped, and how many of each group's locks are held.
        self.stopped, self.locks = set(), Counter()

    def carry_out(self, moves=None, fails=None):
        """With `moves`, it is killed after so many."""
        world, clean = self.world, self.world.last_run_finished
        self.moves, self.fails, world.last_run_finished = moves, fails, False
        try:
            self._begin()
            self._interleave(*self._steps())
            going = [name for name in self.prior.nodes if name not in self.wanted]
            self._interleave({name: self._remove(name) for name in going}, dict.fromkeys(going, ()))
        except StoppedError as stop:
            world.require("progress", not (clean and stop.args), f"{stop} cannot leave")
            return
        self.prior.settings, world.last_run_finished = self.observed.settings, True
        done = {it.name: it.made_from for it in world.machines.values()}
        world.require("progress", done == self.wanted and len(world.machines) == len(done), f"it ends with {done}")
        members = {node.name for node in self.spec.etcd_members}
        world.require("progress", world.voters == members, f"it ends with the voters {world.voters}")

    def _interleave(self, steps, waits):
        """It starts steps eagerly, since overlaps are what breaks rules."""
        choose, running, done, waiting = self.world.random, [], set(), dict(waits)
        ready = []
        while waiting or ready or running:
            for step in [step for step, earlier in waiting.items() if done.issuperset(earlier)]:
                ready.append(step)
                del waiting[step]
            assert ready or running, f"a cycle among {waiting}"
            if ready and (not running or choose.random() < 0.8):
                running.append(step := ready.pop(choose.randrange(len(ready))))
            else:
                step = choose.choice(running)
            if next(steps[step], "done") == "done":
                running.remove(step)
                done.add(step)
            if self.moves is not None:
                self.moves -= 1
                if self.moves < 0:
                    raise StoppedError

    def _steps(self):
        """To the decision's order it adds what steps wait for through their inputs."""
        steps, waits = {}, {step: list(earlier) for step, earlier in self.decision.order.items()}
        for name in self.wanted:
            waits.setdefault((name, "machine"), [])
        for name, kind in list(waits):
            if (name, kind) == order.APPROVAL:
                steps[name, kind] = self._approve()
            elif kind == "machine":
                steps[name, kind], steps[name, "stage"] = self._machine(name), self._stage(name)
                waits[name, "stage"] = [(name, kind)]
            else:
                steps[name, kind] = self._reboot(name) if kind == "reboot" else self._activate(name, GROUPS[kind])
                waits[name, kind] += [(name, "stage"), *[BOOTSTRAP] * (kind == "etcd")]
        awaited = () if self.decision.bootstrap else self.spec.etcd_members
        steps[BOOTSTRAP], waits[BOOTSTRAP] = self._bootstrap(), [(node.name, "stage") for node in awaited]
        return steps, waits

    def _begin(self):
        prior, machines = self.prior, self.decision.machines
        prior.cluster_id, prior.chained = ID, self.decision.chained is not False
        prior.leftovers, prior.removed_hosts = self.decision.leftovers, machines.removed_hosts or prior.removed_hosts
        for key, what in machines.leftovers.items():
            gone = self.world.machines.pop(key)
            used = gone.contacted or key in {node.machine_id for node in prior.nodes.values()}
            self.world.require("unasked", not used, f"{gone.name} is taken for a leftover")
            self.world.require("listed", what in self.listed, f"the leftover {what} is not among the losses")
            self.world.seen["leftover"] += 1
        if cloud := machines.cloud:
            parts = plan._parts(self.spec, cloud.site, cloud.rules, cloud.desired_servers, cloud.resolved_servers)
            prior.cloud_ids |= {name: name for name, _ in parts}
            prior.cloud_settings = dict(cloud.immutable)

    def _bootstrap(self):
        yield
        if not self.decision.bootstrap:
            members = {node.name: self.prior.nodes[node.name] for node in self.spec.etcd_members}
            initial = {
                name: records.InitialMember(it.contact.address, it.facts.disk_id) for name, it in members.items()
            }
            self.prior.bootstrap = records.EtcdBootstrap(ID, initial, ID, guards.immutable_settings(self.spec))

    def _approve(self):
        yield
        self.prior.api_served = True

    def _machine(self, name):
        world, machines, state = self.world, self.decision.machines, self.prior.nodes.get(name)
        # Pulumi goes by the trigger, so a host that has its new id already is not handed over again.
        if name not in machines.fresh or (state and self.spec.ssh and state.machine_id == machines.ids[name]):
            return
        if state and state.machine_id:
            yield from self._delete(name)
            world.seen["replaced"] += 1
            yield
        key = machines.ids.get(name) or world.new_id()
        made = Machine(name, self.wanted[name])
        if cloud := machines.cloud:
            metadata = {CLUSTER_ID: ID, CLUSTER: self.spec.name, **cloud.resolved_servers[name].metadata()}
            flavor = next(it for it in states.CLOUD.flavors if it.id == cloud.resolved_servers[name].flavor_id)
            made.server = Server(key, name, metadata, cores=flavor.cores, ram=flavor.ram)
        if not self.spec.ssh:
            world.machines[key] = made
            if self.moves is not None and world.random.random() < 0.15:
                raise StoppedError  # It leaves a leftover.
            yield
        world.machines[key], state = made, self.prior.nodes.setdefault(name, NodeState())
        state.machine_id = key
        if cloud:
            state.server = ServerRecord.of({"id": key, "metadata": metadata, "availabilityZone": "a"})
            self.prior.cloud_ids[f"{name}/server"] = key
        elif self.spec.ssh:
            state.host = records.ExistingHost(ID, machines.targets[name])
        else:
            settings = local.settings(self.spec, self.nodes[name])
            state.local = records.LocalMachine(ID, self.spec.name, name, machines.addresses[name], *settings)

    def _delete(self, name):
        """The records of its steps stay, as Pulumi keeps those that wait for their replacement."""
        world, state = self.world, self.prior.nodes[name]
        asked = world.machines[state.machine_id].made_from != self.wanted.get(name)
        world.require("unasked", asked, f"{name} is deleted")
        world.require("listed", name in self.listed or name.endswith("-bastion"), f"{name} is not among the losses")
        if name in world.voters and self.prior.api_served:
            if not world.voters >= set(self.decision.instructions.etcd_members):
                raise StoppedError(name)  # As `leave` refuses.
            world.require("quorum", world.voters != {name}, f"{name} has the only copy of etcd")
        if state.leave:
            self._take_away(name, state.leave.role, etcd=True)
            yield
        world.voters.discard(name)
        self.stopped.discard(name)
        world.out.add(name)
        del world.machines[state.machine_id]
        self.prior.cloud_ids.pop(f"{name}/server", None)
        state.machine_id = state.local = state.host = state.server = None
        if not state.contact:
            del self.prior.nodes[name]

    def _remove(self, name):
        state, limits = self.prior.nodes[name], self.decision.instructions.removals.get(name)
        while limits and self.locks[limits.group] >= limits.at_once:
            yield
        self.locks[limits and limits.group] += 1
        if state.machine_id:
            yield from self._delete(name)
            self.world.seen["removed"] += 1
        self.locks[limits and limits.group] -= 1
        self.prior.nodes.pop(name, None)
        self.away.discard(name)
        self.world.out.discard(name)

    def _stage(self, name):
        state, address = self.prior.nodes[name], self.decision.machines.addresses.get(name, name)
        machine = self.world.machines[state.machine_id]
        machine.contacted = True
        states.contact(state, self.spec, self.nodes.get(name), states.target_of(name, address), self.world.new_id())
        yield
        state.staged = {kind: payload.text for kind, payload in self.observed.staged[name].items()}

    def _activate(self, name, group):
        world, node, state = self.world, self.nodes[name], self.prior.nodes[name]
        digests = states.digests(self.observed.staged[name], group, self.decision.rounds.get(name, {}).get(group, 0))
        restarts = name not in world.out and state.active.get(group, digests) != digests
        states.leave(state, self.spec, node)
        if restarts:
            self._take_away(name, node.role, etcd=group == "etcd")
            world.seen["restarted"] += 1
        yield
        if (name, group) == self.fails:
            raise StoppedError
        states.activate(state, self.spec, node, group, digests, self.decision.leaving.get(name, ()))
        if group == "etcd":
            world.voters.add(name)
        if restarts or group == payloads.groups_of(node)[-1]:
            self._bring_back(name)
        elif name in self.inherited_nodes:
            self.away.discard(name)  # Its other groups come with their layers.

    def _reboot(self, name):
        node, state = self.nodes[name], self.prior.nodes[name]
        if name in self.decision.instructions.reboots:
            self._take_away(name, node.role, etcd=True)
            self.world.seen["rebooted"] += 1
            yield
            self._bring_back(name)
        state.reboot = records.Reboot(ID, state.contact.target, self.spec.pools[node.pool].reboot, None, [])

    def _take_away(self, name, role, etcd):
        world = self.world
        if not self.prior.api_served:  # Nothing is in service yet.
            return
        if etcd and name in world.voters:
            self.stopped.add(name)
            # Of one or two members, any stop is an outage. Even then, only one may stop.
            spare = max((len(world.voters) - 1) // 2, 1)
            missing = self.stopped | (self.away - world.voters) & {node.name for node in self.spec.etcd_members}
            world.require("quorum", len(missing) <= spare, f"{missing} are missing from {world.voters}")
        if name in world.out or not (role == "etcd" or self.prior.nodes[name].active):
            return
        self.away.add(name)
        pool = _pool_of(name)
        limit = max(self.limits.get(pool, 1) if role == "worker" else 1, self.inherited[pool])
        together = {each for each in self.away if _pool_of(each) == pool}
        world.require("max_unavailable", len(together) <= limit, f"{together} are away, and {limit} may be")
        world.seen["overlap"] += len(together) > 1

    def _bring_back(self, name):
        for each in (self.away, self.stopped, self.world.out):
            each.discard(name)


def _pool_of(name):
    return name.split("-")[1]
