"""Registers the resources that a run does not target in the order of the dependencies that the state has for them.

The engine passes over such a resource's old dependencies as soon as it meets the resource. If the program registers one
of them afterwards, the run fails with "Duplicate resource URN". Some of a cluster's dependencies last for one run only.
"""

import copy
from collections.abc import Mapping, Sequence

import pulumi

from kubewright.components.rollout import RolloutDependencies


def transformation(
    dependencies: Mapping[str, Sequence[str]], first: str, rollout: RolloutDependencies
) -> pulumi.ResourceTransformation:
    """All by name. It applies to what is declared after `first`, whose new dependencies the engine ignores anyway."""
    declared: dict[str, pulumi.Resource] = {}

    def earlier(name: str) -> list[pulumi.Resource]:
        found, waiting = set(), [*dependencies.get(name, ())]
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += () if each in declared else dependencies.get(each, ())
        return [declared[each] for each in found if each in declared]

    def transform(made: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if not isinstance(made.resource, pulumi.CustomResource):
            return None
        applies, declared[made.name] = first in declared, made.resource
        if not applies:
            return None
        opts = copy.copy(made.opts)
        opts.depends_on = rollout.once_declared(lambda: earlier(made.name))
        return pulumi.ResourceTransformationResult(made.props, opts)

    return transform
