"""A cluster's end: when it expires, and what keeps it from coming by accident."""

from collections.abc import Sequence

import pulumi

from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.spec import values
from kubewright.spec.model import Spec
from kubewright.steps import lifetime


def expiry(name: str, spec: Spec, opts: pulumi.ResourceOptions) -> pulumi.Resource:
    """Also without a `ttl`: a record that is merely dropped would outlive a failed `up`, and `reap` would act on it."""
    seconds = values.seconds(spec.ttl) if spec.ttl else None
    return local_step(name, {"ttl_seconds": seconds}, opts, run=lifetime.run if seconds else None)


class Protection:
    """A destroy that skips its preview deletes at once all that nothing depends on. So this depends on everything."""

    def __init__(self) -> None:
        self.declared: list[pulumi.Resource] = []

    def watch(self, made: pulumi.ResourceTransformationArgs) -> None:
        if isinstance(made.resource, pulumi.CustomResource):
            self.declared.append(made.resource)

    def make(self, ctx: Context, after: Sequence[pulumi.Resource], opts: pulumi.ResourceOptions) -> pulumi.Resource:
        """Call it after all that it is to protect. The resource is always there, to be unprotected."""
        protect = ctx.spec.protect
        guarded = pulumi.ResourceOptions(depends_on=list(self.declared if protect else after), protect=protect or None)
        return local_step(ctx.name("protection"), {"protect": protect}, opts.merge(guarded))
