"""What every cloud resource of one cluster is made with: the provider, the cluster's mark, and the sweeps."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi
import pulumi_openstack as openstack

from kubewright.backends.openstack import owned
from kubewright.backends.openstack.connection import cloud_name
from kubewright.backends.openstack.marks import Marks
from kubewright.base.errors import Failure
from kubewright.components import leftovers
from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.lifecycle.openstack.plan import Plan

After = pulumi.Input[Sequence[pulumi.Resource]]


class Project:
    def __init__(self, ctx: Context, plan: Plan, parent: pulumi.Resource) -> None:
        assert ctx.spec.openstack
        self.ctx, self.plan, self.parent, self.settings = ctx, plan, parent, ctx.spec.openstack
        #: The description of everything.
        self.mark = ctx.cluster_id.apply(owned.mark)
        region = plan.lasting.get("openstack.region")
        self.marks = Marks(self.settings.cloud, region)
        #: The arguments of every step that asks the cloud.
        self.arguments: dict[str, pulumi.Input[Any]] = {
            "cloud": cloud_name(self.settings.cloud),
            "region": region,
            "project": plan.project,
            "name": ctx.spec.name,
            "owner": ctx.cluster_id,
        }
        #: Known once every guard has passed. Pulumi makes what was declared before a refusal, unless it waits for this.
        self.guarded: pulumi.Output[Any] = pulumi.Output.from_input(ctx.turn("cloud"))
        # No credentials: the provider reads them where the checks did, and they stay out of the state. The project and
        # the region are stored, for a refresh and a destroy. A change to a provider's settings replaces nothing.
        self._provider = openstack.Provider(
            ctx.name("openstack"),
            cloud=self.settings.cloud,
            region=region,
            tenant_id=plan.project,
            max_retries=3,
            opts=pulumi.ResourceOptions(parent=parent),
        )

    def options(self, frozen: Sequence[str], *after: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        """Nothing is ever there twice, so the state has the id of all that a finished run made."""
        settings: dict[str, Any] = {"depends_on": list(after), "ignore_changes": list(frozen), **more}
        return pulumi.ResourceOptions(
            parent=self.parent, provider=self._provider, delete_before_replace=True, **settings
        )

    def named(self, part: str) -> str:
        return f"{self.ctx.spec.name}-{part}"

    def marked(self, name: str) -> pulumi.Output[str]:
        """The name of a thing that has no description."""
        return pulumi.Output.concat(name, " ", self.mark)

    def once_marked(
        self, mark: Callable[[str], None], resource: pulumi.CustomResource, value: pulumi.Output[str]
    ) -> pulumi.Output[str]:
        """`value`, which nothing can use until the cloud says that the resource is in use."""

        async def marked(both: list[str]) -> str:
            if both[0] and both[0] not in self.plan.marked:
                try:
                    await asyncio.to_thread(mark, both[0])
                except Failure as failure:
                    raise pulumi.RunError(f"{failure}; run `pulumi up` again") from None
            return both[1]

        return value if pulumi.runtime.is_dry_run() else pulumi.Output.all(resource.id, value).apply(marked)

    def delete_leftovers(self) -> After:
        """Returns what all else waits for."""
        listed = {thing.id: str(thing) for thing in self.plan.leftovers}
        return leftovers.delete(self.ctx, "leftovers", self.arguments, listed, self.parent)

    def sweep(self, scope: str, after: After, **more: pulumi.Input[Any]) -> pulumi.Resource:
        """Does nothing until it is deleted.

        It is made after the things that a leftover would block, and before those that may become leftovers.
        So it exists on a half-built stack, and a destroy runs it between the two.
        """
        triggers = [more["load_balancer"]] if "load_balancer" in more else None
        return self.on_destroy(f"sweep/{scope}", "sweep", after, {"scope": scope, **more}, triggers)

    def on_destroy(
        self,
        name: str,
        step: str,
        after: After,
        more: Mapping[str, pulumi.Input[Any]],
        triggers: Sequence[pulumi.Input[str]] | None = None,
    ) -> pulumi.Resource:
        """A step that runs when it is deleted, which is before anything of `after` is."""
        return local_step(
            self.ctx.name(name),
            {**self.arguments, **more},
            pulumi.ResourceOptions(parent=self.parent, depends_on=after, delete_before_replace=True),
            on_delete=step,
            warns=True,
            triggers=triggers,
        )
