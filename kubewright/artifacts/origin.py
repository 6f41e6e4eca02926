"""Which build of the binaries a stack gets. It keeps the one that it has until the cluster file says otherwise."""

from dataclasses import replace

from kubewright.artifacts import store
from kubewright.artifacts.sources import Sources
from kubewright.base.paths import offline
from kubewright.catalog import versions
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState


def settled(spec: Spec, prior: PriorState) -> Spec:
    """With its source named, and the folders that this build has on nodes."""
    before, own = Sources.from_json(prior.sources), spec.artifacts
    if not (own.source or own.mirror or own.bundle):
        own = replace(own, source="offline" if (before.source or _reachable(spec)) == "offline" else "upstream")
    kind = replace(before, mirror=own.mirror, bundle=own.bundle, source=own.source).kind
    return replace(spec, artifacts=replace(own, suffix=before.suffix if before.kind in (None, kind) else f"-{kind}"))


def need_gateway(spec: Spec) -> None:
    """Of a settled spec. Other machines than this one's own tell their architecture only at the first contact."""
    native = spec.in_containers or (spec.local and not spec.has_own_image)
    if native and spec.addons.gateway and Sources.of(spec).kind == "offline":
        versions.need_offline_build(versions.artifact("traefik-image", spec.kubernetes.version), store.this_arch())


def _reachable(spec: Spec) -> str:
    if offline():
        return "offline"
    needed = versions.for_node(spec.kubernetes.version, "control-plane", runs_etcd=True)
    if cached := store.source_in_cache(list(needed)):
        return cached
    from kubewright.artifacts import download, upstream

    try:
        for host in sorted({upstream.host(each) for each in needed if each.name not in versions.OWN}):
            download.request(f"https://{host}/", ca_file=download.ca_bundle(spec.trusted_cas)).close()
    except download.Unreachable:
        return "offline"
    return "upstream"
