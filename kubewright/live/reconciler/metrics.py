"""The reconciler's Prometheus metrics. docs/reconcile.md lists them."""

import datetime
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge

from kubewright.lifecycle.reconciler.seen import Health, Plan
from kubewright.state.prior import PriorState
from kubewright.state.reconciler import Action, Order, Status


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"kubewright_{name}", about, labels, registry=self.registry)

        self._last_pass = gauge("reconcile_last_pass_timestamp_seconds", "When the last pass ended.")
        self._refused = gauge(
            "reconcile_refused", "1 if the last pass could not work, as with an edit that is not applied."
        )
        self._held = gauge("reconcile_held", "How many things need doing, and are not done.")
        self._api = gauge("api_up", "1 if the API answered.")
        self._unhealthy = gauge("unhealthy_nodes", "The nodes that are unhealthy.", "pool")
        self._expiry = gauge("certificate_expiry_timestamp_seconds", "When the first certificate of the state ends.")
        self._tested = gauge(
            "backup_tested_timestamp_seconds", "When a backup was last restored, or 0 if the test fails."
        )
        self._actions = Counter(
            "kubewright_reconcile_actions", "The actions that have ended.", ("action", "result"), registry=self.registry
        )
        for action in get_args(Action):  # Or `increase` would miss the first.
            for result in ("succeeded", "failed"):
                self._actions.labels(action, result)

    def observed(self, prior: PriorState, health: Health, status: Status, plan: Plan) -> None:
        self._held.set(len(plan.held))
        self._api.set(health.api_answers)
        self._unhealthy.clear()
        for name, node in health.nodes.items():
            self._unhealthy.labels(prior.nodes[name].pool).inc(bool(node.fault))
        ends = (each.get("validityEndTime") for each in prior.tls.values())
        self._expiry.set(
            min((datetime.datetime.fromisoformat(end).timestamp() for end in ends if end), default=float("inf"))
        )
        test = status.attempts.get("test-backup")
        self._tested.set((test.ended if test and not test.failures else 0) if prior.etcd_members else float("inf"))

    def acted(self, order: Order, succeeded: bool) -> None:
        self._actions.labels(order.action, "succeeded" if succeeded else "failed").inc()

    def passed(self, refused: bool) -> None:
        self._refused.set(refused)
        self._last_pass.set_to_current_time()
