"""What a plan names and only the live cluster knows: the policies that start to apply, and a chart's objects."""

from kubewright.base.errors import Failure
from kubewright.lifecycle.addons import with_data
from kubewright.lifecycle.decision import Effects, Loss
from kubewright.plan.preview import Preview
from kubewright.plan.report import ClusterPlan, Report
from kubewright.remote.helm import Helm
from kubewright.state.export import Export
from kubewright.steps.stored_cluster import StoredCluster, network_policies


def add_to(report: Report, preview: Preview, stack: str | None) -> None:
    for plan in (each for each in report.clusters if each.action == "changed"):
        effects = preview.effects[plan.resource]
        if effects.starts_enforcing_policies or None in effects.deleted_objects.values():
            cluster = StoredCluster(Export.in_clear(stack).prior(plan.resource))
            _charts(report, plan, effects, cluster)
            if effects.starts_enforcing_policies:
                plan.steps.append(_policies(report, plan, cluster))


def _charts(report: Report, plan: ClusterPlan, effects: Effects, cluster: StoredCluster) -> None:
    for addon in (each for each in plan.addons if effects.deleted_objects.get(each.name, ()) is None):
        place = cluster.prior.addons[addon.name].removal
        assert place
        try:
            with cluster.api(plan.name, patience=0) as api:
                addon.deletes.extend(Helm(api, place.release, place.namespace, place.wait_seconds).labels())
        except Failure as failure:
            report.warnings.append(f"{plan.name}: the objects of {addon.name} could not be listed: {failure.summary}")
        if lost := with_data(addon.deletes):
            report.data_loss.append(Loss("object", lost))


def _policies(report: Report, plan: ClusterPlan, cluster: StoredCluster) -> str:
    if cluster.prior.bootstrap and cluster.prior.bootstrap.settings["network.plugin"] == "none":
        return "the API refuses NetworkPolicies from now on, unless the pod network enforces them"
    try:
        with cluster.api(plan.name, patience=0) as api:
            held = network_policies(api)
    except Failure as failure:
        report.warnings.append(
            f"{plan.name}: its NetworkPolicies could not be listed, so look at `kubectl get networkpolicies -A`"
            f" before the update: {failure.summary}"
        )
        return "every NetworkPolicy starts to apply"
    if not held:
        return "NetworkPolicies are enforced from now on, and the cluster has none yet"
    return f"these NetworkPolicies start to apply: {', '.join(held)}"
