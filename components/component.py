"""What a `Cluster` and a `NodePool` do alike: read, observe, decide, and begin and end their graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pulumi
import pulumi_tls as tls

from kubewright.artifacts import origin
from kubewright.base.errors import Failure
from kubewright.base.placeholders import UNKNOWN
from kubewright.components import (
    lifetime,
    migration,
    overhead,
    program,
    removals,
    saved_plan,
    unreachable,
    untargeted,
    update,
)
from kubewright.components.args import ClusterArgs
from kubewright.components.gather import detached, gather
from kubewright.components.hosts import Hosts
from kubewright.components.keys import Keys
from kubewright.components.local import LocalMachines
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.rollout import RolloutDependencies
from kubewright.components.settings import Settings
from kubewright.components.ssh import ExistingHosts
from kubewright.components.staging import Payloads
from kubewright.components.step import local_step
from kubewright.components.timing import Timing
from kubewright.components.workspace import WorkspaceFiles
from kubewright.lifecycle import message, pool_stacks
from kubewright.lifecycle import unknown as unknown_values
from kubewright.lifecycle.addons import MANIFESTS
from kubewright.lifecycle.decide import decide, decided
from kubewright.lifecycle.decision import Decision, Observed, Refusal
from kubewright.lifecycle.reconciler import requests
from kubewright.remote import direct
from kubewright.render.addons import own
from kubewright.spec.model import Spec
from kubewright.state.engine import stack_name
from kubewright.state.migrations import RELEASE_GUARD
from kubewright.state.prior import NODE_POOL, AddonState, PriorState, cluster_id_of, read
from kubewright.state.records import FORMAT, Lifecycle
from kubewright.steps import login, observe, observe_nodes, observe_pools, reconciler_request, release_check


class Component(pulumi.ComponentResource):
    _TYPE: ClassVar[str]
    #: Set by `_declare`.
    _stack_outputs: Mapping[str, pulumi.Output[Any]]

    def _build(
        self, name: str, spec: ClusterArgs | Path | str | None, opts: pulumi.ResourceOptions | None, keys: ClusterArgs
    ) -> None:
        overhead.trim()
        preview = pulumi.runtime.is_dry_run()
        try:
            if spec is not None and (beside := [key for key, value in keys.items() if value is not None]):
                raise Failure(
                    f"{', '.join(beside)}: cannot be given beside a file or a dict; put all the settings in one"
                    " place, or name the file in `extends=`"
                )
            self._program = program.current()
            prior = read(self._program.resources, name)
            given = Settings(name, keys if spec is None else spec, opts, spec is None, self._TYPE == NODE_POOL)
            unknown = given.unknown(built=bool(prior.nodes or prior.has_ports))
            as_planned = saved_plan.as_planned(name, given, prior)
            loaded = given.load(unknown, prior, read_files=not preview)
            self._program.claim_name(name, loaded, prior)
            _check_unknown(given, unknown, loaded, prior)
            origin.need_gateway(loaded)
            self._variables = observe.secret_variables(loaded)
            own.secret_values(loaded)  # A missing one is refused before anything is declared.
            observed = observe.observe(loaded, prior, stack_name(), given.cluster)
            if given.pending:  # `up` may be about to put the subnet on its router.
                observed = observed.without_routers()
            decision = decided(loaded, prior, observed)
            self._program.claim(name, loaded, decision.machines, prior)
            if not as_planned:
                saved_plan.hold_to(name, prior, observed, decision, unknown)
            observed, decision = _ask_further(loaded, prior, observed, decision)
            with RolloutDependencies(decision.order) as rollout, overhead.without_stack_traces():
                self._declare(self._begin(name, loaded, prior, observed, decision, rollout, given, opts), observed)
            if unknown:
                pulumi.log.warn(unknown_values.not_checked(given.places(unknown)), self)
        except Failure as failure:
            raise pulumi.RunError(str(failure)) from None

    def _declare(self, ctx: Context, observed: Observed) -> None:
        raise NotImplementedError

    def _after(self, resources: Any, **more: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self, depends_on=resources, **more)

    def _begin(
        self,
        name: str,
        spec: Spec,
        prior: PriorState,
        observed: Observed,
        decision: Decision,
        rollout: RolloutDependencies,
        given: Settings,
        opts: pulumi.ResourceOptions | None,
    ) -> Context:
        prefix, workspace, after = f"{name}/", WorkspaceFiles(prior, decision, observed.cluster), self._after
        self._timing, self._protection, keys = Timing(), lifetime.Protection(), Keys(prefix)
        watchers = [self._timing.watch, self._protection.watch, keys.watch, migration.transformation(prior, prefix)]
        if decision.unreachable:
            watchers.append(unreachable.transformation(decision.unreachable, prefix))
        if decision.unreachable and not observed.request:  # The reconciler knows of them.
            unreachable.fail_at_the_end(decision.unreachable, self._program.unreachable)
        is_target = observed.request and not requests.is_in_place(observed.request)
        if not is_target and (dependencies := reconciler_request.dependencies()):
            watchers.append(untargeted.transformation(dependencies, f"{prefix}login", rollout))
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=watchers))
        super().__init__(self._TYPE, name, None, opts)
        self._child = pulumi.ResourceOptions(parent=self)

        # All else comes after the expiry, which thus outlasts a destroy that fails halfway.
        # No input names the program's own resources: replacing one would make Pulumi delete the machines first.
        sources = given.sources
        begun = rollout.once_declared(lambda: [*workspace.write_launcher(), *sources])
        expiry = lifetime.expiry(f"{prefix}lifetime", spec, after(begun))
        self._identity = identity = tls.PrivateKey(
            f"{prefix}identity", algorithm="ED25519", opts=after([expiry], protect=spec.protect or None)
        )
        cluster_id = identity.public_key_fingerprint_md5.apply(cluster_id_of)
        logins = Logins(spec, prefix, decision.first_login_key, cluster_id, self._child)
        written = after([identity]).merge(after(workspace.written(cluster_id, logins)))
        ready = after([local_step(prefix + RELEASE_GUARD[0], RELEASE_GUARD[1], written)])
        if decision.reconciled:  # Before all else, so that a machine is off before its node leaves.
            from kubewright.steps import reconcile  # Other stacks need not wait for its imports.

            ready = after([local_step(f"{prefix}reconcile", decision.reconciled, ready, run=reconcile.run)])
        first = local_step(
            f"{prefix}login", {"cluster_id": cluster_id}, ready, on_delete=login.delete, secrets=logins.stored
        )
        secret, cluster = identity.private_key_pem, observed.cluster
        return Context(
            spec, prior, decision, prefix, cluster_id, secret, logins, workspace, rollout, first, keys.declared, cluster
        )

    def _machines(self, ctx: Context) -> Infrastructure:
        if ctx.spec.openstack:
            from kubewright.components.openstack import OpenStackMachines  # Its SDK takes seconds to load.

            return OpenStackMachines(ctx, self._child).infrastructure
        return (ExistingHosts if ctx.spec.ssh else LocalMachines)(ctx, self._child).infrastructure

    def _end(
        self,
        ctx: Context,
        observed: Observed,
        hosts: Hosts,
        foreseen: Payloads,
        running: pulumi.Output[str],
        last: Sequence[pulumi.Resource],
    ) -> pulumi.Resource:
        """`last` are the graph's last steps so far, and `running` is a digest. Returns the very last."""
        final, version = _look_again(ctx, observed, hosts, foreseen), ctx.spec.kubernetes.version
        record = gather(final, lambda it: Lifecycle(FORMAT, it.chained is not False, version))
        local_step(ctx.name("lifecycle"), record, self._after([ctx.first]))
        ended = update.end(ctx, hosts.servers, observed.digests, self._after(last))
        protected = self._protection.make(ctx, [ended], self._child)
        confirmed = update.confirm(ctx, hosts.servers, running, self._after([protected]))
        removals.only_after(ctx, self._protection.declared)
        self._timing.report(self)
        ctx.rollout.start(gather(final, lambda it: it.order))
        return confirmed


