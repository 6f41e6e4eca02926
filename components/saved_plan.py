"""Gives a plan that is being saved each cluster's digest, and holds the `up` that applies it to that."""

import json
import os
from collections.abc import Mapping

import pulumi

from kubewright.base.errors import Failure
from kubewright.components.settings import Settings
from kubewright.lifecycle import binding, message
from kubewright.lifecycle.decide import decided
from kubewright.lifecycle.decision import Decision, Observed
from kubewright.state.engine import stack_name
from kubewright.state.prior import PriorState
from kubewright.steps import observe


def _planned(name: str) -> str | None:
    """The digest that a saved plan has for this cluster, in a run that is held to one."""
    planned = os.environ.get(binding.PLANNED)
    return str(json.loads(planned).get(name, "")) if planned and not is_planning() else None


def is_planning() -> bool:
    return pulumi.runtime.is_dry_run() and bool(os.environ.get(message.PLANNING))


def as_planned(name: str, given: Settings, prior: PriorState) -> bool:
    """If a saved plan did not know some values, it decides once without them, and holds that to the plan."""
    if not (unknown := binding.unknown_in(_planned(name) or "")):
        return False
    spec = given.load(unknown, prior, read_files=False)
    # The decision that counts checks the routers.
    observed = observe.observe(spec, prior, stack_name(), given.cluster).without_routers()
    hold_to(name, prior, observed, decided(spec, prior, observed), unknown)
    return True


def hold_to(name: str, prior: PriorState, observed: Observed, decision: Decision, unknown: Mapping[int, bool]) -> None:
    if (planned := _planned(name)) is None and not is_planning():
        return
    found = binding.with_unknown(binding.digest(prior, observed, decision), unknown)
    if planned is None:
        pulumi.log.info(f"{binding.PREFIX} {found} {name}")
    elif planned != found:
        raise Failure(f"The cluster's settings, state or cloud have changed since the plan. {binding.OUTDATED}")
