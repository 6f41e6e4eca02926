"""A pass: observe, plan, and carry out the most urgent order, until none is left."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from kubewright.base import masking
from kubewright.base.errors import Failure
from kubewright.lifecycle.reconciler import attempts, healing, next_orders
from kubewright.lifecycle.reconciler.seen import Health, Needs, Plan
from kubewright.live.reconciler.metrics import Metrics
from kubewright.live.reconciler.runs import Busy, Edited, NotTried, Runs
from kubewright.live.stack import LiveCluster
from kubewright.remote import reconciler as in_cluster
from kubewright.state.reconciler import Order, Request, Status
from kubewright.state.records import Update
from kubewright.steps import health as observing

#: Between two looks at what upkeep is needed, each of which logs in to every node.
NEEDS_SECONDS = 900


@dataclasses.dataclass(frozen=True)
class Look:
    cluster: LiveCluster
    health: Health
    plan: Plan

    def request(self, order: Order | None) -> Request:
        prior = self.cluster.prior
        others = tuple(name for name in self.health.unhealthy if not order or name != order.node)
        return Request(self.cluster.id, self.cluster.stack or "", prior.update, prior.orders, order, others)


class Reconciler:
    def __init__(self, stack: str, component: str | None, log: Callable[[str], None]) -> None:
        self._stack, self._component, self._log = stack, component, log
        self.metrics = Metrics()
        #: Once it is set, no further action begins.
        self.stopping = threading.Event()
        self._status: Status | None = None
        self._needs: tuple[float, Needs] | None = None
        #: The update whose settings this folder is known to have.
        self._checked: Update | None = None
        self._said: list[str] = []

    def dry_run(self) -> Plan:
        look = self._look()
        self._check(look)
        for order in look.plan.orders[:1]:
            self._runs(look).check(look.request(order))
        return look.plan

    def run_pass(self) -> Plan:
        """Returns what is left. Raises what keeps it from working at all."""
        done: set[str] = set()
        while True:
            look = self._look()
            try:
                # What is due again at once has not helped, and waits for the next pass.
                order = next((each for each in look.plan.orders if each.key not in done), None)
                self._check(look, anew=bool(order))
                if order and not self.stopping.is_set():
                    done.add(order.key)
                    self._act(look, order)
                    continue
                self._runs(look).release_own_lock(look.request(None))
            except Busy as busy:
                self._needs = None
                look.plan.held.append(busy.summary)
            self._report(look)
            return look.plan

    def _look(self) -> Look:
        cluster = LiveCluster(self._stack, self._component)
        health = observing.observe(cluster)
        tied = {name: cluster.state.dependents(cluster.component, name) for name in health.unhealthy}
        nodes = {name: dataclasses.replace(it, dependents=tied.get(name, ())) for name, it in health.nodes.items()}
        health = dataclasses.replace(health, nodes=nodes)
        with contextlib.suppress(Failure), cluster.api() as api:
            stored = in_cluster.read_status(api, cluster.prior.own_pool)
            # This process knows more if the API was away when it last wrote.
            self._status = self._status if self._status and self._status.last_run >= stored.last_run else stored
        # With no memory and no API, a wait would begin anew at each run from cron.
        known = self._status or Status(unhealthy_since=dict.fromkeys(health.unhealthy, 0))
        self._status = status = attempts.observed(known, health, any(healing.of_an_outage(cluster.prior, health)))
        if health.api_answers and not (self._needs and health.now < self._needs[0] + NEEDS_SECONDS):
            self._needs = health.now, observing.needs(cluster)
        needs = self._needs[1] if self._needs else Needs()
        needs = Needs([name for name in needs.reboots if name in health.nodes], needs.databases)
        plan = next_orders.plan(cluster.prior, health, needs, status)
        self.metrics.observed(cluster.prior, health, status, plan)
        return Look(cluster, health, plan)

    def _check(self, look: Look, anew: bool = False) -> None:
        """Also with nothing to do, so that a stale checkout shows before a node dies."""
        prior = look.cluster.prior
        if anew or (self._checked != prior.update and prior.update_finished):
            self._checked = None
            self._runs(look).check(look.request(None))
            self._checked = prior.update

    def _act(self, look: Look, order: Order) -> None:
        assert self._status
        runs, began, failure = self._runs(look), time.monotonic(), None
        self._tell(look, order, "Started", f"{order.key}: started, as {order.reason}")
        self._save(look)
        try:
            runs.carry_out(look.request(order))
        except (Busy, Edited, NotTried) as reason:
            self._checked = None
            self._tell(look, order, "Skipped", f"{order.key}: skipped: {reason.summary}")
            raise
        except Failure as found:
            failure = Failure(masking.mask(str(found), [*look.cluster.secrets]))
        self._status = attempts.made(self._status, order, time.time(), failure.summary if failure else None)
        if order.action in ("reboot", "defrag", "restart", "replace"):
            self._needs = None
        self.metrics.acted(order, succeeded=not failure)
        if failure:
            self._tell(look, order, "Failed", f"{order.key}: failed: {failure}")
        else:
            self._tell(look, order, "Succeeded", f"{order.key}: succeeded in {time.monotonic() - began:.0f} s")
        self._save(look)

    def _report(self, look: Look) -> None:
        assert self._status
        plan, before = look.plan, self._status.held
        for line in (line for line in (*plan.held, *plan.waiting) if line not in self._said):
            self._log(line)
        self._said = [*plan.held, *plan.waiting]
        with contextlib.suppress(Failure), look.cluster.api() as api:
            for line in (line for line in plan.held if line not in before):
                node = line.partition(" ")[0]
                in_cluster.record_event(api, node if node in look.health.nodes else "", "Held", line, warning=True)
        self._status = replace(self._status, held=tuple(plan.held))
        self._save(look)

    def _tell(self, look: Look, order: Order, stage: str, line: str) -> None:
        self._log(line)
        with contextlib.suppress(Failure), look.cluster.api(order.node) as api:
            in_cluster.record_event(
                api, order.node, in_cluster.reason_of(order, stage), line.partition("\n")[0], stage == "Failed"
            )

    def _save(self, look: Look) -> None:
        """A cluster that takes no writes must be healed all the same."""
        assert self._status
        with contextlib.suppress(Failure), look.cluster.api() as api:
            in_cluster.write_status(api, look.cluster.prior.own_pool, self._status)

    def _runs(self, look: Look) -> Runs:
        return Runs(self._stack, look.cluster.component, look.cluster.state)
