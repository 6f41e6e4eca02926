"""What every cloud resource of one cluster is made with: the provider, the cluster's mark, and the sweeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_openstack as openstack

from kubewright.cloud import owned
from kubewright.cloud.connection import cloud_name
from kubewright.cloud.plan import Plan
from kubewright.components.machine import Context
from kubewright.components.step import local_step


class Project:
    def __init__(self, ctx: Context, plan: Plan, parent: pulumi.Resource) -> None:
        assert ctx.spec.openstack
        self.ctx, self.plan, self.parent, self.settings = ctx, plan, parent, ctx.spec.openstack
        #: The description of everything.
        self.mark = ctx.cluster_id.apply(owned.mark)
        # No credentials: the provider reads them where the checks did, and they stay out of the state.
        self._provider = openstack.Provider(
            ctx.name("openstack"),
            cloud=self.settings.cloud,
            region=self.settings.region,
            max_retries=3,
            opts=pulumi.ResourceOptions(parent=parent),
        )

    def options(self, *after: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        """Nothing is ever there twice, so whatever has the mark and is not in the state is a leftover."""
        settings: dict[str, Any] = {"depends_on": list(after), **more}
        return pulumi.ResourceOptions(
            parent=self.parent, provider=self._provider, delete_before_replace=True, **settings
        )

    def named(self, part: str) -> str:
        return f"{self.ctx.spec.name}-{part}"

    def marked(self, name: str) -> pulumi.Output[str]:
        """The name of a thing that has no description."""
        return pulumi.Output.concat(name, " ", self.mark)

    def sweep(self, scope: str, after: Sequence[pulumi.Resource], **more: pulumi.Input[Any]) -> pulumi.Resource:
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
        after: Sequence[pulumi.Resource],
        more: Mapping[str, pulumi.Input[Any]],
        triggers: Sequence[pulumi.Input[str]] | None = None,
    ) -> pulumi.Resource:
        """A step that runs when it is deleted, which is before anything of `after` is."""
        arguments = {
            "cloud": cloud_name(self.settings.cloud),
            "region": self.plan.lasting.get("openstack.region"),
            "project": self.plan.project,
            "name": self.ctx.spec.name,
            "owner": self.ctx.cluster_id,
            **more,
        }
        return local_step(
            self.ctx.name(name),
            arguments,
            pulumi.ResourceOptions(parent=self.parent, depends_on=after, delete_before_replace=True),
            on_delete=step,
            warns=True,
            triggers=triggers,
        )
