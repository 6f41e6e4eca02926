"""One cluster, as one graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

import pulumi
import pulumi_tls as tls
from pulumi_command import local

from kubewright.artifacts import origin
from kubewright.base.errors import Failure
from kubewright.base.placeholders import UNKNOWN
from kubewright.components import (
    backups,
    exposed,
    lifetime,
    migration,
    overhead,
    program,
    removals,
    saved_plan,
    smoke_test,
    unreachable,
    update,
)
from kubewright.components.addons import Addons
from kubewright.components.args import ClusterArgs
from kubewright.components.cloud import CloudIntegration
from kubewright.components.control_plane import ControlPlane
from kubewright.components.csr_approval import CsrApproval
from kubewright.components.etcd import Etcd
from kubewright.components.exposed import ClusterMachine
from kubewright.components.gather import detached, gather, unless_unknown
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
from kubewright.components.settings import Settings
from kubewright.components.ssh import ExistingHosts
from kubewright.components.staging import Payloads, Staging
from kubewright.components.step import local_step
from kubewright.components.timing import Timing
from kubewright.components.workspace import WorkspaceFiles
from kubewright.lifecycle import message
from kubewright.lifecycle import unknown as unknown_values
from kubewright.lifecycle.addons import MANIFESTS
from kubewright.lifecycle.decide import decide, decided
from kubewright.lifecycle.decision import Decision, Observed, Refusal
from kubewright.render.addons import own
from kubewright.spec.model import Spec
from kubewright.state.engine import stack_name
from kubewright.state.migrations import RELEASE_GUARD
from kubewright.state.prior import AddonState, PriorState, cluster_id_of, read
from kubewright.state.records import FORMAT, Lifecycle
from kubewright.steps import login, observe, observe_nodes, release_check


class Cluster(pulumi.ComponentResource):
    """A Kubernetes cluster, from its machines to its add-ons.

    Give its settings as keyword arguments, or give `spec`: a cluster file's path, or a dict of the same keys.
    Among keyword arguments, `None` means that a key is not given, except inside a chart's values.
    The constructor returns once the Outputs among the settings, and the resources in `depends_on`, are ready.
    """

    name: str
    """The cluster's name, which starts each node's."""
    kubeconfig: pulumi.Output[str]
    """The administrator's, as a secret. It resolves once the cluster serves and has its add-ons, and whatever takes it
    is deleted before the cluster."""
    api_endpoint: pulumi.Output[str]
    """The API's URL. It resolves before the API serves, so that a DNS record can be made from it."""
    nodes: pulumi.Output[list[dict[str, Any]]]
    """Each node's `name`, `pool`, `role`, `address` and `public_address`."""
    ssh_config: pulumi.Output[str]
    """An OpenSSH configuration with an entry for each node."""
    machines: Mapping[str, ClusterMachine]
    """The machines, by name."""
    cidrs: Mapping[str, pulumi.Output[str]]
    """The address ranges of `pods`, `services` and `nodes`. On `ssh`, the last is there only if it was given."""
    security_group_ids: Mapping[str, pulumi.Output[str]]
    """The groups that the cluster made on OpenStack, from among `nodes`, `control-plane`, `etcd`, `bastion` and
    `pool-NAME`. They resolve once the cluster serves, so that whatever uses one is deleted first."""

    def __init__(
        self,
        resource_name: str,
        spec: ClusterArgs | Path | str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[ClusterArgs],
    ) -> None:
        overhead.trim()
        name, preview = resource_name, pulumi.runtime.is_dry_run()
        try:
            if spec is not None and (beside := [key for key, value in settings.items() if value is not None]):
                raise Failure(
                    f"{', '.join(beside)}: cannot be given beside a file or a dict; put all the settings in one"
                    " place, or name the file in `extends=`"
                )
            self._program = program.current()
            prior = read(self._program.resources, name)
            given = Settings(name, settings if spec is None else spec, opts, keywords=spec is None)
            unknown = given.unknown(built=bool(prior.nodes or prior.has_ports))
            as_planned = saved_plan.as_planned(name, given, prior)
            loaded = given.load(unknown, prior, read_files=not preview)
            self._program.claim_name(name, loaded, prior)
            _check_unknown(given, unknown, loaded, prior)
            origin.need_gateway(loaded)
            self._variables = observe.secret_variables(loaded)
            own.secret_values(loaded)  # A missing one is refused before anything is declared.
            observed = observe.observe(loaded, prior, stack_name())
            if given.pending:  # `up` may be about to put the subnet on its router.
                observed = observed.without_routers()
            decision = decided(loaded, prior, observed)
            self._program.claim(name, loaded, decision.machines, prior)
            if not as_planned:
                saved_plan.hold_to(name, prior, observed, decision, unknown)
            if decision.machines.fresh and not preview:
                release_check.need_bundle(loaded)
            if decision.begins_update and not preview:
                observed = observe_nodes.observe(loaded, prior, decision, observed)
                decision = decided(loaded, prior, observed)
            if decision.unrecorded and not preview:
                observed = replace(observed, joined=observe_nodes.joined(prior, loaded.name))
                decision = decided(loaded, prior, observed)
            with RolloutDependencies(decision.order) as rollout, overhead.without_stack_traces():
                self._declare(name, loaded, prior, observed, decision, rollout, given.sources, opts)
            if unknown:
                pulumi.log.warn(unknown_values.not_checked(given.places(unknown)), self)
        except Failure as failure:
            raise pulumi.RunError(str(failure)) from None

    @property
    def network_id(self) -> pulumi.Output[str]:
        """The nodes' network on OpenStack. It resolves once the cluster serves, so that whatever is on the network is
        deleted first."""
        return self._cloud_id("network")

    @property
    def subnet_id(self) -> pulumi.Output[str]:
        """The nodes' subnet on OpenStack, likewise."""
        return self._cloud_id("subnet")

    @property
    def router_id(self) -> pulumi.Output[str]:
        """The router that the cluster made or was given on OpenStack, likewise."""
        return self._cloud_id("router")

    def export(self) -> None:
        """Makes `kubeconfig`, `api_endpoint`, `nodes` and `ssh_config` outputs of the stack. If several clusters are
        exported, each output starts with its cluster's resource name, as in `blue_kubeconfig`."""
        self._program.export(self.pulumi_resource_name, self._stack_outputs)

    def _cloud_id(self, kind: str) -> pulumi.Output[str]:
        if kind not in self._cloud_ids:
            why = "was given a subnet and no `router`" if self._cloud_ids else "is not on OpenStack"
            raise pulumi.RunError(f"{kind}_id: the cluster {self.name!r} {why}, so it has none")
        return self._cloud_ids[kind]

    def _declare(
        self,
        name: str,
        spec: Spec,
        prior: PriorState,
        observed: Observed,
        decision: Decision,
        rollout: RolloutDependencies,
        sources: Sequence[pulumi.Resource],
        opts: pulumi.ResourceOptions | None,
    ) -> None:
        prefix, workspace = f"{name}/", WorkspaceFiles(prior, decision)
        timing, protection, keys = Timing(), lifetime.Protection(), Keys(prefix)
        watchers = [timing.watch, protection.watch, keys.watch, migration.transformation(prior, prefix)]
        if decision.unreachable:
            watchers.append(unreachable.transformation(decision.unreachable, prefix))
            unreachable.fail_at_the_end(decision.unreachable, self._program.unreachable)
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=watchers))
        super().__init__("kubewright:index:Cluster", name, None, opts)
        child = pulumi.ResourceOptions(parent=self)

        def after(resources: Any, **more: Any) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=self, depends_on=resources, **more)

        # All else comes after the expiry, which thus outlasts a destroy that fails halfway.
        # No input names the program's own resources: replacing one would make Pulumi delete the machines first.
        begun = rollout.once_declared(lambda: [*workspace.write_launcher(), *sources])
        expiry = lifetime.expiry(f"{prefix}lifetime", spec, after(begun))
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
        self._stack_outputs = exposed.stack_outputs(ctx, infrastructure, pki, hosts)
        self.api_endpoint = self._stack_outputs["api_endpoint"]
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
        confirmed = update.confirm(ctx, hosts.servers, running, after([protection.make(ctx, [ended], child)]))
        # A URN is always known, so a preview of a cluster that has served shows no change to what takes its kubeconfig.
        served = [] if prior.smoke_test and not observed.restore else [cast(local.Command, tested).stdout]
        self._expose(ctx, infrastructure, hosts, gather([confirmed.urn, served], list))
        removals.only_after(ctx, protection.declared)
        timing.report(self)
        rollout.start(gather(final, lambda it: it.order))
        # For `kubewright kubeconfig`, if the first `up` fails before its smoke test.
        self.register_outputs({"api_endpoint": self.api_endpoint, "ca": pki.server_trust})

    def _look_again(self, ctx: Context, observed: Observed, hosts: Hosts, foreseen: Payloads) -> pulumi.Input[Decision]:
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

    def _expose(self, ctx: Context, infrastructure: Infrastructure, hosts: Hosts, serving: pulumi.Output[Any]) -> None:
        spec, outputs, cloud = ctx.spec, self._stack_outputs, ctx.decision.machines.cloud
        self.name, self.nodes, self.ssh_config = spec.name, outputs["nodes"], outputs["ssh_config"]
        self.kubeconfig = exposed.after(serving, outputs["kubeconfig"])
        self.machines = exposed.machines(ctx, hosts)
        ranges = {"nodes": cloud.site.cidr if cloud else spec.network.nodes}
        ranges |= {"pods": spec.network.pods, "services": spec.network.services}
        self.cidrs = {name: unless_unknown(str(found)) for name, found in ranges.items() if found}
        groups = infrastructure.security_groups
        self.security_group_ids = {name: exposed.after(serving, found) for name, found in groups.items()}
        self._cloud_ids = {name: exposed.after(serving, found) for name, found in infrastructure.ids.items()}


def _check_unknown(given: Settings, unknown: Mapping[int, bool], spec: Spec, prior: PriorState) -> None:
    if refused := "\n".join(unknown_values.refusals(spec, prior, given.places(unknown))):
        raise Failure(refused)
    if spec.openstack and spec.openstack.access != "routed" and given.lacks_router_interface(unknown):
        raise Failure(
            "openstack.subnet: is new, and the cluster would not wait until it is on a router, nor be deleted before"
            " it leaves it; give the `RouterInterface`'s `subnet_id` here, or name that resource in `depends_on`"
        )


def _machines(ctx: Context, opts: pulumi.ResourceOptions) -> Infrastructure:
    if ctx.spec.openstack:
        from kubewright.components.openstack import OpenStackMachines  # Its SDK takes seconds to load.

        return OpenStackMachines(ctx, opts).infrastructure
    return (ExistingHosts if ctx.spec.ssh else LocalMachines)(ctx, opts).infrastructure
