"""Gives Pulumi what `state.migrations` found, and steps' arguments in the form that the state has them in."""

from typing import Any, cast

import pulumi

from kubewright.state import arguments
from kubewright.state.prior import PriorState, without_update
from kubewright.state.records import ARGUMENTS


def transformation(prior: PriorState, prefix: str) -> pulumi.ResourceTransformation:
    def transform(made: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        name, inputs = made.name.removeprefix(prefix), made.props
        has_key, alias = name in prior.keys_in_clear, prior.aliases.get(name)
        if not made.type_.startswith("command:"):
            return None
        if made.name.startswith(prefix) and arguments.BY_LINE.fullmatch(name):
            # Another form of the same arguments would run the step again.
            stored, given = prior.on_one_line.get(name), cast(Any, inputs)["environment"][ARGUMENTS]
            text = given.apply(lambda new: new if new == stored else arguments.by_line(new))
            inputs = {**inputs, "environment": {ARGUMENTS: text}}
        elif not (has_key or alias or name in prior.explicit_updates):
            return None
        # The run that takes a key out of the state would print it, as the old side of its diff. With every difference
        # hidden, Pulumi prints all the old inputs. So one more differs, and then stays so.
        if has_key or name in prior.explicit_updates:
            inputs = {**inputs, "update": without_update(inputs)}
        hidden = ["environment", "stdin"] if has_key else None
        opts = made.opts.merge(pulumi.ResourceOptions(hide_diffs=hidden, aliases=[alias] if alias else None))
        return pulumi.ResourceTransformationResult(inputs, opts)

    return transform
