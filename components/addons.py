"""Add-ons: Helm releases, and users' manifests."""

import json
from collections.abc import Sequence
from typing import Any

import pulumi

from kubewright.artifacts import chart_folder
from kubewright.artifacts.sources import Sources
from kubewright.base import private_keys
from kubewright.base.workspace import digest
from kubewright.catalog import selection
from kubewright.components.gather import gather
from kubewright.components.graph import GraphContext
from kubewright.components.step import as_json, local_step
from kubewright.lifecycle.addons import MANIFESTS
from kubewright.render.addons import builtin, own
from kubewright.render.addons.cloud import CONTROLLER as CLOUD_CONTROLLER
from kubewright.render.addons.gateway import RELEASE as GATEWAY
from kubewright.render.addons.load_balancer import RELEASE as LOAD_BALANCER
from kubewright.render.addons.release import Release
from kubewright.spec.addon_keys import Chart
from kubewright.steps import chart, objects

#: So many of the longest labels fit a step's arguments.
LABELS_PER_RECORD = 200

Resources = Sequence[pulumi.Resource]
Arguments = dict[str, Any]


class Addons(pulumi.ComponentResource):
    """Call `before_nodes`, `cloud_controller`, `ready` and `rest`, in that order. Each returns its steps."""

    def __init__(self, graph: GraphContext, opts: pulumi.ResourceOptions) -> None:
        spec = graph.ctx.spec
        self._graph = graph
        self._secret_values = own.secret_values(spec)
        self._builtin, self._own = builtin.releases(spec, ""), own.releases(spec)
        #: The releases that are not waited for until the nodes have joined.
        self._early: list[tuple[Release, pulumi.Output[str], pulumi.Resource]] = []
        self._has_any = bool(self._builtin or self._own or spec.addons.manifests)
        if self._has_any:
            super().__init__("kubewright:index:Addons", graph.ctx.name("addons"), None, opts)

    def before_nodes(self, after: Resources) -> list[pulumi.Resource]:
        first = [each for each in self._builtin if each.before_nodes and each.name != CLOUD_CONTROLLER]
        made = [self._release(release, after) for release in first]
        return self._in_order([release for release in self._own if release.before_nodes], after, made)

    def cloud_controller(self, after: Resources, cloud_digest: pulumi.Input[str]) -> list[pulumi.Resource]:
        return [self._release(each, after, cloud_digest) for each in self._builtin if each.name == CLOUD_CONTROLLER]

    def ready(self, after: Resources) -> list[pulumi.Resource]:
        return [self._ready(*early, after) for early in self._early]

    def rest(self, after: Resources, cloud_digest: pulumi.Input[str]) -> list[pulumi.Resource]:
        others = [each for each in self._builtin if not each.before_nodes and each.name != CLOUD_CONTROLLER]
        steps: dict[str, pulumi.Resource] = {}
        for release in others:
            # The gateway waits for its address.
            first = [steps[LOAD_BALANCER]] if release.name == GATEWAY and LOAD_BALANCER in steps else []
            steps[release.name] = self._release(release, [*after, *first], cloud_digest)
        made = list(steps.values())
        made = self._in_order([release for release in self._own if not release.before_nodes], after, made)
        if self._graph.ctx.spec.addons.manifests:
            made.append(self._manifests([*after, *made]))
        if self._has_any:
            self.register_outputs({})
        return made

    def _in_order(
        self, releases: list[Release], after: Resources, made: list[pulumi.Resource]
    ) -> list[pulumi.Resource]:
        for release in releases:
            made = [*made, self._release(release, [*after, *made])]
        return made

    def _release(self, release: Release, after: Resources, cloud_digest: pulumi.Input[str] = "") -> pulumi.Resource:
        ctx = self._graph.ctx

        def values(cluster_id: str, of_cloud: str) -> Any:
            if isinstance(release.chart, Chart):
                return release.values
            machines = ctx.decision.machines
            zone = machines.cloud.access.volume_zone if machines.cloud and machines.cloud.access else None
            releases = builtin.releases(ctx.spec, cluster_id, of_cloud, machines.node_link(ctx.spec), zone)
            return next(each.values for each in releases if each.name == release.name)

        # A digest that a preview does not know yet must not show as a change of a release that never reads it.
        used = [ctx.cluster_id, cloud_digest if values("", "") != values("", "other") else ""]
        arguments = {"chart": self._chart(release), "before_nodes": release.before_nodes}
        arguments["addresses"] = list(release.addresses)
        arguments["values"] = gather(used, lambda known: private_keys.without(values(*known)))
        step, of = self._step(release.name, chart, _place(release), arguments, self._secrets(release), after)
        if release.before_nodes:
            self._early.append((release, of, step))
        return step

    def _secrets(self, release: Release) -> Arguments:
        return {
            "content": self._secret_values.get(release.name),
            "keys": sorted(private_keys.within(release.values), key=str),
            "variables": self._graph.ctx.passwords,
        }

    def _chart(self, release: Release) -> Any:
        ctx = self._graph.ctx
        if archive := selection.archive_of(release.name, release.chart):
            ctx.workspace.files[chart.SOURCES] = Sources.of(ctx.spec).as_json()
            pinned = {"sha256": archive.sha256} if archive.sha256 else {}
            return {"repository": archive.repository, "name": archive.chart, "version": archive.version, **pinned}
        assert isinstance(release.chart, Chart) and release.chart.path
        path = release.chart.path
        form, content = ("folder", chart_folder.pack(path)) if path.is_dir() else ("file", path.read_bytes())
        return {form: ctx.workspace.add_payload(content)}

    def _ready(
        self, release: Release, of: pulumi.Output[str], installed: pulumi.Resource, after: Resources
    ) -> pulumi.Resource:
        return local_step(
            self._graph.ctx.name("addon", release.name, "ready"),
            {**self._graph.cluster, **_place(release), "of": of},
            pulumi.ResourceOptions(parent=self, depends_on=[installed, *after]),
            run=chart.wait,
            secrets=self._secrets(release),
        )

    def _manifests(self, after: Resources) -> pulumi.Resource:
        ctx = self._graph.ctx
        (shown, public, secrets), labels = own.objects(ctx.spec), own.labels(ctx.spec)
        opts = pulumi.ResourceOptions(parent=self, depends_on=after)
        # They come first, so that the state has what a failed run applied.
        records = [
            local_step(ctx.name("addon", MANIFESTS, f"objects-{n}"), {"objects": labels[at:][:LABELS_PER_RECORD]}, opts)
            for n, at in enumerate(range(0, len(labels), LABELS_PER_RECORD), 1)
        ]
        arguments = {"objects": shown, "digest": ctx.workspace.add_payload(json.dumps(public, sort_keys=True).encode())}
        step, _ = self._step(MANIFESTS, objects, {}, arguments, {"content": secrets}, [*after, *records])
        # It comes last, so that a preview compares with what was applied.
        text = pulumi.Output.secret(own.text(ctx.spec))  # Any object may hold a password.
        last = pulumi.ResourceOptions(parent=self, depends_on=[step])
        return local_step(ctx.name("addon", MANIFESTS, "text"), {}, last, stdin=text)

    def _step(
        self, name: str, steps: Any, place: Arguments, more: Arguments, secrets: Arguments, after: Resources
    ) -> tuple[pulumi.Resource, pulumi.Output[str]]:
        """Returns the step of that module, and the digest of its arguments.

        The removal is a resource of its own, made first, so that it also takes away what a failed run left.
        """
        graph, ctx = self._graph, self._graph.ctx
        attempt = ctx.decision.attempts.get(name, 1)
        arguments = {**graph.cluster, "network": graph.network, **place, **more, "attempt": attempt}
        of = as_json(arguments, steps.Args).apply(lambda text: digest(text.encode()))
        removal = local_step(
            ctx.name("addon", name, "removal"),
            {"cluster_id": ctx.cluster_id, **place, "attempt": attempt, "of": of},
            pulumi.ResourceOptions(
                parent=self, depends_on=after, delete_before_replace=True, deleted_with=graph.anchor
            ),
            on_delete=steps.delete,
            secrets=secrets,
            triggers=[place.get("namespace", "")],
        )
        opts = pulumi.ResourceOptions(parent=self, depends_on=[removal])
        return local_step(ctx.name("addon", name), arguments, opts, run=steps.run, secrets=secrets), of


def _place(release: Release) -> Arguments:
    return {"release": release.name, "namespace": release.namespace, "wait_seconds": release.wait_seconds}
