"""Steps that an earlier release recorded with a private key in clear."""

from collections.abc import Mapping
from typing import Any

import pulumi

from kubewright.base import private_keys
from kubewright.state.memory import Memory


def hide_old_keys(memory: Memory, prefix: str) -> pulumi.ResourceTransformation:
    """The run that takes such a key out of the state would print it, as the old side of its diff."""

    def transform(made: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        recorded = memory.outputs(made.name.removeprefix(prefix)) or {}
        has_key = private_keys.in_step(recorded)
        if not has_key and recorded.get("update") != _as_without_update(recorded):
            return None
        # With every difference hidden, Pulumi prints all the old inputs. So one more differs, and then stays so.
        inputs = {**made.props, "update": _as_without_update(made.props)}
        hidden = pulumi.ResourceOptions(hide_diffs=["environment", "stdin"] if has_key else None)
        return pulumi.ResourceTransformationResult(inputs, made.opts.merge(hidden))

    return transform


def _as_without_update(inputs: Mapping[str, Any]) -> Any:
    """A Command with no `update` runs its `create` again, or nothing."""
    return inputs.get("create") or ": nothing to run"
