"""Leaves the nodes that do not answer as they are, and fails the run once all else is done."""

from collections.abc import Collection, Mapping

import pulumi
import pulumi.runtime.stack

#: The reports that are shown in full.
SHOWN = 5


def transformation(nodes: Collection[str], prefix: str) -> pulumi.ResourceTransformation:
    """Their steps keep the inputs that the state has, so the next run finds the same change to make."""

    def transform(made: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        node, _, kind = made.name.removeprefix(prefix).partition("/")
        if node not in nodes or kind == "leave" or not made.type_.startswith("command:"):
            return None
        opts = made.opts.merge(pulumi.ResourceOptions(ignore_changes=["*"]))
        return pulumi.ResourceTransformationResult(made.props, opts)

    return transform


def fail_at_the_end(own: Mapping[str, str], reports: dict[str, str]) -> None:
    """An error of a step or of the program would keep Pulumi from its deletes, unless it comes after them.

    `reports` collects those of all the program's clusters, for one error.
    """
    is_set_up = bool(reports)
    reports.update(own)
    if is_set_up:
        return
    sdk = vars(pulumi.runtime.stack)
    engine_is_done = sdk["_wait_for_shutdown"]

    async def fail() -> None:
        sdk["_wait_for_shutdown"] = engine_is_done
        await engine_is_done()
        last_line = (
            f"{', '.join(reports)}: left as before. All else is done, and the next `pulumi up` after "
            f"{'its' if len(reports) == 1 else 'their'} return makes the change there."
        )
        raise pulumi.RunError("\n".join([*list(reports.values())[:SHOWN], last_line]))

    sdk["_wait_for_shutdown"] = fail
