"""The NetworkPolicies that an update starts to enforce. Only the live API knows them."""

from kubewright.base.errors import Failure
from kubewright.live import policies
from kubewright.live.stack import LiveCluster
from kubewright.plan.cluster import split
from kubewright.plan.preview import Preview
from kubewright.plan.report import Report


def add_to(report: Report, preview: Preview, stack: str | None) -> None:
    clusters = {each.component.name: each for each in split(preview.changes)[0]}
    for plan in report.clusters:
        cluster = clusters[plan.resource]
        if plan.action != "changed" or not policies.ignores_policies(cluster["proof"].old):
            continue
        if cluster["settings"].old.get("network", {}).get("plugin") == "none":
            plan.steps.append("the API refuses NetworkPolicies from now on, unless the pod network enforces them")
            continue
        try:
            with LiveCluster(stack, plan.resource).api() as api:
                held = policies.names(api)
        except Failure as failure:
            plan.steps.append("every NetworkPolicy starts to apply")
            report.warnings.append(
                f"{plan.name}: its NetworkPolicies could not be listed, so look at `kubectl get networkpolicies -A`"
                f" before the update: {str(failure).splitlines()[0]}"
            )
            continue
        plan.steps.append(
            f"these NetworkPolicies start to apply: {', '.join(held)}"
            if held
            else "NetworkPolicies are enforced from now on, and the cluster has none yet"
        )
