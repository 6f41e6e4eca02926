"""The resources that give an update its serial, in the state and then on the controllers and etcd members."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import pulumi

from kubewright.components.machine import Context
from kubewright.components.step import local_step
from kubewright.lifecycle import updates
from kubewright.remote.last_update import sealing_key
from kubewright.render.pool_stacks import shared_images
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.engine import stack_name
from kubewright.state.pool_stacks import Applied
from kubewright.steps import node_pool, update

Targets = Sequence[pulumi.Input[Mapping[str, Any]]]


def claim(ctx: Context, targets: Targets, after: Sequence[pulumi.Resource], parent: pulumi.Resource) -> pulumi.Resource:
    """`targets` are of those that exist. Whatever changes a node waits for the step that this returns."""
    decision = ctx.decision
    begin = local_step(
        ctx.name("update", "begin"), decision.update, pulumi.ResourceOptions(parent=parent, depends_on=[ctx.first])
    )
    opts = pulumi.ResourceOptions(
        parent=parent, depends_on=[begin, *after], ignore_changes=None if decision.begins_update else ["*"]
    )
    if ctx.cluster:
        return local_step(ctx.name("update", "claim"), _of_pool(ctx), opts, run=node_pool.claim, lean=True)
    needs_an_answer = bool(ctx.prior.api_served and decision.bootstrap)
    arguments = {**_arguments(ctx, targets), **_settings(ctx.spec), "needs_an_answer": needs_an_answer}
    return local_step(ctx.name("update", "claim"), arguments, opts, run=update.claim if targets else None, lean=True)


def end(ctx: Context, targets: Targets, digests: Mapping[str, str], opts: pulumi.ResourceOptions) -> pulumi.Resource:
    arguments = {
        **_arguments(ctx, targets),
        "stack": stack_name(),
        "digests": pulumi.Output.unsecret(ctx.secret.apply(lambda secret: updates.salted(secret, digests))),
        "unreachable": list(ctx.decision.unreachable),
        "pool_stacks": list(ctx.spec.pool_stacks),
        "adopting": bool(ctx.spec.adopt),
    }
    name = ctx.name("update", "end")
    if ctx.cluster:
        pool, secrets = ctx.cluster.published.pool, {"kubeconfig": ctx.cluster.kubeconfig}
        arguments |= {
            "cluster": ctx.spec.cluster_name,
            "pool": pool,
            "drain_seconds": ctx.spec.pools[pool].drain_seconds,
        }
        return local_step(name, arguments, opts, on_delete=node_pool.check_and_drain, lean=True, secrets=secrets)
    return local_step(name, arguments, opts, on_delete=update.check, lean=True, secrets=ctx.logins.stored)


def confirm(ctx: Context, targets: Targets, of: pulumi.Input[str], opts: pulumi.ResourceOptions) -> pulumi.Resource:
    """Call it last, so that its copy of the state is whole."""
    name, opts = ctx.name("update", "confirm"), opts.merge(pulumi.ResourceOptions(protect=ctx.spec.protect or None))
    if ctx.cluster:
        published = ctx.cluster.published
        applied = Applied(published.rotation, published.api_servers, shared_images(ctx.spec))
        arguments = {**_of_pool(ctx), "applied": None if ctx.decision.unreachable else msgspec.to_builtins(applied)}
        return local_step(name, arguments, opts, run=node_pool.confirm, lean=True)
    return local_step(
        name,
        {**_arguments(ctx, targets), **_settings(ctx.spec), "stack": stack_name(), "of": of},
        opts,
        run=update.confirm,
        warns=True,
        lean=True,
        secrets={"sealing_key": ctx.secret.apply(sealing_key)},
    )


def _serial(ctx: Context) -> dict[str, Any]:
    own = ctx.decision.update
    return {"cluster_id": ctx.cluster_id, "name": ctx.spec.name, "serial": own.serial, "run": own.run}


def _arguments(ctx: Context, targets: Targets) -> dict[str, Any]:
    return {**_serial(ctx), "targets": targets}


def _of_pool(ctx: Context) -> dict[str, Any]:
    """A pool's stack has no controller, and records its updates in the cluster's API."""
    return {**_serial(ctx), "pool": min(ctx.spec.pools), "version": ctx.spec.kubernetes.version}


def _settings(spec: Spec) -> dict[str, Any]:
    return {"version": spec.kubernetes.version, "rotation": rotation.positions(spec)}
