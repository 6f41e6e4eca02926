"""What every cloud resource of one cluster is made with: the provider, the owner tag, and the sweeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_openstack as openstack

from kubewright.base.tags import owner_tag
from kubewright.components.machine import Context
from kubewright.components.step import After, local_step
from kubewright.steps import cloud
from kubewright.steps.registry import Step


class Project:
    def __init__(self, ctx: Context, parent: pulumi.Resource) -> None:
        assert ctx.spec.openstack and ctx.decision.machines.cloud
        self.ctx, self.plan, self.parent, self.settings = ctx, ctx.decision.machines.cloud, parent, ctx.spec.openstack
        #: The description of everything.
        self.tag = ctx.cluster_id.apply(owner_tag)
        entry, region, self.id = self.plan.place
        #: The arguments of every step that asks the cloud.
        self.arguments: dict[str, pulumi.Input[Any]] = {"cluster_id": ctx.cluster_id, "name": ctx.spec.name}
        self.arguments |= {"cloud": entry, "region": region, "project": self.id}
        # No credentials: the provider reads them where the checks did, and they stay out of the state. The project and
        # the region are stored, for a refresh and a destroy. A change to a provider's settings replaces nothing.
        self._provider = openstack.Provider(
            ctx.name("openstack"),
            cloud=self.settings.cloud,
            region=region,
            tenant_id=self.id,
            endpoint_type=None if self.plan.interface == "public" else self.plan.interface,
            max_retries=8,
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

    def tagged(self, name: str) -> pulumi.Output[str]:
        """The name of a thing that has no description."""
        return pulumi.Output.concat(name, " ", self.tag)

    def sweep(self, scope: str, after: After, **more: pulumi.Input[Any]) -> pulumi.Resource:
        """Does nothing until it is deleted.

        It is made after the things that a leftover would block, and before those that may become leftovers.
        So it exists on a half-built stack, and a destroy runs it between the two.
        """
        triggers = [more["load_balancer"]] if "load_balancer" in more else None
        return self.on_destroy(f"sweep/{scope}", cloud.sweep, after, {"scope": scope, **more}, triggers)

    def on_destroy(
        self,
        name: str,
        step: Step,
        after: After,
        more: Mapping[str, pulumi.Input[Any]],
        triggers: Sequence[pulumi.Input[str]] | None = None,
    ) -> pulumi.Resource:
        """A step that runs when it is deleted, which is before anything of `after` is."""
        return local_step(
            self.ctx.name(name),
            # Only one of these steps asks Cinder.
            {**self.arguments, "unused": [each for each in self.plan.unused if each == "load-balancer"], **more},
            pulumi.ResourceOptions(parent=self.parent, depends_on=after, delete_before_replace=True),
            on_delete=step,
            warns=True,
            triggers=triggers,
        )
