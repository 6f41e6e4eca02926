"""Which add-ons a run uninstalls, and which objects go."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubewright.lifecycle.decision import Loss
from kubewright.render.addons import builtin, own
from kubewright.spec import deletions
from kubewright.spec.model import Spec
from kubewright.state.prior import PriorState

MANIFESTS = "manifests"


def attempts(prior: PriorState) -> dict[str, int]:
    """Rises after a change that began and did not end, or going back to the file before it would change nothing."""
    return {
        name: addon.removal.attempt + (not addon.finished)
        if addon.removal and addon.attempt
        else (addon.attempt or 0) + 1
        for name, addon in prior.addons.items()
    }


def uninstalled(spec: Spec, prior: PriorState) -> list[str]:
    """Those that left the cluster file, or their namespace."""
    wanted = {release.name: release.namespace for release in (*builtin.releases(spec, ""), *own.releases(spec))}
    wanted |= {MANIFESTS: ""} if spec.addons.manifests else {}
    return sorted(name for name, it in prior.addons.items() if it.removal and it.removal.namespace != wanted.get(name))


def deleted_objects(spec: Spec, prior: PriorState, manifests: Sequence[str]) -> dict[str, list[str] | None]:
    deleted = {name: prior.addons[name].objects for name in uninstalled(spec, prior)}
    if MANIFESTS in prior.addons:
        deleted[MANIFESTS] = deletions.between(prior.addons[MANIFESTS].objects or (), manifests)
    return deleted


def with_data(labels: Iterable[str] | None) -> list[str]:
    return list(filter(deletions.holds_data, labels or ()))


def losses(spec: Spec, prior: PriorState, deleted: Mapping[str, list[str] | None]) -> Iterator[Loss]:
    yield Loss("addon", uninstalled(spec, prior))
    yield Loss("object", [label for name in sorted(deleted) for label in with_data(deleted[name])])
