"""Checks that the running cluster is the one that the cluster file describes, and reads its CAs and keys."""

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Target
from kubewright.lifecycle import adoption
from kubewright.state.adoption import Import, ImportedKeys
from kubewright.steps.context import Context

EFFECT = "the cluster's CAs and keys are read into the state"
AGAIN = "run `kubewright adopt` again into another folder, and compare the two cluster files"


def run(args: Import, context: Context) -> ImportedKeys:
    from kubewright.adoption import survey, translate  # No other cluster's program should wait for these.

    targets = {host.address: host.target for host in args.hosts.values()}

    def reach(node: str | None, address: str) -> Target:
        if address not in targets:
            raise _refused(
                args, [f"{node or 'an etcd member'} at {address} is not in the cluster file with its `node_name`"]
            )
        return targets[address]

    controller = next((host.target for host in args.hosts.values() if host.controller), None)
    if controller is None:
        raise _refused(args, ["no controller in the cluster file has a `node_name`"])
    found, keys = survey.survey(controller, reach, context.login)
    draft, running = translate.translate(found, args.name, {})
    if running is None:
        raise _refused(args, [f"{name}: {why}" for name, why in draft.refused.items()])
    wanted = args.settings | args.layout
    seen = adoption.settings(running) | adoption.layout(running, {host.name: host.address for host in found.hosts})
    if differing := [key for key in wanted | seen if wanted.get(key) != seen.get(key)]:
        said = "{} is {} in the cluster file, and {} in the cluster"
        raise _refused(
            args, [said.format(key, *(it.get(key, "nothing") for it in (wanted, seen))) for key in differing]
        )
    return keys.imported


def _refused(args: Import, reasons: list[str]) -> Diagnosis:
    seen = "the running cluster is not as the cluster file describes it, so nothing was changed"
    return Diagnosis(args.name, "adoption-refused", seen, fix=AGAIN, evidence="\n".join(reasons))
