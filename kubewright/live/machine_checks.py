"""What is wrong on the machines: the checks of first contact, the agent's, certificates' ends and a split etcd."""

import datetime
from collections.abc import Iterator
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.remote.shell import Shell
from kubewright.steps import contact, existing_host

#: The share of a certificate's life below which its renewal is overdue. Kubelets renew by the last tenth.
OVERDUE = 0.08


class Reported(Failure):
    """A machine's fault in words that are passed on as they are, such as the agent's."""

    def __init__(self, node: str, fault: dict[str, str]) -> None:
        super().__init__(fault["report"])
        self.node, self.code = node, fault["code"]


def problems(cluster: LiveCluster) -> Iterator[Failure]:
    def examine(shell: Shell) -> tuple[list[Failure], dict[str, Any]]:
        node = cluster.prior.nodes[shell.name]
        assert node.contact and node.setup
        found: list[Failure] = [*contact.examine(shell, node.contact, node.setup)[1]]
        if not node.staged:  # It may have no agent yet.
            return found, {}
        seen = shell.agent("inspect")
        return [*found, *(Reported(shell.name, fault) for fault in seen["faults"]), *_expiring(shell.name, seen)], seen

    yield from map(existing_host.not_cleaned, cluster.prior.hosts_not_cleaned)
    etcd_ids = {}
    for name, result in cluster.on_every_machine(examine).items():
        if isinstance(result, Failure):
            is_named = isinstance(result, Diagnosis)
            yield result if is_named else Reported(name, {"code": "step-failed", "report": str(result)})
            continue
        found, seen = result
        yield from found
        if "etcd" in seen:
            etcd_ids[name] = seen["etcd"]["cluster_id"]
    if len(set(etcd_ids.values())) > 1:
        evidence = "\n".join(f"{name}: {cluster_id}" for name, cluster_id in etcd_ids.items())
        fix = "keep the members with the right data, and replace the others"
        yield Diagnosis("etcd", "etcd-split", "its members are in different clusters", fix=fix, evidence=evidence)


def _expiring(node: str, seen: dict[str, Any]) -> Iterator[Diagnosis]:
    now = datetime.datetime.now(datetime.UTC)
    spans = {path: [*map(datetime.datetime.fromisoformat, span)] for path, span in seen["validity"].items()}
    if overdue := {path: end for path, (start, end) in spans.items() if end - now < (end - start) * OVERDUE}:
        evidence = "\n".join(f"{path}: {end:%Y-%m-%d %H:%M} UTC" for path, end in overdue.items())
        fix = f"run `pulumi up`; for a kubelet's own, `kubewright repair {node}`"
        yield Diagnosis(
            node, "certificate-expiring", "certificates are at or past their end", fix=fix, evidence=evidence
        )
