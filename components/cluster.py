"""One cluster, as one graph."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pulumi
import pulumi_tls as tls

from kubewright.artifacts import origin
from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.components import backups, lifetime, migration, overhead, removals, smoke_test, unreachable, update
from kubewright.components.addons import Addons
from kubewright.components.cloud import CloudIntegration
from kubewright.components.control_plane import ControlPlane
from kubewright.components.csr_approval import CsrApproval
from kubewright.components.etcd import Etcd
from kubewright.components.gather import UNKNOWN, detached, gather
from kubewright.components.graph import GraphContext
from kubewright.components.hosts import Hosts
from kubewright.components.keys import Keys
from kubewright.components.local import LocalMachines
from kubewright.components.logins import Logins
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.nodes import Nodes
from kubewright.components.pki import Pki
from kubewright.components.reboots import reboots
from kubewright.components.rollout import RolloutDependencies
from kubewright.components.ssh import ExistingHosts
from kubewright.components.staging import Payloads, Staging
from kubewright.components.step import local_step
from kubewright.components.timing import Timing
from kubewright.components.workspace import WorkspaceFiles
from kubewright.lifecycle import binding, message
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Decision, Observed, Refusal
from kubewright.remote import ssh_config
from kubewright.render import kubeconfig
from kubewright.render.addons import own
from kubewright.spec.model import Spec
from kubewright.state import engine
from kubewright.state.engine import stack_name
from kubewright.state.migrations import RELEASE_GUARD
from kubewright.state.prior import PriorState, cluster_id_of
from kubewright.state.records import FORMAT, Lifecycle
from kubewright.steps import login, observe, observe_nodes, release_check


class Cluster(pulumi.ComponentResource):
    """`spec` is a cluster file's path, or its content as a mapping."""

    kubeconfig: pulumi.Output[str]
    api_endpoint: pulumi.Output[str]
    nodes: pulumi.Output[list[dict[str, Any]]]
    ssh_config: pulumi.Output[str]

    def __init__(
        self, name: str, spec: Mapping[str, Any] | Path | str, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        overhead.trim()
        try:
            prior, preview = engine.read(name), pulumi.runtime.is_dry_run()
            source = spec if isinstance(spec, Mapping) else Path(spec)
            loaded = release_check.load(
                source, pulumi.get_stack(), read_files=not preview, applied=prior.settings, running=prior.version
            )
            loaded = origin.settled(loaded, prior)
            self._variables = observe.secret_variables(loaded)
            own.secret_values(loaded)  # A missing one is refused before anything is declared.
            observed = observe.observe(loaded, prior, stack_name())
            decision = _decided(loaded, prior, observed)
            _hold_to_plan(name, prior, observed, decision)
            if decision.machines.fresh and not preview:
                release_check.need_bundle(loaded)
            if decision.begins_update and not preview:
                observed = observe_nodes.observe(loaded, prior, decision, observed)
                decision = _decided(loaded, prior, observed)
            if decision.unrecorded and not preview:
                observed = replace(observed, joined=observe_nodes.joined(prior, loaded.name))
                decision = _decided(loaded, prior, observed)
            with RolloutDependencies(decision.order) as rollout, overhead.without_stack_traces():
                self._declare(name, loaded, prior, observed, decision, rollout, opts)
        except Failure as failure:
            raise pulumi.RunError(str(failure)) from None

    def _declare(
        self,
        name: str,
        spec: Spec,
        prior: PriorState,
        observed: Observed,
        decision: Decision,
        rollout: RolloutDependencies,
        opts: pulumi.ResourceOptions | None,
    ) -> None:
        prefix, workspace = f"{name}/", WorkspaceFiles(prior, decision)
        timing, protection, keys = Timing(), lifetime.Protection(), Keys(prefix)
        watchers = [timing.watch, protection.watch, keys.watch, migration.transformation(prior, prefix)]
        if decision.unreachable:
            watchers.append(unreachable.transformation(decision.unreachable, prefix))
            unreachable.fail_at_the_end(decision.unreachable)
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=watchers))
        super().__init__("kubewright:index:Cluster", name, None, opts)
        child = pulumi.ResourceOptions(parent=self)

        def after(resources: Any, **more: Any) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=self, depends_on=resources, **more)

        # All else comes after the expiry, which thus outlasts a destroy that fails halfway.
        expiry = lifetime.expiry(f"{prefix}lifetime", spec, after(rollout.once_declared(workspace.write_launcher)))
        identity = tls.PrivateKey(
            f"{prefix}identity", algorithm="ED25519", opts=after([expiry], protect=spec.protect or None)
        )
        cluster_id = identity.public_key_fingerprint_md5.apply(cluster_id_of)
        logins = Logins(spec, prefix, decision.first_login_key, cluster_id, child)
        written = after([identity]).merge(after(workspace.written(cluster_id, logins)))
        ready = after([local_step(prefix + RELEASE_GUARD[0], RELEASE_GUARD[1], written)])
        first = local_step(
            f"{prefix}login", {"cluster_id": cluster_id}, ready, on_delete=login.delete, secrets=logins.stored
        )
        secret = identity.private_key_pem
        ctx = Context(
            spec, prior, decision, prefix, cluster_id, secret, logins, workspace, rollout, first, keys.declared
        )

        infrastructure = _machines(ctx, child)
        pki = Pki(ctx, infrastructure, child)
        hosts = Hosts(ctx, infrastructure, pki, child)
        staging = Staging(ctx, hosts, Payloads(ctx, infrastructure, pki, self._variables, foreseen=False), child)
        graph = GraphContext(ctx, infrastructure, hosts, staging, anchor=identity)
        Etcd(graph, observed.restore, child)
        control_plane = ControlPlane(graph, child)
        approval = CsrApproval(graph, pki.admin_signed, child).step
        cloud, addons = CloudIntegration(graph, approval, child), Addons(graph, child)
        network = addons.before_nodes([approval])
        addons.cloud_controller([approval, *cloud.ready], cloud.digest)
        joined = Nodes(graph, approval, network, pki.issue, child).joins
        schedulable = cloud.initialised([*joined, *addons.ready(joined)])
        self._outputs(ctx, infrastructure, pki, hosts)
        last = [smoke_test.cluster_dns(graph, schedulable, self), *reboots(graph, child)]
        last += [*control_plane.reencrypt(approval), *control_plane.metrics(approval)]
        last += staging.steps[hosts.bastion.machine.name] if hosts.bastion else []
        # Beside DNS, and before the smoke test only if that is to find policies enforced.
        installed = addons.rest([*schedulable, *cloud.ready], cloud.digest)
        last += installed if spec.addons.network_policy or spec.network.plugin == "none" else []
        running = smoke_test.digest_of(graph)
        tested = smoke_test.last_step(graph, running, self.api_endpoint, pki.server_trust, last, self)
        # After all else, so that a failed `up` keeps the old record of the cluster file.
        recorded = local_step(ctx.name("settings"), observed.settings, after([tested, *installed]))
        saved = backups.off_cluster(graph, pki, approval, recorded, child)

        final = self._look_again(
            ctx, observed, hosts, Payloads(ctx, infrastructure, pki, self._variables, foreseen=True)
        )
        record = gather(final, lambda it: Lifecycle(FORMAT, it.chained is not False, spec.kubernetes.version))
        local_step(ctx.name("lifecycle"), record, after([first]))
        checks = hosts.before_destroy(infrastructure.before_destroy([saved]))
        ended = update.end(ctx, hosts.servers, observed.digests, after(checks))
        update.confirm(ctx, hosts.servers, running, after([protection.make(ctx, [ended], child)]))
        removals.only_after(ctx, protection.declared)
        timing.report(self)
        rollout.start(gather(final, lambda it: it.order))
        self.register_outputs({})

    def _look_again(self, ctx: Context, observed: Observed, hosts: Hosts, foreseen: Payloads) -> pulumi.Input[Decision]:
        """Decides again with what only the engine knows: what will be staged, and which machines it replaces."""
        preview = pulumi.runtime.is_dry_run()
        planning = preview and bool(os.environ.get(message.PLANNING))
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
                pulumi.log.info(message.encode(ctx.prefix.removesuffix("/"), decision.effects))
            return decision

        final = detached(pulumi.Output.unsecret(gather([staged, ids], again, foreseen=True)))
        # A machine may wait for other nodes' steps, so their order cannot wait for its id.
        return final if ctx.decision.chained is None else ctx.decision

    def _outputs(self, ctx: Context, infrastructure: Infrastructure, pki: Pki, hosts: Hosts) -> None:
        spec, machines = ctx.spec, infrastructure.machines
        api = spec.api.dns_name or infrastructure.api_address
        self.api_endpoint = pulumi.Output.concat("https://", api, f":{layout.API_PORT}")
        parts = [self.api_endpoint, pki.server_trust, pki.admin.certificate, pki.admin.key]
        self.kubeconfig = gather(parts, lambda known: kubeconfig.inline(spec.name, "admin", *known))
        listed = [
            {"name": node.name, "pool": node.pool, "role": node.role}
            | {"address": machines[node.name].address, "public_address": machines[node.name].public_address}
            for node in spec.nodes
        ]
        self.nodes = gather(listed, list)
        targets = [host.target for host in hosts.nodes.values()]
        self.ssh_config = gather([targets, ctx.logins.identity_file], lambda both: ssh_config.render(*both))

    def export(self) -> None:
        """Makes the cluster's outputs the stack's."""
        for name in ("kubeconfig", "api_endpoint", "nodes", "ssh_config"):
            pulumi.export(name, getattr(self, name))


def _decided(spec: Spec, prior: PriorState, observed: Observed) -> Decision:
    if isinstance(decision := decide(spec, prior, observed), Refusal):
        raise Failure(str(decision))
    return decision


def _hold_to_plan(name: str, prior: PriorState, observed: Observed, decision: Decision) -> None:
    if pulumi.runtime.is_dry_run() and os.environ.get(message.PLANNING):
        pulumi.log.info(f"{binding.PREFIX} {binding.digest(prior, observed, decision)} {name}")
    elif (planned := os.environ.get(binding.PLANNED)) and json.loads(planned).get(name) != binding.digest(
        prior, observed, decision
    ):
        raise Failure(f"The cluster's settings, state or cloud have changed since the plan. {binding.OUTDATED}")


def _machines(ctx: Context, opts: pulumi.ResourceOptions) -> Infrastructure:
    if ctx.spec.openstack:
        from kubewright.components.openstack import OpenStackMachines  # Its SDK takes seconds to load.

        return OpenStackMachines(ctx, opts).infrastructure
    return (ExistingHosts if ctx.spec.ssh else LocalMachines)(ctx, opts).infrastructure
