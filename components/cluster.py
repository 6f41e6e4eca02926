"""One cluster, as one graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack, cast

import pulumi
from pulumi_command import local

from kubewright.components import adoption, backups, exposed, smoke_test
from kubewright.components.addons import Addons
from kubewright.components.args import ClusterArgs
from kubewright.components.cloud import CloudIntegration
from kubewright.components.component import Component
from kubewright.components.control_plane import ControlPlane
from kubewright.components.csr_approval import CsrApproval
from kubewright.components.etcd import Etcd
from kubewright.components.exposed import ClusterMachine
from kubewright.components.gather import gather, unless_unknown
from kubewright.components.graph import GraphContext
from kubewright.components.hosts import Hosts
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.nodes import Nodes
from kubewright.components.pki import Pki
from kubewright.components.pool_stacks import PoolStacks
from kubewright.components.reboots import reboots
from kubewright.components.staging import Payloads, Staging
from kubewright.components.step import local_step
from kubewright.lifecycle.decision import Observed
from kubewright.state.prior import CLUSTER


class Cluster(Component):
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

    _TYPE = CLUSTER

    def __init__(
        self,
        resource_name: str,
        spec: ClusterArgs | Path | str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: Unpack[ClusterArgs],
    ) -> None:
        self._build(resource_name, spec, opts, settings)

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

    def _declare(self, ctx: Context, observed: Observed) -> None:
        spec, child, infrastructure = ctx.spec, self._child, self._machines(ctx)
        pki = Pki(ctx, infrastructure, child)
        hosts = Hosts(ctx, infrastructure, pki, child)
        staging = Staging(ctx, hosts, Payloads(ctx, infrastructure, pki, self._variables, foreseen=False), child)
        graph = GraphContext(ctx, infrastructure, hosts, staging, anchor=self._identity)
        Etcd(graph, observed.restore, adoption.prepare(graph, child), child)
        control_plane = ControlPlane(graph, child)
        approval = CsrApproval(graph, pki.admin_signed, child).step
        cloud, addons = CloudIntegration(graph, approval, child), Addons(graph, child)
        network = addons.before_nodes([approval])
        addons.cloud_controller([approval, *cloud.ready], cloud.digest)
        joined = Nodes(graph, approval, network, pki.issue, child).joins
        schedulable = cloud.initialised([*joined, *addons.ready(joined)])
        self._stack_outputs = exposed.stack_outputs(ctx, infrastructure, pki, hosts)
        self.api_endpoint = self._stack_outputs["api_endpoint"]
        pools = PoolStacks(graph, pki, self.api_endpoint, approval, child)
        schedulable = [*schedulable, *pools.have_images(schedulable)]
        last = [smoke_test.cluster_dns(graph, schedulable, self), *reboots(graph, child)]
        last += [*control_plane.reencrypt(approval), *control_plane.metrics(approval)]
        last += staging.steps[hosts.bastion.machine.name] if hosts.bastion else []
        # Beside DNS, and before the smoke test only if that is to find policies enforced.
        installed = addons.rest([*schedulable, *cloud.ready], cloud.digest)
        last += installed if spec.addons.network_policy or spec.network.plugin == "none" else []
        running = smoke_test.digest_of(graph)
        tested = smoke_test.last_step(graph, running, self.api_endpoint, pki.server_trust, last, self)
        ended = adoption.end(graph, [tested, *installed], child)
        # After all else, so that a failed `up` keeps the old record of the cluster file.
        recorded = local_step(ctx.name("settings"), observed.settings, self._after([tested, *installed, *ended]))
        saved = backups.off_cluster(graph, pki, approval, recorded, child)

        checks = hosts.before_destroy(infrastructure.before_destroy([saved]))
        foreseen = Payloads(ctx, infrastructure, pki, self._variables, foreseen=True)
        confirmed = self._end(ctx, observed, hosts, foreseen, running, checks)
        # A URN is always known, so a preview of a cluster that has served shows no change to what takes its kubeconfig.
        served = [] if ctx.prior.smoke_test and not observed.restore else [cast(local.Command, tested).stdout]
        self._expose(ctx, infrastructure, hosts, gather([confirmed.urn, served], list))
        # For `kubewright kubeconfig`, if the first `up` fails before its smoke test.
        self.register_outputs({"api_endpoint": self.api_endpoint, "ca": pki.server_trust})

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