def _ask_further(spec: Spec, prior: PriorState, observed: Observed, decision: Decision) -> tuple[Observed, Decision]:
    """What only a run that changes something needs to know."""
    preview = pulumi.runtime.is_dry_run()
    if pool_stacks.concerned(spec, prior, decision.machines) and not observed.restore:
        try:
            observed = replace(observed, pool_stacks=observe_pools.of_cluster(prior, preview))
        except Failure as failure:
            if not preview:
                raise
            pulumi.log.warn(
                f"`up` may refuse this for the stacks of its pools, which were not asked: {failure.summary}"
            )
        decision = decided(spec, prior, observed)
    if preview:
        return observed, decision
    if decision.machines.fresh:
        release_check.need_bundle(spec)
    if decision.begins_update:
        if spec.cluster:
            direct.kubectl()
        observed = observe_nodes.observe(spec, prior, decision, observed)
        decision = decided(spec, prior, observed)
    if decision.unrecorded:
        observed = replace(observed, joined=observe_nodes.joined(prior, spec.name))
        decision = decided(spec, prior, observed)
    return observed, decision


def _look_again(ctx: Context, observed: Observed, hosts: Hosts, foreseen: Payloads) -> pulumi.Input[Decision]:
    """Decides again with what only the engine knows: what will be staged, and which machines it replaces."""
    preview = pulumi.runtime.is_dry_run()
    planning = saved_plan.is_planning()
    staged = foreseen.of_staying(hosts) if planning or ctx.decision.chained is None else None
    if not preview and staged is None:  # Without a preview, `leave` refuses what `--replace` would lose.
        return ctx.decision
    ids = {it.machine.name: it.machine.id for it in hosts.all if preview and ctx.staying(it.machine.name)}

    def again(known: list[Any]) -> Decision:
        forced = [name for name, found in known[1].items() if found == UNKNOWN]
        decision = decide(ctx.spec, ctx.prior, replace(observed, staged=known[0], forced=forced))
        if isinstance(decision, Refusal):
            raise pulumi.RunError(str(decision))  # A logged error would leave the exit status 0.
        if planning:
            texts = ctx.prior.addons.get(MANIFESTS, AddonState()).text, own.text(ctx.spec)
            effects = replace(decision.effects, object_texts=texts)
            pulumi.log.info(message.encode(ctx.prefix.removesuffix("/"), effects))
        return decision

    final = detached(pulumi.Output.unsecret(gather([staged, ids], again, foreseen=True)))
    # A machine may wait for other nodes' steps, so their order cannot wait for its id.
    return final if ctx.decision.chained is None else ctx.decision


def _check_unknown(given: Settings, unknown: Mapping[int, bool], spec: Spec, prior: PriorState) -> None:
    if refused := "\n".join(unknown_values.refusals(spec, prior, given.places(unknown))):
        raise Failure(refused)
    if spec.openstack and spec.openstack.access != "routed" and given.lacks_router_interface(unknown):
        raise Failure(
            "openstack.subnet: is new, and the cluster would not wait until it is on a router, nor be deleted before"
            " it leaves it; give the `RouterInterface`'s `subnet_id` here, or name that resource in `depends_on`"
        )
