"""kubewright's own objects."""

from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import manifests, nodes
from kubewright.remote.api import Object, conditions, path_of
from kubewright.state.records import InCluster, Network
from kubewright.steps.context import Context

EFFECT = "kubewright's own objects, such as cluster DNS, are applied"
_GO_BACK = ("ConfigMap", "Deployment")


class Args(InCluster):
    objects: list[dict[str, Any]]
    network: Network = None


def run(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        earlier = [found for body in args.objects if body["kind"] in _GO_BACK and (found := api.get(path_of(body)))]
        rollout = manifests.apply(api, args.name, args.objects)
        try:
            if not nodes.awaits_network(api, args.network):
                rollout.wait(180)
        except Diagnosis as found:
            # A failed step keeps its earlier arguments in the state, so undoing the edit would not run it again.
            back = earlier if any(map(_has_worked, earlier)) else []
            for body in back:
                api.apply(manifests.as_written(body))
            seen = found.seen + ("; DNS is back on its last good configuration" if back else "")
            fix = "fix what its pods say, then run `pulumi up` again"
            raise Diagnosis("coredns", "pod-not-running", seen, fix=fix, evidence=found.evidence) from None


def _has_worked(deployment: Object) -> bool:
    """Its last rollout ended well, whatever has become of a pod since."""
    return any(each.get("reason") == "NewReplicaSetAvailable" for each in conditions(deployment))


def delete(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        for manifest in args.objects:
            api.delete(path_of(manifest))
