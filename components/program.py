"""What the clusters of one run of a program share."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi

from kubewright.base.errors import Failure
from kubewright.lifecycle import collisions
from kubewright.lifecycle.decision import Machines
from kubewright.spec.model import Spec
from kubewright.state import engine
from kubewright.state.prior import PriorState


class Program:
    def __init__(self) -> None:
        #: Read once, before any cluster's steps begin to rewrite it.
        self.resources = engine.resources()
        self._names: list[collisions.Named] = []
        self._claims: list[collisions.Claims] = []
        self._exported: dict[str, Mapping[str, Any]] = {}
        #: Of all clusters, by node.
        self.unreachable: dict[str, str] = {}

    def claim_name(self, resource: str, spec: Spec, prior: PriorState) -> None:
        named = collisions.Named(resource, spec.name, exists=prior.name == spec.name)
        _refuse(problem for other in self._names for problem in collisions.of_names(named, other))
        self._names.append(named)

    def claim(self, resource: str, spec: Spec, machines: Machines, prior: PriorState) -> None:
        claims = collisions.Claims.of(resource, spec, machines, prior)
        _refuse(problem for other in self._claims for problem in collisions.between(claims, other))
        self._claims.append(claims)

    def export(self, resource: str, outputs: Mapping[str, Any]) -> None:
        """The second cluster takes the bare names from the first, so that nobody gets the wrong one's kubeconfig."""
        self._exported[resource] = outputs
        several, stack = len(self._exported) > 1, vars(pulumi.runtime.get_root_resource())["outputs"]
        for cluster, each in self._exported.items():
            for name, value in each.items():
                if several and stack.get(name) is value:
                    del stack[name]
                pulumi.export(f"{cluster}_{name}" if several else name, value)


_RUNS: weakref.WeakKeyDictionary[object, Program] = weakref.WeakKeyDictionary()


def _refuse(problems: Iterable[str]) -> None:
    if text := "\n".join(problems):
        raise Failure(text)


def current() -> Program:
    """The Automation API runs many programs in one process, each with a connection of its own to the engine."""
    if (monitor := pulumi.runtime.settings.get_monitor()) not in _RUNS:
        _RUNS[monitor] = Program()
    return _RUNS[monitor]
