"""Add-ons: Helm releases, and users' manifests."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import pulumi

from kubewright.artifacts import chart_folder
from kubewright.artifacts.sources import Sources
from kubewright.base import parcels, private_keys
from kubewright.catalog import selection
from kubewright.catalog.release import Release
from kubewright.components.gather import gather
from kubewright.components.layers import Ground
from kubewright.components.step import local_step
from kubewright.render.addons import builtin, own
from kubewright.spec import deletions
from kubewright.spec.model import Chart

CLOUD_CONTROLLER = "cloud-controller"
MANIFESTS = "manifests"

Resources = Sequence[pulumi.Resource]
Arguments = dict[str, Any]


class Addons(pulumi.ComponentResource):
    """Call `before_nodes`, `cloud_controller`, `ready` and `rest`, in that order. Each returns its steps."""

    def __init__(self, ground: Ground, opts: pulumi.ResourceOptions) -> None:
        spec = ground.ctx.spec
        self._ground = ground
        if not pulumi.runtime.is_dry_run():
            parcels.make_private()
        self._secret_values = own.secret_values(spec)
        self._builtin, self._own = builtin.releases(spec, ""), own.releases(spec)
        #: The releases that are not waited for until the nodes have joined.
        self._early: list[tuple[Release, pulumi.Output[Arguments], pulumi.Resource]] = []
        self._has_any = bool(self._builtin or self._own or spec.addons.manifests)
        if self._has_any:
            super().__init__("kubewright:index:Addons", ground.ctx.name("addons"), None, opts)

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
        made = [self._release(release, after, cloud_digest) for release in others]
        made = self._in_order([release for release in self._own if not release.before_nodes], after, made)
        ctx = self._ground.ctx
        if ctx.spec.addons.manifests:
            made.append(self._manifests([*after, *made]))
        elif (
            ctx.memory.cluster_id and ctx.memory.outputs("addon/manifests/removal") and not pulumi.runtime.is_dry_run()
        ):
            parcels.write(ctx.memory.cluster_id, parcels.PLANNED_LOSSES, self._planned_losses([]))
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
        spec = self._ground.ctx.spec
        chart, parcel = self._chart(release)

        def values(cluster_id: str, digest: str) -> Any:
            if isinstance(release.chart, Chart):
                return release.values
            return next(each.values for each in builtin.releases(spec, cluster_id, digest) if each.name == release.name)

        # A digest that a preview does not know yet must not show as a change of a release that never reads it.
        digest = cloud_digest if values("", "") != values("", "other") else ""
        fixed = {**_place(release), "chart": chart, "before_nodes": release.before_nodes}
        arguments = self._arguments(
            release.name,
            {release.name: parcel},
            digest,
            lambda cluster_id, known: {**fixed, "values": private_keys.without(values(cluster_id, known))},
        )
        step = self._step(release.name, "chart", arguments, self._secrets(release), after, _place(release))
        if release.before_nodes:
            self._early.append((release, arguments, step))
        return step

    def _secrets(self, release: Release) -> Arguments:
        """`keys` are the values that the arguments lack, each with its place."""
        keys = sorted(private_keys.within(release.values), key=str)
        return {"content": self._secret_values.get(release.name), **({"keys": keys} if keys else {})}

    def _chart(self, release: Release) -> tuple[dict[str, str], bytes]:
        """What names the chart among the arguments, and the parcel that the step finds it by."""
        if archive := selection.archive_of(release):
            sources = json.dumps(Sources.of(self._ground.ctx.spec).as_json()).encode()
            return {"repository": archive.repository, "name": archive.chart, "version": archive.version}, sources
        assert isinstance(release.chart, Chart) and release.chart.path
        path = release.chart.path
        form, content = ("folder", chart_folder.pack(path)) if path.is_dir() else ("file", path.read_bytes())
        return {form: parcels.digest(content)}, content

    def _ready(
        self, release: Release, arguments: pulumi.Output[Arguments], installed: pulumi.Resource, after: Resources
    ) -> pulumi.Resource:
        ground = self._ground
        return local_step(
            ground.ctx.name("addon", release.name, "ready"),
            {**ground.cluster, **_place(release), "of": arguments.apply(own.digest)},
            pulumi.ResourceOptions(parent=self, depends_on=[installed, *after]),
            run="chart_ready",
            secrets={"login": ground.logins.lasting, **self._secrets(release)},
        )

    def _manifests(self, after: Resources) -> pulumi.Resource:
        ctx = self._ground.ctx
        (shown, public, secrets), labels = own.objects(ctx.spec), own.labels(ctx.spec)
        parcel = json.dumps(public, sort_keys=True).encode()
        arguments = self._arguments(
            MANIFESTS,
            {MANIFESTS: parcel, parcels.PLANNED_LOSSES: self._planned_losses(labels)},
            "",
            lambda *_: {"objects": shown, "digest": parcels.digest(parcel)},
        )
        opts = pulumi.ResourceOptions(parent=self, depends_on=after)
        records = [local_step(ctx.name(name), each, opts) for name, each in deletions.records(labels).items()]
        return self._step(MANIFESTS, "objects", arguments, {"content": secrets}, [*after, *records], {})

    def _planned_losses(self, staying: list[str]) -> bytes:
        memory = self._ground.ctx.memory
        recorded = [name for name in memory.resources if deletions.records_objects(name)]
        going = deletions.between(deletions.recorded(memory.arguments(name) or {} for name in recorded), staying)
        return json.dumps(list(filter(deletions.holds_data, going))).encode()

    def _arguments(
        self, name: str, files: dict[str, bytes], cloud_digest: pulumi.Input[str], make: Callable[[str, str], Arguments]
    ) -> pulumi.Output[Arguments]:
        attempt = self._attempt(name)

        def resolved(known: list[Any]) -> Arguments:
            cluster, digest = known
            if not pulumi.runtime.is_dry_run():
                for file, content in files.items():
                    parcels.write(cluster["owner"], file, content)
            return {**cluster, **make(cluster["owner"], digest), "attempt": attempt}

        return gather([{**self._ground.cluster, **self._ground.network}, cloud_digest], resolved)

    def _step(
        self, name: str, kind: str, arguments: pulumi.Output[Arguments], secret: Any, after: Resources, place: Arguments
    ) -> pulumi.Resource:
        """The removal is a resource of its own, made first, so that it also takes away what a failed run left."""
        ground, ctx = self._ground, self._ground.ctx
        secrets = {"login": ground.logins.lasting, **secret}
        removal = local_step(
            ctx.name("addon", name, "removal"),
            {
                "owner": ctx.cluster_id,
                **place,
                "attempt": self._attempt(name),
                "of": arguments.apply(own.digest),
            },
            pulumi.ResourceOptions(
                parent=self, depends_on=after, delete_before_replace=True, deleted_with=ground.anchor
            ),
            on_delete=f"{kind}_delete",
            secrets=secrets,
            triggers=[place.get("namespace", "")],
        )
        opts = pulumi.ResourceOptions(parent=self, depends_on=[removal])
        return local_step(ctx.name("addon", name), arguments, opts, run=kind, secrets=secrets)

    def _attempt(self, name: str) -> int:
        """Rises after a change that began and did not end, or going back to the file before it would change nothing."""
        memory, names = self._ground.ctx.memory, (f"addon/{name}/removal", f"addon/{name}")
        begun, ended = map(memory.arguments, names)
        if begun is None or ended is None:
            return int(ended["attempt"]) + 1 if ended else 1
        secrets = [json.loads((memory.outputs(each) or {})["stdin"]) | {"login": None} for each in names]
        return int(begun["attempt"]) + int(begun["of"] != own.digest(ended) or secrets[0] != secrets[1])


def _place(release: Release) -> Arguments:
    return {"release": release.name, "namespace": release.namespace, "wait_seconds": release.wait_seconds}
