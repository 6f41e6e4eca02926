"""Cluster DNS, and the last step, which tests that the cluster works."""

import hashlib
import json
from collections.abc import Sequence

import pulumi

from kubewright.catalog import versions
from kubewright.components.graph import GraphContext
from kubewright.components.step import as_json, local_step
from kubewright.render import dns
from kubewright.render.payloads import groups_of
from kubewright.spec import rotation
from kubewright.steps import manifests, smoke_test


def cluster_dns(graph: GraphContext, joined: Sequence[pulumi.Resource], parent: pulumi.Resource) -> pulumi.Resource:
    """After the joins: its replicas spread over the nodes that there are, and each node has its image."""
    arguments = {**graph.cluster, "network": graph.network, "objects": dns.objects(graph.ctx.spec)}
    opts = pulumi.ResourceOptions(parent=parent, depends_on=joined)
    return local_step(graph.ctx.name("dns"), arguments, opts, run=manifests.run)


def digest_of(graph: GraphContext) -> pulumi.Output[str]:
    """Of all that runs."""
    spec = graph.ctx.spec
    running = [[graph.disk_id(it), [graph.staging.digests(it, group) for group in groups_of(it)]] for it in spec.nodes]
    return as_json([running, [] if spec.cluster else dns.objects(spec)]).apply(
        lambda text: hashlib.sha256(text.encode()).hexdigest()
    )


def last_step(
    graph: GraphContext,
    of: pulumi.Output[str],
    endpoint: pulumi.Input[str],
    ca: pulumi.Input[str],
    after: Sequence[pulumi.Resource],
    parent: pulumi.Resource,
) -> pulumi.Resource:
    spec, own_network = graph.ctx.spec, graph.ctx.spec.network.plugin == "none"
    # A rotation's step counts only once every node has it.
    earlier = graph.ctx.prior.smoke_test if graph.ctx.decision.unreachable else None
    step = local_step(
        graph.ctx.name("smoke-test"),
        {
            **graph.cluster,
            "network": graph.network,
            "of": of,
            "rotation": earlier.rotation if earlier else rotation.positions(spec),
            "reboots": {name: pool.reboot for name, pool in spec.pools.items() if pool.reboot},
            "etcd": [graph.address(node) for node in graph.reachable(spec.etcd_members)],
            "nodes": [node.name for node in graph.reachable(spec.nodes) if node.role != "etcd"],
            "controllers": [node.name for node in graph.reachable(spec.controllers)],
            "image": versions.image_name(versions.artifact("probe-image", spec.kubernetes.version)),
            "domain": spec.kubernetes.cluster_domain,
            "policy": "probed" if own_network else "required",
            "charts": sorted(spec.addons.charts) if own_network else (),
            "unreachable": sorted(graph.ctx.decision.unreachable) or (),
            "endpoint": endpoint,
            "ca": ca,
            "pool": min(spec.pools) if spec.cluster else "",
        },
        pulumi.ResourceOptions(parent=parent, depends_on=[*after, *graph.infrastructure.api_ready]),
        run=smoke_test.run,
        lean=True,
    )

    def warn(said: str) -> None:
        for warning in json.loads(said)["warnings"]:
            pulumi.log.warn(warning, parent)

    step.stdout.apply(warn)
    return step
