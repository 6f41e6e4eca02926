"""Brings an older state up to the cluster, from the sealed copy that its controllers and etcd members keep."""

import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi
from kubewright.lifecycle import updates
from kubewright.live.stack import LiveCluster
from kubewright.remote import last_update
from kubewright.remote.last_update import Answers
from kubewright.state import export, merge
from kubewright.state.export import Export
from kubewright.state.prior import PriorState
from kubewright.state.records import LastUpdate


@dataclass(frozen=True)
class Recovery:
    #: What the nodes have recorded.
    last: LastUpdate
    #: The newest copy. None if none is newer than the stack's state.
    copy: Export | None
    #: What the state will be.
    prior: PriorState

    @property
    def loses_an_update(self) -> bool:
        """Whether a later one began, of which there is no copy."""
        return self.last.is_ahead_of(self.prior.update)


def find(cluster: LiveCluster) -> Recovery | None:
    """None if the state is the newest."""
    with last_update.asking(cluster.servers, cluster.login, cluster.id) as answers:
        if not answers.shells:
            raise Failure(
                "no controller or etcd member that this state knows can be asked. Start one, or import a later "
                "state first, such as the one beside a backup.\n" + "\n".join(map(str, answers.failures.values()))
            )
        if not updates.outdated(cluster.name, cluster.prior.update, answers.records):
            return None
        last = max(answers.records.values(), key=lambda record: (record.serial, record.finished))
        copies = [(copy, copy.of_cluster(cluster.id)) for copy in _copies(answers, cluster.prior.secret)]
    newer = [each for each in copies if each[1].update.is_ahead_of(cluster.prior.update)]
    return Recovery(last, *max(newer, key=lambda each: each[1].update.serial, default=(None, cluster.prior)))


def _copies(answers: Answers, secret: str) -> list[Export]:
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for shell in answers.shells.values():
            if shell.run("test", "-e", layout.STATE_COPY, check=False).returncode:
                continue
            shell.download(layout.STATE_COPY, file := Path(folder, "state"))
            if text := last_update.unseal(last_update.sealing_key(secret), file.read_bytes()):
                found.append(Export(json.loads(text)))
    return found


def import_copy(cluster: LiveCluster, copy: Export) -> Path:
    """Returns the file that has the stack's state as it was."""
    present = Export.of_stack(cluster.stack)
    merged = merge.with_cluster_of(present, copy, cluster.id)
    folder = export.last_backups() / f"{cluster.name}-{cluster.id}"
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    present.write(kept := folder / time.strftime("before-recover-%Y%m%dT%H%M%SZ.json", time.gmtime()), cluster.id)
    try:
        pulumi(cluster.stack, "stack", "import", stdin=json.dumps(merged.exported))
    except Failure as failure:
        raise Failure(
            f"{failure}\nThe state is as it was. The copy opens only with the passphrase, or the secrets provider, "
            "of the update that made it; change to that with `pulumi stack change-secrets-provider`."
        ) from None
    return kept


def give_up_update(cluster: LiveCluster, last: LastUpdate) -> None:
    """The nodes forget an update whose state is lost, but for the version that it may have left on them."""
    own = cluster.prior.update
    record = replace(last, serial=own.serial, run=own.run, finished=own.finished, lost_upgrade=last.version)
    with last_update.asking(cluster.servers, cluster.login, cluster.id) as answers:
        answers.write(record)
