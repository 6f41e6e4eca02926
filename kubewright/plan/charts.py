"""The objects of a chart that goes, where the state has no list of them. Only the live release knows them."""

from kubewright.base.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.plan.cluster import ADDON, split
from kubewright.plan.preview import Preview
from kubewright.plan.report import Loss, Report
from kubewright.remote.helm import Helm
from kubewright.spec import deletions


def add_to(report: Report, preview: Preview, stack: str | None) -> None:
    clusters = {each.component.name: each for each in split(preview.changes)[0]}
    for plan in report.clusters:
        for addon in plan.addons if plan.action == "changed" else ():
            place = clusters[plan.resource][f"{ADDON}{addon.name}/removal"].old
            if addon.action not in ("removed", "replaced") or addon.deletes or "release" not in place:
                continue
            try:
                with LiveCluster(stack, plan.resource).api() as api:
                    addon.deletes.extend(
                        Helm(api, place["release"], place["namespace"], place["wait_seconds"]).labels()
                    )
            except Failure as failure:
                said = str(failure).splitlines()[0]
                report.warnings.append(f"{plan.name}: the objects of {addon.name} could not be listed: {said}")
            if lost := list(filter(deletions.holds_data, addon.deletes)):
                report.data_loss.append(Loss("object", lost))
